"""The org over HTTP and MCP: parse, call `Org`, render. The web libraries are imported only when it serves."""

from quorum.web.server import CannotListen, Server

__all__ = ["CannotListen", "Server"]
