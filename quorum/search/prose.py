"""Prose and Markdown, cut into pieces small enough to rank and to quote."""

import re
from collections.abc import Iterator
from datetime import datetime

from quorum.search.entries import Entry

_SIZE = 600
_LONGEST_SENTENCE = 1200
_HEADING = re.compile(r"#{1,6}[ \t]")
_FENCE = re.compile(r"[ \t]*(```|~~~)")
_BOUNDARY = re.compile(
    r"(?<!\b[A-Z])(?<!\b[DM]r)(?<!\bMs)(?<!\bMrs)[.!?][\"')\]”’*]{0,3}[ \t]+(?=[^a-z\s])"
    r"|[.!?][\"')\]”’*]{0,3}\r?\n"
    r"|[。！？][」』”）]?"
    r"|\n(?=[ \t]{0,12}(?:\r?\n|[-*+] |\d{1,3}[.)] |#{1,6}[ \t]|\||```|~~~))"
)


def passages(text: str, *, source: str = "", at: datetime | None = None) -> list[Entry]:
    """Verbatim runs of whole sentences. A heading starts a passage, and stays with the text under it."""
    found, line = [], 1
    for piece in _pieces(text):
        if body := piece.strip():
            skipped = piece.count("\n", 0, len(piece) - len(piece.lstrip()))
            found.append(Entry(body, at=at, source=source, line=line + skipped))
        line += piece.count("\n")
    return found


def _pieces(text: str) -> Iterator[str]:
    piece, has_body, fenced = "", False, False
    for sentence in _sentences(text):
        start = sentence.lstrip("\r\n")
        fenced ^= bool(_FENCE.match(start))
        heading = not fenced and bool(_HEADING.match(start))
        # A paragraph is the natural place to cut, once the piece is worth having.
        room = _SIZE // 2 if start != sentence else _SIZE - len(sentence)
        if (has_body and (heading or len(piece) > room)) or len(piece) > _SIZE:
            yield piece
            piece, has_body = "", False
        piece += sentence
        has_body |= bool(sentence.strip()) and not (heading and "\n" not in sentence.strip())
    yield piece


def _sentences(text: str) -> Iterator[str]:
    start = 0
    for end in [*(match.end() for match in _BOUNDARY.finditer(text)), len(text)]:
        while end - start > _LONGEST_SENTENCE:  # code, logs, or a script with no full stops
            gaps = (text.rfind(gap, start + 1, start + _SIZE) + 1 for gap in "\n ")
            cut = next(filter(None, gaps), start + _SIZE)
            yield text[start:cut]
            start = cut
        yield text[start:end]
        start = end
