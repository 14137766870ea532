"""A stand-in for DeepSeek's chat completions."""

import json

from tests.standins import openai_rules as rules
from tests.standins.openai_api import ChatStandIn, this_turn
from tests.standins.script import Fault
from tests.standins.server import require


class DeepSeekStandIn(ChatStandIn):
    """Its models think unless they are told not to.

    Source: api-docs.deepseek.com/guides/thinking_mode as pydantic-ai's providers/deepseek.py reports it,
    that project's recordings of the API, and deepseek-ai/DeepSeek-V3#1376 (forced tool choice).
    """

    prefix = ""
    models = ("deepseek-v4-pro", "deepseek-flash")
    context = 1_048_576
    cache_minimum = 64
    bad_key = Fault(401, "Authentication Fails, Your api key is invalid")
    no_credit = Fault(402, "Insufficient Balance")

    def __init__(self, script=(), **options):
        super().__init__(script, **options)
        self._thoughts = {}  # a tool call's id -> the thinking that led to it

    def endpoint(self, path):
        return self if path in ("/chat/completions", "/v1/chat/completions") else None

    def check_rules(self, body):
        unknown = f"The supported API model names are {', '.join(self.models)}, but you passed {body['model']}."
        require(self.knows(body["model"]), unknown)
        for message in body["messages"]:
            known = message["role"] in ("system", "user", "assistant", "tool")
            require(known, f"Failed to deserialize the JSON body: unknown variant `{message['role']}`")
        rules.check_pairing(body["messages"])
        wanted = (body.get("response_format") or {}).get("type")
        require(wanted != "json_schema", "This response_format type is unavailable now")
        no_word = "Prompt must contain the word 'json' in some form to use 'response_format' of type 'json_object'."
        require(wanted != "json_object" or "json" in json.dumps(body["messages"]).lower(), no_word)
        if self.thinks(body):
            unforced = body.get("tool_choice") in (None, "auto", "none")
            require(unforced, "Thinking mode does not support this tool_choice")
            self._check_thinking(body["messages"])

    def check_size(self, tokens, body):
        """The output limit counts against the context too."""
        wanted = tokens + (self.limit(body) or 0)
        too_long = f"This model's maximum context length is {self.context} tokens. However, you requested {wanted}."
        require(wanted <= self.context, too_long)

    def limit(self, body):
        """max_completion_tokens is ignored without a word."""
        return body.get("max_tokens")

    def thinks(self, body):
        return super().thinks(body) and (body.get("thinking") or {}).get("type") != "disabled"

    def message(self, answer, body):
        message = super().message(answer, body) | {"content": answer.text}
        if not self.thinks(body):
            return message
        self._thoughts |= {call["id"]: answer.thought for call in message.get("tool_calls", ())}
        return message | {"reasoning_content": answer.thought}

    def thinking_deltas(self, message):
        return [delta | {"content": None} for delta in super().thinking_deltas(message)]

    def ending(self, finish, usage, body):
        return [{"choices": [self.choice(finish, delta={"content": ""})], "usage": usage}]

    def usage(self, bill):
        return super().usage(bill) | {
            "prompt_cache_hit_tokens": bill.cached,
            "prompt_cache_miss_tokens": bill.input,
            "completion_tokens_details": {"reasoning_tokens": bill.thinking},
        }

    def error(self, fault):
        kinds = {400: "invalid_request_error", 401: "authentication_error"}
        kind = kinds.get(fault.status, "unknown_error")
        return {"error": {"message": fault.message, "type": kind, "param": None, "code": "invalid_request_error"}}

    def _check_thinking(self, messages):
        """An empty string satisfies the API, though the model has then lost its thinking."""
        missing = "The `reasoning_content` in the thinking mode must be passed back to the API."
        for message in this_turn(messages):
            require(not message.get("tool_calls") or message.get("reasoning_content") is not None, missing)
        for message in messages:
            for call in message.get("tool_calls") or ():
                thought = self._thoughts.get(call["id"])
                if thought and thought != message.get("reasoning_content"):
                    self.lost.append(call["function"]["name"])
