"""OpenAI's chat completions, as many providers and servers speak them."""

import re

from quorum.json_types import Json
from quorum.models.contract import Stop, Usage
from quorum.models.endpoint.api import Api, Meter, count, error_body, frame, not_passed
from quorum.models.route import Route

OPENAI_IMAGE_TOKENS = 50_000  # the smallest models count an image as many cheap tokens
_STOPS: dict[str, Stop] = {"length": "length", "tool_calls": "tools", "content_filter": "refusal"}
_PLAIN_REASONING = ("effort", "summary", "generate_summary", "context", "max_tokens", "exclude", "enabled")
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
    image_tokens = OPENAI_IMAGE_TOKENS

    def prepare(self, body: Json) -> list[str]:
        refuse_searching_model(body["model"])
        if body.get("n") not in (None, 1):
            raise not_passed("`n` above 1", "Ask for one reply at a time.")
        removed = super().prepare(body) + remove_dear_reasoning(body)
        if body.get("stream"):
            body["stream_options"] = (body.get("stream_options") or {}) | {"include_usage": True}
        return removed

    def set_limit(self, body: Json, limit: int, route: Route) -> None:
        """OpenAI refuses the limit's old name. Some other servers ignore its new one, and would write without end."""
        for name in self.limit_names:
            body.pop(name, None)
        at_openai = route.provider == "openai" and (not route.on_own_server or _OPENAIS_OWN.search(body["model"]))
        body["max_completion_tokens" if at_openai else "max_tokens"] = limit
        for setting, name in _thinking_budgets(body):
            if count(setting, name) >= limit:
                setting[name] = limit * 3 // 4

    def least_limit(self, body: Json) -> int:
        """Claude, behind a router, takes no thinking budget below the usual least."""
        return super().least_limit(body) * (2 if _thinking_budgets(body) else 1)

    def asked_for(self, event: Json, stream_options: Json) -> bool:
        only_usage = event.get("usage") and not event.get("choices") and not event.get("error")
        return bool(stream_options.get("include_usage")) or not only_usage

    def runs_in_brain(self, tool: Json) -> bool:
        return tool.get("type") in ("function", "custom")

    def meter(self) -> Meter:
        return ChatMeter()

    def error_event(self, message: str) -> bytes:
        return frame("message", error_body(self.protocol, 502, message))


def _thinking_budgets(body: Json) -> list[tuple[Json, str]]:
    """Each setting that has a budget for thinking, with that budget's name."""
    places = ((body.get("reasoning"), "max_tokens"), (body.get("thinking"), "budget_tokens"))
    return [(setting, name) for setting, name in places if isinstance(setting, dict) and count(setting, name)]


def remove_dear_reasoning(body: Json) -> list[str]:
    """Such as the "pro" mode, which runs the model several times."""
    reasoning = body.get("reasoning")
    removed = [name for name in reasoning if name not in _PLAIN_REASONING] if isinstance(reasoning, dict) else []
    for name in removed:
        del body["reasoning"][name]
    return [f"reasoning.{name}" for name in removed]


def refuse_searching_model(name: str) -> None:
    if _SEARCHES.search(name):
        raise not_passed("a call to a model that searches the web by itself", "Choose another model.")
