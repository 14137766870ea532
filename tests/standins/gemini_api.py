"""A stand-in for Google's models: generateContent on the Gemini API and on Vertex, and the OpenAI-compatible API."""

import base64
import json
import re
import secrets
from dataclasses import replace

from tests.standins import openai_rules
from tests.standins.openai_api import ChatStandIn, this_turn
from tests.standins.script import Fault, within
from tests.standins.server import Endpoint, Invalid, as_json, pieces, require, sign

_NATIVE_PATH = re.compile(
    r"/v1\w*(?P<vertex>(/projects/[^/]+/locations/[^/]+)?/publishers/google)?"
    r"/models/(?P<model>[^/:]+):(generateContent|(?P<stream>streamGenerateContent\?alt=sse))"
)
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_CHAT_FIELDS = {
    *("model", "messages", "tools", "tool_choice", "parallel_tool_calls", "response_format", "stream", "n", "stop"),
    *("stream_options", "max_tokens", "max_completion_tokens", "temperature", "top_p", "reasoning_effort"),
    *("presence_penalty", "extra_body", "user", "service_tier"),
}
_PLACEHOLDERS = (b"skip_thought_signature_validator", b"context_engineering_is_the_way_to_go")


class GeminiStandIn(ChatStandIn):
    """`url` is for Google's SDK, with or without Vertex. `openai_url` is for OpenAI's, and is served by this class.

    Source: the `google-genai` SDK's types, labring/aiproxy#450 (signatures), microsoft/vscode#299295 (results),
    googleapis/python-genai#2868 (the finish reason of a stream), and pydantic-ai's profiles/google.py (levels).
    """

    prefix = ""
    path = "/v1beta/openai/chat/completions"
    models = ("gemini-3.8-flash", "gemini-3.1-pro-preview", "gemini-4-argon", "gemini-2.5-flash")
    context = 1_048_576
    cache_minimum = 1024
    whole_calls = True
    bad_key = Fault(400, "API key not valid. Please pass a valid API key.", "API_KEY_INVALID")
    # A limit for each minute is worded like an empty account. The wait is in the body, not in a header.
    rate_limit = Fault(429, "You exceeded your current quota, please check your plan and billing details.", "2s")
    overloaded = Fault(503, "The model is overloaded. Please try again later.")

    def __init__(self, script=(), **options):
        super().__init__(script, **options)
        self._native = _GenerateContent(self)
        self.signed = set()  # names of the functions whose calls were sent with a signature

    @property
    def openai_url(self):
        return f"{self.root}/v1beta/openai"

    def endpoint(self, path):
        return self._native if _NATIVE_PATH.fullmatch(path) else super().endpoint(path)

    def authorize(self, request):
        if request.headers.get("x-goog-api-key") == self.key:
            return
        if "/publishers/" in request.path:
            known = request.headers.get("authorization") == f"Bearer {self.key}"
            require(known, "Request had invalid authentication credentials.", 401)
        super().authorize(request)

    def check_model(self, model):
        missing = f"models/{model} is not found for API version v1beta, or is not supported for generateContent."
        require(self.knows(model), missing, 404)

    def check_signature(self, model, name, signature, *, current, vertex=False):
        """Checks the first call of a step. Only Gemini 3 and later insist, and only in the `current` turn."""
        if signature and signature not in _PLACEHOLDERS:
            require(signature == base64.b64decode(sign("gemini", vertex)), "Corrupted thought signature.")
            return
        missing = f"Function call is missing a thought_signature in functionCall parts. Function call `{name}`."
        require(signature or not current or _is_old(model), missing)
        if name in self.signed:
            self.lost.append(name)

    def check_size(self, tokens, body):
        too_long = f"The input token count ({tokens}) exceeds the maximum number of tokens allowed ({self.context})."
        require(tokens <= self.context, too_long)

    def check_rules(self, body):
        model = body["model"].removeprefix("models/")
        _check_names(body, _CHAT_FIELDS)
        self.check_model(model)
        _check_level(model, body.get("reasoning_effort") if not _is_old(model) else None)
        wants_json = (body.get("response_format") or {}).get("type", "text") != "text"
        _check_functions(model, [tool["function"]["name"] for tool in body.get("tools") or ()], wants_json)
        openai_rules.check_pairing(body["messages"])
        current = this_turn(body["messages"])
        for message in body["messages"]:
            for call in (message.get("tool_calls") or ())[:1]:
                given = call.get("extra_content", {}).get("google", {}).get("thought_signature", "")
                self.check_signature(model, call["function"]["name"], _decoded(given), current=message in current)

    def message(self, answer, body):
        """Only the first of several calls is signed."""
        whole = replace(answer, calls=()) if answer.stop == "length" else answer
        message = {name: value for name, value in super().message(whole, body).items() if value}
        for call in message.get("tool_calls", ())[:1]:
            call["extra_content"] = {"google": {"thought_signature": sign("gemini", False)}}
            self.signed.add(call["function"]["name"])
        return message

    def deltas(self, message):
        """A streamed call has no index."""
        deltas = super().deltas(message)
        for delta in deltas:
            for call in delta.get("tool_calls", ()):
                del call["index"]
        return deltas

    def finish_reason(self, answer, body):
        return (answer.stop or "stop") if body.get("stream") else super().finish_reason(answer, body)

    def ending(self, finish, usage, body):
        """The running total is repeated, so chunks must not be added up."""
        counted = {"usage": usage} if (body.get("stream_options") or {}).get("include_usage") else {}
        return [{"choices": [self.choice(reason, delta={"role": "assistant"})]} | counted for reason in (None, finish)]

    def usage(self, bill):
        """Thinking shows only in the total."""
        return super().usage(bill) | {"completion_tokens": bill.output - bill.thinking}

    def refuse(self, fault, request):
        """This endpoint wraps an error in a list."""
        return as_json([self.error(fault)], fault.status, fault.headers)

    def error(self, fault):
        """A fault's code is the wait of a 429, and the reason of any other."""
        error = {"code": fault.status, "message": fault.message, "status": _STATUSES.get(fault.status, "INTERNAL")}
        if fault.code and fault.status == 429:
            error["details"] = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": fault.code}]
        elif fault.code:
            error["details"] = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": fault.code}]
        return {"error": error}


