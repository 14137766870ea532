"""Reading a log that was saved as one JSON array, an item at a time."""

import json
import re
from collections.abc import Iterator
from typing import IO

LONGEST_ITEM = 8_000_000  # characters
_CHUNK = 65_536
# Many plain logs start with a bracket too, so the array must open with a record or a string, or be empty.
_OPENING = re.compile(r'[\ufeff\s]*\[\s*(?=\{\s*"|"(?:[^"\\\n]|\\.)*+"\s*(?:,|\]\s*\Z)|\]\s*\Z)')
_SEPARATORS = re.compile(r"[\s,]*")
_LINE_BREAK = re.compile(r"\n\s*")
_DECODER = json.JSONDecoder()


class DamagedArray(ValueError):
    """The array is cut short, or holds something that is not JSON."""


def opens(start: str) -> bool:
    """Whether a log that begins with `start` is a JSON array."""
    if not (opening := _OPENING.match(start)):
        return False
    # Text after a first item, as in `[{"user": 7}] signed in`, makes it a plain log.
    try:
        _, end = _DECODER.raw_decode(start, opening.end())
    except (ValueError, RecursionError):
        return True  # the first item is longer than `start`, or `lines` will name its fault
    return bool(re.match(r"\s*(?:,|\]\s*(?:\[|\Z)|\Z)", start[end:]))


def lines(text: IO[str]) -> Iterator[str]:
    """Each record as one line of JSON, and each string as its own lines. Further arrays may follow the first."""
    window = _Window(text)
    count = 0
    while window.take("["):
        while not window.take("]"):
            count += 1
            yield from window.item(count).split("\n")
    if window.peek():
        raise DamagedArray("other text follows its JSON array")


class _Window:
    """The part of a stream that is being parsed. It holds little more than one item."""

    def __init__(self, text: IO[str]) -> None:
        self._stream = text
        self._text = text.read(_CHUNK).removeprefix("\ufeff")
        self._at = 0

    def peek(self) -> str:
        """The next character that is not a separator; empty at the end of the stream."""
        while True:
            separators = _SEPARATORS.match(self._text, self._at)
            assert separators
            self._at = separators.end()
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        if found:
            self._at += 1
        return found

    def item(self, number: int) -> str:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except (ValueError, RecursionError):
                if len(self._text) - self._at > LONGEST_ITEM or not self._extend():
                    problem = f"item {number:,} of its JSON array is cut short, too long or not valid JSON"
                    raise DamagedArray(problem) from None
            else:
                source = self._text[self._at : end]
                self._at = end
                return value if isinstance(value, str) else _LINE_BREAK.sub(" ", source)

    def _extend(self) -> bool:
        """Read more, and drop what has been parsed. False at the end of the stream."""
        rest = self._text[self._at :]
        more = self._stream.read(max(_CHUNK, len(rest)))  # doubling keeps a long item from being parsed many times
        self._text = rest + more
        self._at = 0
        return bool(more)
