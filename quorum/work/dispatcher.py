"""One pass over the open work: settle what needs no model, and list the jobs that do."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from quorum.errors import QuorumError
from quorum.meetings.minutes import Meeting
from quorum.meetings.records import MeetingRecords
from quorum.settings import Config
from quorum.store import RUNTIME, Store
from quorum.work.board import CLOSED, Board, Goal, Task
from quorum.work.budget_holds import BudgetHolds
from quorum.work.closing_check import ClosingChecks
from quorum.work.due_work import DueWork, Job
from quorum.work.file_moves import FileMoves
from quorum.work.goals import GoalLifecycle
from quorum.work.meeting_work import MeetingWork
from quorum.work.obstacles import Obstacle
from quorum.work.planning import Planning
from quorum.work.requests import OperatorRequests
from quorum.work.review import Reviews
from quorum.work.taken_back import TakenBack
from quorum.work.task_runner import TaskRunner
from quorum.work.task_updates import TaskUpdates
from quorum.work.tasks import TaskLifecycle
from quorum.work.work_key import WorkKey


@dataclass(frozen=True)
class Dispatcher:
    """Turns open tasks, goals and meetings into jobs for the scheduler."""

    store: Store
    config: Config
    board: Board
    tasks: TaskLifecycle
    goals: GoalLifecycle
    requests: OperatorRequests
    meetings: MeetingRecords
    budget_holds: BudgetHolds
    task_updates: TaskUpdates
    task_runner: TaskRunner
    reviews: Reviews
    planning: Planning
    closing_checks: ClosingChecks
    meeting_work: MeetingWork
    file_moves: FileMoves
    taken_back: TakenBack

    def add_due_work(self, due_work: DueWork, running: Container[WorkKey], patience: float) -> None:
        """`patience` is how many seconds a half-typed answer is left alone."""
        self.goals.adopt_mission()
        self.file_moves.follow(due_work)
        unchecked = self.taken_back.follow(due_work)
        held = self._take_answers(due_work, patience)
        self._follow_changes(due_work)
        obstacles = self.tasks.obstacles(held)
        for task in self.tasks.open():
            if WorkKey("task", task.id) not in running and WorkKey("task", task.id) not in unchecked:
                with due_work.collect_errors():
                    self._add_task(task, obstacles.get(task.id), due_work)
        for goal in self.board.goals.open():
            if WorkKey("goal", goal.id) not in running and WorkKey("goal", goal.id) not in unchecked:
                with due_work.collect_errors():
                    self._add_goal(goal, obstacles, held.get(WorkKey("goal", goal.id), ""), due_work)
        for meeting in self.board.meetings.open():
            with due_work.collect_errors():
                self._add_meeting(meeting, due_work)
        due_work.jobs = [job for job in due_work.jobs if job.key not in held and job.key not in running]

    def _take_answers(self, due_work: DueWork, patience: float) -> dict[WorkKey, str]:
        """Act on answers that were typed into requests. Returns the work that a reached cap holds back, and why."""
        held: dict[WorkKey, str] = {}
        for request in self.board.requests.open():
            with due_work.collect_errors():
                if request.fields.cap:
                    held.update(self.budget_holds.still_held(request))
                elif seconds := self.requests.take_answer(request, patience):
                    due_work.wake_at.append(self.store.clock.now() + timedelta(seconds=seconds))
        return held

    def _follow_changes(self, due_work: DueWork) -> None:
        for task in self.board.tasks.open():
            with due_work.collect_errors():
                self.task_updates.apply(task)
        for goal in self.board.goals.open():
            if goal.status in CLOSED:  # a person closed it, so its tasks must end before any is started
                with due_work.collect_errors():
                    self.goals.advance(goal, {})

    def _add_task(self, task: Task, obstacle: Obstacle | None, due_work: DueWork) -> None:
        self._wait_for_saves(task)
        self.tasks.update_blocked(task, obstacle)
        if obstacle or task.status == "blocked" or self._awaits_new_plan(task):
            return
        not_before = self.tasks.due(task)
        if not_before and not_before > self.store.clock.now():
            due_work.wake_at.append(not_before)
            return
        owner = self.tasks.owner(task)
        key = WorkKey("task", task.id)
        group = task.fields.goal or f"agent:{owner.id}"
        still_due = partial(self._unchanged, task, self._preconditions(task))
        if task.fields.in_review and task.status == "doing":
            reviewer = self.reviews.reviewer(task)
            agents = (reviewer.id,) if reviewer else ()
            job = Job(key, agents, group, f"reviewing {task.title}", partial(self.reviews.review, task.id), still_due)
        else:
            job = Job(key, (owner.id,), group, task.title, partial(self.task_runner.work_on, task.id), still_due)
        due_work.jobs.append(job)

    def _wait_for_saves(self, task: Task) -> None:
        """A task is neither started nor blocked while a file that decides this is being saved."""
        self.board.goals.wait_for_save(task.fields.goal)
        for id in (task.id, *task.fields.after):
            self.board.tasks.wait_for_save(id)

    def _preconditions(self, task: Task) -> tuple[object, ...]:
        """What lets a task run, besides its own file. The chart is made anew when any setting or agent changes."""
        goal_status = self.board.goals.status(task.fields.goal) if task.fields.goal else None
        return (
            self.config.chart,
            goal_status,
            self._awaits_new_plan(task),
            *map(self.board.tasks.status, task.fields.after),
        )

    def _unchanged(self, task: Task, preconditions: tuple[object, ...]) -> bool:
        with suppress(QuorumError):
            self._wait_for_saves(task)
            return self._preconditions(task) == preconditions and self.board.tasks.find(task.id) == task
        return False

    def _add_goal(self, goal: Goal, obstacles: dict[str, Obstacle], cap: str, due_work: DueWork) -> None:
        """`cap` is the reached cap that holds the goal back, if any."""
        self.board.goals.wait_for_save(goal.id)
        step = self.goals.advance(goal, obstacles)
        if step is None:
            self.goals.say_what_holds_it(goal, "")
            return
        lead = self.config.lead()
        absent = "" if lead.status == "active" else f"{lead.id} is {lead.status}."
        self.goals.say_what_holds_it(goal, absent or cap)
        if absent:
            return
        verb, work = ("planning", self.planning.plan) if step == "plan" else ("checking", self.closing_checks.check)
        job = Job(WorkKey("goal", goal.id), (lead.id,), goal.id, f"{verb} {goal.title}", partial(work, goal.id))
        due_work.jobs.append(job)

    def _awaits_new_plan(self, task: Task) -> bool:
        """A planned task does not start while the lead is about to change the plan."""
        goal = None if task.fields.started else self.board.find_goal(task.fields.goal)
        due = goal and goal.status == "doing" and goal.fields.advice and task.id in goal.fields.tasks
        return bool(due) and self.config.lead().status == "active"

    def _add_meeting(self, meeting: Meeting, due_work: DueWork) -> None:
        fields = meeting.fields
        if fields.goal and self.board.goals.status(fields.goal) in ("cancelled", "failed"):
            self.meetings.cancel(meeting.id, RUNTIME)
        elif fields.called_by:
            hold = partial(self.meeting_work.hold, meeting.id, caps=self.board.shared_caps(fields.goal, fields.origin))
            group = fields.goal or meeting.id
            due_work.jobs.append(Job(WorkKey("meeting", meeting.id), fields.speakers, group, "in a meeting", hold))
