"""A stand-in for Anthropic's Messages API, as it behaves for the newest models."""

import hashlib
import json
import secrets
from dataclasses import replace

from tests.standins import anthropic_rules as rules
from tests.standins.server import Fault, StandIn, Verbatim, pieces, require

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_LOOKBACK = 20


class AnthropicStandIn(StandIn):
    """Four bytes are a token. The cache never expires by itself: `cache.clear()` is time passing."""

    path = "/v1/messages"

    def __init__(self, script=(), *, thinking=True, context=1_000_000, cache_minimum=512, record=True):
        super().__init__(script, record=record)
        self.thinking, self.context, self.cache_minimum = thinking, context, cache_minimum
        self.cache = set()
        self.usages = []  # what each answer was billed, in the API's words

    def check(self, body, headers):
        require(headers.get("anthropic-version"), "anthropic-version: header is required")
        rules.check(body)
        prompt = _Prompt(body)
        require(prompt.size <= self.context, f"prompt is too long: {prompt.size} tokens > {self.context} maximum")
        return prompt

    def answer(self, answer, body, prompt):
        answer, written = _within(answer, body["max_tokens"])
        usage = self._read(body["model"], prompt) | {"output_tokens": written}
        final = {"output_tokens": written} | _server_usage(answer, usage)
        if self._record:
            self.usages.append(usage | final)
        message = {"id": f"msg_{secrets.token_hex(8)}", "type": "message", "role": "assistant"}
        message |= {"model": body["model"], "content": self._content(answer, prompt), "usage": usage}
        ending = _ending(answer)
        if not body.get("stream"):
            return Verbatim(json.dumps(message | ending), "application/json")
        start = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        events = [{"type": "message_start", "message": start}, {"type": "ping"}]
        for index, block in enumerate(message["content"]):
            events += _block_events(index, block)
        if isinstance(answer.cut, Fault):
            events.append(self.error(answer.cut))
        elif not answer.cut:
            events.append({"type": "message_delta", "delta": ending, "usage": final})
            events.append({"type": "message_stop"})
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return Verbatim(stream, drop=answer.cut == "drop")

    def error(self, fault):
        error = {"type": _ERROR_TYPES.get(fault.status, "api_error"), "message": fault.message}
        details = {"details": {"error_code": fault.code}} if fault.code else {}
        return {"type": "error", "error": error | details}

    def _content(self, answer, prompt):
        blocks = [{"type": "thinking", "thinking": "", "signature": prompt.sign("")}] if self.thinking else []
        blocks += answer.blocks
        if answer.text:
            blocks.append({"type": "text", "text": answer.text})
        for call in answer.calls:
            call_id = f"toolu_{secrets.token_hex(8)}" if call.id is None else call.id
            blocks.append({"type": "tool_use", "id": call_id, "name": call.name, "input": call.arguments})
        return blocks

    def _read(self, model, prompt):
        """A breakpoint stores its own prefix, and finds one stored at most 20 blocks before it."""
        marks = [mark for mark in prompt.marks if prompt.prefixes[mark][1] >= self.cache_minimum]
        reach = [prefix for mark in marks for prefix in prompt.prefixes[max(mark - _LOOKBACK + 1, 0) : mark + 1]]
        with self._lock:
            read = max((size for digest, size in reach if (model, digest) in self.cache), default=0)
            self.cache.update((model, prompt.prefixes[mark][0]) for mark in marks)
        stored = prompt.prefixes[marks[-1]][1] if marks else 0
        return {
            "input_tokens": prompt.size - stored,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": stored - read,
        }


class _Prompt:
    """Tools, system and messages as one run of blocks: what the cache and the signatures both cover.

    A signature holds the hash of everything before it bar thinking, of its own text, and of the
    thinking before it. So the oldest or newest thinking may be left out, but none from the middle.
    """

    def __init__(self, body):
        self.size, self.prefixes, self.marks = 0, [], []
        self._everything, self._signed, self._last_thought = hashlib.sha256(), hashlib.sha256(), ""
        parts = [("tools", body.get("tools", [])), ("instructions", body.get("system") or [])]
        for role, content in parts + [(message["role"], message["content"]) for message in body["messages"]]:
            for block in rules.blocks_of(content):
                self._add(role, block)
        if "cache_control" in body:
            self.marks.append(len(self.prefixes) - 1)

    def sign(self, thought):
        history = self._signed.hexdigest()[:16]
        return f"{history}.{hashlib.sha256((history + thought).encode()).hexdigest()[:16]}.{self._last_thought}"

    def _add(self, role, block):
        plain = {key: value for key, value in block.items() if key != "cache_control"}
        data = json.dumps([role, plain], sort_keys=True, ensure_ascii=False).encode()
        if block.get("type") == "thinking":
            self._verify(block)
            self.size += len(block["thinking"]) // 4
        else:
            self._signed.update(data)
            self.size += len(data) // 4
        self._everything.update(data)
        if "cache_control" in block:
            self.marks.append(len(self.prefixes))
        self.prefixes.append((self._everything.digest(), self.size))

    def _verify(self, block):
        given, right = block.get("signature", "").split("."), self.sign(block["thinking"]).split(".")
        invalid = "Invalid `signature` in `thinking` block"
        require(len(given) == 3, invalid)
        same = given[0] == right[0] and self._last_thought in ("", given[2])
        require(same, f"{invalid}. The block is bound to a different conversation.")
        require(given[1] == right[1], invalid)
        self._last_thought = given[1]


def _server_usage(answer, usage):
    """What server tools used is known only at the end. A search that fails is not billed."""
    results = [block for block in answer.blocks if block["type"] in ("web_search_tool_result", "web_fetch_tool_result")]
    searches = sum(isinstance(block["content"], list) for block in results)
    counts = {"web_search_requests": searches, "web_fetch_requests": sum("fetch" in b["type"] for b in results)}
    return {"input_tokens": usage["input_tokens"] + answer.read_again, "server_tool_use": counts} if results else {}


def _within(answer, limit):
    """An answer past `max_tokens` is cut off there, so that a bill never exceeds what was allowed."""
    size = (len(answer.text) + sum(len(json.dumps(call.arguments)) for call in answer.calls)) // 4 + 1
    if size <= limit:
        return answer, size
    partial = tuple(replace(call, arguments='{"') for call in answer.calls[:1])
    return replace(answer, text=answer.text[: limit * 4], calls=partial, stop="max_tokens"), limit


def _ending(answer):
    reason = answer.stop or ("tool_use" if answer.calls else "end_turn")
    refusal = {"type": "refusal", "category": "general_harms", "explanation": "Declined by the script."}
    return {
        "stop_reason": reason,
        "stop_sequence": None,
        "stop_details": refusal if reason == "refusal" else None,
    }


def _block_events(index, block):
    start, deltas = block, []
    if block["type"] == "text":
        start = block | {"text": ""}
        deltas = [{"type": "text_delta", "text": part} for part in pieces(block["text"])]
    elif block["type"] == "thinking":
        start = block | {"signature": ""}
        deltas = [{"type": "signature_delta", "signature": block["signature"]}]
    elif "input" in block:
        start = block | {"input": {}}
        text = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
        deltas = [{"type": "input_json_delta", "partial_json": part} for part in ["", *pieces(text)]]
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]
