"""The running summary of a memory, and the heuristic that writes one with no model."""

import re
from dataclasses import replace
from datetime import date

from quorum.memory.document import Block, Document, summary_line
from quorum.memory.notes import Note
from quorum.store import OPERATOR
from quorum.text import clip, tokens

LINE_TOKENS = 70
LEAST_TOKENS = 26  # the smallest summary: the dates that it covers, and nothing else
_IMPORTANT_KINDS = {"decision", "grant", "open_loop"}
_IMPORTANT_WORDS = re.compile(
    r"(?i)\b(decided|decision|approved|granted|denied|secret:|todo|open loop|waiting (on|for))"
)
_STATEMENT = re.compile(
    r"(?:(?:the|our|update:|correction:) )*(.{2,60}?) (?:is|are|costs?|was moved to|(?:has )?(?:moved|changed) to|=)"
    r" (?:now )?(.+)"
)
_QUANTITY = re.compile(r"\d|day\b|\b(january|february|march|april|may|june|july|august|(sept|nov|dec)ember|october)\b")
_COVERS = re.compile(r"Covers (\d{4}-\d\d-\d\d) to (\d{4}-\d\d-\d\d)")
_ARCHIVE_FILES = re.compile(r", in (\S+)/(\S+\.md)(?: to (\S+\.md))?\.")


def bound(threshold: int) -> int:
    """The summary's size in tokens, with the line that says what it covers."""
    return max(threshold // 4, 55)


def points(document: Document) -> list[Note]:
    return [block.note for block in document.summary if block.raw.startswith("- ")]


def covered(document: Document) -> list[date]:
    matches = (_COVERS.match(block.raw) for block in document.summary)
    return [date.fromisoformat(day) for match in matches if match for day in match.groups()]


def covers_line(days: list[date], folder: str, names: list[str], room: int) -> str:
    """The line that names the summary's dates and archive files. In little room, only the folder or only the dates."""
    dates = f"Covers {min(days)} to {max(days)}"
    file_range = f"{names[0]} to {names[-1]}" if len(names) > 1 else names[0]
    for line in (f"{dates}, in {folder}/{file_range}.", f"{dates}, in {folder}/."):
        if tokens(line) < room:
            return line
    return f"{dates}."


def joint_covers(lines: list[str], days: list[date]) -> str:
    """One "Covers" line in place of those that two clones wrote."""
    folders = []
    found: set[str] = set()
    for line in lines:
        if match := _ARCHIVE_FILES.search(line):
            folder, first, last = match.groups()
            folders.append(folder)
            found.add(first)
            if last:
                found.add(last)
    if not days:
        return lines[0]
    if not found:
        return f"Covers {min(days)} to {max(days)}."
    names = sorted(found, key=lambda name: name[:-3])
    room = max(map(tokens, lines)) + 10
    return covers_line(days, folders[0], names, room)


def from_model(text: str) -> list[Note]:
    """Whatever a model wrote becomes lines whose source is `summary`."""
    lines = (re.sub(r"^\s*(?:(?:[-*+•]|\d+[.)]|#+)\s+)?(?:\[summary\]\s*)?", "", line) for line in text.split("\n"))
    return [Note(line.strip(), "summary") for line in dict.fromkeys(lines) if line.strip()]


def line_of(point: Note) -> str:
    return Note(" ".join(point.text.split()), point.source, point.kind, point.at).shown()


def replaced(document: Document, covers: str, kept: list[Note]) -> Document:
    lines = [summary_line(line) for line in (covers, *map(line_of, kept)) if line]
    return document.without(document.summary).adding("summary", lines)


def fitting(candidates: list[Note], room: int) -> list[Note]:
    """As many of `candidates` as fit in `room` tokens, taken in the order given."""
    kept = []
    for point in candidates:
        if room < 8:
            break
        cost = tokens(line_of(point)) + 1
        if cost <= room:
            kept.append(point)
            room -= cost
    return kept


def heuristic(candidates: list[Note], room: int, line_tokens: int = LINE_TOKENS) -> list[Note]:
    """The most important of `candidates` (oldest first) that fit in `room` tokens, in their original order."""
    current = _uncontradicted(candidates)
    ranked = sorted(range(len(current)), key=lambda n: (weight(current[n]), n), reverse=True)
    most_considered = max(room // 4, 50)
    width = max(min(line_tokens, room - 25), 8)
    short = {}
    for n in ranked[:most_considered]:
        text = " ".join(current[n].text.split())
        short[n] = replace(current[n], text=clip(text, width))
    chosen = {id(point) for point in fitting(list(short.values()), room)}
    return [short[n] for n in sorted(short) if id(short[n]) in chosen]


def weight(note: Note) -> int:
    """How important a note is to keep in the summary, from 0 to 2."""
    if note.kind in _IMPORTANT_KINDS or _IMPORTANT_WORDS.search(note.text[:400]):
        return 2
    return int(note.source in (OPERATOR, "summary") or note.kind == "preference")


def _uncontradicted(candidates: list[Note]) -> list[Note]:
    """Drop a note when a newer one gives the same subject another value. No agent overrules the operator."""
    latest: dict[object, Note] = {}
    kept = []
    for note in reversed(candidates):
        topic = _topic(note)
        newer = latest.get(topic)
        if newer is None or (note.source == OPERATOR and newer.source != OPERATOR):
            latest[topic] = note
            kept.append(note)
    return kept[::-1]


def _topic(note: Note) -> object:
    """A key that is equal for notes that state the same kind of value for one subject, or that have one wording."""
    if len(note.text) < 200 and (match := _STATEMENT.fullmatch(note.wording)):
        subject, value = match.groups()
        if subject not in ("it", "this", "that", "there", "we", "they", "he", "she", "you"):
            if _QUANTITY.search(value) and len(value.split()) <= 6:
                return subject, "quantity"
            if len(value.split()) <= 2:
                return subject, "name"
    return note.wording


def in_time_order(blocks: list[Block]) -> list[Block]:
    return sorted(blocks, key=lambda block: block.note.at.timestamp() if block.note.at else 0)
