"""A goal's life: added, planned, stalled, finished."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from quorum.errors import DamagedFile, QuorumError
from quorum.event_types import LoggedType
from quorum.meetings.records import MeetingRecords
from quorum.models.budget import Budget
from quorum.settings import Config
from quorum.store import OPERATOR, RUNTIME, Store
from quorum.text import clip, digest, one_line
from quorum.work import operator_words, reports
from quorum.work.board import CLOSED, Board, Goal, Task, answer_of, escape_markers
from quorum.work.goal_updates import GoalUpdates
from quorum.work.obstacles import Obstacle
from quorum.work.reports import Reports
from quorum.work.requests import OperatorRequests
from quorum.work.tasks import TaskLifecycle
from quorum.work.work_key import WorkKey

_CLOSING_EVENTS: dict[str, LoggedType] = {"done": "goal.done", "failed": "goal.failed", "cancelled": "goal.cancelled"}
EDITED = "I have edited this goal since it was planned. Plan only what it still needs, which may be nothing."
REOPENED = "I have reopened this goal. Plan what it still needs."


@dataclass
class GoalLifecycle:
    """Adds and closes goals, decides when one needs a plan, and asks the operator when one stalls."""

    store: Store
    config: Config
    board: Board
    tasks: TaskLifecycle
    requests: OperatorRequests
    meetings: MeetingRecords
    budget: Budget
    reports: Reports
    updates: GoalUpdates
    _mission_checked: str = field(default="", init=False)

    def add(self, text: str, actor: str, **fields: Any) -> Goal:
        if not text.strip():
            raise QuorumError("A goal needs some text.")
        with self.store.change(actor):
            goal = self.board.goals.create(self.board.goals.new_id(text), escape_markers(text), status="todo", **fields)
            self.store.event("goal.added", actor, f"New goal: {goal.title}", goal=goal.id)
        return goal

    def adopt_mission(self) -> None:
        """The mission becomes a goal once in the org's life, whatever later becomes of that goal."""
        mission = self.config.settings.org.mission.strip()
        if mission and mission != self._mission_checked:
            with self.store.change(RUNTIME):
                if self.store.event_once("mission.adopted", RUNTIME, "The mission becomes a goal", digest="mission"):
                    self.add(mission, RUNTIME, debate=True)
            self._mission_checked = mission

    def failed(self, goal: Goal) -> list[str]:
        current = (id for id in goal.fields.tasks if id not in goal.fields.superseded)
        return [id for id in current if self.board.tasks.status(id) == "failed"]

    def open_tasks(self, goal: Goal, *, follow_ups: bool = False) -> list[Task]:
        """The goal's open tasks. An agent's follow-ups share the goal's budget, but the goal does not wait for them."""
        tasks = (task for task in self.tasks.open() if task.fields.goal == goal.id or task.id in goal.fields.tasks)
        return [task for task in tasks if follow_ups or not (task.fields.not_before and task.fields.origin)]

    def advance(self, goal: Goal, obstacles: Mapping[str, Obstacle]) -> bool:
        """Move the goal on as far as is possible without a model. True if the lead should now plan."""
        fields = goal.fields
        if self._follow_edit(goal):
            return False
        if goal.status == "blocked":
            self._look_for_answer(goal)
            return False
        if not goal.body:
            raise DamagedFile(self.board.goals.file(goal.id), "it has no text. Write what should be achieved.")
        if fields.meeting and self.board.meetings.status(fields.meeting) in ("running", "damaged"):
            return False
        if fields.advice or not (fields.plans or fields.tasks):
            return True
        remaining = self.open_tasks(goal)
        if not all(_is_stuck(task, obstacles) for task in remaining):
            return False
        if any(self.board.tasks.status(id) == "damaged" for id in fields.tasks):
            return False
        unfinished = self.failed(goal) or [task.id for task in remaining]
        if unfinished and fields.plans <= self.config.settings.work.max_replans:
            return True
        self._conclude(goal, unfinished)
        return False

    def _conclude(self, goal: Goal, unfinished: list[str]) -> None:
        """With no task left to run: plan an edited goal again, ask about `unfinished` tasks, or close the goal."""
        fields = goal.fields
        with self.store.change(RUNTIME, unit=goal.id):
            if self.board.goals.find(goal.id) != goal:
                return
            if fields.planned not in ("", digest(goal.body)):
                self.board.goals.update(goal.id, advice=EDITED)
            elif unfinished:
                reasons = "\n".join(f"- {id}: {self.board.tasks.get(id).fields.reason}" for id in unfinished[:10])
                question = f"After {fields.plans} plans, these tasks are not done:\n{reasons}\nHow should I go on?"
                self.ask_operator(goal, question, stalled=True)
            elif not fields.tasks or any(self.board.tasks.status(id) == "done" for id in fields.tasks):
                self.close(goal.id, "done", RUNTIME)
            else:
                self.close(goal.id, "cancelled", RUNTIME, "No task was done.")

    def ask_operator(self, goal: Goal, question: str, *, stalled: bool = False, meeting: str = "") -> None:
        text = f"{question}\n\nThe goal: {goal.title}\nAnswer to have it planned again, or deny to give it up."
        request = self.requests.ask(self.config.lead().id, "question", text, goal=goal.id, meeting=meeting)
        facts = {"waiting": [str(WorkKey("request", request.id))], "reason": f"Waiting for request {request.id}."}
        self.board.goals.update(goal.id, status="blocked", stalled=stalled or None, **facts)

    def drop_stuck(self, goal: Goal, actor: str) -> list[str]:
        """Cancel the tasks that waited for a failed one, now that a new plan takes their place."""
        stuck = self._stuck(goal)
        for id in stuck:
            self.tasks.close(id, "cancelled", actor, "A new plan replaces it.")
        return stuck

    def amend(self, id: str, text: str) -> Goal:
        """Keep the operator's correction on a goal, open or closed, and have the lead plan for it."""
        if not text.strip() or len(text) > operator_words.LONGEST:
            raise QuorumError(f"An amendment has 1 to {operator_words.LONGEST:,} characters.")
        with self.store.change(OPERATOR, unit=id):
            goal = self.board.goals.get(id)
            self.store.event("goal.amended", OPERATOR, f"Amended {id}: {one_line(text)}", goal=id)
            self.updates.add_word(id, "amendment", text)
            if goal.status in CLOSED or goal.fields.waiting:
                self._withdraw_questions(goal, "its goal was amended.")
                self.updates.reopen(goal)
            self.updates.plan_again(id)
            return self.board.goals.get(id)

    def cancel(self, id: str) -> Goal:
        with self.store.change(OPERATOR):
            goal = self.board.goals.get(id)
            if goal.status in CLOSED:
                raise QuorumError(f"Goal {id} is already {goal.status}.")
            return self.close(id, "cancelled", OPERATOR)

    def close(self, id: str, status: str, actor: str, reason: str = "") -> Goal:
        goal = self.board.goals.get(id)
        report = None if status == "cancelled" else reports.path_for(goal)
        cost = self.budget.ledger.cost_of("goal", id)
        said = f"Goal {status}: {goal.title}"
        if report:
            said += f" See {report}"
        self.store.event(_CLOSING_EVENTS[status], actor, said, goal=id, report=report, usd=cost)
        self._cancel_open_work(goal, actor, follow_ups=status != "done")
        facts = {"reason": reason or None, "waiting": None, "stalled": None, "report": report}
        goal = self.board.goals.update(id, status=status, **facts, finished=self.store.now())
        if report:
            self.reports.write(id)
        return goal

    def _cancel_open_work(self, goal: Goal, actor: str, *, follow_ups: bool) -> None:
        """End whatever was still under way for a goal that has closed."""
        for task in self.open_tasks(goal, follow_ups=follow_ups):
            if self.board.tasks.get(task.id).status not in CLOSED:
                self.tasks.close(task.id, "cancelled", actor, f"Its goal, {goal.id}, has ended.")
        for meeting in self.board.meetings.open():
            # `open` still lists a meeting that this change has closed, so read the meeting again.
            if meeting.fields.goal == goal.id and not self.board.meetings.get(meeting.id).fields.settled:
                self.meetings.cancel(meeting.id, actor)
        self._withdraw_questions(goal, f"its goal, {goal.id}, has ended.")

    def _withdraw_questions(self, goal: Goal, why: str) -> None:
        for request in self.requests.open():
            if request.fields.goal == goal.id:
                self.requests.withdraw(request.id, why)

    def _follow_edit(self, goal: Goal) -> bool:
        """Act on a status that a person has set in the file. True if there was one."""
        fields = goal.fields
        reopened = goal.status in ("todo", "doing") and bool(fields.finished or fields.waiting)
        if goal.status not in CLOSED and not reopened:
            return False
        with self.store.change(OPERATOR, unit=goal.id):
            if self.board.goals.find(goal.id) != goal:
                return True
            if reopened:
                self._withdraw_questions(goal, "its goal was reopened.")
                cleared = dict.fromkeys(("finished", "waiting", "reason", "stalled"))
                self.board.goals.update(goal.id, status="doing", **cleared, advice=REOPENED if fields.plans else None)
                self.store.event("goal.resumed", OPERATOR, f"Reopened: {goal.title}", goal=goal.id)
            else:
                self.close(goal.id, goal.status, OPERATOR, "" if fields.waiting else fields.reason)
        return True

    def _look_for_answer(self, goal: Goal) -> None:
        if not goal.fields.waiting:
            return  # a person blocked it
        id = goal.fields.awaited[0].id
        request = self.board.requests.find(id)
        retried = goal.fields.stalled and not self.failed(goal) and not self._stuck(goal)
        if request and not request.fields.settled and not retried:
            return
        with self.store.change(RUNTIME, unit=goal.id):
            unblocked = {"status": "doing", "waiting": None, "reason": None, "stalled": None}
            if request and not request.fields.settled:
                self.requests.withdraw(id, "the failed tasks were retried.")
                self.board.goals.update(goal.id, **unblocked)
            elif request is None or request.status == "denied":
                self.close(goal.id, "failed", OPERATOR, "The operator gave it up.")
            else:
                self.board.goals.update(goal.id, **unblocked, advice=clip(answer_of(request), 4000) or "Try again.")
                self.store.event("goal.resumed", RUNTIME, f"With the operator's answer: {goal.title}", goal=goal.id)

    def _stuck(self, goal: Goal) -> list[str]:
        """The goal's tasks that wait for a task that will never be done."""
        obstacles = self.tasks.obstacles({})
        return [task.id for task in self.open_tasks(goal) if _is_stuck(task, obstacles)]


def _is_stuck(task: Task, obstacles: Mapping[str, Obstacle]) -> bool:
    return task.id in obstacles and obstacles[task.id].final
