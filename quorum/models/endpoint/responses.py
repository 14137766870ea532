"""OpenAI's Responses API."""

from quorum.json_types import Json
from quorum.models.contract import Stop
from quorum.models.endpoint.api import Api, Meter, error_body, frame
from quorum.models.endpoint.chat import OPENAI_IMAGE_TOKENS, OpenAIMeter, refuse_searching_model, remove_dear_reasoning

_BEFORE_WORK = ("response.created", "response.queued", "response.in_progress", "keepalive")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.done")


class ResponsesMeter(OpenAIMeter):
    """Reads a response."""

    def read_event(self, event: Json) -> None:
        kind = event.get("type")
        if kind in _ENDINGS:
            self.read_whole(event["response"])
        elif kind == "error" or event.get("error"):
            self.fail(event)
        elif kind not in _BEFORE_WORK:
            self.began = True

    def read_whole(self, reply: Json) -> None:
        self.ended = True
        self.read_usage(reply.get("usage"), "input_tokens", "output_tokens")
        if reply.get("error") or reply.get("status") == "failed":
            self.fail({"error": reply.get("error") or "The response failed"})
        else:
            self.stop = _stop(reply)


class Responses(Api):
    """POST /v1/responses."""

    protocol = "openai"
    path = "/responses"
    passed = {
        *("model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "max_output_tokens"),
        *("stream", "stream_options", "text", "reasoning", "include", "store", "temperature", "top_p"),
        *("top_logprobs", "metadata", "user", "safety_identifier", "prompt_cache_key"),
    }
    refused = ("previous_response_id", "conversation", "prompt", "background")
    limit_names = ("max_output_tokens",)
    instructions = "instructions"
    conversation = "input"
    image_tokens = OPENAI_IMAGE_TOKENS

    def prepare(self, body: Json) -> list[str]:
        refuse_searching_model(body["model"])
        # A stored item could be named in a later prompt, which would then be larger than it looks.
        body["store"] = False
        return super().prepare(body) + remove_dear_reasoning(body)

    def runs_in_brain(self, tool: Json) -> bool:
        match tool.get("type"):
            case "function" | "custom" | "local_shell" | "apply_patch":
                return True
            case "namespace":
                return all(map(self.runs_in_brain, tool.get("tools") or ()))
            case "shell":
                return bool((tool.get("environment") or {}).get("type", "local") == "local")
            case "tool_search":
                return tool.get("execution") == "client"
        return False

    def meter(self) -> Meter:
        return ResponsesMeter()

    def error_event(self, message: str) -> bytes:
        """OpenAI sends both. Its SDK raises at the first, and Codex reads the second."""
        error = {"type": "error", **error_body(self.protocol, 502, message)}
        response = {"status": "failed", "error": {"code": "server_error", "message": message}}
        return frame("error", error) + frame("response.failed", {"type": "response.failed", "response": response})


def _stop(reply: Json) -> Stop:
    if reply.get("status") == "incomplete":
        return "refusal" if (reply.get("incomplete_details") or {}).get("reason") == "content_filter" else "length"
    return "tools" if any(item["type"].endswith("_call") for item in reply["output"]) else "end"
