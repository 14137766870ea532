"""Every compacted note, verbatim, in files by month."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from quorum.memory import notes
from quorum.memory.document import Block, Document
from quorum.memory.notes import Note
from quorum.store import OPERATOR, Store, files, frontmatter
from quorum.text import digest

FILE_CHARACTERS = 200_000
PIECE_CHARACTERS = 4000


def archived_form(block: Block, first_seen: datetime) -> list[Block]:
    """A note stays as it was written, and gains a hidden date if it has none. Prose becomes notes."""
    if block.kind == "note":
        stamp = "" if block.note.at else notes.comment(on=str(first_seen.date()))
        return [Block("note", block.raw.rstrip() + stamp + "\n")]
    pieces = re.findall(
        rf"(?s).{{1,{PIECE_CHARACTERS}}}(?:\n|\Z)|.{{1,{PIECE_CHARACTERS}}}\s|.{{1,{PIECE_CHARACTERS}}}", block.raw
    )
    found = (Note.new(piece, OPERATOR, first_seen, id=block.key[:8]) for piece in pieces if piece.strip())
    return [Block("note", note.line()) for note in found]


class Archive:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self.folder = store, folder

    def names(self) -> list[str]:
        found = (name for name in self._store.names(self.folder) if name.lower().endswith(".md"))
        return sorted(found, key=lambda name: name[:-3])

    def read(self, name: str) -> Document:
        text = self._store.read(self.folder / name) or ""
        frontmatter.refuse_conflicts(text, self.folder / name)
        return Document(text)

    def blocks(self) -> Iterator[Block]:
        for name in self.names():
            yield from self.read(name).contents

    def add(self, blocks: Iterable[Block]) -> list[str]:
        """Add notes that are in archived form, unless they are there already. Returns the files written."""
        months: dict[str, list[Block]] = defaultdict(list)
        for block in blocks:
            months[f"{block.note.at:%Y-%m}"].append(block)
        names = self.names()
        return [
            name
            for month, new in sorted(months.items())
            for name in self._add_month(month, new, [name for name in names if name.startswith(month)])
        ]

    def remove(self, deleted: Iterable[Block]) -> int:
        keys = {block.key for block in deleted}
        prose, count = {key[:8] for key in keys}, 0
        for name in self.names():
            document = self.read(name)
            if gone := [block for block in document.contents if block.key in keys or block.note.id in prose]:
                self._store.write(self.folder / name, document.without(gone).text)
                count += len(gone)
        return count

    def clear(self) -> None:
        for name in self.names():
            self._store.remove(self.folder / name)

    def version(self) -> list[Any]:
        """Cheap to take, and different whenever a file is."""
        return [(entry.name, files.signature(entry)) for entry in files.entries(self.folder) if entry.is_file()]

    def fingerprints(self, names: Iterable[str] | None = None) -> dict[str, list[Any]]:
        texts = {
            name: self._store.read(self.folder / name) or "" for name in (self.names() if names is None else names)
        }
        return {name: [len(text), digest(text)] for name, text in texts.items()}

    def only_grew(self, name: str, fingerprint: list[Any]) -> bool:
        return bool(digest((self._store.read(self.folder / name) or "")[: fingerprint[0]]) == fingerprint[1])

    def _add_month(self, month: str, new: list[Block], names: list[str]) -> list[str]:
        present = {(block.key, block.note.id) for name in names for block in self.read(name).contents}
        part, additions = max(len(names), 1), defaultdict[str, list[str]](list)
        size = len(self._store.read(self.folder / _name(month, part)) or "")
        for block in new:
            if (block.key, block.note.id) not in present:
                present.add((block.key, block.note.id))
                if size > FILE_CHARACTERS:
                    part, size = part + 1, 0
                additions[_name(month, part)].append(block.raw)
                size += len(block.raw)
        for name, raws in additions.items():
            title = "" if self._store.read(self.folder / name) else f"# Archive: {month}\n\n"
            self._store.add_text(self.folder / name, title + "".join(raws))
        return list(additions)


def _name(month: str, part: int) -> str:
    return f"{month}.md" if part == 1 else f"{month}_{part:03}.md"
