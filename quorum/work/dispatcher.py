"""One pass over the open work: settle what needs no model, and list what does."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from quorum.errors import CannotWrite, QuorumError
from quorum.meetings import minutes
from quorum.meetings.calling import MeetingRecords
from quorum.meetings.minutes import Meeting
from quorum.models.budget import Account, Budget
from quorum.settings import Config
from quorum.store import OPERATOR, RUNTIME, Store
from quorum.work.board import CLOSED, Board, Goal, Request, Task, answer_of, question_of, result_of
from quorum.work.delivery import Delivery
from quorum.work.goals import GoalLifecycle
from quorum.work.hiring import Hiring
from quorum.work.obstacles import Obstacle
from quorum.work.planning import Planning
from quorum.work.requests import OperatorRequests
from quorum.work.review import Reviews
from quorum.work.task_runner import TaskRunner
from quorum.work.tasks import TaskLifecycle


@dataclass(frozen=True)
class Job:
    key: str  # such as task:ID; at most one job with a key runs at a time
    agents: tuple[str, ...]  # whom it occupies
    group: str  # jobs of one group share their turn in the queue
    title: str
    run: Callable[[], Awaitable[object]]
    still_due: Callable[[], bool] = lambda: False  # whether that is certain, short of a new pass


@dataclass
class DueWork:
    jobs: list[Job] = field(default_factory=list)
    wake_at: list[datetime] = field(default_factory=list)
    problems: list[QuorumError] = field(default_factory=list)

    @contextmanager
    def collect_errors(self) -> Iterator[None]:
        """A problem with one record stops only that record."""
        try:
            yield
        except CannotWrite:
            raise
        except QuorumError as error:
            self.problems.append(error)


@dataclass
class Dispatcher:
    store: Store
    config: Config
    budget: Budget
    board: Board
    delivery: Delivery
    tasks: TaskLifecycle
    goals: GoalLifecycle
    requests: OperatorRequests
    hiring: Hiring
    meetings: MeetingRecords
    task_runner: TaskRunner
    reviews: Reviews
    planning: Planning

    def __post_init__(self) -> None:
        self.meetings.on_close = self._follow_up
        self.requests.on_answer = self._casting_vote
        self.tasks.call_off_meeting = self.meetings.cancel

    def add_due_work(self, due_work: DueWork, running: set[str], patience: float) -> None:
        """`running` has the keys of jobs under way. `patience` is how long a half-typed answer is left alone."""
        self.goals.adopt_mission()
        held: dict[str, str] = {}
        for request in self.board.requests.open():
            with due_work.collect_errors():
                if request.fields.cap:
                    held |= self._still_held(request)
                elif rest := self.requests.take_answer(request, patience):
                    due_work.wake_at.append(self.store.clock.now() + timedelta(seconds=rest))
        for task in self.board.tasks.open():
            with due_work.collect_errors():
                self._settle(task)
        for goal in self.board.goals.open():
            if goal.status in CLOSED:  # by hand; its tasks end before any is started
                with due_work.collect_errors():
                    self.goals.advance(goal, {})
        obstacles = self.tasks.obstacles(held)
        for task in self.tasks.open():
            if f"task:{task.id}" not in running:
                with due_work.collect_errors():
                    self._task(task, obstacles.get(task.id), due_work)
        for goal in self.board.goals.open():
            if f"goal:{goal.id}" not in running:
                with due_work.collect_errors():
                    self._goal(goal, obstacles, due_work)
        for meeting in self.board.meetings.open():
            with due_work.collect_errors():
                self._meeting(meeting, due_work)
        due_work.jobs = [job for job in due_work.jobs if job.key not in held and job.key not in running]

    def _task(self, task: Task, obstacle: Obstacle | None, due_work: DueWork) -> None:
        self.tasks.mark(task, obstacle)
        if obstacle or task.status == "blocked":
            return
        if (due := self.tasks.due(task)) and due > self.store.clock.now():
            due_work.wake_at.append(due)
            return
        owner, key = self.tasks.owner(task), f"task:{task.id}"
        group = task.fields.goal or f"agent:{owner.id}"
        same = partial(self._unchanged, task, self._grounds(task))
        if task.fields.in_review and task.status == "doing":
            agents = (reviewer.id,) if (reviewer := self.reviews.reviewer(task)) else ()
            job = Job(key, agents, group, f"reviewing {task.title}", partial(self.reviews.review, task.id), same)
        else:
            job = Job(key, (owner.id,), group, task.title, partial(self.task_runner.work_on, task.id), same)
        due_work.jobs.append(job)

    def _grounds(self, task: Task) -> tuple[object, ...]:
        """What lets a task run, besides its own file. The chart is made anew when any setting or agent changes."""
        goal, after = task.fields.goal, task.fields.after
        return self.config.chart, goal and self.board.goals.status(goal), *map(self.board.tasks.status, after)

    def _unchanged(self, task: Task, grounds: tuple[object, ...]) -> bool:
        with suppress(QuorumError):
            return self._grounds(task) == grounds and self.board.tasks.find(task.id) == task
        return False

    def _goal(self, goal: Goal, obstacles: dict[str, Obstacle], due_work: DueWork) -> None:
        if self.goals.advance(goal, obstacles) and (lead := self.config.lead()).status == "active":
            run = partial(self.planning.plan, goal.id)
            due_work.jobs.append(Job(f"goal:{goal.id}", (lead.id,), goal.id, f"planning {goal.title}", run))

    def _meeting(self, meeting: Meeting, due_work: DueWork) -> None:
        fields = meeting.fields
        if fields.goal and self.board.goals.status(fields.goal) in ("cancelled", "failed"):
            self.meetings.cancel(meeting.id, RUNTIME)
        elif fields.called_by:
            run = partial(self.meetings.hold, meeting.id, caps=self.board.shared_caps(fields.goal, fields.origin))
            due_work.jobs.append(
                Job(f"meeting:{meeting.id}", fields.speakers, fields.goal or meeting.id, "in a meeting", run)
            )

    def _settle(self, task: Task) -> None:
        """Act on what a task was waiting for, however it came about: by a turn, a command or an editor."""
        fields = task.fields
        if task.status in CLOSED:
            self.tasks.wind_up(task.id)
            return
        if self.board.goals.status(fields.goal) == "cancelled" and not (fields.started or fields.finished):
            self.tasks.close(task.id, "cancelled", RUNTIME, f"Its goal, {fields.goal}, was cancelled.")
            return
        try:
            owner = self.tasks.owner(task)
        except QuorumError:
            return  # the task is blocked with this reason
        if owner.status == "retired" and (heir := self.config.manager(owner)):
            self.hiring.reassign(owner, heir, RUNTIME)
            return
        for key in fields.waiting:
            kind, _, id = key.partition(":")
            if kind in self.board.folders and (news := self._news(kind, id)):
                # What a panel decided stays out of MEMORY.md, which every other panel sees.
                meeting = self.board.meetings.find(id) if kind == "meeting" else None
                self.delivery.deliver(key, owner.id, *news, note="" if meeting and meeting.fields.panel else None)

    def _news(self, kind: str, id: str) -> tuple[str, str] | None:
        """The source and text of what became of a task, meeting or request; None while it is open."""
        status = self.board.folders[kind].status(id)
        if status is None:
            return (
                OPERATOR if kind == "request" else RUNTIME,
                f"The {kind} {id} was deleted, so nothing will come of it.",
            )
        if kind == "task" and status in CLOSED:
            child = self.board.tasks.get(id)
            outcome = result_of(child) if status == "done" else child.fields.reason
            return child.fields.agent or RUNTIME, f"Task {id} ({child.title}) is {status}. {outcome}".strip()
        if kind == "meeting" and status in ("closed", "cancelled"):
            meeting = self.board.meetings.get(id).fields
            return "meeting", f"Meeting {id} is {status}. Decision: {meeting.decision or 'none'}\n{meeting.rationale}"
        if kind == "request" and status not in ("open", "damaged") and self.board.requests.get(id).fields.settled:
            return RUNTIME, f"Request {id} is {status}."  # its answer is in the inbox already, or it was withdrawn
        return None

    def _still_held(self, request: Request) -> dict[str, str]:
        """The work that a reached cap still holds back. When there is none, the request closes."""
        held = {}
        for key in request.fields.holds:
            with suppress(QuorumError):  # work whose file is damaged cannot run, and must not free the rest
                if request.fields.cap in self._caps_on(key, request.fields.agent):
                    held[key] = question_of(request)
        if not held:
            self.requests.withdraw(request.id, "the cap has changed, a new period has begun, or the work has ended.")
        return held

    def _caps_on(self, key: str, agent: str) -> set[str]:
        """Digests of the caps in force for a job, as it was stopped at a call for `agent`."""
        kind, _, id = key.partition(":")
        account = Account()
        if kind in self.board.folders:
            if (record := self.board.folders[kind].find(id)) is None or record.fields.settled:
                return set()
            if kind == "task":
                payer = self.reviews.reviewer(record) if record.fields.in_review else self.tasks.owner(record)
                account, agent = self.board.account(record), payer.id if payer else ""
            elif kind == "goal":
                account = Account(caps=self.board.shared_caps(id))
            else:
                caps = self.board.shared_caps(record.fields.goal, record.fields.origin)
                account = replace(minutes.account(record), caps=caps)
        return {cap.digest for cap in self.budget.caps(agent, account)}

    def _casting_vote(self, request: Request) -> None:
        meeting = self.board.meetings.find(request.fields.meeting) if request.fields.meeting else None
        if (
            meeting
            and meeting.fields.decision == minutes.UNDECIDED
            and request.status != "denied"
            and answer_of(request)
        ):
            self.meetings.decide(meeting.id, answer_of(request))

    def _follow_up(self, meeting: Meeting) -> None:
        """What the org does with one of its own meetings, in the change that closes it."""
        fields = meeting.fields
        if not fields.called_by:
            return
        goal = self.board.goals.find(fields.goal) if fields.goal else None
        planned = goal if goal and goal.fields.meeting == meeting.id else None
        if not fields.decided_by:
            options = "\n".join(
                f"{n}. {o} (votes: {count})" for n, (o, count) in enumerate(minutes.tally(fields).items(), 1)
            )
            question = f"Meeting {meeting.id} reached no decision. {fields.ended}\n{options}\nWhich should it be?"
            if planned:
                self.goals.ask_operator(planned, question, meeting=meeting.id)
                return
            caller = fields.called_by if fields.called_by in self.config.agents else self.config.lead().id
            request = self.requests.ask(caller, "question", question, meeting=meeting.id)
            for task in self.tasks.open():
                if f"meeting:{meeting.id}" in task.fields.waiting:
                    self.delivery.wait_for(task.id, f"request:{request.id}")
        elif not planned:  # a goal's own meeting hands its action items to the lead's plan instead
            inherited: dict[str, Any] = {
                "goal": fields.goal,
                "origin": fields.origin,
                "model": fields.model,
                "trigger": fields.trigger,
            }
            left = None if fields.max_usd is None else max(fields.max_usd - (fields.cost_usd or 0), 0)
            for item in fields.action_items:
                share = None if left is None else round(left / len(fields.action_items), 6)
                text = f"{item.text}\n\nFrom meeting {meeting.id}, which decided: {fields.decision}"
                owner = item.agent if any(agent.id == item.agent for agent in self.config.roster()) else ""
                self.tasks.add(text, RUNTIME, owner, budget_usd=share, review=fields.review, **inherited)
