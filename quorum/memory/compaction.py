"""Keeping a memory under its threshold: older notes go to the archive, and then into the summary."""

from dataclasses import dataclass

from quorum.memory import summary
from quorum.memory.condense import Condensed, Condenser, Scope
from quorum.memory.document import Block, Document
from quorum.memory.memory import Memory
from quorum.memory.notes import Note
from quorum.memory.view import View, view
from quorum.models.budget import Account
from quorum.models.gate import Gate
from quorum.settings import Config, Limits
from quorum.text import tokens

_COVERS_TOKENS = 55


def leaving(document: Document, notes: list[Block], limit: int, keep_recent: int) -> list[Block]:
    """What to move out of a memory, given its `notes` oldest first."""
    text = [b for b in document.blocks if b.section != "pinned" and (b.content or b.kind == "heading")]
    text = [block for block in text if block.kind != "note" or block.section != "notes"]
    fixed = document.tokens - _size(notes) - _size(text) - _size(document.summary)
    room = limit - fixed - summary.bound(limit)  # for a person's text and recent notes
    least = min(keep_recent, limit // 8)
    if room < least:
        # Pinned text leaves no room, so nothing can make it fit. Move notes in batches, not one at a time.
        older = _older(notes, min(keep_recent, limit // 3), limit)
        return older if _size(older) >= limit // 4 else []
    moved = _topmost(text, _size(text) - (room - least) * 2 // 3) if _size(text) > room - least else []
    # Some room stays free, or the next note would start another compaction.
    return moved + _older(notes, min(keep_recent, (room - _size(text) + _size(moved)) * 3 // 4), limit)


def _size(blocks: list[Block]) -> int:
    return sum(block.tokens for block in blocks)


def _older(notes: list[Block], keep: int, limit: int) -> list[Block]:
    count, used = len(notes), 0
    while count:
        used += notes[count - 1].tokens
        if used > (max(keep, limit // 3) if count == len(notes) else keep):
            break
        count -= 1
    return notes[:count]


def _topmost(text: list[Block], excess: int) -> list[Block]:
    moved: list[Block] = []
    for block in text:
        if excess <= 0:
            # What stays of a section keeps its heading.
            heading = [b for b in moved if b.kind == "heading"][-1:] if block.kind != "heading" else []
            return [b for b in moved if b not in heading]
        moved.append(block)
        excess -= block.tokens
    return moved


@dataclass(frozen=True)
class Compacted:
    notes: int
    tokens_before: int
    tokens_after: int
    method: str
    fallback: str


class Compactor:
    def __init__(self, config: Config, gate: Gate, condenser: Condenser) -> None:
        self._config, self._gate, self._condenser = config, gate, condenser
        self.heuristic = False  # for a whole run, whatever the settings say

    def limits(self, memory: Memory) -> Limits:
        agent = self._config.agents.get(memory.agent)
        return self._gate.limits(agent.model if agent else "")

    def due(self, memory: Memory, force: bool = False) -> list[Block]:
        document, limits = memory.read(), self.limits(memory)
        if document.tokens <= limits.memory and not force:
            return []
        return leaving(document, memory.oldest_first(document.notes), limits.memory, limits.keep_recent)

    async def view(self, memory: Memory, account: Account, *, heuristic: bool = False) -> View:
        """What the agent is given: compacted first if that is due, and clipped if it is still too large."""
        await self.compact(memory, account, heuristic=heuristic)
        document, limit = memory.read(), self.limits(memory).memory
        seen = view(document, limit)
        if seen.left_out:
            # New notes do not make it a new problem; a change to the text that cannot be moved does.
            fixed = "".join(b.key for b in document.contents if b.section != "notes" or b.kind != "note")
            how = Condensed(f"what cannot be compacted is too long. Shorten {memory.about['path']}.", "clipped")
            sizes = document.tokens, tokens(seen.text)
            self._condenser.record(memory.agent, _scope(memory), memory.subject, fixed, sizes, how, **memory.about)
        return seen

    async def compact(
        self, memory: Memory, account: Account, *, force: bool = False, heuristic: bool = False
    ) -> Compacted | None:
        """The notes stay in the file until one change has archived them and put the summary in their place."""
        if not (chosen := self.due(memory, force)):
            return None
        before, bound = memory.read(), summary.bound(self.limits(memory).memory)
        notes = [block.note for block in memory.archived_forms(chosen)]
        if _size(chosen) > self._condenser.capacity():
            notes = summary.heuristic(notes, self._condenser.capacity(), line_tokens=200)
        keep = f"memory:{memory.subject}"
        condensed = await self._condenser.condense(
            _scope(memory),
            "\n".join(map(summary.line_of, summary.points(before))),
            [note.shown() for note in notes],
            max(bound - _COVERS_TOKENS, 20),
            agent=memory.agent,
            account=account,
            fallback=lambda: "",
            heuristic=heuristic or self.heuristic,
            keep=keep,
        )
        return self._apply(memory, before, chosen, condensed, bound, keep)

    def _apply(
        self, memory: Memory, planned: Document, chosen: list[Block], how: Condensed, bound: int, keep: str
    ) -> Compacted | None:
        with memory.editing(memory.agent, apart=True) as draft:
            self._gate.forget(keep)
            before = draft.document
            moving = chosen if before.text == planned.text else _still_there(chosen, before)
            if not moving:
                return None
            if how.method == "model" and (
                len(moving) < len(chosen) or summary.points(before) != summary.points(planned)
            ):
                how = Condensed("", "heuristic", "the memory was edited while the model wrote")
            stored = memory.to_archive(draft, moving)
            covers = memory.covers(stored, before)
            room = bound - tokens(covers) - 1
            points = _points(how, summary.points(before) + [block.note for block in stored], room)
            draft.document = summary.replaced(before.without(moving), covers, points)
            sizes = before.tokens, draft.document.tokens
            facts = {"notes": len(moving), "archive": draft.archived_to[-20:], "threshold": self.limits(memory).memory}
            self._condenser.record(
                memory.agent, _scope(memory), memory.subject, before.text, sizes, how, **memory.about, **facts
            )
        return Compacted(len(moving), *sizes, how.method, how.fallback)


def _points(how: Condensed, candidates: list[Note], room: int) -> list[Note]:
    if how.method != "model":
        return summary.heuristic(candidates, room)
    written = summary.from_model(how.text)
    return summary.fitting(written, room) or summary.heuristic(written, room, line_tokens=room)


def _still_there(chosen: list[Block], document: Document) -> list[Block]:
    places: dict[object, list[Block]] = {}
    for block in document.blocks:
        places.setdefault(block.place, []).append(block)
    return [places[block.place].pop(0) for block in chosen if places.get(block.place)]


def _scope(memory: Memory) -> Scope:
    return "panel" if memory.panel else "memory"
