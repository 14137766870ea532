"""Turning search hits into what holds now: each replaced note behind its successor, and repeats once."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from quorum.memory import wording
from quorum.memory.document import Block, Document
from quorum.memory.links import plain
from quorum.memory.memory import Memory
from quorum.memory.notes import Note, out_of_date
from quorum.search import Hit
from quorum.search.later import NOVEL, LaterEntries, names_in, tells_of_a_change
from quorum.store import OPERATOR
from quorum.text import clip, tokens

# Hits that are given together or not at all. The one that is most likely to hold comes first.
Group = list[Hit]

_LATER_CANDIDATES = 12  # before repeats are left out
_CLOSE = 0.5  # see `wording.closeness`
_SHORTEST_QUOTATION = 12  # characters; a shorter wording turns up by chance


class Successors:
    """Follows the marks in one memory, as it stands when this is made."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._document = memory.read()
        self._links = memory.links(self._document)
        self.marked = {block.ref: block for block in memory.archive.replaced()}

    def group(self, hit: Hit) -> Group:
        """The hit, behind its successor if it is a replaced note, or a worklog's passage that quotes one."""
        old = self.marked.get(hit.id) if hit.id else self._quoted_in(hit.text)
        if old is None or old.note.replaced is None:
            return [hit]
        successor = self._links.current(old)
        mark = old.note.replaced
        outdated = replace(hit, replaced_by=successor.ref if successor else mark.by, replaced_on=str(mark.day))
        return [self.hit(successor, hit.score), outdated] if successor else [outdated]

    def still_shown(self, known: set[str]) -> list[Group]:
        """A group for each replaced note that a prompt already holds. `known` has the keys or ids of what it holds."""
        # A line of the file may have the words of a replaced note, and then has an id of its own.
        keys = known - {block.key for block in self._document.contents}
        stale = (block for block in self.marked.values() if block.ref in known or (block.note.id and block.key in keys))
        # An earlier wording has the key of the note as it was, and the prompt that held it has been made anew.
        return [
            self.group(self.hit(block)) for block in stale if not (block.note.replaced and block.note.replaced.reworded)
        ]

    def ids_in(self, document: Document) -> set[str]:
        """The ids of a memory's notes, and of those behind its summary, unless a line names their successor too."""
        ids = {block.ref for block in document.contents}
        for block in document.summary:
            sources = block.note.sources
            marks = {id: self.marked[id].note.replaced for id in sources if id in self.marked}
            ids.update(id for id in sources if not ((mark := marks.get(id)) and mark.by in sources))
        return ids

    def hit(self, block: Block, score: float = 0.0) -> Hit:
        note = block.note
        path = self._memory.relative(self._links.path_of(block.ref, note.at) or self._memory.path)
        return Hit(note.text, note.at, note.source, note.thread, note.kind, block.ref, block.line, path, score)

    def _quoted_in(self, text: str) -> Block | None:
        said = plain(text)
        quoted = (block for block in self.marked.values() if len(block.note.text) >= _SHORTEST_QUOTATION)
        return next((block for block in quoted if plain(block.note.text).rstrip(".") in said), None)


def keys_of(hits: Iterable[Hit]) -> list[str]:
    """What a session records of the notes that it was given: each one's id, and that it was told of any mark."""
    return [key for hit in hits for key in (hit.id, *([mark_key(hit)] if hit.replaced_on else []))]


def mark_key(hit: Hit) -> str:
    """The key by which a session records that it was told of a note's replacement."""
    return f"{hit.id}>{hit.replaced_by}"


def behind_later(
    group: Group, finder: LaterEntries, successors: Successors, limit: int, *, sure_only: bool = False
) -> Group:
    """The group with up to `limit` later notes on the subject of its first hit before it, newest first."""
    first = group[0]
    if first.source == "worklog" or first.replaced_on:
        return group
    gist = wording.gist(first.text)
    found = finder.after(first, _LATER_CANDIDATES, sure_only=sure_only)
    different = repeats_once([hit for hit in found if wording.gist(hit.text) != gist])
    # Of later notes that are routine and alike, the latest tells the present state.
    chosen = few_of_a_kind(different, finder, 1)[:limit]
    newest_first = sorted(chosen, key=lambda hit: hit.moment, reverse=True)
    return [*(each for hit in newest_first for each in successors.group(hit)), *group]


