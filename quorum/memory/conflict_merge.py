"""Merging the conflict copies that a sync tool left of a memory file or its archive."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from quorum.json_types import Json
from quorum.memory import replacement, save_merge
from quorum.memory.document import Block, Document
from quorum.memory.file import LARGEST, Draft
from quorum.memory.memory import Memories, Memory
from quorum.memory.revisions import KEPT
from quorum.memory.trailers import with_fields
from quorum.settings.org import ID
from quorum.store import OPERATOR, Store, frontmatter
from quorum.store.conflict_copies import original_of
from quorum.store.git.repository import GitFailed
from quorum.store.git.tracking import INCOMING
from quorum.text import digest


@dataclass(frozen=True)
class _Copy:
    """One conflict copy. `original` is the file that it is a copy of."""

    path: Path
    original: Path
    in_archive: bool
    document: Document


def merge_copies(store: Store, memories: Memories, agent: str, panel: str = "") -> list[Json]:
    """Merge and remove the copies of an agent's memories, or of one panel's, as one change. Returns a row for each."""
    found: dict[Memory, list[_Copy]] = defaultdict(list)
    for its_panel, copy in _copies(store, agent):
        if panel in ("", its_panel):
            found[memories.of(agent, its_panel)].append(copy)
    if not found:
        return []
    for memory in found:
        memory.read()
    store.history.flush()  # so that history holds the copies, and all that was deleted here
    rows = []
    with store.change(OPERATOR, apart=True, subject=f"Merge the conflict copies of {agent}'s memory"):
        for memory, copies in found.items():
            with memory.editing(OPERATOR) as draft:
                deleted = _once_here(store, memory, copies) - _displaced(memory)
                rows += [_merge(store, memory, draft, copy, deleted) for copy in copies]
                _follow_marks(memory, draft, copies)
    return rows


def _copies(store: Store, agent: str) -> Iterator[tuple[str, _Copy]]:
    """Each copy with its panel. Those of archive files come first: a note that both hold was archived later."""
    folder = store.root / "agents" / agent
    for path in [*sorted(folder.glob("archive/**/*")), *sorted(folder.glob("panels/*")), *sorted(folder.glob("*"))]:
        parts = path.relative_to(folder).parts
        originals = tuple(original_of(part) or part for part in parts)
        panel = _panel_of([part.lower() for part in originals])
        if originals != parts and panel is not None and path.is_file() and not path.is_symlink():
            text = store.read(path, LARGEST) or ""
            frontmatter.refuse_conflicts(text, path)
            yield panel, _Copy(path, folder.joinpath(*originals), originals[0] == "archive", Document(text))


def _panel_of(parts: list[str]) -> str | None:
    """The panel whose memory a file in an agent's folder is part of: "" for the agent's own, and None for neither."""
    if not parts[-1].endswith(".md") or parts[-1] == INCOMING:
        return None
    match parts:
        case ["memory.md"] | ["archive", _]:
            return ""
        case ["panels", name] if ID.fullmatch(name[:-3]):
            return name[:-3]
        case ["archive", "panels", name, _] if ID.fullmatch(name):
            return name
    return None


def _merge(store: Store, memory: Memory, draft: Draft, copy: _Copy, deleted: set[str]) -> Json:
    absent = _absent(memory, draft.document, copy)
    left_out = [block for block in absent if block.key in deleted]
    new = [block for block in absent if block.key not in deleted]
    draft.state.reinstate(new)
    # A note that the two machines worded differently is kept in both wordings, each under an id of its own.
    taken = memory.links(draft.document).find_all(block.note.id for block in new if block.note.id)
    new = [_with_new_id(block) if block.note.id in taken else block for block in new]
    if copy.in_archive:
        memory.to_archive(draft, new)
    elif new:
        arrivals = [*_headings_above(new, copy.document, draft.document), *new]
        draft.document = save_merge.with_arrivals(draft.document, arrivals, copy.document)
    kept_in = _remove(store, copy.path)
    name = store.relative(copy.path)
    text = f"Merged {name} into {memory.subject}'s memory ({len(new)} added)"
    memory.event("memory.merged", OPERATOR, text, copy=name, added=len(new), left_out=len(left_out))
    texts = {"added": [block.note.text for block in new], "left_out": [block.note.text for block in left_out]}
    return {"path": name, "memory": memory.subject, "kept_in": kept_in, **texts}


def _remove(store: Store, path: Path) -> str:
    """Remove a copy, and say where it is kept. History may have left it out, as for an ignore rule."""
    name = store.relative(path)
    data = store.read_bytes(path)
    store.remove(path)
    blob = store.history.committed(name).get(name)
    if blob and blob.equals(data):
        return "history"
    kept = store.private / "merged-copies" / f"{digest(data or b'')}.md"
    store.write_bytes(kept, data)
    return store.relative(kept)


def _absent(memory: Memory, document: Document, copy: _Copy) -> list[Block]:
    """The copy's notes and prose that are in neither the file nor the archive, each once."""
    here = [*document.contents, *memory.archive.blocks()]
    keys = {block.key for block in here}
    # Prose, and a note under a person's heading, change their form in the archive, and keep only their name.
    key_starts = {key[:8] for key in keys}
    ids = {block.note.id[:8] for block in here}
    texts = {block.note.id: block.note.text for block in here if block.note.id}
    said = {(block.note.source, block.note.wording) for block in document.contents}

    def is_here(block: Block) -> bool:
        note = block.note
        other_form = block.key[:8] in ids or note.id[:8] in key_starts
        with_headings = bool(block.headings) and texts.get(note.id, "").endswith(note.text)
        repeated = not copy.in_archive and (note.source, note.wording) in said
        return block.key in keys or other_form or with_headings or repeated

    candidates = save_merge.missing(copy.document, document)
    return list({block.key: block for block in candidates if not is_here(block)}.values())


