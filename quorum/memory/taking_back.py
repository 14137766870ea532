"""Taking notes out of a memory as if they had never been saved, and putting them back. For a revert or an undo."""

from collections.abc import Mapping, Sequence

from quorum.memory import replacement, summary_sources
from quorum.memory.document import Block, Section
from quorum.memory.file import Draft, MemoryFile
from quorum.memory.summary_sources import Outdated
from quorum.memory.trailers import Replacement, with_fields, with_replacement
from quorum.store import OPERATOR


def take_back(file: MemoryFile, draft: Draft, notes: Sequence[Block]) -> None:
    """Remove these notes from the file, the archive and the summary. What they had replaced returns to the file."""
    if not notes:
        return
    identities = {block.identity for block in notes}
    in_file = [block for block in draft.document.contents if block.identity in identities]
    archived = _archived_copies(file, notes)
    # The archived copy comes last, because it has the note's latest mark.
    gone = {block.ref: block for block in (*notes, *in_file, *archived)}
    draft.document = draft.document.without(in_file)
    file.archive.drop_incoming()
    file.archive.rewrite(archived, lambda block: "")
    _reinstate_predecessors(file, draft, gone)
    replacement.unlink(file, list(gone.values()), OPERATOR)
    if draft.document.summary:
        outdated = [Outdated(block.named) for block in gone.values()]
        draft.document = summary_sources.mended(file, draft.document, outdated)
    draft.state.withdraw(list(gone.values()), draft.document.contents)


def put_back(file: MemoryFile, draft: Draft, notes: Sequence[Block]) -> None:
    """Add those of `notes` that are in neither the file nor the archive, each to its section."""
    for block in notes:
        in_file = any(other.key == block.key for other in draft.document.contents)
        if not (in_file or block.note.replaced or _archived_copies(file, [block])):
            _add(draft, block.raw, block.section)
    draft.state.reinstate(notes)


def last_mark(mark: Replacement | None, gone: Mapping[str, Block]) -> Replacement | None:
    """Follow a mark past the notes that are `gone`. None if no other note comes after them."""
    seen = set()
    while mark and mark.by in gone and mark.by not in seen:
        seen.add(mark.by)
        mark = gone[mark.by].note.replaced
    return mark


def _archived_copies(file: MemoryFile, notes: Sequence[Block]) -> list[Block]:
    """A note with an id is found by that id, so that the same words from other work are not taken for it."""
    by_id = file.archive.named({block.note.id for block in notes} - {""})
    unnamed = [block for block in notes if not block.note.id]
    return by_id + (file.archive.copies_of(unnamed) if unnamed else [])


def _reinstate_predecessors(file: MemoryFile, draft: Draft, gone: Mapping[str, Block]) -> None:
    """Move the notes that only `gone` notes had replaced to the file, since the summary no longer tells of them."""
    for block in file.archive.replaced():
        mark = block.note.replaced
        if mark is None or mark.reworded or last_mark(mark, gone):
            continue
        file.archive.rewrite([block], lambda _: "")
        if block.ref not in draft.document.by_ref:
            _add(draft, with_fields(with_replacement(block.raw, None), rev=""), gone[mark.by].section)


def _add(draft: Draft, raw: str, section: Section) -> None:
    draft.document = draft.document.adding("pinned" if section == "pinned" else "notes", [raw])
