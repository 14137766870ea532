"""Carrying out a plan: adding its tasks, and changing or cancelling those of earlier plans."""

import os
from dataclasses import dataclass

from quorum.models import small_model
from quorum.store import Store
from quorum.text import digest, one_line
from quorum.tools import access
from quorum.work.board import CLOSED, Board, Goal, goal_text, text_of
from quorum.work.goals import GoalLifecycle
from quorum.work.plan_schema import Change, Plan, Step
from quorum.work.tasks import TaskLifecycle


@dataclass(frozen=True)
class PlanAssignment:
    """Writes the lead's plan to the tasks and the goal."""

    store: Store
    board: Board
    tasks: TaskLifecycle
    goals: GoalLifecycle

    def assign(self, goal: Goal, lead: str, plan: Plan, *, simple: bool) -> None:
        """Call it inside a change. Each task of a `simple` plan is given a document to write."""
        fields = goal.fields
        self.store.event("goal.planned", lead, f"{lead} {_summary(plan)}: {goal.title}", goal=goal.id)
        failed = self.goals.failed(goal)
        changed = {change.id for change in plan.change}
        stuck = [id for id in self.goals.stuck(goal) if id not in changed]
        dropped = [id for id in dict.fromkeys([*plan.cancel, *stuck]) if self._is_open(id)]
        for id in dropped:
            if self._is_open(id):  # closing one task also closes those that it delegated
                self.tasks.close(id, "cancelled", lead, "A new plan replaces it.")
        ids = [self.board.tasks.new_id(step.text) for step in plan.tasks]
        for id, step in zip(ids, plan.tasks, strict=True):
            file = f"{access.DOCS}/{small_model.document_name(id)}" if simple else step.file
            after = [*(ids[position] for position in step.after), *self._may_yet_be_done(step.after_open)]
            self._add(goal, lead, id, step, file or "", after)
        ids += filter(None, [self._change(goal, lead, change, ids) for change in plan.change])
        self._stop_waiting_for(goal, dropped)
        superseded = list(dict.fromkeys([*fields.superseded, *failed, *dropped]))
        self.board.goals.update(
            goal.id,
            status="doing",
            plans=fields.plans + 1,
            planned=digest(goal_text(goal)),
            tasks=[*fields.tasks, *ids],
            superseded=superseded or None,
            advice=None,
            shortfall_to_plan=None,
        )
        self.goals.reports.refresh(goal.id)

    def _add(self, goal: Goal, lead: str, id: str, step: Step, file: str, after: list[str]) -> None:
        self.tasks.add(
            step.text,
            lead,
            step.agent,
            id=id,
            after=after,
            done_when=one_line(step.done_when, 1000),
            file=file.strip() if access.may_write(os.path.normpath(file.strip())) else "",
            goal=goal.id,
            model=goal.fields.model,
            review=goal.fields.review,
        )

    def _change(self, goal: Goal, lead: str, change: Change, new_ids: list[str]) -> str:
        """Reword an open task. If it was done while the lead planned, this adds a task instead, and returns its id."""
        task = self.board.tasks.find(change.id)
        if task is None or task.status == "cancelled":
            return ""
        after = [*self._may_yet_be_done(list(task.fields.after)), *(new_ids[position] for position in change.after)]
        if task.status not in CLOSED:
            text = change.text
            if change.after and text.strip() == text_of(task):  # only a changed text is given to its agent again
                text += "\n\nUse the results of the tasks that it now comes after."
            self.tasks.reword(task.id, lead, text, done_when=one_line(change.done_when, 1000), after=after)
            return ""
        id = self.board.tasks.new_id(change.text)
        step = Step(agent=task.fields.agent, text=change.text, done_when=change.done_when)
        self._add(goal, lead, id, step, task.fields.file, after)
        return id

    def _stop_waiting_for(self, goal: Goal, dropped: list[str]) -> None:
        for task in self.board.find_tasks(goal.fields.tasks) if dropped else ():
            after = [id for id in task.fields.after if id not in dropped]
            if task.status not in CLOSED and len(after) < len(task.fields.after):
                self.board.tasks.update(task.id, after=after or None)

    def _may_yet_be_done(self, ids: list[str]) -> list[str]:
        return [task.id for task in self.board.find_tasks(ids) if task.status not in ("failed", "cancelled")]

    def _is_open(self, id: str) -> bool:
        return any(task.status not in CLOSED for task in self.board.find_tasks([id]))


def _summary(plan: Plan) -> str:
    said = "plans 1 task" if len(plan.tasks) == 1 else f"plans {len(plan.tasks)} tasks"
    if plan.change:
        said += f", changes {len(plan.change)}"
    if plan.cancel:
        said += f", cancels {len(plan.cancel)}"
    return said
