"""Background jobs: a tool call returns at once, and what it found is delivered later, restart or not."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from quorum.errors import CannotWrite, NotFound, QuorumError, ToolError
from quorum.json_types import Json
from quorum.models.budget import Account
from quorum.store import RUNTIME, Store, files
from quorum.store.crash_log import log_crash
from quorum.text import clip, one_line, tidy
from quorum.tools import Tool, Turn
from quorum.tools.tool import Findings
from quorum.work.board import Board
from quorum.work.delivery import Post
from quorum.work.dispatcher import Job, Survey

MOST_PER_TASK = 10
MOST_STARTS = 5  # a job that takes the process down with it must not do so for ever
NOTE_TOKENS = 1000  # a payment link alone takes hundreds, and is useless when cut
LOST = "The record of a background job was lost, so its outcome is unknown. Check before you repeat it."


@dataclass
class Errands:
    store: Store
    post: Post
    tools: Callable[[], Mapping[str, Tool]]
    turn_for: Callable[[str, Account], Turn]
    board: Board

    def begin(self, turn: Turn, tool: Tool, arguments: Json) -> None:
        """Called in the change that stores the call's result, so a job is recorded exactly once."""
        if len(awaited_jobs(self.board.tasks.get(turn.task).fields.waiting)) >= MOST_PER_TASK:
            raise ToolError(f"This task has {MOST_PER_TASK} jobs under way. End your turn and wait for those.")
        facts = {"tool": tool.name, "agent": turn.agent.id, "task": turn.task}
        self.store.write_json(self._file(turn.key), facts | {"arguments": arguments})
        self.post.wait_for(turn.task, f"job:{turn.key}")
        said = f"{turn.agent.id} started {tool.name} in the background"
        self.store.event("job.started", turn.agent.id, said, job=turn.key, **facts)

    def pending(self) -> list[str]:
        return [entry.name.removesuffix(".json") for entry in files.entries(self.store.private / "jobs")]

    def survey(self, survey: Survey) -> None:
        pending = self.pending()
        for id in pending:
            with survey.apart():
                self._check(id)
                survey.jobs.append(Job(f"job:{id}", (), f"job:{id}", "a background job", partial(self._run, id)))
        for task in self.board.tasks.open():
            for id in awaited_jobs(task.fields.waiting):
                if id not in pending:  # as in a clone of the org, which has no private folder
                    with survey.apart():
                        self.post.deliver(f"job:{id}", task.fields.agent, RUNTIME, LOST)

    def _check(self, id: str) -> None:
        """While a damaged file would keep its result from being delivered, a job waits and uses up no start."""
        if errand := self._read(id):
            with suppress(NotFound):
                self.turn_for(errand["agent"], Account(task=errand["task"])).memory.read()

    async def _run(self, id: str) -> None:
        if not (errand := self._read(id)):
            return None
        if "began" not in errand and self.board.tasks.status(errand["task"]) in (None, "cancelled"):
            return self._drop(id, errand, "its task was cancelled")
        try:
            turn = self.turn_for(errand["agent"], Account(task=errand["task"]))
        except NotFound:
            return self._drop(id, errand, "the agent is gone")
        errand = {"began": self.store.now(), **errand}
        starts = errand.get("starts", 0)
        self._save(id, errand | {"starts": starts + 1})
        try:
            turn = replace(turn, key=id, began=datetime.fromisoformat(errand["began"]))
            found, outcome = await self._work(turn, errand), "job.done"
        except asyncio.CancelledError:
            self._save(id, errand | {"starts": starts, "stopped": True})  # an orderly stop is not the job's fault
            raise
        except CannotWrite:
            raise
        except Exception as error:
            if not isinstance(error, QuorumError):
                log_crash(self.store, "tool.crashed", tool=errand["tool"])
            problem = error if isinstance(error, QuorumError) else repr(error)
            found, outcome = Findings(f"{errand['tool']} failed: {problem}"), "job.failed"
        return self._deliver(turn, errand["tool"], found, outcome)

    async def _work(self, turn: Turn, errand: Json) -> Findings:
        tool, starts = self.tools().get(errand["tool"]), errand.get("starts", 0)
        if tool is None or tool.background is None or tool.permission(turn.agent) == "deny":
            tried = bool(starts or errand.get("stopped"))
            raise ToolError("the tool is no longer yours to use." + " Its outcome is unknown." * tried)
        if starts >= MOST_STARTS:
            raise ToolError(f"it was interrupted {MOST_STARTS} times, and its outcome is unknown.")
        try:
            async with asyncio.timeout(tool.timeout):
                return await tool.background(turn, **tool.checked(errand["arguments"]))
        except TimeoutError:
            raise ToolError(f"it took longer than {tool.timeout:g} seconds, and was stopped.") from None

    def _deliver(self, turn: Turn, name: str, found: Findings, outcome: str) -> None:
        agent, source = turn.agent.id, found.source or f"tool:{name}"
        text, note = (self.store.secrets.withhold(tidy(part)) for part in (found.text, found.note))
        with self.store.change(agent, unit=turn.task):
            found.record()
            said = f"{name} for {agent}: {one_line(note or text, 160)}"
            self.store.event(outcome, agent, said, job=turn.key, tool=name, task=turn.task)
            self.post.deliver(f"job:{turn.key}", agent, source, text, note="" if note else None)
            if note:
                rest = "" if note == text else f"\nThe whole of it is in agents/{agent}/inbox/job-{turn.key}.md"
                turn.memory.add(clip(note, NOTE_TOKENS) + rest, source, actor=RUNTIME)
            self.store.remove(self._file(turn.key))

    def _drop(self, id: str, errand: Json, why: str) -> None:
        with self.store.change(RUNTIME):
            said = f"{errand['tool']} for {errand['agent']} was dropped: {why}"
            self.store.event("job.dropped", RUNTIME, said, job=id, tool=errand["tool"], task=errand["task"])
            self.store.remove(self._file(id))

    def _save(self, id: str, errand: Json) -> None:
        with self.store.change(RUNTIME):
            self.store.write_json(self._file(id), errand)

    def _read(self, id: str) -> Json:
        return self.store.read_json(self._file(id))

    def _file(self, id: str) -> Path:
        return self.store.private / "jobs" / f"{id}.json"


def awaited_jobs(waiting: Iterable[str]) -> list[str]:
    return [key.removeprefix("job:") for key in waiting if key.startswith("job:")]
