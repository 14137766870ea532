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
from quorum.store.git.tracking import INCOMING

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
    """The monthly files that hold the notes compacted out of one memory.

    A file's revision marker counts the notes ever added to the file. So the marker in a stale save
    shows how many of the newest notes the editor never had.
    """

    def __init__(self, store: Store, folder: Path, copies: Path) -> None:
        """`copies` holds each file as it was last seen. A file that differs from its copy was edited by hand."""
        self._store = store
        self.folder = folder
        self._copies = copies

    def names(self) -> list[str]:
        found = (name for name in self._store.names(self.folder) if name.lower().endswith(".md") and name != INCOMING)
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
        written = []
        for month, new in sorted(months.items()):
            month_files = [name for name in names if name.startswith(month)]
            written += self._add_month(month, new, month_files)
        return written

    def remove(self, deleted: Iterable[Block]) -> int:
        self.drop_incoming()
        keys = {block.key for block in deleted}
        prose_ids = {key[:8] for key in keys}  # the ids that `archived_form` gives to pieces of prose
        count = 0
        for name in self.names():
            document = self.read(name)
            gone = [block for block in document.contents if block.key in keys or block.note.id in prose_ids]
            if gone:
                self._write(name, document.without(gone).text)
                count += len(gone)
        return count

    def receive(self, blocks: Iterable[Block], actor: str) -> None:
        """Copy notes to the incoming file before they are summarised. History and search skip that file."""
        with self._store.change(actor):
            self._store.write(self.folder / INCOMING, "".join(block.raw for block in blocks))

    def drop_incoming(self) -> None:
        if (self.folder / INCOMING).exists():
            self._store.remove(self.folder / INCOMING)

    def clear(self) -> None:
        self.drop_incoming()
        for name in self.names():
            self._store.remove(self.folder / name)
            self.accept(name)

    def version(self) -> list[Any]:
        """A value that is cheap to compute, and changes whenever an archive file does."""
        # With the copies, a file that was written and then removed by hand does not look like one that never was.
        entries = (*files.entries(self.folder), *files.entries(self._copies))
        return [(entry.path, files.signature(entry)) for entry in entries if entry.is_file()]

    def edited(self) -> list[str]:
        """The files that a person has changed, added or removed."""
        names = sorted({*self.names(), *self._store.names(self._copies)})
        return [name for name in names if self._store.read(self.folder / name) != self._copy(name)]

    def merge_changes(self, name: str) -> tuple[Document, Document]:
        """A file before and after a hand edit. Notes that were archived while the editor was open are put back."""
        before = self.last_seen(name)
        saved = self.read(name)
        unseen = 0 if saved.revision is None else (before.revision or 0) - saved.revision
        if unseen > 0:
            keys = {block.key for block in saved.contents}
            lost = [block.raw for block in before.contents[-unseen:] if block.key not in keys]
            self._append(name, saved, lost, unseen)
            return before, self.read(name)
        self._store.adopt(self.folder / name)
        self.accept(name)
        return before, saved

    def last_seen(self, name: str) -> Document:
        return Document(self._copy(name) or "")

    def accept(self, name: str) -> None:
        """Update the file's copy, so that the file no longer counts as edited by hand."""
        text = self._store.read(self.folder / name)
        self._store.write_bytes(self._copies / name, None if text is None else text.encode())

    def _copy(self, name: str) -> str | None:
        data = self._store.read_bytes(self._copies / name)
        return None if data is None else data.decode("utf-8", "replace")

    def _append(self, name: str, document: Document, raws: list[str], count: int) -> None:
        text = document.marked((document.revision or 0) + count).text
        if not text.endswith("\n"):
            text += "\n"
        self._write(name, text + "".join(raws))

    def _write(self, name: str, text: str) -> None:
        self._store.write(self.folder / name, text, "both")
        self.accept(name)

    def _add_month(self, month: str, new: list[Block], names: list[str]) -> list[str]:
        present = {block.identity for name in names for block in self.read(name).contents}
        part = max(len(names), 1)
        additions: dict[str, list[str]] = defaultdict(list)
        size = len(self._store.read(self.folder / _name(month, part)) or "")
        for block in new:
            if block.identity not in present:
                present.add(block.identity)
                if size > FILE_CHARACTERS:
                    part += 1
                    size = 0
                additions[_name(month, part)].append(block.raw)
                size += len(block.raw)
        for name, raws in additions.items():
            document = self.read(name)
            if not document.text:
                document = Document(f"# Archive: {month}\n\n")
            self._append(name, document, raws, len(raws))
        return list(additions)


def _name(month: str, part: int) -> str:
    return f"{month}.md" if part == 1 else f"{month}_{part:03}.md"
