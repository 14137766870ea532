"""The one address that a running brain can reach: its tools at /mcp, and the gate at every other path."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version
from typing import Any

import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from quorum.brains.ready import SERVER
from quorum.json_types import Json
from quorum.models.contract import ToolResult, ToolSpec

TOOLS_PATH = "/mcp"

CallTool = Callable[[str, Json], Awaitable[ToolResult]]


class BrainServer:
    """Serves one start of one brain, for one task. Its token is good nowhere else, and ends with it."""

    def __init__(
        self, listener: socket.socket, tools: Sequence[ToolSpec], call: CallTool, gate: ASGIApp | None
    ) -> None:
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.token = f"quorum-task-{secrets.token_hex(24)}"
        self._listener = listener
        self._gate = gate
        self._tools = StreamableHTTPSessionManager(_mcp_server(tools, call), stateless=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app: ASGIApp
        if not self._admits(Headers(scope=scope)):
            app = refusal(401, "This key is not the one that Quorum gave the brain for this task.")
        elif scope["path"] != TOOLS_PATH:
            app = self._gate or refusal(404, "This brain is not metered, so Quorum makes no model calls for it.")
        else:
            app = self._tools.handle_request if scope["method"] == "POST" else refusal(405, "Use POST.")
        await app(scope, receive, send)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        config = uvicorn.Config(
            self,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            log_level=None,
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=86_400,  # a call on a connection that is just being closed would fail
        )
        server = _OnTheOrgsLoop(config)
        task = asyncio.create_task(self._serve(server))
        try:
            yield
        finally:
            server.should_exit = True
            await asyncio.shield(task)

    async def _serve(self, server: uvicorn.Server) -> None:
        with self._listener:
            async with self._tools.run():
                await server.serve([self._listener])

    def _admits(self, headers: Headers) -> bool:
        given = (headers.get("x-api-key", ""), headers.get("authorization", "").removeprefix("Bearer "))
        return any(secrets.compare_digest(key.encode(), self.token.encode()) for key in given)


def refusal(status: int, message: str) -> JSONResponse:
    """An error that the clients of both protocols read, and do not try again."""
    error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
    return JSONResponse(error, status, headers={"x-should-retry": "false"})


class _OnTheOrgsLoop(uvicorn.Server):
    """A uvicorn server that leaves signals to the org, and does not wait for a brain that has gone."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        if self.server_state.tasks:
            await asyncio.wait(self.server_state.tasks, timeout=1)


def _mcp_server(tools: Sequence[ToolSpec], call: CallTool) -> Server[Any]:
    listed = [types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema) for tool in tools]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(_: object, request: types.CallToolRequestParams) -> types.CallToolResult:
        result = await call(request.name, request.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=result.text)], is_error=result.failed)

    return Server(SERVER, version=version("quorum-org"), on_list_tools=list_tools, on_call_tool=call_tool)
