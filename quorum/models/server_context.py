"""The context that a user's own server really has. Ollama drops the start of a longer prompt, and says nothing."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from quorum.models.connection import Connection
from quorum.models.contract import LastingFault, Request, Usage
from quorum.models.faults import MALFORMED
from quorum.models.prompt_size import least_prompt_tokens, likely_prompt_tokens

ASK_SECONDS = 5
_SURELY_FITS = 1500  # tokens; no server's context is shorter
_OLLAMA_DEFAULT = 4096


def _ollama(said: Any, name: str) -> Any:
    """Ollama lists only the models that are loaded, so this works after a call."""
    names = (name.lower(), f"{name.lower()}:latest")
    return next(model["context_length"] for model in said["models"] if model["name"].lower() in names)


def _llama_cpp(said: Any, name: str) -> Any:
    return said["default_generation_settings"]["n_ctx"]


def _vllm(said: Any, name: str) -> Any:
    return next(model["max_model_len"] for model in said["data"] if model["id"] == name)


_REPORTS: dict[str, Callable[[Any, str], Any]] = {"/api/ps": _ollama, "/props": _llama_cpp, "/v1/models": _vllm}


class ServerContext:
    """Asks a server for its context, and notices a reply to a prompt that it did not read whole."""

    def __init__(self, name: str, base_url: str, configured: int, connection: Connection[Any]) -> None:
        self._name = name
        self._root = base_url.rstrip("/").removesuffix("/v1")
        self._configured = configured
        self._connection = connection
        self._asked = False
        self._ollama_has: int | None = None

    async def reported(self) -> int | None:
        """The context in tokens, if the server is of a kind that tells."""
        for path in _REPORTS:
            if size := await self._ask(path):
                return size
        return None

    async def require_whole(self, request: Request, usage: Usage) -> None:
        """Raise if the server may have dropped part of the prompt. Other servers refuse a prompt that is too long."""
        needed = likely_prompt_tokens(request) * 5 // 4 + usage.output
        if needed <= _SURELY_FITS:
            return
        if not self._asked or self._too_small(needed):  # the operator may have mended it since
            self._ollama_has = await self._ask("/api/ps")
            self._asked = True
        if self._ollama_has and self._too_small(needed):
            raise LastingFault(shortfall(self._name, self._configured, self._ollama_has), usage)
        if usage.prompt == _OLLAMA_DEFAULT < least_prompt_tokens(request):  # Ollama behind a gateway
            raise LastingFault(shortfall(self._name, self._configured, usage.prompt), usage)

    def _too_small(self, needed: int) -> bool:
        return self._ollama_has is not None and self._ollama_has < min(needed, self._configured)

    async def _ask(self, path: str) -> int | None:
        http = await self._connection.http()
        from httpx2 import HTTPError

        key = self._connection.key
        with suppress(HTTPError, TimeoutError, StopIteration, *MALFORMED):  # it is a server of another kind
            async with asyncio.timeout(ASK_SECONDS):
                response = await http.get(self._root + path, headers={"authorization": f"Bearer {key}"} if key else {})
            return int(_REPORTS[path](response.json(), self._name)) or None
        return None


def shortfall(name: str, configured: int, actual: int) -> str:
    return (
        f"The server reads only {actual:,} tokens for {name}, and `context` is {configured:,}. "
        f"Give the server more (Ollama takes OLLAMA_CONTEXT_LENGTH={configured} when it starts), "
        f"or set `context` for this model in quorum.toml to what it has."
    )
