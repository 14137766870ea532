"""A stand-in for Mistral's chat completions."""

import re
import secrets

from tests.standins.openai_api import ChatStandIn, content_parts
from tests.standins.script import Fault
from tests.standins.server import require

_MAY_FOLLOW = {
    "system": ("system", "user", "assistant"),
    "user": ("system", "user", "assistant"),
    "assistant": ("user", "assistant", "tool"),
    "tool": ("assistant", "tool"),
}
_EFFORTS = {
    "mistral-large": ("low", "medium", "high"),
    "mistral-medium": ("none", "high"),
    "mistral-small": ("none", "high"),
}
_TYPES = {"3230": "invalid_request_message_order", "3280": "invalid_function_call", "1500": "invalid_model"}


class MistralStandIn(ChatStandIn):
    """The large model always thinks, and the medium and small ones only at the effort "high".

    Source: the `mistralai` SDK's types, charmbracelet/crush#279 (the order
    of roles), and pydantic-ai's providers/mistral.py (each model's efforts). The SDK takes `root` as its address.
    """

    models = ("mistral-large-latest", "mistral-medium-latest", "mistral-small-latest", "codestral-latest")
    context = 262_144
    whole_calls = True
    bad_key = Fault(401, "Unauthorized")
    rate_limit = Fault(429, "Rate limit exceeded", "1300")

    def check_rules(self, body):
        _check_fields(body)
        require(self.knows(body["model"]), f"Invalid model: {body['model']}", code="1500")
        effort = body.get("reasoning_effort")
        levels = _EFFORTS.get(body["model"].rpartition("-")[0], ())
        require(effort is None or effort in levels, f"reasoning_effort {effort} is not supported for this model")
        _check_order(body["messages"])
        _check_calls(body["messages"])

    def check_size(self, tokens, body):
        too_long = f"Prompt contains {tokens} tokens, too large for model with {self.context} maximum context length"
        require(tokens <= self.context, too_long)

    def thinks(self, body):
        return body["model"].startswith("mistral-large") or body.get("reasoning_effort") == "high"

    def call_id(self):
        return secrets.token_hex(5)[:9]

    def message(self, answer, body):
        return super().message(answer, body) | {"content": content_parts(answer) if answer.thinking else answer.text}

    def content_deltas(self, content):
        """Only the thinking is streamed as a list. The text after it comes as strings."""
        if isinstance(content, str):
            return super().content_deltas(content)
        text = "".join(part["text"] for part in content[1:])
        return super().content_deltas(content[:1]) + super().content_deltas(text)

    def ending(self, finish, usage, body):
        return [{"choices": [self.choice(finish, delta={"content": ""})], "usage": usage}]

    def error_frame(self, fault):
        """The SDK's types have no error event, only this finish reason."""
        chunk = self.envelope({"model": self.model}, "chat.completion.chunk")
        return self.frame(chunk | {"choices": [self.choice("error", delta={"content": ""})]})

    def error(self, fault):
        """No error is wrapped in "error", and the message of a 422 is an object."""
        if fault.status == 401:
            return {"detail": fault.message}
        message = fault.message
        if fault.status == 422:
            problem = {"type": "extra_forbidden", "loc": ["body", fault.param], "msg": "Extra inputs are not permitted"}
            message = {"detail": [problem]}
        kind = _TYPES.get(fault.code, "invalid_request_error")
        return {"object": "error", "message": message, "type": kind, "param": None, "code": fault.code}


def _check_fields(body):
    from mistralai.client import models

    shapes = {
        "system": models.SystemMessage,
        "user": models.UserMessage,
        "assistant": models.AssistantMessage,
        "tool": models.ToolMessage,
    }
    _check_names(body, models.ChatCompletionRequest)
    for message in body["messages"]:
        require(message["role"] in shapes, f"Unknown role: {message['role']}", 422, param="messages")
        _check_names(message, shapes[message["role"]])


def _check_names(given, shape):
    for name in given:
        require(name in shape.model_fields, f"{name}: Extra inputs are not permitted", 422, param=name)


def _check_order(messages):
    previous = "system"
    for message in messages:
        role = message["role"]
        require(role in _MAY_FOLLOW[previous], f"Unexpected role '{role}' after role '{previous}'", code="3230")
        filled = role != "assistant" or message.get("content") or message.get("tool_calls")
        require(filled, "Assistant message must have either content or tool_calls, but not none.")
        previous = role
    last = f"Expected last role User or Tool (or Assistant with prefix True) for serving but got {previous}"
    require(previous in ("user", "tool") or messages[-1].get("prefix"), last, code="3230")


def _check_calls(messages):
    waiting = []
    unequal = "Not the same number of function calls and responses"
    for message in messages:
        if message["role"] == "tool":
            call_id = message.get("tool_call_id")
            require(call_id in waiting, f"Unexpected tool call id {call_id} in tool results", code="3230")
            waiting.remove(call_id)
            continue
        require(not waiting, unequal, code="3230")
        waiting = [call["id"] for call in message.get("tool_calls") or ()]
        for call_id in waiting:
            malformed = f"Tool call id was {call_id} but must be a-z, A-Z, 0-9, with a length of 9."
            require(re.fullmatch("[a-zA-Z0-9]{9}", call_id), malformed, code="3280")
    require(not waiting, unequal, code="3230")
