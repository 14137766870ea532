"""One turn of an agent on a task, and what becomes of the task."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from quorum.agents import task_session, worklog
from quorum.agents.inbox import Inboxes
from quorum.agents.session import Session
from quorum.agents.task_session import Assignment
from quorum.agents.turn import Outcome, TurnLoop
from quorum.errors import NotFound
from quorum.models.gate import Interrupted
from quorum.models.limits import Limits
from quorum.prompts import render
from quorum.settings import Agent
from quorum.store import OPERATOR, Store
from quorum.text import clip, one_line
from quorum.tools import ToolContext
from quorum.work import resume
from quorum.work.board import Board, Task, result_of, text_of
from quorum.work.delivery import Delivery
from quorum.work.review import Reviews
from quorum.work.tasks import TaskLifecycle


@dataclass
class TaskRunner:
    store: Store
    board: Board
    tasks: TaskLifecycle
    delivery: Delivery
    inboxes: Inboxes
    reviews: Reviews
    loop: TurnLoop
    context_for: Callable[[Task], ToolContext]
    report: Callable[[str], str] = lambda task: ""  # the runtime's own part of a result
    lasts: Callable[[str, str], bool] = lambda task, file: True  # whether a file outlives the task

    async def work_on(self, id: str) -> None:
        session = self._start(id)
        agent = self.tasks.owner(self._live(id)).id
        outcome = await self.loop.run(session, partial(self._present, id, agent))
        with self.store.change(agent, unit=id):
            task = self.board.tasks.find(id)
            if task and task.status in ("todo", "doing"):
                self._conclude(task, self.tasks.owner(task), session, outcome)
            elif task:
                worklog.write(self.store, session, task.title, task.status)

    def _start(self, id: str) -> Session:
        task = self._live(id)
        agent, fields = self.tasks.owner(task), task.fields
        self.context_for(task).memory.read()  # an agent whose memory cannot be read waits, before it claims anything
        session = Session(self.store, id)
        if fields.started and not session.entries:
            resume.recount(self.store, self.delivery, task, agent.id)
        if task.status == "todo" or fields.agent != agent.id or fields.finished or not fields.started:
            with self.store.change(agent.id, unit=id):
                self._live(id)
                again = dict.fromkeys(("finished", "reason", "reworks", "in_review", "recheck"))
                self.board.tasks.update(id, status="doing", agent=agent.id, started=self.store.now(), **again)
                self.store.event("task.started", agent.id, f"{agent.id} starts: {task.title}", task=id)
                if fields.finished and session.entries:
                    self.delivery.write(agent.id, OPERATOR, render("retry", reason=fields.reason), [id])
                if not fields.started and session.entries:  # an earlier task had this file name
                    session.discard()
        return session

    def _live(self, id: str) -> Task:
        task = self.board.tasks.find(id)
        if task is None or task.status not in ("todo", "doing"):
            raise Interrupted(f"Task {id} is no longer to be worked on.")
        return task

    def _present(self, id: str, agent: str) -> tuple[ToolContext, Assignment]:
        task = self._live(id)
        context, fields = self.context_for(task), task.fields
        if context.agent.id != agent or context.agent.status != "active":
            raise Interrupted(f"Task {id} is no longer {agent}'s to work on.")
        topic = f"{text_of(task)}\n{fields.done_when}".strip()
        return context, Assignment(task.title, topic, partial(self._prompt, task, context.limits), fields.file)

    def _prompt(self, task: Task, limits: Limits) -> str:
        id, fields, room = task.id, task.fields, limits.excerpt
        earlier = [other for name in fields.after if (other := self.board.tasks.find(name))]
        share = max(room // max(len(earlier), 1), 60)
        results = [
            (other, clip(result_of(other), share, f" […see workspace/tasks/{other.id}.md]")) for other in earlier
        ]
        text = clip(text_of(task), room * 2, f"\n[…the rest is in workspace/tasks/{id}.md]")
        values = {"task": task, "text": text, "results": results[: room // 60], "limits": limits}
        return render("task", **values, **self._purpose(fields.goal, room // 4))

    def _purpose(self, id: str, room: int) -> dict[str, str]:
        try:
            goal = self.board.goals.find(id)
            meeting = self.board.meetings.find(goal.fields.meeting) if goal and goal.fields.meeting else None
        except NotFound:
            goal = meeting = None
        decision = meeting.fields.decision if meeting and meeting.fields.decided_by else ""
        return {"goal": clip(goal.body, room) if goal else "", "decision": decision}

    def _conclude(self, task: Task, agent: Agent, session: Session, outcome: Outcome) -> None:
        id, waiting = task.id, task.fields.waiting
        log = partial(worklog.write, self.store, session, task.title)
        if outcome.kind == "failed":
            if report := self.report(id):
                self.tasks.set_result(id, report)
            self.tasks.close(id, "failed", agent.id, outcome.text)
            log("failed", outcome.text)
        elif outcome.kind == "answered" and self.inboxes.unread(agent.id, id)[0]:
            return  # something arrived during the last step; the next turn reads it
        elif waiting:
            reason = f"Waiting for {', '.join(waiting)}."
            self.board.tasks.update(id, status="blocked", reason=reason)
            self.store.event(
                "task.waiting", agent.id, f"{one_line(task.title, 60)}: {reason}", task=id, waiting=waiting
            )
            log("waiting", outcome.text)
        elif outcome.kind == "answered":
            written = [file for file in task_session.written(session) if self.lasts(id, file)]
            self._hand_in(task, agent, outcome.text, written)
            log("finished", outcome.text)

    def _hand_in(self, task: Task, agent: Agent, result: str, written: list[str]) -> None:
        self.tasks.set_result(task.id, f"{self.report(task.id)}\n\n{result}".strip())
        if reviewer := self.reviews.reviewer(task):
            self.board.tasks.update(task.id, status="doing", in_review=True, written=written or None)
            said = f"{agent.id} hands in for {reviewer.id}'s review: {task.title}"
            self.store.event("task.submitted", agent.id, said, task=task.id)
        else:
            self.tasks.close(task.id, "done", agent.id, written=written or None)
