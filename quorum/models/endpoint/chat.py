"""OpenAI's chat completions, as many providers and servers speak them."""

import re

from quorum.json_types import Json
from quorum.models.contract import Stop, Usage
from quorum.models.endpoint.api import Api, Meter, count, error_body, frame, not_passed
from quorum.models.route import Route

OPENAI_IMAGE_TOKENS = 50_000  # the smallest models count an image as many cheap tokens
_STOPS: dict[str, Stop] = {"length": "length", "tool_calls": "tools", "content_filter": "refusal"}
_OPENAIS_OWN = re.compile(r"(^|/)(gpt-\d|o\d\b)")
_SEARCHES = re.compile(r"(?i):online|-search\b|deep-research|(^|/)sonar|(^|/)compound|@preset/")


class OpenAIMeter(Meter):
    """What chat completions and the Responses API share: a usage whose prompt includes the cached tokens."""

    def read_usage(self, usage: Json | None, prompt_name: str, output_name: str) -> None:
        if not usage:
            return
        prompt = count(usage, prompt_name)
        details = usage.get(f"{prompt_name}_details")
        read = count(details, "cached_tokens") or count(usage, "prompt_cache_hit_tokens")  # the second is DeepSeek's
        written = count(details, "cache_write_tokens")
        # Gemini counts its thinking only in the total.
        output = max(count(usage, output_name), count(usage, "total_tokens") - prompt)
        self.usage = Usage(max(prompt - read - written, 0), output, read, written)
        if isinstance(usage.get("cost"), int | float):  # OpenRouter's
            self.billed_usd = usage["cost"]


class ChatMeter(OpenAIMeter):
    """Reads a chat completion."""

    def read_event(self, event: Json) -> None:
        self.read_usage(event.get("usage"), "prompt_tokens", "completion_tokens")
        if event.get("error"):
            self.fail(event)
            return
        for choice in event.get("choices") or ():
            self.began = True
            if reason := choice.get("finish_reason"):
                self.stop = _STOPS.get(reason, "end")

    def read_whole(self, reply: Json) -> None:
        self.read_event(reply)
        if self.began:
            self.stop = self.stop or "end"


class Chat(Api):
    """POST /v1/chat/completions."""

    protocol = "openai"
    path = "/chat/completions"
    passed = {
        *("model", "messages", "tools", "tool_choice", "parallel_tool_calls", "functions", "function_call"),
        *("max_tokens", "max_completion_tokens", "stream", "stream_options", "stop", "response_format"),
        *("temperature", "top_p", "seed", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs"),
        *("top_logprobs", "reasoning_effort", "verbosity", "user", "safety_identifier", "prompt_cache_key"),
        # Those of OpenRouter, DeepSeek and servers for open models.
        *("reasoning", "include_reasoning", "usage", "cache_control", "thinking", "enable_thinking"),
        *("chat_template_kwargs", "top_k", "min_p", "repetition_penalty"),
    }
    refused = ()
    limit_names = ("max_tokens", "max_completion_tokens")
    prompt_fields = ("messages",)
    image_tokens = OPENAI_IMAGE_TOKENS

    def prepare(self, body: Json) -> list[str]:
        refuse_searching_model(body["model"])
        if body.get("n") not in (None, 1):
            raise not_passed("`n` above 1", "Ask for one reply at a time.")
        removed = super().prepare(body)
        if body.get("stream"):
            body["stream_options"] = (body.get("stream_options") or {}) | {"include_usage": True}
        return removed

    def set_limit(self, body: Json, limit: int, route: Route) -> None:
        """OpenAI refuses the limit's old name. Some other servers ignore its new one, and would write without end."""
        for name in self.limit_names:
            body.pop(name, None)
        at_openai = route.provider == "openai" and (not route.on_own_server or _OPENAIS_OWN.search(body["model"]))
        body["max_completion_tokens" if at_openai else "max_tokens"] = limit
        for field, name in (("reasoning", "max_tokens"), ("thinking", "budget_tokens")):
            if isinstance(body.get(field), dict) and count(body[field], name) >= limit:
                body[field][name] = limit * 3 // 4

    def least_limit(self, body: Json) -> int:
        budgets = (("reasoning", "max_tokens"), ("thinking", "budget_tokens"))
        thinks = any(isinstance(body.get(field), dict) and count(body[field], name) for field, name in budgets)
        return super().least_limit(body) * (2 if thinks else 1)

    def asked_for(self, event: Json, stream_options: Json) -> bool:
        only_usage = event.get("usage") and not event.get("choices") and not event.get("error")
        return bool(stream_options.get("include_usage")) or not only_usage

    def runs_in_brain(self, tool: Json) -> bool:
        return tool.get("type") in ("function", "custom")

    def meter(self) -> Meter:
        return ChatMeter()

    def error_event(self, message: str) -> bytes:
        return frame("message", error_body(self.protocol, 502, message))


def refuse_searching_model(name: str) -> None:
    if _SEARCHES.search(name):
        raise not_passed("a call to a model that searches the web by itself", "Choose another model.")
