"""One streamed request through a provider's official SDK. The two SDKs have the same shape."""

import asyncio
import importlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, Protocol
from urllib.parse import urlsplit

from quorum.extras import install_command
from quorum.json_types import Json
from quorum.models.contract import LastingFault, ModelFault, PassingFault, Usage
from quorum.models.faults import ProviderError
from quorum.text import one_line

# What reading an event of the wrong shape raises.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_NEVER_SENT = ("ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError")
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


class StreamedReply(Protocol):
    """A reply being put together from the events of a stream."""

    def add(self, event: Json) -> str:
        """Take in one event, and return the text it adds for a reader."""


class SdkEndpoint:
    """Streams requests through the Anthropic or OpenAI SDK, and turns the SDK's errors into `ModelFault`s."""

    def __init__(
        self, package: Literal["anthropic", "openai"], model: str, api_key: str | None, base_url: str | None
    ) -> None:
        self._package = package
        self._model = model
        self._base_url = base_url
        self._key = (api_key or "").strip()
        self._sdk: Any = None
        self._client: Any = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._client_lock = asyncio.Lock()

    async def stream(self, path: str, body: Json, draft: StreamedReply, on_text: Callable[[str], None] | None) -> None:
        """Send `body` once and give `draft` every event. The caller checks that the reply is whole."""
        began = False
        async with await self._send(path, body) as events:
            await self._require_stream(events.response)
            while True:
                try:
                    piece = draft.add(await anext(events))
                except StopAsyncIteration:
                    return
                except (self._sdk.APIError, OSError, *_MALFORMED) as error:
                    raise self._fault(error, began) from None
                began = True
                if piece and on_text:
                    on_text(piece)

    async def close(self) -> None:
        client = self._client
        self._client = None
        # Connections made on another loop cannot be closed from this one; they go with the client.
        if client and self._loop is asyncio.get_running_loop():
            await client.close()

    async def _send(self, path: str, body: Json) -> Any:
        client = await self._open()
        # Bytes out and plain JSON in: the SDK's typed layer walks the whole history on each call, and
        # drops the fields of a block that it does not know. "replace" removes lone surrogates, which cause a 400.
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")
        try:
            return await client.post(
                path, content=content, cast_to=object, stream=True, stream_cls=self._sdk.AsyncStream[object]
            )
        except Exception as error:  # the SDKs let some transport errors through unwrapped
            raise self._fault(error, began=False) from None

    async def _open(self) -> Any:
        loop = asyncio.get_running_loop()
        if self._loop is not loop:
            self._loop = loop
            self._client = None
            self._client_lock = asyncio.Lock()
        async with self._client_lock:
            if self._client is None:
                self._client = await asyncio.to_thread(self._new_client)
            return self._client

    def _new_client(self) -> Any:
        """Call this in a thread: importing the SDK and loading certificates is slow enough to stall every agent."""
        if not re.fullmatch("[!-~]*", self._key):
            raise LastingFault(f"The API key for {self._model} has a space or a stray character. Copy it again.")
        try:
            self._sdk = importlib.import_module(self._package)
        except ImportError:
            remedy = f"Run: {install_command('openai')}" if self._package == "openai" else "Install Quorum again."
            raise LastingFault(f"{self._model} needs the {self._package} package. {remedy}") from None
        kind = self._sdk.AsyncOpenAI if self._package == "openai" else self._sdk.AsyncAnthropic
        try:
            # A proxy cannot reach this machine's servers. And the SDK's own HTTP client, once
            # dropped, tries to close itself on whichever loop is running, with a traceback.
            local = urlsplit(self._base_url or "").hostname in _LOOPBACK
            http = self._sdk.DefaultAsyncHttpxClient(trust_env=not local)
            # Given no key, an SDK takes one from the environment and sends it to whatever server this is.
            key = self._key or "no-key"
            client = kind(api_key=key, base_url=self._base_url, max_retries=0, http_client=http)
        except Exception as error:  # a bad URL, proxy or certificate file: each has its own class
            raise LastingFault(
                f"Cannot set up a connection for {self._model}: {self._redact(str(error))}. "
                "Check base_url and any proxy or certificate variables."
            ) from None
        url = client.base_url
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise LastingFault(f"The base_url of {self._model} must look like http://HOST:PORT or https://HOST.")
        return client

    async def _require_stream(self, response: Any) -> None:
        """A gateway may answer 200 with an error document, and a wrong address with a web page."""
        kind = response.headers.get("content-type", "").partition(";")[0]
        if kind not in ("application/json", "text/html"):
            return
        body = None
        with suppress(Exception):  # whatever stops it being read, it was not a stream
            body = json.loads(await response.aread())
        if isinstance(body, dict) and body.get("error"):
            raise ProviderError.read(200, body, response.headers).fault(self._model, self._redact, Usage())
        raise LastingFault(f"The server for {self._model} answered with {kind}, not a stream. Check base_url.", None)

    def _fault(self, error: Exception, began: bool) -> ModelFault:
        if isinstance(error, self._sdk.APIError) and not isinstance(error, self._sdk.APIConnectionError):
            response = getattr(error, "response", None)
            status = 200 if response is None else response.status_code
            headers = {} if response is None else response.headers
            # A gateway that gave up waiting cannot say what the model had done by then.
            usage = None if began or status == 504 else Usage()
            return ProviderError.read(status, error.body, headers).fault(self._model, self._redact, usage)
        cause = error.__cause__ or error
        why = self._redact(str(cause) or type(cause).__name__).rstrip(".")
        if type(cause).__name__ in _NEVER_SENT:
            where = self._client.base_url.netloc.decode() if self._client else "its server"
            return PassingFault(
                f"Cannot reach {self._model} at {where} ({why}). "
                "If this lasts, check the network, base_url and that the server is running."
            )
        return PassingFault(f"The reply from {self._model} broke off ({why}). It can be asked again.", None)

    def _redact(self, message: str) -> str:
        """A server's message as one line without the API key, which some servers repeat in their errors."""
        key = re.escape(self._key)
        # A placeholder key such as "x" must not take letters out of other words.
        pattern = key if len(self._key) >= 8 else rf"(?<!\w){key}(?!\w)"
        if key:
            message = re.sub(pattern, "[key]", message)
        return one_line(message, 400)


def arguments(text: str) -> Json | None:
    """A tool call's arguments, or None if they are not one JSON object."""
    try:
        value = json.loads(text.strip() or "{}")
        json.dumps(value, allow_nan=False)  # NaN or 1e999 could not be sent back
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
