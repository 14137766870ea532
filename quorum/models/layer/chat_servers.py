"""The library's chat completions model, set up for a server of unknown make: llama.cpp, vLLM, Ollama, a gateway."""

import json
from collections.abc import AsyncIterator
from typing import Any

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.chat_completion_chunk import ChoiceDelta
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider

from quorum.models.layer.quirks import Quirk


class ChatServerModel(OpenAIChatModel):
    """Asks only for what all such servers have, and reads their streams leniently."""

    def __init__(self, name: str, provider: Provider[AsyncOpenAI], quirks: frozenset[Quirk]) -> None:
        profile = OpenAIModelProfile(
            json_schema_transformer=None,  # a server that decodes by grammar enforces a schema's bounds too
            openai_supports_strict_tool_definition=False,
            supports_json_schema_output=Quirk.NO_SCHEMA not in quirks,
            supports_thinking=True,
            default_framing_announcement="never",
            openai_chat_supports_multiple_system_messages=False,
            openai_chat_supports_max_completion_tokens=Quirk.NEW_LIMIT_NAME in quirks,
            openai_chat_function_tools_require_reasoning_off=False,  # a gateway may translate, so it gets to decide
            openai_chat_streaming_requires_finish_reason=True,
            openai_chat_streaming_repeats_usage_totals=True,
        )
        if Quirk.ALWAYS_REASONING in quirks:
            profile["openai_chat_thinking_field"] = "reasoning_content"
            profile["openai_chat_send_back_thinking_parts"] = "field"
            profile["openai_chat_thinking_requires_field_on_tool_calls"] = True
        super().__init__(name, provider=provider, profile=profile)

    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _LenientStream


class _LenientStream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        numbering = _CallNumbering()
        async for chunk in super().validate_chunks():
            if usage := chunk.usage:
                # Gemini's and xAI's thinking shows only in the total.
                beyond_prompt = (usage.total_tokens or 0) - (usage.prompt_tokens or 0)
                usage.completion_tokens = max(usage.completion_tokens or 0, beyond_prompt)
            for choice in chunk.choices or ():
                choice.delta = choice.delta or ChoiceDelta()  # the library skips a finish reason that has none
                for part in choice.delta.tool_calls or ():
                    numbering.number(part)
            yield chunk


class _CallNumbering:
    """Some servers give every tool call the same index, or none. A new name then marks the start of the next call."""

    def __init__(self) -> None:
        self._count = 0
        self._open: dict[int | None, tuple[int, str | None]] = {}  # by the server's index: our number, and the id

    def number(self, part: Any) -> None:
        function = part.function
        number, id = self._open.get(part.index, (0, None))
        if number and part.id and part.id == id and function:
            function.name = None  # repeated with each piece
        elif not number or (function and function.name):
            self._count += 1
            number = self._count
            self._open[part.index] = (number, part.id)
        part.index = number
        if function and not isinstance(function.arguments, str | None):
            function.arguments = json.dumps(function.arguments)
