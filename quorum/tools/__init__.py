"""Typed functions that agents call."""

from quorum.tools.context import ToolContext
from quorum.tools.tool import Tool, builtin_tool

__all__ = ["Tool", "ToolContext", "builtin_tool"]