def _once_here(store: Store, memory: Memory, copies: list[_Copy]) -> set[str]:
    """The keys of the notes that this memory has held. One of them that it no longer holds was deleted."""
    archive = memory.archive
    paths = {memory.path, *(archive.folder / name for name in archive.names()), *(copy.original for copy in copies)}
    pathspecs = [f":(literal){store.relative(path)}" for path in paths]
    removed = []
    with suppress(GitFailed):
        patches = store.history.repository.run("log", "-p", "-U0", "--no-renames", "--format=", "--", *pathspecs)
        for line in patches.decode("utf-8", "replace").splitlines():
            if line.startswith("-") and not line.startswith("--- "):
                removed.append(line[1:])
            elif line.startswith("@@"):
                removed.append("")
    in_history = {block.key for block in Document("\n".join(removed)).contents}
    state = memory.revisions.state()
    lately = {block.key for copy in copies for block in copy.document.contents if state.was_deleted(block)}
    return in_history | lately


def _displaced(memory: Memory) -> set[str]:
    """The keys of the notes that left when a sync tool put another machine's file in the place of this one's.

    That looked like a person's save which deleted them. But no person types a note with a new id.
    """
    revisions = memory.revisions
    newest = revisions.state().revision
    keys: set[str] = set()
    for number in range(max(newest - KEPT, 0), newest + 1):
        for saved in revisions.saves(number):
            own = revisions.document(number) or saved
            if {block.note.id for block in saved.notes} - {"", *own.by_ref}:
                keys.update(block.key for block in save_merge.missing(own, saved))
    return keys


def _headings_above(new: list[Block], source: Document, document: Document) -> list[Block]:
    """A person's headings that `new` blocks stand under in `source`, and that `document` lacks."""
    present = {block.headings for block in document.blocks if block.kind == "heading"}
    wanted = {block.headings[: depth + 1] for block in new for depth in range(len(block.headings))}
    return [block for block in source.blocks if block.kind == "heading" and block.headings in wanted - present]


def _follow_marks(memory: Memory, draft: Draft, copies: list[_Copy]) -> None:
    """Retire the notes that the other machine replaced, so that none stands beside its successor."""
    links = memory.links(draft.document)
    pairs = []
    for block in (block for copy in copies for block in copy.document.contents):
        mark = block.note.replaced
        if mark is None or mark.reworded:
            continue
        old = links.find(block.ref)
        new = links.find(mark.by)
        if old and new and not old.note.replaced and replacement.may_replace(new.note, old.note, old.section):
            pairs.append((old, new))
    if pairs:
        replacement.report(memory, OPERATOR, replacement.retire(memory, draft, pairs))
        draft.state.retractions += 1


def _with_new_id(block: Block) -> Block:
    return replace(block, raw=with_fields(block.raw, id=os.urandom(4).hex()))
