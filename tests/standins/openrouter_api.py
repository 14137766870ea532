"""A stand-in for OpenRouter's chat completions."""

from dataclasses import replace

from tests.standins import openai_rules as rules
from tests.standins.openai_api import ChatStandIn, this_turn
from tests.standins.script import Fault
from tests.standins.server import as_json, pieces, require, sign

_UPSTREAM = "upstream"  # the code of a fault that comes from the provider behind OpenRouter


class OpenRouterStandIn(ChatStandIn):
    """A Google model's thinking is an encrypted detail that must come back. Any other's is signed text.

    Source: pydantic-ai's recordings of the API, and OpenRouterTeam/openrouter-examples#74 (model ids).
    """

    prefix = "/api/v1"
    path = "/api/v1/chat/completions"
    models = ("google/gemini-3.8-flash", "anthropic/claude-sonnet-5.6", "openai/gpt-5.6-sol")
    context = 1_000_000
    cache_minimum = 1024
    ping = ": OPENROUTER PROCESSING\n\n"
    usd_per_token = 1e-6
    bad_key = Fault(401, "User not found.")
    no_credit = Fault(402, "This request requires more credits, or fewer max_tokens.")
    rate_limit = Fault(429, "The model is temporarily rate-limited upstream.", _UPSTREAM)
    overloaded = Fault(502, "Overloaded", _UPSTREAM)

    def __init__(self, script=(), **options):
        super().__init__(script, **options)
        self._reasoned = set()  # ids of the tool calls that were sent with reasoning details

    def check_rules(self, body):
        require(self.knows(body["model"]), f"{body['model']} is not a valid model ID")
        mandatory = "Reasoning is mandatory for this endpoint and cannot be disabled."
        require(self.thinks(body) or not _is_google(body), mandatory)
        rules.check_pairing(body["messages"])
        for message in body["messages"]:
            self._check_details(message)
        if _is_google(body):
            missing = "Gemini models require OpenRouter reasoning details to be preserved in each request."
            for message in this_turn(body["messages"]):
                encrypted = any("data" in detail for detail in message.get("reasoning_details") or ())
                require(encrypted or not message.get("tool_calls"), missing, code=_UPSTREAM)

    def check_size(self, tokens, body):
        """The output limit counts against the context too."""
        wanted = tokens + (self.limit(body) or 0)
        too_long = f"This endpoint's maximum context length is {self.context} tokens."
        require(wanted <= self.context, f"{too_long} However, you requested about {wanted} tokens.")

    def thinks(self, body):
        reasoning = body.get("reasoning") or {}
        return super().thinks(body) and reasoning.get("effort") != "none" and reasoning.get("enabled") is not False

    def envelope(self, body, kind):
        return super().envelope(body, kind) | {"provider": body["model"].partition("/")[0].title()}

    def choice(self, finish, **content):
        return super().choice(finish, **content) | {"native_finish_reason": finish}

    def message(self, answer, body):
        message = super().message(answer, body)
        call_ids = [call["id"] for call in message.get("tool_calls", ())]
        details = _details(answer, body, call_ids)
        if not details:
            return message
        self._reasoned.update(call_ids)
        return message | {"reasoning": answer.thought or None, "reasoning_details": details}

    def thinking_deltas(self, message):
        """Text arrives in both fields at once, and its signature in a detail of its own."""
        deltas = []
        for detail in message.get("reasoning_details", ()):
            bare = {name: detail[name] for name in ("type", "format", "index")}
            for part in pieces(detail.get("text", "")):
                deltas.append({"content": "", "reasoning": part, "reasoning_details": [bare | {"text": part}]})
            if rest := {name: detail[name] for name in ("signature", "id", "data") if name in detail}:
                deltas.append({"content": "", "reasoning_details": [bare | rest]})
        return deltas

    def ending(self, finish, usage, body):
        """The finish reason comes twice, and the usage whether it was asked for or not."""
        chunk = {"choices": [self.choice(finish, delta={"role": "assistant", "content": ""})]}
        return [chunk, chunk | {"usage": usage}]

    def usage(self, bill):
        return super().usage(bill) | {
            "cost": (bill.prompt + bill.output) * self.usd_per_token,
            "is_byok": False,
            "completion_tokens_details": {"reasoning_tokens": bill.thinking},
        }

    def streamed(self, *arguments):
        stream = super().streamed(*arguments)
        return replace(stream, body=self.ping * 2 + stream.body)

    def unstreamed(self, answer, payload, request):
        """Once the model has begun, an error comes with a 200 even without a stream."""
        if isinstance(answer.cut, Fault):
            return as_json(self.error(answer.cut))
        return super().unstreamed(answer, payload, request)

    def error_frame(self, fault):
        chunk = self.envelope({"model": self.model}, "chat.completion.chunk")
        return self.frame(chunk | self.error(fault) | {"choices": [self.choice("error", delta={"content": ""})]})

    def error(self, fault):
        """The code is the status. What a provider said is only in the metadata."""
        if fault.code != _UPSTREAM:
            return {"error": {"message": fault.message, "code": fault.status}}
        metadata = {"raw": fault.message, "provider_name": "Upstream"}
        return {"error": {"message": "Provider returned error", "code": fault.status, "metadata": metadata}}

    def _check_details(self, message):
        details = message.get("reasoning_details") or ()
        for detail in details:
            if "data" in detail:
                require(detail["data"] == sign("openrouter"), "Corrupted thought signature.", code=_UPSTREAM)
            elif detail.get("format") == "anthropic-claude-v1":
                signed = detail.get("signature") == sign("openrouter", detail.get("text"))
                require(signed, "Invalid `signature` in `thinking` block", code=_UPSTREAM)
        for call in message.get("tool_calls") or ():
            if call["id"] in self._reasoned and not details:
                self.lost.append(call["function"]["name"])


def _is_google(body):
    return body["model"].startswith("google/")


def _details(answer, body, call_ids):
    text = {"type": "reasoning.text", "text": answer.thought, "index": 0}
    if not _is_google(body):
        signed = text | {"format": "anthropic-claude-v1", "signature": sign("openrouter", answer.thought)}
        return [signed] if answer.thinking else []
    details = [text] if answer.thinking else []
    if call_ids:
        details.append({"type": "reasoning.encrypted", "id": call_ids[0], "data": sign("openrouter"), "index": 0})
    return [detail | {"format": "google-gemini-v1"} for detail in details]
