"""One streamed request through Anthropic's official SDK."""

import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from quorum.json_types import Json
from quorum.models.connection import NO_KEY, Connection
from quorum.models.contract import ModelFault, Usage
from quorum.models.faults import MALFORMED, ProviderError

if TYPE_CHECKING:
    import httpx2
    from anthropic import AsyncAnthropic


class StreamedReply(Protocol):
    """A reply being put together from the events of a stream."""

    def add(self, event: Json) -> str:
        """Take in one event, and return the text it adds for a reader."""


class ClaudeEndpoint:
    """Streams requests to the Messages API, and turns the SDK's errors into `ModelFault`s."""

    def __init__(self, model: str, api_key: str | None, base_url: str | None, headers: Mapping[str, str]) -> None:
        self._model = model
        self._base_url = base_url
        self._headers = headers
        self._connection = Connection(model, api_key, self._base_url, headers, self._new_client)

    async def stream(self, body: Json, draft: StreamedReply, on_text: Callable[[str], None] | None) -> None:
        """Send `body` once and give `draft` every event. The caller checks that the reply is whole."""
        events = await self._send(body)
        from anthropic import APIError

        began = False
        async with events:
            while True:
                try:
                    piece = draft.add(await anext(events))
                except StopAsyncIteration:
                    return
                except (APIError, OSError, *MALFORMED) as error:
                    raise self._fault(error, began) from None
                began = True
                if piece and on_text:
                    on_text(piece)

    async def close(self) -> None:
        await self._connection.close()

    async def _send(self, body: Json) -> Any:
        client = await self._connection.client()
        from anthropic import AsyncStream

        # Bytes out and plain JSON in: the SDK's typed layer walks the whole history on each call, and
        # drops the fields of a block that it does not know. "replace" removes lone surrogates, which cause a 400.
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")
        try:
            return await client.post(
                "/v1/messages", content=content, cast_to=object, stream=True, stream_cls=AsyncStream[object]
            )
        except Exception as error:  # the SDK lets some transport errors through unwrapped
            raise self._fault(error, began=False) from None

    def _new_client(self, http: "httpx2.AsyncClient") -> "AsyncAnthropic":
        from anthropic import AsyncAnthropic

        return AsyncAnthropic(
            api_key=self._connection.key or NO_KEY,
            base_url=self._base_url,
            default_headers=self._headers,
            max_retries=0,
            http_client=http,
        )

    def _fault(self, error: Exception, began: bool) -> ModelFault:
        from anthropic import APIConnectionError, APIError

        if not isinstance(error, APIError) or isinstance(error, APIConnectionError):
            return self._connection.broken(error)
        response = getattr(error, "response", None)
        status = 200 if response is None else response.status_code
        headers = {} if response is None else response.headers
        usage = None if began else Usage()
        return ProviderError.read(status, error.body, headers).fault(self._model, self._connection.redact, usage)
