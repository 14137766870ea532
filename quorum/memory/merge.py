"""Merging a person's save with what the file held meanwhile. Nothing here touches the disk."""

from dataclasses import dataclass, field
from difflib import SequenceMatcher

from quorum.memory.document import Block, Document


@dataclass(frozen=True)
class Merged:
    document: Document
    deleted: list[Block] = field(default_factory=list)  # by the person: to be forgotten everywhere
    vanished: list[Block] = field(default_factory=list)  # perhaps by accident: to be archived
    overruled: list[Block] = field(default_factory=list)  # another version of what the person changed


def missing(before: Document, after: Document) -> list[Block]:
    """What `before` said that `after` does not. Adding to a paragraph removes nothing."""
    keys = {block.key for block in after.blocks}
    gone = (block for block in before.contents if block.key not in keys)
    return [block for block in gone if block.kind == "note" or block.raw.strip() not in after.text]


def without_base(saved: Document, current: Document) -> Merged:
    """The save stands, but there is no telling a deletion from a note that the editor never had."""
    ids = {block.note.id for block in saved.contents} - {""}
    return Merged(saved, vanished=[block for block in missing(current, saved) if block.note.id not in ids])


def continues(saved: Document, earlier: Document, base: Document) -> bool:
    """Whether `saved` comes from the buffer that made `earlier`: it keeps one of that save's changes."""
    now, then, first = ({block.place for block in d.contents} for d in (saved, earlier, base))
    return bool((then - first) & now or (first - then) - now)


def three_way(base: Document, saved: Document, current: Document) -> Merged:
    """`saved` began as `base`, and the file has since become `current`."""
    in_base, in_saved, in_current = ({b.place for b in _meaningful(d)} for d in (base, saved, current))
    typed = [block for block in saved.contents if block.place not in in_base]
    known, surviving = in_base | in_saved, in_current | in_saved
    arrived = [block for block in _meaningful(current) if block.place not in known]
    rivals = [block for block in arrived if block.content and any(_same_note(block, new) for new in typed)]
    # A line that the person changed, while compaction or another edit took the original away.
    retyped = {block.note.id for block in typed} - {"", *(block.note.id for block in rivals)}
    moved_on = [b for b in _meaningful(base) if b.note.id in retyped and b.place not in surviving]
    left = in_base - in_current
    merged = saved.without(block for block in _meaningful(saved) if block.place in left)
    merged = _with(merged, [block for block in arrived if block not in rivals], current)
    return Merged(merged, missing(base, saved), [b for b in rivals if not b.note.id], rivals + moved_on)


def _meaningful(document: Document) -> list[Block]:
    return [block for block in document.blocks if block.kind not in ("blank", "marker", "section")]


def _same_note(one: Block, other: Block) -> bool:
    if one.note.id or other.note.id:
        return one.note.id == other.note.id
    return SequenceMatcher(None, one.note.text[:500], other.note.text[:500]).ratio() >= 0.9


def _with(document: Document, arrived: list[Block], source: Document) -> Document:
    listed = [b for b in arrived if b.kind in ("note", "summary") and b.section != "other"]
    for section in ("pinned", "summary", "notes"):
        document = document.adding(section, [block.raw for block in listed if block.section == section])
    # Anything else was typed in another editor, and goes after what it followed there.
    others = {block.line for block in arrived} - {block.line for block in listed}
    for position, block in enumerate(source.blocks):
        if block.line in others:
            document = _after_its_neighbour(document, block, source.blocks[:position])
    return document


def _after_its_neighbour(document: Document, block: Block, earlier: list[Block]) -> Document:
    places = {b.place: n for n, b in enumerate(document.blocks) if b.kind not in ("blank", "marker")}
    anchor = next((places[b.place] for b in reversed(earlier) if b.place in places), -1)
    at = document.end_of_section(anchor) if block.kind == "heading" else anchor + 1
    gap = [Block("blank", "\n")]
    before = gap if at and earlier and (block.kind == "text" or earlier[-1].kind == "blank") else []
    after = gap if at < len(document.blocks) and document.blocks[at].kind == "text" else []
    return Document.of([*document.blocks[:at], *before, block, *after, *document.blocks[at:]])
