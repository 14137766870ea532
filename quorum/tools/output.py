"""Bounded tool output, with a way to read the rest."""

import re
from pathlib import Path

from quorum.errors import ToolError
from quorum.text import clip, digest
from quorum.tools.tool import ToolContext

PREFIX = "output:"
LONGEST = 5_000_000
_NOTICE_TOKENS = 70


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
    if len(text) > LONGEST:
        text = f"{text[:LONGEST]}\n[The output went on for {len(text) - LONGEST} more characters, which were dropped.]"
    context.store.write(stored(context, path), text)
    return page(text, 0, context.limits.excerpt, path)


def stored(context: ToolContext, path: str) -> Path:
    if not re.fullmatch(rf"{PREFIX}[0-9a-f]+", path):
        raise ToolError(f"There is no stored output called {path}.")
    return context.store.private / "outputs" / f"{context.agent.id}-{path.removeprefix(PREFIX)}.txt"
