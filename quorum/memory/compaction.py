"""Keeping a memory under its threshold: older notes go to the archive, and then into the summary."""

import asyncio
from collections import deque
from dataclasses import dataclass
from weakref import WeakValueDictionary

from quorum.memory import summary
from quorum.memory.document import Block, Document
from quorum.memory.eviction import blocks_to_evict, size, summary_room
from quorum.memory.memory import Memory
from quorum.memory.notes import Note
from quorum.memory.summariser import Scope, Summariser, Summary
from quorum.memory.view import View, view
from quorum.models.budget import Account
from quorum.models.gate import Gate
from quorum.models.limits import Limits
from quorum.run_state import RunState
from quorum.settings import Config
from quorum.text import tokens

_COVERS_TOKENS = 55


@dataclass(frozen=True)
class Compacted:
    """The report of one compaction: how many notes were archived, and how the summary was made."""

    notes: int
    tokens_before: int
    tokens_after: int
    method: str
    fallback: str


class Compactor:
    """Compacts memories that have passed their threshold."""

    def __init__(self, config: Config, gate: Gate, summariser: Summariser, run_state: RunState) -> None:
        self._config = config
        self._gate = gate
        self._summariser = summariser
        self._run_state = run_state
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def heuristic_only(self) -> bool:
        """Whether this run was asked to summarise with no model."""
        return self._run_state.heuristic_memory

    def limits(self, memory: Memory) -> Limits:
        agent = self._config.agents.get(memory.agent)
        return self._gate.limits(agent.model if agent else "")

    def due(self, memory: Memory, force: bool = False) -> list[Block]:
        document = memory.read()
        limits = self.limits(memory)
        if document.tokens <= limits.memory and not force:
            return []
        return blocks_to_evict(document, memory.oldest_first(document.notes), limits.memory, limits.keep_recent)

    async def view(self, memory: Memory, account: Account, *, heuristic: bool = False) -> View:
        """The memory as the agent sees it: compacted first if that is due, and clipped if it is still too large."""
        await self.compact(memory, account, heuristic=heuristic)
        document = memory.read()
        limit = self.limits(memory).memory
        seen = view(document, limit)
        if seen.left_out:
            # The event is logged again when the text that cannot be archived changes, and not for each new note.
            fixed = "".join(b.key for b in document.contents if b.section != "notes" or b.kind != "note")
            how = Summary(f"what cannot be compacted is too long. Shorten {memory.about['path']}.", "clipped")
            sizes = document.tokens, tokens(seen.text)
            self._summariser.record(memory.agent, _scope(memory), memory.subject, fixed, sizes, how, **memory.about)
        return seen

    async def compact(
        self, memory: Memory, account: Account, *, force: bool = False, heuristic: bool = False
    ) -> Compacted | None:
        """Compact the memory if that is due.

        The notes are copied to the archive first. They leave the file in the change that adds the summary.
        """
        lock = self._locks.setdefault(memory.subject, asyncio.Lock())
        async with lock:  # or two callers would pay for one summary
            chosen = self.due(memory, force)
            return await self._compact(memory, chosen, account, heuristic) if chosen else None

    async def _compact(
        self, memory: Memory, chosen: list[Block], account: Account, heuristic: bool
    ) -> Compacted | None:
        before = memory.read()
        bound = summary_room(before.without(chosen), self.limits(memory).memory)
        verbatim = memory.archived_forms(_originals(chosen))
        memory.archive.receive(verbatim, memory.agent)
        notes = [block.note for block in verbatim]
        if size(chosen) > self._summariser.capacity():
            notes = summary.heuristic(notes, self._summariser.capacity(), line_tokens=200)
        keep = f"memory:{memory.subject}"
        summarised = await self._summariser.summarise(
            _scope(memory),
            "\n".join(map(summary.line_of, summary.points(before))),
            [note.shown() for note in notes],
            max(bound - _COVERS_TOKENS, 20),
            agent=memory.agent,
            account=account,
            fallback=lambda: "",
            heuristic=heuristic or self.heuristic_only or bound < _COVERS_TOKENS or not notes,
            keep=keep,
        )
        return self._apply(memory, before, chosen, summarised, keep)

    def _apply(
        self, memory: Memory, planned: Document, chosen: list[Block], how: Summary, keep: str
    ) -> Compacted | None:
        with memory.editing(memory.agent, apart=True) as draft:
            self._gate.forget(keep)
            memory.archive.drop_incoming()
            before = draft.document
            moving = chosen if before.text == planned.text else _still_there(chosen, before)
            if not moving:
                return None
            if how.method == "model" and (
                len(moving) < len(chosen) or summary.points(before) != summary.points(planned)
            ):
                how = Summary("", "heuristic", "the memory was edited while the model wrote")
            stored = memory.to_archive(draft, _originals(moving))
            rest = before.without(moving)
            bound = summary_room(rest, self.limits(memory).memory)
            covers = memory.covers(stored, bound, before)
            room = bound - tokens(covers) - 1
            candidates = summary.points(before) + [block.note for block in stored]
            points = _points(how, candidates, room)
            draft.document = summary.replaced(rest, covers, points)
            sizes = before.tokens, draft.document.tokens
            count = len(_originals(moving))
            facts = {"notes": count, "archive": draft.archived_to[-20:], "threshold": self.limits(memory).memory}
            self._summariser.record(
                memory.agent, _scope(memory), memory.subject, before.text, sizes, how, **memory.about, **facts
            )
        return Compacted(count, *sizes, how.method, how.fallback)


def _originals(blocks: list[Block]) -> list[Block]:
    return [block for block in blocks if block.kind != "summary"]


def _points(how: Summary, candidates: list[Note], room: int) -> list[Note]:
    if how.method != "model":
        return summary.heuristic(candidates, room)
    written = summary.from_model(how.text)
    return summary.fitting(written, room) or summary.heuristic(written, room, line_tokens=room)


def _still_there(chosen: list[Block], document: Document) -> list[Block]:
    """The blocks of `document` that match the chosen ones, after the memory was edited."""
    places: dict[object, deque[Block]] = {}
    for block in document.blocks:
        places.setdefault(block.place, deque()).append(block)
    return [places[block.place].popleft() for block in chosen if places.get(block.place)]


def _scope(memory: Memory) -> Scope:
    return "panel" if memory.panel else "memory"
