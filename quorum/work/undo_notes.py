"""Finding the notes that came of a task, in its agent's memory and in others'. Nothing here changes a file."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from quorum.memory import Memories, Memory
from quorum.memory.document import Block, Document
from quorum.store import Event, Store
from quorum.work.outside_effects import events_where, neighbour


@dataclass(frozen=True)
class NotesPlan:
    """What an undo does to one memory."""

    memory: Memory
    taken: list[Block]
    operators: list[Block]  # what the operator said in the task, or has corrected since: these stay
    repeated: list[Block]  # earlier notes that gave way when the task said the same again: these return


def plan(store: Store, memories: Memories, task: str, events: list[Event], agents: Iterable[str]) -> list[NotesPlan]:
    """`events` are the task's, and `agents` those who may have noted something though no event says so."""
    # The note of a payment link stays, so that nobody makes the link again.
    started = [event for event in events if event.type == "job.started" and event.data.get("tool") != "charge"]
    origins = {f"task:{task}", *(f"job:{event.data.get('job')}" for event in started)}
    logged = _logged_notes(store, events, origins)
    plans = []
    for agent in sorted({*agents, *logged}):
        memory = memories.of(agent)
        blocks = {block.identity: block for block in (*memory.archive.blocks(), *memory.read().contents)}.values()
        found = [block for block in blocks if block.note.origin in origins or block.note.id in logged[agent]]
        found = [block for block in found if not (block.note.replaced and block.note.replaced.reworded)]
        taken = [block for block in found if not block.note.operators_word]
        operators = [block for block in found if block.note.operators_word and not block.note.replaced]
        repeated = [old for block in taken for old in _repeated_by(store, memory, block, origins)]
        plans.append(NotesPlan(memory, taken, operators, repeated))
    return plans


def _logged_notes(store: Store, events: list[Event], origins: set[str]) -> dict[str, set[str]]:
    """The ids of the task's notes by agent, from the log. Notes saved by Quorum 0.1 do not name their task."""
    remembered = [event for event in events if event.type == "tool.called" and event.data.get("tool") == "remember"]
    added = [neighbour(store, event, -1) for event in remembered if not event.data.get("failed")]
    ids: dict[str, set[str]] = defaultdict(set)
    for origin in origins:
        for delivery in events_where(store, "type = 'result.delivered' AND json_extract(data, '$.key') = ?", origin):
            ids.setdefault(str(delivery.data.get("agent")), set())
            offsets = (-1, 1) if origin.startswith("job:") else (-1,)  # a job's own note follows its delivery
            beside = filter(None, (neighbour(store, delivery, offset) for offset in offsets))
            added += [event for event in beside if event.data.get("source") == delivery.data.get("source")]
    for event in added:
        if event and event.type == "memory.added" and event.data.get("note"):
            ids[str(event.data.get("agent"))].add(str(event.data["note"]))
    return ids


def _repeated_by(store: Store, memory: Memory, note: Block, origins: set[str]) -> list[Block]:
    """The notes from other work that left the file because `note` said the same."""
    history = store.history
    name = memory.about["path"]
    if note.note.replaced:
        return []
    commits = history.repository.run("log", "--format=%H", f"-Sid:{note.note.id}", "--", f":(literal){name}").split()
    if not commits:
        return []
    first = commits[-1].decode()
    before = Document(history.text_at(f"{first}^", name) or "")
    after = Document(history.text_at(first, name) or "")
    said = note.note.source, note.note.wording
    same = (block for block in before.notes if (block.note.source, block.note.wording) == said)
    return [block for block in same if block.ref not in after.by_ref and block.note.origin not in origins]
