"""One connection to one MCP server. Importing this imports the SDK, which is slow."""

import asyncio
import json
import logging
import os
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import httpx2
from mcp import Client, ConnectionClosedError, MCPError, StdioServerParameters, stdio_client
from mcp.client import NotificationFilter, Transport
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

from quorum.errors import ToolError
from quorum.json_types import Json
from quorum.settings.outside_tools import McpServer
from quorum.tools.mcp import listing
from quorum.tools.mcp.changes import ToolChanges
from quorum.tools.mcp.tolerance import RECEIVED, Received, note_response, tolerate

MOST_PAGES = 200
STDERR_BYTES = 100_000
_REFUSALS = {401: "401 Unauthorized", 403: "403 Forbidden"}
# The SDK logs what a server sent, unscrubbed. Each failure reaches the audit log as a tool error anyway.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class Broken(Exception):
    """The connection to an MCP server has failed, and cannot be used again."""


class Refused(Exception):
    """An MCP server does not accept the credentials. The message is the HTTP status."""


class Connection:
    """A connection to one MCP server.

    The `holder` task keeps it open, because the SDK's context managers must exit in the task that entered them.
    """

    def __init__(self, server: McpServer, root: Path) -> None:
        self.server = server
        self._root = root
        self._changes = ToolChanges()
        self._listing: list[Json] = []
        self._listed_after: int | None = None  # this many changes
        self._listing_lock = asyncio.Lock()
        self._on_connecting = Received()
        self._client: Client | None = None
        self._problem = "it closed the connection"
        self._stderr = b""
        self._calls_running = 0
        self._connect_finished = asyncio.Event()  # set once connecting has succeeded or failed
        self._retired = False
        self.holder = asyncio.create_task(self._keep_open())
        self._loop_thread = threading.get_ident()

    @property
    def usable(self) -> bool:
        return not (self._retired or self.holder.done())

    @property
    def tools_changed(self) -> bool:
        """Whether the server has said so since its tools were listed."""
        return self._listed_after not in (None, self._changes.count)

    async def tools(self) -> list[Json]:
        """The entries of the server's tools. This is the same list object for as long as they stay the same."""
        client = await self._opened()
        async with self._listing_lock:
            if self._listed_after != self._changes.count:
                await self._changes.subscribe(client)
                changes = self._changes.count
                entries = await asyncio.to_thread(listing.entries, *await self._list_tools(client))
                self._listed_after = changes
                if entries != self._listing:
                    self._listing = entries
        return self._listing

    async def call(self, tool: str, arguments: Json) -> str:
        client = await self._opened()
        async with self._request():
            result = await client.call_tool(tool, arguments)
        text = "".join(block.text for block in result.content if isinstance(block, TextContent))
        if result.is_error:
            raise ToolError(text)
        return text

    def retire(self) -> None:
        """Close the connection, once the calls that other agents have under way are over."""
        self._retired = True
        if threading.get_ident() != self._loop_thread:  # as when a page lists an agent's tools
            with suppress(RuntimeError):  # its loop has closed already
                self.holder.get_loop().call_soon_threadsafe(self.retire)
        elif not self._calls_running and not self.holder.cancelling():
            self.holder.cancel()

    async def _opened(self) -> Client:
        try:
            await asyncio.wait_for(self._connect_finished.wait(), self.server.timeout)
        except TimeoutError:
            self._problem = f"it did not start within {self.server.timeout:g} seconds"
        if self._client is None:
            broken = self._broken(self._problem)
            refusal = _REFUSALS.get(self._on_connecting.status)
            raise Refused(refusal) if refusal else broken
        return self._client

    @asynccontextmanager
    async def _request(self) -> AsyncIterator[Received]:
        """Bounds a request in time. Raises `ToolError` if the server answers with an error, `Refused` or `Broken`."""
        received = Received()
        token = RECEIVED.set(received)
        self._calls_running += 1
        try:
            async with asyncio.timeout(self.server.timeout):
                yield received
        except TimeoutError:
            raise self._broken(f"it did not answer within {self.server.timeout:g} seconds") from None
        except Exception as error:
            raise self._fault(error, received) from None
        finally:
            RECEIVED.reset(token)
            self._calls_running -= 1
            if self._retired:
                self.retire()

    def _fault(self, error: Exception, received: Received) -> Exception:
        if refusal := _REFUSALS.get(received.status):
            return Refused(refusal)
        # A server that has forgotten the session should answer 404, but many answer 400.
        session_lost = received.in_session and received.status in (400, 404)
        if session_lost or isinstance(error, ConnectionClosedError) or not isinstance(error, MCPError):
            return self._broken(_cause(error))
        code = f"HTTP {received.status}" if received.status >= 400 else f"error {error.code}"
        details = json.dumps(error.data, ensure_ascii=False) if error.data else ""
        doubt = "\nThe call may have taken effect." if received.status >= 500 else ""
        return ToolError(f"{error.message} ({code}) {details}".strip() + doubt)

    def _broken(self, problem: str) -> Broken:
        self.retire()
        last = self._stderr.decode(errors="replace").strip().split("\n")[-5:]
        return Broken("\n".join([f"{problem.rstrip('.')}.", *last]).strip())

    async def _keep_open(self) -> None:
        RECEIVED.set(self._on_connecting)
        try:
            async with self._connected() as client:
                self._client = client
                self._connect_finished.set()
                await asyncio.Future()
        except Exception as error:
            self._problem = _cause(error)
        finally:
            self._changes.stop()
            self._client = None
            self._connect_finished.set()

    async def _list_tools(self, client: Client) -> tuple[list[Any], set[str]]:
        """The tools as the server lists them, and the names of those that the SDK refuses."""
        cursor = None
        accepted: set[str] = set()
        try:
            async with self._request() as received:
                for _ in range(MOST_PAGES):
                    page = await client.list_tools(cursor=cursor)
                    accepted.update(tool.name for tool in page.tools)
                    cursor = page.next_cursor
                    if not cursor:
                        break
        except ToolError as error:
            raise self._broken(f"it did not list its tools: {error}") from None
        except Refused:
            self.retire()
            raise
        return received.tools, set(map(listing.name_of, received.tools)) - accepted

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        server = self.server
        if server.url:
            hooks = {"response": [note_response]}
            async with (
                httpx2.AsyncClient(headers=server.headers, timeout=None, event_hooks=hooks) as http,
                self._client_on(streamable_http_client(server.url, http_client=http)) as client,
            ):
                yield client
            return
        program, *arguments = server.words
        start = StdioServerParameters(command=program, args=arguments, env=dict(server.env), cwd=self._root)
        with self._capturing_stderr() as stderr:
            async with self._client_on(stdio_client(start, stderr)) as client:
                yield client

    def _client_on(self, transport: Transport) -> Client:
        changes = NotificationFilter(self._changes.notice)
        return Client(transport, middleware=[tolerate, changes], validate_tool_results=False, cache=None)

    @contextmanager
    def _capturing_stderr(self) -> Iterator[TextIO]:
        """A stream for the server's stderr. The end of that output is kept, in memory only: it may hold a secret."""
        reader, writer = os.pipe()
        loop = asyncio.get_running_loop()
        os.set_blocking(reader, False)

        def read() -> None:
            with suppress(BlockingIOError):
                printed = self._stderr + os.read(reader, STDERR_BYTES)
                self._stderr = printed[-STDERR_BYTES:]

        loop.add_reader(reader, read)
        try:
            with open(writer, "w") as stream:
                yield stream
        finally:
            loop.remove_reader(reader)
            read()
            os.close(reader)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
