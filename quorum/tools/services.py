"""The tools that run as background jobs."""

from quorum.tools.tool import Tool


def tools() -> list[Tool]:
    return []
