"""Keeps the SDK from refusing a whole list of tools, or a whole result, for one odd part of it."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx2
from mcp.client import MCPMessage, SendNext

from quorum.json_types import Json
from quorum.tools.mcp.listing import name_of
from quorum.tools.mcp.results import result_text


@dataclass
class Received:
    """What the server sent for one request, and the SDK does not pass on."""

    tools: list[Any] = field(default_factory=list)  # exactly as they were listed
    status: int = 0  # of the last HTTP response
    in_session: bool = False  # whether the HTTP request named a session


# The SDK sends a request in the context of the task that made it, so calls that overlap are kept apart.
RECEIVED: ContextVar[Received] = ContextVar("received")


async def note_response(response: httpx2.Response) -> None:
    """A hook for the HTTP client."""
    if response.request.method == "POST":
        received = RECEIVED.get(Received())
        received.status = response.status_code
        received.in_session = "mcp-session-id" in response.request.headers


async def tolerate(message: MCPMessage[Any], call_next: SendNext) -> Json:
    """Middleware that hands the SDK only what it is sure to accept."""
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        RECEIVED.get(Received()).tools += result["tools"]
        return result | {"tools": [_well_formed(tool) for tool in result["tools"] if name_of(tool)]}
    if message.method == "tools/call" and result.get("resultType", "complete") == "complete":
        content = [{"type": "text", "text": result_text(result)}]
        return {"resultType": "complete", "content": content, "isError": bool(result.get("isError"))}
    return result


def _well_formed(tool: Json) -> Json:
    """The properties stay, because they tell the SDK which arguments must also be sent as HTTP headers."""
    schema = tool.get("inputSchema")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    if not isinstance(properties, dict):
        properties = {}
    usable = {name: each for name, each in properties.items() if isinstance(each, dict)}
    return {"name": tool["name"], "inputSchema": {"type": "object", "properties": usable}}
