"""Typed functions that agents call."""

from quorum.tools.tool import Tool, Turn, tool

__all__ = ["Tool", "Turn", "tool"]