def is_talk(hit: Hit) -> bool:
    """Whether a hit is a turn in an imported conversation, where names recur in passing, rather than a kept fact."""
    return bool(hit.thread) and hit.source not in (OPERATOR, "self")


def few_of_a_kind(hits: Sequence[Hit], finder: LaterEntries, limit: int) -> list[Hit]:
    """The hits without any routine note that `limit` better ones are much like."""
    kept: list[Hit] = []
    for hit in hits:
        if finder.novelty(hit.text) >= NOVEL or sum(wording.of_a_kind(hit.text, other.text) for other in kept) < limit:
            kept.append(hit)
    return kept


def on_the_subject(note: Note, hits: Sequence[Hit], finder: LaterEntries) -> list[Hit]:
    """The hits that a new note may outdate. A routine note outdates none, unless it tells of a change."""
    changes = tells_of_a_change(note.text)
    if not changes and finder.novelty(note.text) < NOVEL:
        return []
    names = names_in(note.text)
    gist = wording.gist(note.text)
    others = [hit for hit in hits if wording.gist(hit.text) != gist]
    close = [hit for hit in others if wording.closeness(note.text, hit.text) >= _CLOSE]
    named = [hit for hit in others if names & names_in(hit.text) and finder.novelty(hit.text) >= NOVEL]
    return few_of_a_kind([*close, *named], finder, 1)


def flat(groups: Iterable[Group], limit: int) -> list[Hit]:
    """The groups' hits in order, each once. A replaced note is cut off before its successor is."""
    found: dict[object, Hit] = {}
    for group in groups:
        for hit in group:
            found.setdefault(_identity(hit), hit)
    return list(found.values())[:limit]


def repeats_once(hits: Sequence[Hit]) -> list[Hit]:
    """Of several wordings of one fact only the latest, or the operator's, in the place of the best."""
    kept: dict[object, Hit] = {}
    for hit in hits:
        gist = wording.gist(hit.text)
        if gist not in kept or _standing(hit) > _standing(kept[gist]):
            kept[gist] = hit
    return list(kept.values())


def within(groups: Iterable[Group], budget: int) -> list[tuple[Hit, str]]:
    """The best groups' hits, each with its line for a prompt, in at most `budget` tokens in total."""
    given: dict[object, tuple[Hit, str]] = {}
    widest = max(budget // 2, min(budget - 1, 120))
    for group in groups:
        for hit in group:
            if _identity(hit) in given:
                continue
            line = cited(hit, widest, next((each for each, _ in given.values() if each.id == hit.replaced_by), None))
            if not line or tokens(line) >= budget:
                break  # what follows in the group may be out of date, so it is not given alone
            given[_identity(hit)] = hit, line
            budget -= tokens(line) + 1
    return list(given.values())


def cited(hit: Hit, width: int, successor: Hit | None = None) -> str:
    """A hit as a line for a prompt, with its date and source. If it has been replaced, the line says by what."""
    line = clip(Note(hit.text, hit.source or hit.path, hit.kind, hit.at).shown(), width)
    if not (line and hit.replaced_on):
        return line
    if successor is None:
        return out_of_date(line, f"replaced on {hit.replaced_on} by a note that was then withdrawn")
    when = f" of {successor.at.date()}" if successor.at else ""
    return out_of_date(line, f"replaced by the note{when} above")


def _identity(hit: Hit) -> object:
    return (hit.id, hit.text) if hit.id else (hit.path, hit.line, hit.text)


def _standing(hit: Hit) -> tuple[bool, float, int]:
    return Note(hit.text, hit.source).operators_word, hit.moment, hit.line
