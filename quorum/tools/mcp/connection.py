"""One connection to one MCP server. Importing this imports the SDK, which is slow."""

import asyncio
import json
import logging
import os
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TextIO

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult

from quorum.errors import ToolError
from quorum.json_types import Json
from quorum.settings.outside_tools import McpServer

MOST_TOOLS = 200
STDERR_BYTES = 100_000
# The SDK logs what a server sent, unscrubbed. Each failure reaches the audit log as a tool error anyway.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class Broken(Exception):
    """The connection to an MCP server has failed, and cannot be used again."""


class Connection:
    """A connection to one MCP server.

    The `holder` task keeps it open, because the SDK's context managers must exit in the task that entered them.
    """

    def __init__(self, server: McpServer, root: Path) -> None:
        self.server = server
        self._root = root
        self.listing: list[Json] = []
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

    async def opened(self) -> Client:
        try:
            await asyncio.wait_for(self._connect_finished.wait(), self.server.timeout)
        except TimeoutError:
            self._problem = f"it did not start within {self.server.timeout:g} seconds"
        if self._client is None:
            raise self._broken(self._problem)
        return self._client

    async def call(self, tool: str, arguments: Json) -> str:
        client = await self.opened()
        self._calls_running += 1
        try:
            async with asyncio.timeout(self.server.timeout):
                result = await client.call_tool(tool, arguments)
        except TimeoutError:
            raise self._broken(f"it did not answer within {self.server.timeout:g} seconds") from None
        except Exception as error:
            if isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
                raise ToolError(str(error)) from None
            raise self._broken(_cause(error)) from None
        finally:
            self._calls_running -= 1
            if self._retired:
                self.retire()
        if result.is_error:
            raise ToolError(_text(result))
        return _text(result)

    def retire(self) -> None:
        """Close the connection, once the calls that other agents have under way are over."""
        self._retired = True
        if threading.get_ident() != self._loop_thread:  # as when a page lists an agent's tools
            with suppress(RuntimeError):  # its loop has closed already
                self.holder.get_loop().call_soon_threadsafe(self.retire)
        elif not self._calls_running and not self.holder.cancelling():
            self.holder.cancel()

    def _broken(self, problem: str) -> Broken:
        self.retire()
        last = self._stderr.decode(errors="replace").strip().split("\n")[-5:]
        return Broken("\n".join([f"{problem.rstrip('.')}.", *last]).strip())

    async def _keep_open(self) -> None:
        try:
            async with self._connected() as client:
                await self._list_tools(client)
                self._client = client
                self._connect_finished.set()
                await asyncio.Future()
        except Exception as error:
            self._problem = _cause(error)
        finally:
            self._client = None
            self._connect_finished.set()

    async def _list_tools(self, client: Client) -> None:
        cursor = None
        for _ in range(MOST_TOOLS):
            page = await client.list_tools(cursor=cursor)
            self.listing += [
                {"name": tool.name, "description": tool.description or "", "schema": tool.input_schema}
                for tool in page.tools
            ]
            cursor = page.next_cursor
            if not cursor:
                break
        self.listing = self.listing[:MOST_TOOLS]

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        server = self.server
        if server.url:
            async with (
                httpx2.AsyncClient(headers=server.headers, timeout=None) as http,
                Client(streamable_http_client(server.url, http_client=http), validate_tool_results=False) as client,
            ):
                yield client
            return
        program, *arguments = server.words
        start = StdioServerParameters(command=program, args=arguments, env=dict(server.env), cwd=self._root)
        with self._capturing_stderr() as stderr:
            async with Client(stdio_client(start, stderr), validate_tool_results=False) as client:
                yield client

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


def _text(result: CallToolResult) -> str:
    parts = []
    for block in result.content:
        inner = getattr(block, "resource", block)
        other = f"[{block.type}, not shown] {getattr(inner, 'uri', '')}".strip()
        parts.append(getattr(inner, "text", other))
    if not parts and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(parts)
