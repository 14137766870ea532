"""An org, opened from its folder."""

import os
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from quorum.clock import SystemClock
from quorum.errors import QuorumError
from quorum.json_types import Json
from quorum.models.contract import Model
from quorum.org import status
from quorum.org.agents import AgentHandle, Agents
from quorum.org.audit import Audit
from quorum.org.docs import Docs
from quorum.org.knowledge import Knowledge
from quorum.org.meetings import Meetings
from quorum.org.memory_files import MemoryFiles
from quorum.org.overview import Overview
from quorum.org.requests import Requests, Secrets
from quorum.org.settings import OrgSettings
from quorum.org.skills import Skills
from quorum.org.tokens import Tokens
from quorum.org.trail import Trail
from quorum.org.triggers import Triggers
from quorum.org.work import Goals, Tasks
from quorum.runtime.runtime import Runtime
from quorum.settings import templates
from quorum.store import OPERATOR, Event
from quorum.store.pause import Pause

if TYPE_CHECKING:
    from quorum.runtime.run import Run


class Org:
    """Whatever lists or shows returns plain dictionaries: the same that the commands print with `--json`."""

    def __init__(self, path: str | Path, *, model: Model | None = None, clock: SystemClock | None = None) -> None:
        """Does not read quorum.toml yet, so that pausing and history work even while it is broken."""
        root = Path(path).expanduser()
        if not (root / "quorum.toml").exists() and not (root / ".quorum" / "clone").exists():
            raise QuorumError(
                f"There is no org in {root.absolute()}: it has no quorum.toml. Make one with `quorum init`."
            )
        self._runtime = runtime = Runtime(root, model, clock)
        self._run: Run | None = None
        self.root = runtime.store.root
        self.tokens = Tokens(runtime)
        self.knowledge = Knowledge(runtime, self.tokens)
        self.goals, self.tasks, self.requests = Goals(runtime), Tasks(runtime), Requests(runtime)
        self.agents, self.meetings = Agents(runtime), Meetings(runtime)
        self.secrets, self.audit, self.triggers = Secrets(runtime), Audit(runtime), Triggers(runtime)
        self.skills = Skills(runtime)
        self.trail, self.docs, self.settings = Trail(runtime), Docs(runtime), OrgSettings(runtime)
        self.overview, self.memory_files = Overview(runtime, self.trail), MemoryFiles(runtime, self.trail)

    @classmethod
    def open(cls, path: str | Path = ".", *, model: Model | None = None, clock: SystemClock | None = None) -> Self:
        """`model` takes the place of every configured model, and `clock` of the time: see `quorum.testing`."""
        org = cls(path, model=model, clock=clock)
        org._runtime.fresh()
        return org

    @classmethod
    def init(cls, path: str | Path = ".", template: str = templates.DEFAULT) -> Self:
        """Make a new org. No file that is already there is touched."""
        templates.copy(template, Path(path).expanduser())
        org = cls.open(path)
        org._runtime.store.event("org.created", OPERATOR, f"Created the org from the {template} template")
        org._runtime.store.history.flush()
        return org

    @staticmethod
    def find(start: str | Path = ".") -> Path:
        """The nearest folder, from `start` upwards, that holds a quorum.toml."""
        here = Path(os.path.abspath(start))
        return next((folder for folder in (here, *here.parents) if (folder / "quorum.toml").exists()), here)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Commit what is queued, and release files."""
        self._runtime.close()

    def run(
        self,
        *,
        until_idle: bool = False,
        cycles: int | None = None,
        heuristic_memory: bool = False,
        on_event: Callable[[Event], None] | None = None,
    ) -> None:
        """Work until `stop`, Ctrl-C or SIGTERM; or until nothing more can run; or for so many cycles."""
        self._go(on_event, heuristic_memory, idle=until_idle, cycles=cycles)

    def stop(self) -> None:
        """End a `run`, from another thread or from `on_event`."""
        if self._run:
            self._run.stop()

    def tell(
        self, agent: str, text: str, *, wait: bool = True, on_event: Callable[[Event], None] | None = None
    ) -> Json:
        """Put a message in an agent's memory and inbox. Returns the task that deals with it; `result` is the reply.

        With `wait`, it returns once the agent has replied or cannot go on, whether or not the org is running.
        """
        from quorum.runtime.run import AlreadyRunning

        runtime = self._runtime.fresh()
        id = runtime.services.tasks.message(OPERATOR, runtime.config.agent(agent).id, text).id
        while wait and runtime.board.tasks.get(id).status in ("todo", "doing") and not Pause(runtime.store).state():
            if runtime.store.claim("scheduler").holder():
                time.sleep(0.1)
                continue
            try:
                self._go(on_event, False, idle=True, only=f"task:{id}")
                break
            except AlreadyRunning:
                continue
        return self.tasks.show(id)

    def meet(self, topic: str, **options: Any) -> Json:
        """Call a meeting and hold it to its close. The options are those of `org.meetings.call`."""
        return self.meetings.resume(self.meetings.call(topic, **options)["id"])

    def pause(self, reason: str = "") -> bool:
        """No model call starts until `resume`. False if it was paused already."""
        return Pause(self._runtime.store).pause(OPERATOR, reason)

    def resume(self) -> bool:
        return Pause(self._runtime.store).resume(OPERATOR)

    def agent(self, id: str) -> AgentHandle:
        return AgentHandle(self._runtime, self._runtime.fresh().config.agent(id).id)

    def status(self, since: str | timedelta | datetime | None = None) -> Json:
        """How things stand. With `since` (such as "24h"), also a digest of what happened. No model is called."""
        return status.status(self._runtime.fresh(), since)

    def cost(self) -> Json:
        budget = self._runtime.fresh().budget
        return budget.ledger.report() | {"caps": status.caps(self._runtime)}

    def doctor(self, *, notify: bool = False) -> list[Json]:
        """Checks, each with `id`, `level` (ok, warning or problem) and `text`. `notify` sends a test message."""
        from quorum.doctor.checks import examine

        return examine(self._runtime, notify)

    def _go(self, on_event: Callable[[Event], None] | None, heuristic: bool, **until: Any) -> None:
        from quorum.runtime.run import Run
        from quorum.scheduler.scheduler import Until

        self._run = Run(self._runtime, Until(**until), on_event, heuristic)
        self._runtime.services.complete(self._run.go())
