"""Following changes to the files, and the housekeeping that goes with a long life."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from quorum.agents.inbox import Inboxes
from quorum.errors import DamagedFile, QuorumError
from quorum.memory import Memories, Memory
from quorum.memory.compaction import Compactor
from quorum.models.budget import Account
from quorum.settings import Config
from quorum.store import OPERATOR, RUNTIME, Store, files
from quorum.store.git.history import AUDIT
from quorum.text import digest
from quorum.work.board import CLOSED, Board
from quorum.work.dispatcher import DueWork, Job

KEEP_CLOSED_DAYS = 30


@dataclass
class Housekeeping:
    store: Store
    config: Config
    board: Board
    inboxes: Inboxes
    memories: Memories
    compactor: Compactor
    chores: list[Callable[[], object]] = field(default_factory=list)  # what else is done daily, even while paused
    _grown: set[str] = field(default_factory=set)
    _memories: set[Memory] = field(default_factory=set)  # changed, and not yet known to be within bounds

    def follow(self, names: Iterable[str] | None) -> None:
        """Take in changes to these paths, or with None to any."""
        names = None if names is None else [name for name in names if not name.startswith(AUDIT)]
        if names == []:
            return
        self.board.mark_stale(names)
        self.inboxes.mark_stale(names)
        everyone = names is None or "agents" in names or "quorum.toml" in names
        self.config.reload(None if everyone else _agents_in(names or ()))
        self.written([f"agents/{id}" for id in self.config.agents] if everyone else names or ())
        while self.config.news:
            name = self.config.news.pop()
            self.store.event("config.reloaded", OPERATOR, f"{name} changed, and is in force", path=name)

    def written(self, names: Iterable[str]) -> None:
        """Note whose memories may have grown."""
        self._grown |= _agents_in(names)

    def add_due_work(self, due_work: DueWork) -> None:
        """Add compactions that are due, and the files that cannot be used."""
        grown, self._grown = self._grown, set()
        for id in grown & self.config.agents.keys():
            self._memories |= {self.memories.of(id, panel) for panel in ("", *self.memories.panels(id))}
        for memory in list(self._memories):
            with due_work.collect_errors():
                agent = self.config.agents.get(memory.agent)
                if agent and self.compactor.due(memory) and agent.status == "active":
                    run = partial(self.compactor.view, memory, Account())
                    due_work.jobs.append(
                        Job(f"memory:{memory.subject}", (agent.id,), "memory", "compacting memory", run)
                    )
                else:
                    self._memories.discard(memory)
        due_work.problems += [*self.config.problems.values(), *self.board.damaged()]

    def report(self, problem: QuorumError) -> bool:
        """One event for each problem, however long it lasts. False if it was reported before."""
        if not isinstance(problem, DamagedFile):
            return self.store.event_once("work.stuck", RUNTIME, str(problem), digest=digest(str(problem)))
        name, version = self.store.relative(problem.path), files.modified(problem.path)
        in_force = name == "quorum.toml" or any(
            error is problem and id in self.config.agents for id, error in self.config.problems.items()
        )
        text = str(problem).replace(str(problem.path), name) + " The last good version stays in force." * in_force
        facts = {"path": name, "line": problem.line, "problem": problem.problem}
        return self.store.event_once("file.damaged", RUNTIME, text, digest=digest(f"{problem} {version}"), **facts)

    def clean_up(self) -> None:
        """Remove the sessions and other working files that only long-closed work needed."""
        for chore in self.chores:
            chore()
        private, oldest = self.store.private, KEEP_CLOSED_DAYS * 86_400
        folders = ("sessions", "sessions/closed", "outputs", "replies", "meetings")
        aged = ((name, e) for name in folders for e in files.entries(private / name) if files.age(e.path) > oldest)
        old = [Path(entry.path) for folder, entry in aged if self._spent(folder, entry.name)]
        for path in old:
            files.remove(path)
        if old:
            self.store.event(
                "sessions.pruned", RUNTIME, f"Removed {len(old)} working files of closed work", count=len(old)
            )

    def _spent(self, folder: str, name: str) -> bool:
        id, _, ending = name.rpartition(".")
        if folder == "sessions":
            return ending == "jsonl" and self.board.tasks.status(id) in (*CLOSED, None)
        return folder != "meetings" or self.board.meetings.status(id) != "running"


def _agents_in(names: Iterable[str]) -> set[str]:
    touched = (name.split("/") for name in names if name.startswith("agents/"))
    return {parts[1] for parts in touched if parts[2:3] not in (["inbox"], ["worklog"])}
