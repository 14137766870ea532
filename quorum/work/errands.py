"""Background jobs: a tool call returns at once, and what it found is delivered later, restart or not."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

import structlog

from quorum.errors import CannotWrite, QuorumError, ToolError
from quorum.models.budget import Account
from quorum.models.contract import Json
from quorum.store import RUNTIME, Store, files
from quorum.text import one_line, tidy
from quorum.tools import Tool, Turn
from quorum.tools.tool import Findings
from quorum.work.delivery import Post
from quorum.work.desk import Job, Survey

MOST_PER_TASK = 10
MOST_STARTS = 5  # a job that takes the process down with it must not do so for ever


@dataclass
class Errands:
    store: Store
    post: Post
    tools: Callable[[], Mapping[str, Tool]]
    turn_for: Callable[[str, Account], Turn]

    def begin(self, turn: Turn, tool: Tool, arguments: Json) -> None:
        """Called in the change that stores the call's result, so a job is recorded exactly once."""
        if sum(self._read(id).get("task") == turn.task for id in self.pending()) >= MOST_PER_TASK:
            raise ToolError(f"This task has {MOST_PER_TASK} jobs under way. End your turn and wait for those.")
        facts = {"tool": tool.name, "agent": turn.agent.id, "task": turn.task}
        self.store.write_json(self._file(turn.key), facts | {"arguments": arguments})
        self.post.wait_for(turn.task, f"job:{turn.key}")
        said = f"{turn.agent.id} started {tool.name} in the background"
        self.store.event("job.started", turn.agent.id, said, job=turn.key, **facts)

    def pending(self) -> list[str]:
        return [entry.name.removesuffix(".json") for entry in files.entries(self.store.private / "jobs")]

    def survey(self, survey: Survey) -> None:
        survey.jobs += [
            Job(f"job:{id}", (), f"job:{id}", "a background job", partial(self._run, id)) for id in self.pending()
        ]

    async def _run(self, id: str) -> None:
        if not (errand := self._read(id)):
            return
        errand = {"began": self.store.now(), **errand, "starts": errand.get("starts", 0) + 1}
        with self.store.change(RUNTIME):
            self.store.write_json(self._file(id), errand)
        name, agent, failed = errand["tool"], errand["agent"], False
        try:
            found = await self._work(id, errand)
        except CannotWrite:
            raise
        except Exception as error:
            if not isinstance(error, QuorumError):
                structlog.get_logger().exception("tool.crashed", tool=name)
            found, failed = Findings(f"{name} failed: {error if isinstance(error, QuorumError) else repr(error)}"), True
        with self.store.change(agent, unit=errand["task"]):
            found.record()
            said = f"{name} for {agent}: {one_line(self.store.secrets.scrub(found.note or found.text), 160)}"
            self.store.event(
                "job.failed" if failed else "job.done", agent, said, job=id, tool=name, task=errand["task"]
            )
            text, note = (self.store.secrets.scrub(tidy(part)) for part in (found.text, found.note))
            self.post.deliver(f"job:{id}", agent, found.source or f"tool:{name}", text, note=note or None)
            self.store.remove(self._file(id))

    async def _work(self, id: str, errand: Json) -> Findings:
        tool = self.tools().get(errand["tool"])
        turn = self.turn_for(errand["agent"], Account(task=errand["task"]))
        if tool is None or tool.background is None or tool.permission(turn.agent) == "deny":
            raise ToolError("the tool is no longer yours to use." + " Its outcome is unknown." * (errand["starts"] > 1))
        if errand["starts"] > MOST_STARTS:
            raise ToolError(f"it was interrupted {MOST_STARTS} times, and its outcome is unknown.")
        turn = replace(turn, key=id, began=datetime.fromisoformat(errand["began"]))
        try:
            async with asyncio.timeout(tool.timeout):
                return await tool.background(turn, **tool.checked(errand["arguments"]))
        except TimeoutError:
            raise ToolError(f"it took longer than {tool.timeout:g} seconds, and was stopped.") from None

    def _read(self, id: str) -> Json:
        return self.store.read_json(self._file(id))

    def _file(self, id: str) -> Path:
        return self.store.private / "jobs" / f"{id}.json"
