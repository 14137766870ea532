"""pydantic-ai's response as a `Reply`."""

import json
import secrets
from dataclasses import replace

from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart

from quorum.json_types import Json
from quorum.models.contract import PassingFault, Reply, Request, ToolCall, Usage
from quorum.models.layer.history import RESPONSE
from quorum.models.prompt_size import likely_prompt_tokens
from quorum.models.thinking import LAYER_REPLY, signed_tokens
from quorum.models.tool_arguments import BAD_CALL, arguments
from quorum.store.secrets import each_text
from quorum.text import one_line, tidy, tokens

# Servers' own words for how a reply ended, which the library passes on without sorting them.
_FINISHED = ("eos", "eos_token", "stop_sequence", "end_turn")
_FAILED = ("error", "abort", "insufficient_system_resource")
_BAD_CALL = ("malformed_function_call", "malformed_tool_use", "unexpected_tool_call")
_STORED_FIELDS = {"parts", "model_name", "provider_name", "canonical_system", "finish_reason"}


def reply_from(response: ModelResponse, request: Request, model: str) -> Reply:
    details = response.provider_details or {}
    reason = str(details.get("finish_reason") or "").lower()
    billed = None if response.usage.cost is None else float(response.usage.cost)
    reply = Reply(_text(response), usage=_usage(response, request), billed_usd=billed)
    if response.finish_reason == "content_filter":
        why = details.get("refusal") or details.get("block_reason") or reason
        return replace(reply, stop="refusal", detail=one_line(str(why), 400))
    if reason in _BAD_CALL:
        return replace(reply, stop="length", detail=f"A tool call was malformed, {BAD_CALL}")
    if reason in _FAILED or response.finish_reason == "error" or not (reason or response.finish_reason):
        usage = reply.usage if response.usage.input_tokens else None
        raise PassingFault(f"The reply from {model} ended early. It can be asked again.", usage)
    if response.finish_reason not in ("stop", "tool_call") and reason not in _FINISHED:
        return replace(reply, stop="length", detail=one_line(reason))
    return _with_calls(reply, response, request, model)


def _text(response: ModelResponse) -> str:
    """OpenAI's models may put commentary before their final answer."""
    texts = [part for part in response.parts if isinstance(part, TextPart)]
    final = [part for part in texts if (part.provider_details or {}).get("phase") == "final_answer"]
    return "".join(part.content for part in final or texts)


def _with_calls(reply: Reply, response: ModelResponse, request: Request, model: str) -> Reply:
    taken = {call.id for message in request.messages for call in message.calls}
    calls = []
    for part in response.tool_calls:
        part.tool_name = part.tool_name.partition("<|")[0]  # gpt-oss may leave a control token in it
        parsed = arguments(_written(part))
        if parsed is None or not part.tool_name:
            detail = f"The call to {one_line(part.tool_name) or 'a tool'} was not valid JSON, {BAD_CALL}"
            return replace(reply, stop="length", detail=detail)
        # Results are matched by id, and some servers give none or count from zero in each reply.
        if not part.tool_call_id or part.tool_call_id in taken:
            part.tool_call_id = f"call_{secrets.token_hex(8)}"
        taken.add(part.tool_call_id)
        calls.append(ToolCall(part.tool_call_id, part.tool_name, parsed))
    return replace(reply, calls=tuple(calls), stop="tools" if calls else "end", raw=_raw(response, model))


def _written(call: ToolCallPart) -> str:
    return call.args if isinstance(call.args, str) else json.dumps(call.args or {})


def _raw(response: ModelResponse, model: str) -> tuple[Json, ...]:
    """The response for the session to store, if it holds more than its text and calls."""
    thinking = [part for part in response.parts if isinstance(part, ThinkingPart)]
    marks = [part.provider_details for part in response.parts if part.provider_details]
    if not (thinking or marks):
        return ()
    size = sum(signed_tokens(part.content, part.signature or "") for part in thinking)
    size += signed_tokens("", json.dumps(marks, default=str))
    stored = each_text(RESPONSE.dump_python(response, mode="json", include=_STORED_FIELDS, exclude_none=True), tidy)
    return ({"type": LAYER_REPLY, "model": model, "response": stored, "thinking_tokens": size},)


def _usage(response: ModelResponse, request: Request) -> Usage:
    """What the provider counted, thinking included, or an estimate if it counted nothing."""
    counted = response.usage
    if not counted.input_tokens:
        prose = (part.content for part in response.parts if isinstance(part, TextPart | ThinkingPart))
        calls = (part.tool_name + _written(part) for part in response.tool_calls)
        return Usage(likely_prompt_tokens(request), tokens("".join((*prose, *calls))))
    read = min(counted.cache_read_tokens, counted.input_tokens)
    written = min(counted.cache_write_tokens, counted.input_tokens - read)
    return Usage(counted.input_tokens - read - written, counted.output_tokens, read, written)