class _GenerateContent(Endpoint):
    """The native API. A signature from Vertex is refused by the Gemini API, and the other way round."""

    ping = "\r\n"

    def __init__(self, server):
        self._server = server

    def check(self, request):
        from google.genai import types

        body = request.body
        route = _NATIVE_PATH.fullmatch(request.path)
        self._server.check_model(route["model"])
        fields = {"contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "safetySettings"}
        _check_names(body, fields | {"cachedContent", "labels", "serviceTier"})
        config = _parse(types.GenerationConfig, body.get("generationConfig", {}))
        thinking = config.thinking_config or types.ThinkingConfig()
        require(thinking.thinking_budget is None or not thinking.thinking_level, "Set a thinking budget or a level.")
        _check_level(route["model"], thinking.thinking_level and thinking.thinking_level.value.lower())
        tools = [_parse(types.Tool, tool) for tool in body.get("tools", ())]
        names = [function.name for tool in tools for function in tool.function_declarations or ()]
        _check_functions(route["model"], names, config.response_mime_type == "application/json")
        self._check_contents([_parse(types.Content, content) for content in body.get("contents", ())], route)
        prompt = json.dumps([body.get("tools"), body.get("systemInstruction"), body["contents"]])
        self._server.check_size(len(prompt) // 4, body)
        return prompt, config.max_output_tokens, thinking

    def answer(self, answer, request, checked):
        prompt, limit, thinking = checked
        route = _NATIVE_PATH.fullmatch(request.path)
        if thinking.thinking_budget == 0:
            answer = replace(answer, thinking=0)
        answer, written = within(answer, limit, "MAX_TOKENS")
        bill = self._server.charge_for(prompt, written, answer.thinking)
        parts = [{"text": answer.thought, "thought": True}] if answer.thinking and thinking.include_thoughts else []
        parts += self._parts(answer, route)
        envelope = {"modelVersion": route["model"], "responseId": secrets.token_hex(8)}
        # STOP is also the reason after a function call.
        finish = {"finishReason": answer.stop or "STOP"}
        if not route["stream"]:
            return self.unstreamed(answer, envelope | _response(parts, _usage(bill), finish), request)
        so_far = {"promptTokenCount": bill.prompt, "totalTokenCount": bill.prompt}
        events = [envelope | _response([part], so_far, {}) for part in parts]
        return self.streamed(answer, events, [envelope | _response([{"text": ""}], _usage(bill), finish)])

    def error(self, fault):
        return self._server.error(fault)

    def _parts(self, answer, route):
        """The signature is on the first call, or else on the last text. A call that was cut off is not sent."""
        signature = {"thoughtSignature": sign("gemini", bool(route["vertex"]))}
        texts = [*pieces(answer.text), ""] if route["stream"] else [answer.text]
        parts = [{"text": text} for text in texts if answer.text]
        if answer.stop == "MAX_TOKENS":
            return parts
        if not answer.calls:
            return parts[:-1] + [part | signature for part in parts[-1:]]
        self._server.signed.add(answer.calls[0].name)
        calls = [{"functionCall": _function_call(call)} for call in answer.calls]
        return [part for part in parts if part["text"]] + [calls[0] | signature, *calls[1:]]

    def _check_contents(self, contents, route):
        require(contents, "contents is not specified")
        for content in contents:
            require(content.parts, "contents.parts must not be empty.")
            require(content.role in (None, "user", "model"), "Please use a valid role: user, model.")
        _check_pairing(contents)
        asked = [index for index, content in enumerate(contents) if content.role != "model" and not _results(content)]
        for index, content in enumerate(contents):
            for part in _calls(content)[:1]:
                where = {"current": index > max(asked, default=-1), "vertex": bool(route["vertex"])}
                self._server.check_signature(route["model"], part.function_call.name, part.thought_signature, **where)


def _is_old(model):
    return model.startswith("gemini-2")


def _decoded(signature):
    if signature.encode() in _PLACEHOLDERS:
        return signature.encode()
    try:
        return base64.urlsafe_b64decode(signature)
    except ValueError:
        raise Invalid("Corrupted thought signature.") from None


def _parse(shape, given):
    """The SDK's types forbid unknown fields, as the API does."""
    try:
        return shape.model_validate_json(json.dumps(given))
    except ValueError as error:
        raise Invalid(f"Invalid JSON payload received. {error}") from None


def _check_names(body, fields):
    for name in body:
        require(name in fields, f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.')


def _check_level(model, level):
    levels = () if _is_old(model) else ("low", "medium", "high")
    require(not level or level in levels, f"Thinking level {str(level).upper()} is not supported for this model.")


def _check_functions(model, names, wants_json):
    for name in names:
        require(re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}", name), f"Invalid function name: {name}")
        require(names.count(name) == 1, f"Duplicate function declaration found: {name}")
    both = "Function calling with a response mime type: 'application/json' is unsupported"
    require(not (names and wants_json and _is_old(model)), both)


def _calls(content):
    return [part for part in content.parts if part.function_call]


def _results(content):
    return [part for part in content.parts if part.function_response]


def _check_pairing(contents):
    unequal = (
        "Please ensure that the number of function response parts is equal to "
        "the number of function call parts of the function call turn."
    )
    misplaced = "Please ensure that function call turn comes immediately after a user turn or a function response turn."
    waiting = 0
    previous = "model"
    for content in contents:
        require(len(_results(content)) == waiting, unequal)
        waiting = len(_calls(content))
        require(not waiting or previous != "model", misplaced)
        previous = content.role
    require(not waiting, unequal)


def _function_call(call):
    return {"id": secrets.token_hex(4) if call.id is None else call.id, "name": call.name, "args": call.arguments}


def _response(parts, usage, finish):
    content = {"role": "model", "parts": parts} if parts else {"role": "model"}
    return {"candidates": [{"content": content, "index": 0, **finish}], "usageMetadata": usage}


def _usage(bill):
    """The candidates' count leaves out the thinking, and a count of zero is left out altogether."""
    counts = {
        "promptTokenCount": bill.prompt,
        "cachedContentTokenCount": bill.cached,
        "candidatesTokenCount": bill.output - bill.thinking,
        "thoughtsTokenCount": bill.thinking,
        "totalTokenCount": bill.prompt + bill.output,
    }
    return {name: count for name, count in counts.items() if count}
