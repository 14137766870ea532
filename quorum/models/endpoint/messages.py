"""Anthropic's Messages API."""

from quorum.json_types import Json
from quorum.models.budget import LEAST_OUTPUT
from quorum.models.claude import STOPS, updated_usage
from quorum.models.endpoint.api import Api, Meter, count, error_body, frame
from quorum.models.route import Route

LEAST_THINKING = 1024  # the API's minimum for `budget_tokens`
_BRAIN_TOOLS = ("custom", "bash_", "text_editor_", "memory_", "wait_")


class MessagesMeter(Meter):
    """Reads a reply of the Messages API."""

    def read_event(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self.began = True
                self.usage = updated_usage(self.usage, event["message"].get("usage") or {})
            case "message_delta":
                self._read_ending(event, event["delta"].get("stop_reason"))
            case "message_stop":
                self.ended = True
            case "error":
                self.fail(event)

    def read_whole(self, reply: Json) -> None:
        if reply.get("error"):
            self.fail(reply)
        else:
            self._read_ending(reply, reply["stop_reason"] or "end_turn")

    def _read_ending(self, ending: Json, reason: str | None) -> None:
        self.usage = updated_usage(self.usage, ending.get("usage") or {})
        edits = (ending.get("context_management") or {}).get("applied_edits") or ()
        self.cleared += sum(count(edit, "cleared_input_tokens") for edit in edits)
        if reason:
            self.stop = STOPS.get(reason, "length")


class Messages(Api):
    """POST /v1/messages."""

    protocol = "anthropic"
    path = "/v1/messages"
    passed = {
        *("model", "messages", "system", "tools", "tool_choice", "max_tokens", "stream", "stop_sequences"),
        *("temperature", "top_p", "top_k", "thinking", "output_config", "output_format", "metadata"),
        *("cache_control", "context_management", "diagnostics"),
    }
    refused = ("thread", "compaction")
    limit_names = ("max_tokens",)
    instructions = "system"
    image_tokens = 6000  # a larger image is scaled down to 4,784 tokens

    def prepare(self, body: Json) -> list[str]:
        removed = super().prepare(body)
        # Compaction is a second call inside the first, outside its limit and its usage.
        edits = (body.get("context_management") or {}).get("edits") or []
        if dear := [edit["type"] for edit in edits if not edit["type"].startswith("clear_")]:
            body["context_management"]["edits"] = [edit for edit in edits if edit["type"] not in dear]
        return removed + dear

    def least_limit(self, body: Json) -> int:
        return LEAST_OUTPUT + (LEAST_THINKING if _thinking_budget(body) else 0)

    def set_limit(self, body: Json, limit: int, route: Route) -> None:
        lowered = limit != body.get("max_tokens")
        body["max_tokens"] = limit
        if not lowered or _thinking_budget(body) < limit:
            return
        if limit > LEAST_THINKING:
            body["thinking"]["budget_tokens"] = max(limit * 3 // 4, LEAST_THINKING)
        else:
            body["thinking"] = {"type": "disabled"}
            body.pop("context_management", None)  # an edit that clears thinking is refused without thinking

    def runs_in_brain(self, tool: Json) -> bool:
        return str(tool.get("type") or "custom").startswith(_BRAIN_TOOLS)

    def meter(self) -> Meter:
        return MessagesMeter()

    def error_event(self, message: str) -> bytes:
        return frame("error", error_body(self.protocol, 502, message))


class CountTokens(Messages):
    """POST /v1/messages/count_tokens."""

    path = "/v1/messages/count_tokens"
    free = True


def _thinking_budget(body: Json) -> int:
    return count(body.get("thinking"), "budget_tokens")
