"""Bounded tool output, with a way to read the rest."""

import re
from pathlib import Path

from quorum.errors import ToolError
from quorum.text import clip, digest
from quorum.tools.context import ToolContext

PREFIX = "output:"
LONGEST = 5_000_000
_NOTICE_TOKENS = 70
_DROPPED = re.compile(r"\n\[The output went on for \d{1,20} more characters, which were dropped\.\]")


def page(text: str, offset: int, limit: int, path: str) -> str:
    """What fits of `text` from `offset` on, and how to get more."""
    if offset and offset >= len(text):
        raise ToolError(f"offset {offset} is past the end; there are {len(text)} characters.")
    shown = clip(text[offset : offset + limit * 8], limit - _NOTICE_TOKENS, mark="")
    if (end := offset + len(shown)) >= len(text):
        return shown
    return f'{shown}\n[Cut at {end} of {len(text)} characters. For more: read_file(path="{path}", offset={end})]'


def bounded(context: ToolContext, text: str) -> str:
    """Call this inside a change: a long result is stored whole, for `read_file`."""
    if clip(text, context.limits.excerpt + _NOTICE_TOKENS) == text:
        return text
    path = PREFIX + digest(text, 10)
    text = capped(text)
    context.store.write(stored(context, path), text)
    return page(text, 0, context.limits.excerpt, path)


def capped(text: str) -> str:
    """As much of a result as is ever kept. Text that was capped before stays as it is."""
    if len(text) <= LONGEST or _DROPPED.fullmatch(text, LONGEST):
        return text
    return f"{text[:LONGEST]}\n[The output went on for {len(text) - LONGEST} more characters, which were dropped.]"


def stored(context: ToolContext, path: str) -> Path:
    if not re.fullmatch(rf"{PREFIX}[0-9a-f]+", path):
        raise ToolError(f"There is no stored output called {path}.")
    return context.store.private / "outputs" / f"{context.agent.id}-{path.removeprefix(PREFIX)}.txt"
