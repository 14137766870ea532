"""The knowledge tools over MCP: Streamable HTTP, and stdio. The token is checked again at every call."""

import json
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, cast

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from quorum.errors import QuorumError
from quorum.knowledge.operations import OPERATIONS, Operation
from quorum.knowledge.schemas import schema_of, tool_schema_of
from quorum.org import Org
from quorum.text import tidy
from quorum.web.auth import Authenticator, bearer
from quorum.web.errors import CODES, status_of
from quorum.web.housekeeping import with_housekeeping

Context = ServerRequestContext[Any, Any]
INSTRUCTIONS = (
    "Call retrieve_context when you start or resume work. Save decisions, preferences and open loops with "
    "remember_context as you go, with one thread_key for each piece of work. Propose what the whole team should "
    "know with remember_knowledge."
)


def _as_tool(operation: Operation) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=operation.scope == "read",
        destructive_hint=operation.name == "forget_context",
        idempotent_hint=True,
        open_world_hint=False,
    )
    return types.Tool(
        name=operation.name,
        description=operation.description,
        input_schema=tool_schema_of(operation.arguments),
        output_schema=schema_of(operation.result),
        annotations=hints,
    )


def _text(content: object) -> list[types.ContentBlock]:
    return [types.TextContent(text=tidy(json.dumps(content, ensure_ascii=False)))]


def _server(org: Org, token_of: Callable[[Context], str]) -> Server[Any]:
    tools = {name: _as_tool(operation) for name, operation in OPERATIONS.items()}

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(tools.values()))

    async def call_tool(context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await run_in_threadpool(org.knowledge.call, token_of(context), call.name, call.arguments or {})
        except QuorumError as error:
            refusal = {"error": CODES[status_of(error)], "cause": str(error)}
            return types.CallToolResult(content=_text(refusal), is_error=True)
        return types.CallToolResult(content=_text(result), structured_content=result)

    about: dict[str, Any] = {"version": version("quorum-org"), "instructions": INSTRUCTIONS}
    return Server("quorum", **about, on_list_tools=list_tools, on_call_tool=call_tool)


class OverHttp:
    """The ASGI app for MCP over HTTP. It keeps no sessions, so each request is authenticated by its own token."""

    def __init__(self, org: Org, auth: Authenticator) -> None:
        self._auth = auth
        server = _server(org, lambda context: bearer(cast(Request, context.request)))
        self.sessions = StreamableHTTPSessionManager(server, json_response=True, stateless=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await run_in_threadpool(self._auth.admit, Request(scope), "read")
        await self.sessions.handle_request(scope, receive, send)


async def over_stdio(org: Org, token: str) -> None:
    """Serve until the client closes standard input."""
    server = _server(org, lambda context: token)
    async with with_housekeeping(org), stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
