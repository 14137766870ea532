"""An MCP server on the official SDK whose tools misbehave on request. Run as a file, it speaks on stdio."""

import asyncio
import os
import sys
from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("trial", log_level="CRITICAL")


@server.tool(name="Echo.Back")
def echo(turn: str) -> str:
    """Say it again."""
    return turn


@server.tool()
def whoami() -> str:
    return f"pid {os.getpid()} token {os.environ.get('TOKEN')} other {os.environ.get('SOME_TOKEN')}"


@server.tool()
def die() -> str:
    os._exit(1)


@server.tool()
async def hang() -> str:
    await asyncio.Future()


if __name__ == "__main__":
    if Path("../down").exists():
        sys.exit(f"The database refused {os.environ.get('TOKEN')}")
    server.run()
