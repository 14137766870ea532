"""An agent's tools for its own memory."""

import asyncio
from typing import Literal

from quorum.errors import ToolError
from quorum.memory.recall import within
from quorum.text import tokens
from quorum.tools.context import ToolContext
from quorum.tools.tool import builtin_tool

Kind = Literal["fact", "decision", "preference", "open_loop"]
LONGEST_NOTE = 1000


@builtin_tool(basic=True, quotes_memory=True)
def remember(context: ToolContext, text: str, kind: Kind = "fact") -> str:
    """Keep one thing you will need on a later day, in a sentence or two that stand alone."""
    if len(text) > LONGEST_NOTE * 8 or tokens(text) > LONGEST_NOTE:
        raise ToolError(f"A note is at most {LONGEST_NOTE} tokens. Put the detail in a file, and note where it is.")
    context.memory.add(text, "self", actor=context.agent.id, kind=kind)
    return "Saved."


@builtin_tool(repeatable=True, basic=True, quotes_memory=True)
async def recall(context: ToolContext, query: str) -> str:
    """Search all that you ever noted or did, including notes too old to be in your memory above."""
    hits = await asyncio.to_thread(context.recall.search_memory, context.memory, query)
    return "\n".join(within(hits, context.limits.excerpt)) or "Nothing matches."


TOOLS = [remember, recall]
