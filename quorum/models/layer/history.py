"""A `Request` as pydantic-ai's messages and parameters."""

from collections.abc import Container, Iterator
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputMode, OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from quorum.models.contract import Message, Request, ToolSpec
from quorum.models.layer.quirks import Quirk
from quorum.models.thinking import LAYER_REPLY
from quorum.store.secrets import each_text
from quorum.text import digest, tidy

RESPONSE = TypeAdapter(ModelResponse)
# What Gemini takes in place of a signature, on a call that it did not make.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


def parameters(request: Request, model: Model) -> ModelRequestParameters:
    tools = [_tool(tool) for tool in request.tools]
    if request.schema is None:
        return ModelRequestParameters(function_tools=tools)
    enforced = model.profile.get("supports_json_schema_output", False)
    shape = OutputObjectDefinition(request.schema, name="reply", strict=enforced or None)
    mode: OutputMode = "native" if enforced else "prompted"
    return ModelRequestParameters(function_tools=tools, output_mode=mode, output_object=shape)


def _tool(tool: ToolSpec) -> ToolDefinition:
    schema = each_text({"type": "object", "properties": {}} | tool.schema, tidy)
    description = tidy(tool.description)
    # Not strict, which would make every optional argument a required one.
    return ToolDefinition(name=tool.name, description=description, parameters_json_schema=schema, strict=False)


def with_call_ids_of_length(request: Request, length: int | None) -> Request:
    """Mistral's models take only ids of nine letters and digits, and another model may have begun the session."""
    if length is None:
        return request

    def fitted(id: str) -> str:
        return id if len(id) == length and id.isalnum() else digest(id, length)

    def with_fitted_ids(message: Message) -> Message:
        calls = tuple(replace(call, id=fitted(call.id)) for call in message.calls)
        results = tuple(replace(result, call_id=fitted(result.call_id)) for result in message.results)
        return replace(message, calls=calls, results=results, raw=message.raw if calls == message.calls else ())

    return replace(request, messages=tuple(map(with_fitted_ids, request.messages)))


def messages(request: Request, model: str, quirks: Container[Quirk]) -> list[ModelMessage]:
    """The conversation with sides that take turns, as many chat templates demand."""
    system = tidy("\n\n".join(part for part in request.system if part.strip()))
    tool_names = {call.id: call.name for message in request.messages for call in message.calls}
    turns: list[ModelMessage] = []
    for message in _taking_turns(request.messages):
        if message.role == "assistant":
            turns.append(_stored_response(message, model) or _plain_response(message, quirks))
        else:
            opening = [SystemPromptPart(system)] if system and not turns else []
            turns.append(ModelRequest([*opening, *_user_parts(message, tool_names)]))
    return turns


def _taking_turns(history: tuple[Message, ...]) -> list[Message]:
    merged: list[Message] = []
    for message in history:
        if message.role == "assistant" and not (message.text.strip() or message.calls):
            continue
        if merged and merged[-1].role == message.role:
            earlier = merged.pop()
            text = "\n\n".join(part for part in (earlier.text, message.text) if part.strip())
            calls = earlier.calls + message.calls
            message = replace(message, text=text, calls=calls, results=earlier.results + message.results, raw=())
        merged.append(message)
    return merged


def _user_parts(message: Message, tool_names: dict[str, str]) -> Iterator[ModelRequestPart]:
    for result in message.results:
        text = tidy(result.text) if result.text.strip() else "(no output)"
        text = f"Error: {text}" if result.failed else text
        yield ToolReturnPart(tool_names.get(result.call_id, "tool"), text, result.call_id)
    if message.text.strip() or not message.results:
        yield UserPromptPart(tidy(message.text) if message.text.strip() else "Continue.")


def _stored_response(message: Message, model: str) -> ModelResponse | None:
    """The reply as this model gave it, with its thinking and signatures. Another model's thinking is of no use."""
    for block in message.raw:
        if block.get("type") == LAYER_REPLY and block["model"] == model:
            try:
                return RESPONSE.validate_python(block["response"])
            except ValidationError:  # stored by another version of the library; the text and calls still serve
                return None
    return None


def _plain_response(message: Message, quirks: Container[Quirk]) -> ModelResponse:
    text = [TextPart(tidy(message.text))] if message.text.strip() else []
    calls = [ToolCallPart(call.name, each_text(call.arguments, tidy), call.id) for call in message.calls]
    if calls and Quirk.SIGNED_CALLS in quirks:
        calls[0].provider_name = "openai"
        calls[0].provider_details = _UNSIGNED
    wants_thinking = calls and Quirk.ALWAYS_REASONING in quirks
    thinking = [ThinkingPart("", id="reasoning_content", provider_name="openai")] if wants_thinking else []
    return ModelResponse([*thinking, *text, *calls])
