"""The tools that run as background jobs. An agent has none of them until its agent.yaml names it."""

from quorum.tools import logs, payments
from quorum.tools.tool import Tool


def tools() -> list[Tool]:
    return [*payments.TOOLS, *logs.TOOLS]
