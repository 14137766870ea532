"""Work whose file git has taken back, by a revert, reset, checkout or stash. What was done is not done again."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

from quorum.agents.session import session_file
from quorum.store import OPERATOR, RUNTIME, Event, Store
from quorum.store.git import provenance
from quorum.text import one_line
from quorum.work.board import CLOSED, Board, Goal, Task, result_of
from quorum.work.due_work import DueWork
from quorum.work.goal_updates import GoalUpdates
from quorum.work.goals import GoalLifecycle
from quorum.work.tasks import TaskLifecycle
from quorum.work.work_key import WorkKey

_TASK_STEPS = ("added", "started", "waiting", "retried", *CLOSED)
_GOAL_STEPS = ("added", "planned", "resumed", *CLOSED)
_TAKEN_BACK = "Its work was taken back with git."
_SAME_MOMENT = timedelta(seconds=2)


@dataclass
class TakenBack:
    """Compares each task and goal with the log when it turns up open, or has lost the record of its start."""

    store: Store
    board: Board
    tasks: TaskLifecycle
    goals: GoalLifecycle
    goal_updates: GoalUpdates
    _checked: dict[WorkKey, bool] = field(default_factory=dict, init=False)  # whether each had begun

    def follow(self, due_work: DueWork) -> set[WorkKey]:
        """Returns the work that could not be checked, and so must not start."""
        before = self._checked
        self._checked = {}
        begun = {WorkKey("goal", goal.id): _has_begun(goal) for goal in self.board.goals.open()}
        begun |= {WorkKey("task", task.id): bool(task.fields.started) for task in self.board.tasks.open()}
        for key, has_begun in begun.items():
            if key in before and (has_begun or not before[key]):
                self._checked[key] = has_begun
                continue
            with due_work.collect_errors():
                check = self._check_task if key.kind == "task" else self._check_goal
                check(key.id)
                self._checked[key] = has_begun
        return begun.keys() - self._checked.keys()

    def _check_task(self, id: str) -> None:
        last = self._last_step("task", id, _TASK_STEPS)
        if last is None or last.type in ("task.added", "task.retried"):
            return
        task = self.board.tasks.get(id)
        under_way = last.type in ("task.started", "task.waiting")
        if task.status in CLOSED or (under_way and task.fields.started):
            return
        if not self._went_back(task, self.board.tasks.file(id), last, has_results=bool(result_of(task))):
            return
        with self.store.change(RUNTIME if under_way else OPERATOR, unit=id):
            if under_way:
                self._go_on(task, last)
            else:
                reason = f"{_TAKEN_BACK} To run it again: quorum task retry {id}"
                self.tasks.close(id, "cancelled", OPERATOR, reason, started=task.fields.started or last.at)
                self.goal_updates.task_cancelled(task, f"{_TAKEN_BACK} Its result and its documents no longer hold.")
                self.store.describe(id, f'Close "{one_line(task.title, 50)}", whose work git took back')

    def _go_on(self, task: Task, last: Event) -> None:
        """Mark the task as under way again, or it would start a new session and repeat its calls."""
        waiting = last.data.get("waiting") or None
        self.board.tasks.update(
            task.id,
            status="blocked" if waiting else "doing",
            agent=last.actor,
            started=last.at,
            waiting=waiting,
            reason=waiting and f"Waiting for {', '.join(waiting)}.",
        )
        where = "in its session" if session_file(self.store, task.id).exists() else "from the log"
        said = f"The file of {task.id} went back to before its start. It goes on {where}: {task.title}"
        self.store.event("task.carried", RUNTIME, said, task=task.id)

    def _check_goal(self, id: str) -> None:
        last = self._last_step("goal", id, _GOAL_STEPS)
        if last and last.type == "goal.added" and not _has_begun(self.board.goals.get(id)):
            last = next(iter(self.store.events.about("goal", id, ["meeting.opened"])), last)
        if last is None or last.type in ("goal.added", "goal.resumed"):
            return
        goal = self.board.goals.get(id)
        if goal.status in CLOSED or (last.type == "goal.planned" and goal.fields.plans):
            return
        if self._went_back(goal, self.board.goals.file(id), last, has_results=bool(goal.fields.plans)):
            with self.store.change(OPERATOR, unit=id):
                reason = f"{_TAKEN_BACK} To go on with it: quorum goal amend {id} TEXT"
                self.goals.close(id, "cancelled", OPERATOR, reason)
                self.store.describe(id, f'Close "{one_line(goal.title, 50)}", whose work git took back')

    def _went_back(self, record: Task | Goal, path: Path, last: Event, *, has_results: bool) -> bool:
        """Whether the file is a version from before `last`. If not, a person has reopened it, or reused its name."""
        fields = record.fields
        repository = self.store.history.repository
        origin = provenance.of(repository, self.store.relative(path), self.store.read_bytes(path), last)
        if origin == "revert":
            return True
        if fields.finished and _is_about(fields.finished, last.at):
            return False
        same_title = one_line(record.title, 60)[:40] in last.text
        untouched = bool(fields.logged_since) and not (fields.finished or has_results)
        return origin == "earlier" or (same_title and (untouched or self._log_went_back_past(last)))

    def _log_went_back_past(self, event: Event) -> bool:
        """Whether git has just put back a version of the org from before the event."""
        for rewind in self.store.events.find(type="audit.rewound", limit=1):
            first_lost = rewind.data.get("first_lost", {}).get(event.clone)
            came_later = rewind.seq > event.seq or rewind.clone != event.clone
            return bool(first_lost and first_lost <= event.seq and came_later and rewind.data.get("by_git"))
        return False

    def _last_step(self, kind: str, id: str, steps: tuple[str, ...]) -> Event | None:
        events = self.store.events.about(kind, id, [f"{kind}.{step}" for step in steps])
        return events[-1] if events else None


def _has_begun(goal: Goal) -> bool:
    return bool(goal.fields.plans or goal.fields.meeting)


def _is_about(stamp: str, other: str) -> bool:
    try:
        return abs(datetime.fromisoformat(stamp) - datetime.fromisoformat(other)) < _SAME_MOMENT
    except (ValueError, TypeError):
        return True  # a person has written it
