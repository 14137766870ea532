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
    found = []
    line = 1
    for piece in _pieces(text):
        if body := piece.strip():
            skipped = piece.count("\n", 0, len(piece) - len(piece.lstrip()))
            found.append(Entry(body, at=at, source=source, line=line + skipped))
        line += piece.count("\n")
    return found


def _pieces(text: str) -> Iterator[str]:
    piece = ""
    has_body = False  # whether `piece` holds more than headings and blank lines
    fenced = False
    for sentence in _sentences(text):
        start = sentence.lstrip("\r\n")
        if _FENCE.match(start):
            fenced = not fenced
        heading = not fenced and bool(_HEADING.match(start))
        # Prefer to cut between paragraphs, once the piece has half its full size.
        starts_paragraph = start != sentence
        room = _SIZE // 2 if starts_paragraph else _SIZE - len(sentence)
        if (has_body and (heading or len(piece) > room)) or len(piece) > _SIZE:
            yield piece
            piece = ""
            has_body = False
        piece += sentence
        only_heading = heading and "\n" not in sentence.strip()
        if sentence.strip() and not only_heading:
            has_body = True
    yield piece


def _sentences(text: str) -> Iterator[str]:
    start = 0
    boundaries = [match.end() for match in _BOUNDARY.finditer(text)]
    for end in [*boundaries, len(text)]:
        while end - start > _LONGEST_SENTENCE:  # code, logs, or a script with no full stops
            cut = _forced_cut(text, start)
            yield text[start:cut]
            start = cut
        yield text[start:end]
        start = end


def _forced_cut(text: str, start: int) -> int:
    """Where to cut an overlong sentence: after the last newline within `_SIZE`, or the last space, or at `_SIZE`."""
    for gap in "\n ":
        position = text.rfind(gap, start + 1, start + _SIZE)
        if position >= 0:
            return position + 1
    return start + _SIZE
