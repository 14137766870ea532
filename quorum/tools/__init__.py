"""Typed functions that agents call."""

from quorum.tools.tool import Tool, ToolContext, tool

__all__ = ["Tool", "ToolContext", "tool"]
