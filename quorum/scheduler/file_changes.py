"""Keeping the in-memory views true to the files: from the watcher's hints, and by a slow rescan."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from quorum.agents.inbox import Inboxes
from quorum.errors import DamagedFile
from quorum.scheduler.compactions import DueCompactions
from quorum.scheduler.feed import Feed
from quorum.scheduler.watcher import Watcher
from quorum.settings import Config
from quorum.store import OPERATOR, Store
from quorum.store.git.tracking import AUDIT
from quorum.work.board import Board
from quorum.work.due_work import DueWork

RESCAN = 60  # seconds
BLIND_RESCAN = 1  # while folders cannot be watched
SWEEP = 900  # between looks at every file in history, for a hand edit that the watcher missed


@dataclass
class FileChanges:
    """Takes in edits to the org's files, by people and by other processes."""

    store: Store
    config: Config
    board: Board
    inboxes: Inboxes
    watcher: Watcher
    compactions: DueCompactions
    feed: Feed

    def __post_init__(self) -> None:
        self.rescan_at = self.store.clock.now()
        self._sweep_at = self.rescan_at + timedelta(seconds=SWEEP)  # history makes a sweep itself when it starts
        self._watcher_problems: set[str] = set()  # those that were announced

    def take(self) -> bool:
        """Take in what has changed. True if that may change what should run."""
        now = self.store.clock.now()
        names = self.watcher.take() | {self.store.relative(Path(path)) for path in self.store.saves.take_news()}
        if any(f"{name}/".startswith(AUDIT) for name in names):
            self.store.mend_log()
        if not now < self.rescan_at <= now + timedelta(seconds=RESCAN):  # the clock may have been set back
            self._rescan(now, names)
            return True
        self._refresh([name for name in names if not name.startswith(AUDIT)])
        self.store.history.mark_stale(names)
        return any(map(_bears_on_work, names))

    def take_own_write(self, names: list[str]) -> bool:
        """The same for a change that this process made, which the views already know of. Safe from any thread."""
        self.compactions.may_have_grown(_agents_in(names))
        return any(map(_bears_on_work, names))

    def rescan_now(self) -> None:
        self.rescan_at = self.store.clock.now()

    def add_due_work(self, due_work: DueWork) -> None:
        """Add the compactions that are due, and the files that cannot be used."""
        self.compactions.add_due_work(due_work)
        due_work.problems += [*self.config.problems.values(), *self.board.damaged()]

    def _rescan(self, now: datetime, names: set[str]) -> None:
        self.watcher.watch_folders()
        problem = self.watcher.problem
        self.rescan_at = now + timedelta(seconds=BLIND_RESCAN if problem else RESCAN)
        if problem and problem not in self._watcher_problems:
            self._watcher_problems.add(problem)
            self.feed.announce("watcher.degraded", f"Cannot watch folders ({problem}), so looking each second.")
        self._refresh(None)
        if problem or not now < self._sweep_at <= now + timedelta(seconds=SWEEP):
            self._sweep_at = now + timedelta(seconds=SWEEP)
            self.store.history.mark_stale()
        else:
            self.store.history.mark_stale(names)

    def _refresh(self, names: list[str] | None) -> None:
        """Read these paths again, or with None any that changed."""
        if names == []:
            return
        self.board.mark_stale(names)
        self.inboxes.mark_stale(names)
        if names is None or "agents" in names or "quorum.toml" in names:
            self.config.reload()
            self.compactions.may_have_grown(self.config.agents)
        else:
            agents = _agents_in(names)
            self.config.reload(agents)
            self.compactions.may_have_grown(agents)
        while self.config.changed_files:
            name = self.config.changed_files.pop()
            with suppress(DamagedFile), self.store.change(OPERATOR, subject=f"Edit {name} by hand", by_hand=True):
                self.store.event("config.reloaded", OPERATOR, f"{name} changed, and is in force", path=name)
                self.store.adopt(self.store.root / name)


def _agents_in(names: Iterable[str]) -> set[str]:
    """The agents whose definition or memory may be among these paths."""
    touched = (name.split("/") for name in names if name.startswith("agents/"))
    return {parts[1] for parts in touched if parts[2:3] not in (["inbox"], ["worklog"])}


def _bears_on_work(name: str) -> bool:
    parts = name.split("/")
    if parts[0] == "agents":
        return parts[2:3] != ["worklog"]
    return parts[0] != ".quorum" and parts[:2] not in (["workspace", "audit"], ["workspace", "projects"])
