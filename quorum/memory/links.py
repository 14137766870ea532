"""Finding notes by id or by a quotation, and following a replaced note to the one that holds now."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from pathlib import Path

from quorum.memory import search_words
from quorum.memory.archive import Archive
from quorum.memory.document import Block, Document

_STEM_LETTERS = 4
_STRAIGHT = str.maketrans("‘’“”", "''\"\"", "*`")


class Links:
    """The notes of one memory, in its file and its archive, as they stand at one moment."""

    def __init__(self, document: Document, archive: Archive) -> None:
        self._document = document
        self._archive = archive

    def find(self, ref: str, day: date | None = None) -> Block | None:
        """The note that `ref` names. Its `day`, if known, says which archive file to try first."""
        return self.find_all([ref], day).get(ref)

    def find_all(self, refs: Iterable[str], day: date | None = None) -> dict[str, Block]:
        wanted = set(refs)
        found: dict[str, Block] = {}
        for document in self._documents(day) if wanted else ():
            found |= {block.ref: block for block in document.named(wanted - found.keys())}
            if len(found) == len(wanted):
                break
        return found

    def path_of(self, ref: str, at: datetime | None) -> Path | None:
        """The archive file that holds a note. None if the memory file itself does."""
        if ref in self._document.by_ref:
            return None
        names = (name for name in self._names(at) if self._archive.read(name).named({ref}))
        return next((self._archive.folder / name for name in names), None)

    def current(self, block: Block) -> Block | None:
        """The last of the notes that replaced one another, from `block` on. None if that one no longer exists."""
        seen = set()
        while replaced := block.note.replaced:
            seen.add(block.ref)
            successor = self.find(replaced.by, replaced.day)
            if successor is None or successor.ref in seen:
                return None
            block = successor
        return block

    def predecessors(self, ref: str) -> list[Block]:
        """Every note that led to the one that `ref` names, newest first."""
        marked = self._archive.replaced()
        found: dict[str, Block] = {}
        refs = {ref}
        while earlier := [b for b in marked if b.note.replaced and b.note.replaced.by in refs and b.ref not in found]:
            found |= {block.ref: block for block in earlier}
            refs = {block.ref for block in earlier}
        return sorted(found.values(), key=lambda block: -block.note.moment)

    def holding(self, words: str) -> list[Block]:
        """The notes, not yet replaced, whose text holds `words` in any letter case and spacing."""
        wanted = plain(words)
        blocks = self._with_all(re.findall(r"\w+", wanted))
        return [block for block in blocks if wanted in plain(block.note.text)]

    def like(self, text: str) -> list[Block]:
        """The notes, not yet replaced, that hold the start of each telling word of `text`."""
        words = re.findall(r"\w+", text.casefold())
        telling = [word for word in words if search_words.informativeness(search_words.term(word)) == 1]
        return self._with_all([word[:_STEM_LETTERS] for word in telling] or words)

    def _with_all(self, pieces: list[str]) -> list[Block]:
        """The notes that are not replaced and hold all of `pieces`. Files and notes without them are not parsed."""

        def has_them(text: str) -> bool:
            folded = text.casefold()
            return all(piece in folded for piece in pieces)

        blocks = (block for document in self._documents() if has_them(document.text) for block in document.contents)
        return list(
            {block.identity: block for block in blocks if has_them(block.raw) and not block.note.replaced}.values()
        )

    def _documents(self, day: date | None = None) -> Iterator[Document]:
        yield self._document
        yield from map(self._archive.read, self._names(day))

    def _names(self, day: date | None) -> list[str]:
        """The archive's files, those of the month of `day` first, and then the latest."""
        month = f"{day:%Y-%m}" if day else "?"
        return sorted(self._archive.names(), key=lambda name: (name.startswith(month), name), reverse=True)


def plain(text: str) -> str:
    """Text as quotations are compared: in lower case, with single spaces, straight quotation marks and no emphasis."""
    return " ".join(text.casefold().translate(_STRAIGHT).split())
