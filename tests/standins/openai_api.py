"""A stand-in for a server with OpenAI's chat completions, and the base of each provider's dialect of them."""

import json
import secrets
from dataclasses import replace

from tests.standins import openai_rules as rules
from tests.standins.script import within
from tests.standins.server import StandIn, pieces, require


class ChatStandIn(StandIn):
    """Chat completions as the `openai` SDK's types give them. A provider overrides the methods where it differs."""

    prefix = "/v1"
    path = "/v1/chat/completions"
    whole_calls = False  # whether a stream gives each tool call in one chunk
    bills_cache_writes = False

    def check(self, request):
        body = request.body
        require(body.get("model") and body.get("messages"), "'model' and 'messages' are required")
        self.check_rules(body)
        prompt = json.dumps([body.get("tools"), body["messages"]])
        self.check_size(len(prompt) // 4, body)
        return prompt

    def check_size(self, tokens, body):
        too_long = f"This model's maximum context length is {self.context} tokens."
        require(tokens <= self.context, too_long, code="context_length_exceeded")

    def limit(self, body):
        return body.get("max_completion_tokens") or body.get("max_tokens")

    def thinks(self, body):
        return body.get("reasoning_effort") != "none"

    def answer(self, answer, request, prompt):
        body = request.body
        if not self.thinks(body):
            answer = replace(answer, thinking=0)
        answer, written = within(answer, self.limit(body), "length")
        usage = self.usage(self.charge_for(prompt, written, answer.thinking, writes=self.bills_cache_writes))
        message = self.message(answer, body)
        finish = self.finish_reason(answer, body)
        if not body.get("stream"):
            choice = self.choice(finish, message=message)
            whole = self.envelope(body, "chat.completion") | {"choices": [choice], "usage": usage}
            return self.unstreamed(answer, whole, request)
        envelope = self.envelope(body, "chat.completion.chunk")
        events = [envelope | {"choices": [self.choice(None, delta=delta)]} for delta in self.deltas(message)]
        ending = [envelope | chunk for chunk in self.ending(finish, usage, body)]
        return self.streamed(answer, events, ending, "data: [DONE]\n\n")

    def envelope(self, body, kind):
        return {"id": f"chatcmpl-{secrets.token_hex(8)}", "object": kind, "created": 1, "model": body["model"]}

    def choice(self, finish, **content):
        return {"index": 0, **content, "finish_reason": finish}

    def finish_reason(self, answer, body):
        return answer.stop or ("tool_calls" if answer.calls else "stop")

    def call_id(self):
        return f"call_{secrets.token_hex(8)}"

    def message(self, answer, body):
        if not answer.calls:
            return {"role": "assistant", "content": answer.text}
        return {"role": "assistant", "content": answer.text or None, "tool_calls": list(map(self._call, answer.calls))}

    def deltas(self, message):
        deltas = [{"role": "assistant", "content": ""}, *self.thinking_deltas(message)]
        deltas += self.content_deltas(message.get("content") or "")
        for index, call in enumerate(message.get("tool_calls", ())):
            parts = [call] if self.whole_calls else _call_parts(call)
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in parts]
        return deltas

    def thinking_deltas(self, message):
        names = message.keys() & {"reasoning_content", "reasoning"}
        return [{name: part} for name in names for part in pieces(message[name]) or [""]]

    def content_deltas(self, content):
        if isinstance(content, list):
            return [{"content": [part]} for part in content]
        return [{"content": part} for part in pieces(content)]

    def ending(self, finish, usage, body):
        chunks = [{"choices": [self.choice(finish, delta={})]}]
        if (body.get("stream_options") or {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
        return chunks

    def usage(self, bill):
        return {
            "prompt_tokens": bill.prompt,
            "completion_tokens": bill.output,
            "total_tokens": bill.prompt + bill.output,
            "prompt_tokens_details": {"cached_tokens": bill.cached},
        }

    def error(self, fault):
        kind = "server_error" if fault.status >= 500 else "invalid_request_error"
        return {"error": {"message": fault.message, "type": kind, "param": fault.param, "code": fault.code}}

    def _call(self, call):
        function = {"name": call.name, "arguments": call.json}
        return {"id": self.call_id() if call.id is None else call.id, "type": "function", "function": function}


class OpenAIStandIn(ChatStandIn):
    """A server such as vLLM or llama.cpp. Set `key` to None to take any key.

    `thinking` is the form that a step's thinking takes: the field "reasoning_content" or "reasoning",
    "tags" in the text, only the "closing tag" (the chat template wrote the opening one), or content "parts".
    With `hosted`, it is a gateway that passes on OpenAI's rules for max_tokens and strict schemas.
    Source: the `openai` SDK's types, and pydantic-ai's profiles/openai.py (the forms of thinking).
    """

    cache_slots = 1  # like llama.cpp, it has cached whatever a prompt shares with the one before

    def __init__(self, script=(), *, thinking="reasoning_content", hosted=False, **options):
        super().__init__(script, **options)
        assert thinking in ("reasoning_content", "reasoning", "tags", "closing tag", "parts")
        self.thinking = thinking
        self.hosted = hosted

    def check_rules(self, body):
        require(self.knows(body["model"]), f"The model `{body['model']}` does not exist.", 404)
        require(body.get("tools") != [], "'tools' must not be empty")
        rules.check_pairing(body["messages"])
        for message in body["messages"]:
            filled = message["role"] == "tool" or message.get("content") or message.get("tool_calls")
            require(filled, "A message must have content")
        if self.hosted:
            rules.check_limit_name(body)
            rules.check_chat_format(body)

    def message(self, answer, body):
        message = super().message(answer, body)
        if self.thinking == "parts":
            return message | {"content": content_parts(answer)}
        if not answer.thinking:
            return message
        if self.thinking in ("reasoning_content", "reasoning"):
            return message | {self.thinking: answer.thought}
        opening = "<think>\n" if self.thinking == "tags" else ""
        still_thinking = answer.stop == "length" and not answer.text and not answer.calls
        closing = "" if still_thinking else "\n</think>\n\n"
        return message | {"content": opening + answer.thought + closing + answer.text}


def content_parts(answer):
    """The thinking and the text as a list, in the form that Mistral's models brought in."""
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": answer.thought}]}
    text = {"type": "text", "text": answer.text}
    return [part for part, filled in [(thinking, answer.thinking), (text, answer.text)] if filled]


def this_turn(messages):
    """The messages after the user's last one."""
    users = [index for index, message in enumerate(messages) if message["role"] == "user"]
    return messages[users[-1] + 1 :] if users else messages


def _call_parts(call):
    first = call | {"function": call["function"] | {"arguments": ""}}
    return [first, *({"function": {"arguments": part}} for part in pieces(call["function"]["arguments"]))]
