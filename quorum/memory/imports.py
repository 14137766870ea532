"""Reading notes that were kept somewhere else: Markdown, or JSON Lines."""

import json
from dataclasses import replace
from datetime import datetime, time
from pathlib import Path
from typing import Any

from quorum.dates import leading_date, parse_moment
from quorum.errors import DamagedFile
from quorum.memory.document import Block, Document
from quorum.memory.file import LARGEST
from quorum.memory.notes import Note
from quorum.store import OPERATOR, encoding, files, frontmatter
from quorum.text import digest


def read_notes(path: Path, now: datetime) -> list[tuple[Note, bool]]:
    """Each note, and whether it is pinned. One bad line refuses the whole file."""
    if (data := files.read(path, LARGEST)) is None:
        raise DamagedFile(path, "there is no such file.")
    text = encoding.decode(data, path)
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith('{"'):
        return [(_from_json(row, path, line, now), False) for line, row in _json_rows(text, path)]
    frontmatter.refuse_conflicts(text, path)
    found = []
    heading = ""
    for block in Document(text).blocks:
        if block.kind in ("heading", "section"):
            heading = block.raw.split("\n")[0].strip("# \t") if block.kind == "heading" else ""
        elif block.content or block.kind == "summary":
            found.append((_from_block(block, heading, now), block.section == "pinned"))
    return found


def _from_block(block: Block, heading: str, now: datetime) -> Note:
    """The heading becomes the note's thread. A date that starts it dates the note, and the rest prefixes the text."""
    note = block.note
    at = note.at
    topic = heading
    if dated := leading_date(heading):
        day, date_end = dated
        at = at or datetime.combine(day, time(), now.tzinfo)
        topic = heading[date_end:].strip(" :-–—")
    text = note.text
    if topic:
        separator = " " if block.kind == "note" else "\n"
        text = f"{topic}:{separator}{text}"
    return _with_content_id(replace(note, text=text, at=at, thread=note.thread or heading), now)


def _with_content_id(note: Note, now: datetime) -> Note:
    # The id comes from the content, so importing a file twice adds nothing.
    id = digest(repr((note.text, note.source, note.at and note.at.isoformat(), note.thread)), 10)
    return Note.new(note.text, note.source, note.at or now, note.kind, note.thread, id)


def _json_rows(text: str, path: Path) -> list[tuple[int, Any]]:
    """Each JSON value with its line number. The items of a file that is one array all count as line 1."""
    is_array = text.lstrip().startswith("[")
    lines = [text] if is_array else text.split("\n")
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                rows.append((number, json.loads(line, strict=False)))
        except (ValueError, RecursionError) as error:
            problem = f"this is not JSON ({getattr(error, 'msg', 'nested too deeply')})."
            remedy = 'Each line is one object, such as {"text": "..."}. Nothing was imported.'
            raise DamagedFile(path, f"{problem} {remedy}", number + getattr(error, "lineno", 1) - 1) from None
    if is_array:
        _, items = rows[0]
        return [(1, item) for item in items]
    return rows


def _from_json(row: Any, path: Path, line: int, now: datetime) -> Note:
    fields = {str(key).strip().lower(): value for key, value in row.items()} if isinstance(row, dict) else {}
    if not isinstance(fields.get("text"), str) or not fields["text"].strip():
        raise DamagedFile(path, 'this note has no "text". Add it, or remove the line. Nothing was imported.', line)
    try:
        at = parse_moment(str(fields["at"]), now.tzinfo) if fields.get("at") else None
    except ValueError:
        problem = f'"at" is {str(fields["at"])[:40]!r}, which is not clearly a date. Write it like 2026-03-02T09:30.'
        raise DamagedFile(path, f"{problem} Nothing was imported.", line) from None
    source = _text_field(fields, "source") or OPERATOR
    kind = _text_field(fields, "kind").lower()
    thread = _text_field(fields, "thread")
    return _with_content_id(Note(fields["text"], source, kind, at, thread=thread), now)


def _text_field(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    return "" if value is None else str(value)
