"""Kingfisher's catalogue of providers' key formats. Only its scanner is used, which never reaches the network."""

import os
import re
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

# Rules for what is public, and rules that take placeholders for passwords. `shapes` has the addresses.
_UNWANTED_RULE = re.compile(
    r"generic-|-pub-|(?:-id|-public-key|-auth-user|-password|[a-z]credentials|-connection-string|-sensitive-url)$"
)
_LONG_WORD = re.compile(r"[\w+=-]{20,}", re.ASCII)
_UNBROKEN = re.compile(r"[A-Za-z0-9]{20,}")
_HEX = re.compile(r"[0-9a-f]+")
_PREFIXED_HEX = re.compile(r"[a-z0-9]_[0-9a-f]{20}|[a-z0-9]-[0-9a-f]{32}|[0-9a-f]{32}-[a-z0-9]")
_LONG_HEX = re.compile(r"[0-9a-f]{20}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-")
_LABEL = re.compile(r"(?i)key|token|secret|passw|bearer")
_LABEL_REACH = 40  # characters before a word
_PROSE_MARKS = bytes.maketrans(b"\0?!,)]*<", b" " * 8)
_loading = threading.Lock()


def spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each key that the catalogue knows.

    Loading the catalogue takes half a second, so it is asked only about text with a word that could be a key.
    """
    if not _has_possible_key(text, 0, len(text)):
        return
    with _loading:
        scanner = _scanner()
    for finding in scanner.scan(_as_source_code(text)):
        if not finding.visible or _UNWANTED_RULE.search(finding.rule_id):
            continue
        start = finding.location["start_offset"]
        end = finding.location["end_offset"]
        one_word = len(text[start:end].split()) == 1
        if one_word and _has_possible_key(text, start, end):
            yield start, end


def _as_source_code(text: str) -> bytes:
    """The text with spaces for the marks that follow a key in prose: most rules want a space or a quote there.

    Each character becomes one byte, which keeps the offsets. NULs go too, or the scanner would read UTF-16.
    """
    data = text.encode("ascii", "replace").translate(_PROSE_MARKS) + b" "
    data = data.replace(b"-----BEGIN", b" " * 10)  # `shapes` finds private keys, and is far faster on many of them
    return data.replace(b". ", b"  ").replace(b".\n", b" \n")


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    # Compiling the rules takes seconds, so they are kept for every org on the machine.
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "quorum", "key-rules")
    rules = Rules(confidence="medium", cache=folder.is_absolute(), cache_dir=folder)
    return Scanner(rules, base64=False)


def _has_possible_key(text: str, start: int, end: int) -> bool:
    return any(_could_be_key(word) for word in _LONG_WORD.finditer(text, start, end))


def _could_be_key(match: re.Match[str]) -> bool:
    """False for words, slugs and dates, and for a hash or a UUID that nothing calls a key."""
    word = match[0]
    if word != word.lower() and word != word.upper():
        # Names in camel case have few capitals.
        return any(map(str.isdigit, word)) or 4 * sum(map(str.isupper, word)) > len(word)
    word = word.lower()
    if any(not (part.isalpha() or _HEX.fullmatch(part)) for part in _UNBROKEN.findall(word)):
        return True
    if not _LONG_HEX.search(word):
        return False
    label = _LABEL.search(match.string, max(match.start() - _LABEL_REACH, 0), match.end())
    return bool(label or _PREFIXED_HEX.search(word))
