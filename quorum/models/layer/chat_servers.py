"""The library's chat completions model, set up for a server of unknown make: llama.cpp, vLLM, Ollama, a gateway."""

import json
import re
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
        if re.search(r"(?i)(s|x)tral\b", name):  # Mistral's models, whose chat template insists on it
            profile["tool_call_id_length"] = 9
        super().__init__(name, provider=provider, profile=profile)

    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _LenientStream


class _LenientStream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        numbering = _CallNumbering()
        async for chunk in super().validate_chunks():
            if chunk.usage and not chunk.usage.prompt_tokens:  # it must not replace a real count
                chunk.usage = None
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
        self._named: set[int] = set()

    def number(self, part: Any) -> None:
        function = part.function
        number, id = self._open.get(part.index, (0, None))
        named_again = bool(function and function.name and number in self._named)
        if named_again and part.id and part.id == id:
            function.name = None  # repeated with each piece
        elif named_again or not number or (part.id and id and part.id != id and not function):
            self._count += 1
            number = self._count
            self._open[part.index] = (number, part.id)
        if function and function.name:
            self._named.add(number)
        part.index = number
        if function and not isinstance(function.arguments, str | None):
            function.arguments = json.dumps(function.arguments)
