"""An MCP server on the official SDK, with structured results, errors and a list of tools that grows."""

import os
from typing import Annotated

from mcp import MCPError
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import BaseModel, Field


class Order(BaseModel):
    id: int
    state: str


def shop():
    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool()
    def order() -> Order:
        return Order(id=7, state="shipped")

    @server.tool()
    def breads() -> list[str]:
        return ["rye", "spelt"]

    @server.tool()
    def stock(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        return f"12 in {region}"

    @server.tool()
    def pid() -> int:
        return os.getpid()

    @server.tool()
    def fail() -> str:
        raise MCPError(-32603, "The till is jammed", {"till": 2})

    @server.tool()
    async def sign_in(context: Context) -> str:
        server.add_tool(lambda: "Refunded.", name="refund")
        await context.notify_tools_changed()
        return "Signed in."

    return server


if __name__ == "__main__":
    shop().run()
