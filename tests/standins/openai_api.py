"""A stand-in for a server with OpenAI's chat completions."""

import json
import os
import secrets

from tests.standins.server import Fault, StandIn, Verbatim, pieces, require


class OpenAIStandIn(StandIn):
    """With `hosted`, it keeps OpenAI's own rules too. Set `key` to None to take any key."""

    prefix = "/v1"
    path = "/v1/chat/completions"

    def __init__(self, script=(), *, context=128_000, hosted=False, record=True):
        super().__init__(script, record=record)
        self.context, self.hosted = context, hosted
        self._last_prompt = ""

    def check(self, body, headers):
        require(body.get("model") and body.get("messages"), "'model' and 'messages' are required")
        require(body.get("stream"), "This stand-in only streams")
        require(body.get("tools") != [], "'tools' must not be empty")
        _check_pairing(body["messages"])
        if self.hosted:
            advice = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
            require("max_tokens" not in body, f"Unsupported parameter: {advice}")
            if (shape := body.get("response_format", {}).get("json_schema", {})).get("strict"):
                _check_strict(shape["schema"])
        prompt = json.dumps([body.get("tools"), body["messages"]])
        too_long = f"This model's maximum context length is {self.context} tokens."
        require(len(prompt) // 4 <= self.context, too_long, code="context_length_exceeded")
        return prompt

    def answer(self, answer, body, prompt):
        deltas = [{"role": "assistant", "content": ""}, *({"content": part} for part in pieces(answer.text))]
        for index, call in enumerate(answer.calls):
            deltas += _call_deltas(index, call)
        events = [_chunk(delta) for delta in deltas]
        if answer.cut:
            events += [self.error(answer.cut)] if isinstance(answer.cut, Fault) else []
            return Verbatim(_stream(events), drop=answer.cut == "drop")
        events.append(_chunk({}, answer.stop or ("tool_calls" if answer.calls else "stop")))
        if body.get("stream_options", {}).get("include_usage"):
            events.append({"choices": [], "usage": self._usage(prompt, answer)})
        return Verbatim(_stream(events) + "data: [DONE]\n\n")

    def error(self, fault):
        kind = "server_error" if fault.status >= 500 else "invalid_request_error"
        return {"error": {"message": fault.message, "type": kind, "param": None, "code": fault.code}}

    def _usage(self, prompt, answer):
        """Like llama.cpp, it has cached whatever this prompt shares with the one before."""
        with self._lock:
            previous, self._last_prompt = self._last_prompt, prompt
        shared = os.path.commonprefix([previous, prompt])  # noqa: RUF071 (text, not paths)
        written = answer.text + "".join(json.dumps(call.arguments) for call in answer.calls)
        return {
            "prompt_tokens": len(prompt) // 4,
            "completion_tokens": len(written) // 4 + 1,
            "prompt_tokens_details": {"cached_tokens": len(shared) // 4},
        }


def _check_pairing(messages):
    waiting = set()
    unanswered = "An assistant message with 'tool_calls' must be followed by a tool message for each"
    for message in messages:
        if message["role"] == "tool":
            require(message["tool_call_id"] in waiting, "A tool message must answer a preceding tool call")
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, unanswered)
        require(message.get("content") or message.get("tool_calls"), "A message must have content")
        for call in message.get("tool_calls", ()):
            require(call["id"] and call["id"] not in waiting, "Tool call ids must be present and unique")
            require(isinstance(call["function"]["arguments"], str), "'arguments' must be a string")
            waiting.add(call["id"])
    require(not waiting, unanswered)


def _check_strict(node):
    fields = node.get("properties", {})
    if node.get("type") == "object":
        require(node.get("additionalProperties") is False, "'additionalProperties' must be false")
        require(set(node.get("required", ())) == set(fields), "'required' must include every property")
    for child in [*fields.values(), *node.get("anyOf", ()), *filter(None, [node.get("items")])]:
        _check_strict(child)


def _call_deltas(index, call):
    text = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
    call_id = f"call_{secrets.token_hex(8)}" if call.id is None else call.id
    first = {"id": call_id, "type": "function", "function": {"name": call.name, "arguments": ""}}
    parts = [first, *({"function": {"arguments": part}} for part in pieces(text))]
    return [{"tool_calls": [{"index": index, **part}]} for part in parts]


def _chunk(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "chatcmpl-0", "object": "chat.completion.chunk", "choices": [choice]}


def _stream(events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)
