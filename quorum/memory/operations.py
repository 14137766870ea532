"""What only the operator does to a memory: import, look back, restore, reset."""

import re
from datetime import datetime
from pathlib import Path

from quorum.errors import NotFound
from quorum.memory import save_merge
from quorum.memory.document import Document
from quorum.memory.imports import read_notes
from quorum.memory.memory import Memory
from quorum.store import OPERATOR, Store


def mark(memory: Memory) -> None:
    """Give the memory file a revision marker if it has none."""
    with memory.editing(OPERATOR) as draft:
        if draft.document.revision is None:
            draft.document = draft.document.marked(0)


def import_file(store: Store, memory: Memory, path: Path) -> int:
    found = read_notes(path, memory.now())
    with memory.editing(OPERATOR, apart=True) as draft:
        known = {block.note.id for block in (*draft.document.contents, *memory.archive.blocks())}
        new = {note.id: (note, pinned) for note, pinned in found if note.id not in known}.values()
        draft.document = draft.document.adding("pinned", [note.line() for note, pinned in new if pinned])
        draft.document = draft.document.adding("notes", [note.line() for note, pinned in new if not pinned])
        if new:
            text = f"Imported {len(new):,} notes into {memory.subject}'s memory from {path.name}"
            store.event("memory.imported", OPERATOR, text, **memory.about, notes=len(new))
    return len(new)


def as_of(store: Store, memory: Memory, moment: datetime) -> Document:
    name = memory.about["path"]
    revisions = store.history.log(name)
    for revision in revisions:
        if datetime.fromisoformat(revision.at) <= moment:
            return Document(store.history.text_at(revision.id, name) or "")
    begins = f" It begins on {revisions[-1].at[:10]}." if revisions else ""
    raise NotFound(f"History holds no {name} from that time.{begins}")


def restore(store: Store, memory: Memory, revision: str) -> int:
    """Go back to an older revision. Notes that it lacks go to the archive, and their number is returned."""
    old = _find_revision(store, memory, revision.strip())
    with memory.editing(OPERATOR, apart=True) as draft:
        later = save_merge.without_base(old, draft.document).vanished
        memory.to_archive(draft, later)
        draft.document = old
        draft.state.retractions += 1
        text = f"Restored {memory.subject}'s memory to {revision}; {len(later)} later notes went to the archive"
        store.event("memory.restored", OPERATOR, text, **memory.about, revision=revision, archived=len(later))
    return len(later)


def _find_revision(store: Store, memory: Memory, revision: str) -> Document:
    memory.read()
    name = memory.about["path"]
    if revision.isdecimal() and len(revision) < 7:
        if document := memory.revisions.document(int(revision)):
            return document
    elif re.fullmatch(r"\w[\w~^/.-]*", revision):
        store.history.flush()
        if (text := store.history.text_at(revision, name)) is not None:
            return Document(text)
    raise NotFound(f"{name} has no revision {revision[:60]!r}. `quorum memory log {memory.agent}` lists them.")


def reset(store: Store, memories: list[Memory]) -> None:
    for memory in memories:
        memory.read()
    with store.change(OPERATOR, apart=True):
        for memory in memories:
            with memory.editing(OPERATOR) as draft:
                document = draft.document
                memory.archive.clear()
                unpinned = [b for b in document.blocks if b.kind in ("note", "summary") and b.section != "pinned"]
                draft.document = Document("") if memory.panel else document.without(unpinned)
                draft.state.retractions += 1
            store.event("memory.reset", OPERATOR, f"Cleared {memory.subject}'s memory", **memory.about)
