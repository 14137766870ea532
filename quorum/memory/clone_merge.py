"""Joining two clones' versions of a memory or archive file, note by note. Nothing here touches the disk."""

import re
from collections import defaultdict
from collections.abc import Set
from dataclasses import replace
from difflib import get_close_matches

from quorum.memory import save_merge, summary
from quorum.memory.document import Block, Document, summary_line
from quorum.memory.trailers import Trailer


def join(base: Document, ours: Document, theirs: Document, *, archive: bool = False) -> Document:
    """What either side added is there once, and what either removed is gone.

    A merge by line would bring back a note that was removed next to a new one, and fuse two notes that share a line.
    """
    in_base, in_ours, in_theirs = ({block.place for block in save_merge.meaningful(d)} for d in (base, ours, theirs))
    removed, known = in_base - in_theirs, in_base | in_ours
    kept = ours.without(block for block in save_merge.meaningful(ours) if block.place in removed)
    kept = save_merge.with_new_trailers(kept, base, theirs)
    joined = save_merge.with_arrivals(kept, [b for b in save_merge.meaningful(theirs) if b.place not in known], theirs)
    if not archive:
        joined = _said_once(_new_notes_by_time(joined, in_base), in_base)
    # Past both sides' numbers, so that neither clone takes it for a save from an old buffer.
    start, mine, other = (max(document.markers, default=0) for document in (base, ours, theirs))
    return _one_summary(joined).marked(max(mine + other - start, mine + 1, other + 1))


def with_reverts(joined: Document, base: Document, ours: Document, theirs: Document, step: tuple[str, str]) -> Document:
    """`joined` with the reverts behind it noted in its marker. `step` has git's ids of `base` and `theirs`.

    A reverted note may have gone to the archive since, where git does not look. The marker leads Quorum to it.
    """
    goes_back = max(theirs.markers, default=-1) < max(base.markers, default=-1)
    brought = [step] if goes_back else [each for each in theirs.reverts if each not in base.reverts]
    reverts = dict.fromkeys([*ours.reverts, *brought])
    return joined.marked(joined.revision or 0, reverts) if reverts else joined


def without_duplicates(document: Document, archived: set[tuple[str, str]]) -> Document:
    """Mend what git's union merge left doubled. `archived` are notes that the other side has compacted."""
    document = _in_their_sections(_gathered(document))
    marked = [block for block in document.contents if block.note.replaced]
    document = save_merge.with_marks_of(document, marked)
    seen: set[object] = set()
    doubled: list[Block] = []
    titles = {block.key for block in document.blocks if block.kind == "title"}
    for block in document.blocks:
        listed = block.kind == "note" and bool(block.note.id) and block.section == "notes"
        if (block.kind == "heading" and block.key in titles) or (listed and block.identity in archived):
            doubled.append(block)
        elif block.kind == "summary" or (block.kind == "note" and (block.note.id or block.note.replaced)):
            doubled += [block] * ((block.identity, block.section) in seen)
            seen.add((block.identity, block.section))
    return _one_summary(document.without(doubled))


def _in_their_sections(document: Document) -> Document:
    """A union can leave one side's summary among the other's notes, and its notes in the summary."""
    strays = [block for block in document.contents if block.signed and block.section == "notes"]
    notes = [b for b in document.contents if b.section == "summary" and "id" in Trailer.of(b.raw).fields]
    moved = document.without([*strays, *notes]).adding("summary", [block.raw for block in strays])
    return moved.adding("notes", [block.raw for block in notes])


def _gathered(document: Document) -> Document:
    """With each section once: the lines under a second `## Notes` move up to the first."""
    headings = [block for block in document.blocks if block.kind == "section"]
    for section in ("pinned", "summary", "notes"):
        if len([block for block in headings if block.section == section]) > 1:
            _, *later = (n for n, b in enumerate(document.blocks) if b.kind == "section" and b.section == section)
            moved = [block for n in later for block in document.blocks[n : document.end_of_section(n)]]
            lines = [block.raw for block in moved if block.kind != "section"]
            document = document.without(moved).adding(section, lines)
    return document


def _new_notes_by_time(document: Document, old: Set[object]) -> Document:
    new = [block for block in document.notes if block.place not in old and block.note.at]
    places = dict(zip((block.line for block in new), summary.in_time_order(new), strict=True))
    return Document.of(places.get(block.line, block) for block in document.blocks)


def _said_once(document: Document, old: Set[object]) -> Document:
    """As within one clone, saying the same again makes no second note; the newest stays."""
    new = [block for block in document.notes if block.place not in old and block.note.id]
    newest = {(block.note.source, block.note.wording): block.line for block in new}
    return document.without(b for b in new if newest[b.note.source, b.note.wording] != b.line)


def _one_summary(document: Document) -> Document:
    """If both sides compacted, one line says what the summary covers, and no point is made twice."""
    covers = [block for block in document.summary if not block.raw.startswith("- ")]
    gone = [*covers[1:], *_repeats(document)]
    if len(covers) > 1:
        line = summary.joint_covers([block.note.text for block in covers], summary.covered(document))
        first = replace(covers[0], raw=summary_line(line))
        document = Document.of(first if block is covers[0] else block for block in document.blocks)
    return document.without(gone)


def _repeats(document: Document) -> list[Block]:
    """Two models that summarised the same notes say much the same in other words. Figures must agree."""
    said, repeats = defaultdict[str, list[str]](list), []
    for block in document.summary:
        if block.note.source == "summary":
            alike = said[" ".join(re.findall(r"\d+", block.note.text))]
            if get_close_matches(block.note.wording, alike, 1, 0.85):
                repeats.append(block)
            alike.append(block.note.wording)
    return repeats
