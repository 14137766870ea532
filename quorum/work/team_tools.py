"""The tools with which an agent involves someone else."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Annotated, Any

from pydantic import Field

from quorum.dates import local_minute, next_moment
from quorum.errors import ToolError
from quorum.meetings.records import Agenda, MeetingRecords
from quorum.settings import Agent, Config
from quorum.store import OPERATOR
from quorum.tools import Tool, ToolContext
from quorum.work.board import Board, RequestKind, Task
from quorum.work.delivery import Delivery
from quorum.work.hiring import Hiring
from quorum.work.requests import OperatorRequests
from quorum.work.tasks import TaskLifecycle
from quorum.work.work_key import WorkKey

Text = Annotated[str, Field(min_length=1, max_length=20_000, pattern=r"\S")]
SOONEST_MINUTES = 5
LATEST_MINUTES = 366 * 24 * 60
MOST_OPEN_REQUESTS = 10
_WAIT = "The task waits, at no cost, and resumes with the"


@dataclass
class TeamTools:
    """The tools to message or ask someone, delegate, hire, call a meeting, schedule a follow-up and give up."""

    config: Config
    board: Board
    tasks: TaskLifecycle
    delivery: Delivery
    requests: OperatorRequests
    hiring: Hiring
    meetings: MeetingRecords

    def tools(self) -> list[Tool]:
        return [
            Tool(self.send_message),
            Tool(self.ask, ends_turn="ask", offered=self._has_colleagues, reopens_sessions=False),
            Tool(self.request, ends_turn="wait"),
            Tool(self.delegate, ends_turn="wait", offered=lambda agent: bool(self._direct_reports(agent))),
            Tool(self.hire, default="ask"),
            Tool(self.call_meeting, ends_turn="wait", offered=self._has_colleagues),
            Tool(self.schedule),
            Tool(self.give_up, ends_turn="give_up", reopens_sessions=False),
        ]

    def send_message(self, context: ToolContext, to: str, text: Text) -> str:
        """Tell a colleague, who wakes to deal with it, or `operator`. If you need an answer, use `ask` instead."""
        if to.strip().lower() == OPERATOR:
            self._ask(context, "message", text)
            return "The operator will see it. Use `request` when you need an answer."
        recipient = self.config.agent(to)
        if recipient.id == context.agent.id:
            raise ToolError("You cannot message yourself. Use `remember`, or `schedule` a follow-up.")
        self.tasks.message(context.agent.id, recipient.id, text, **self._spend_hop(context))
        return f"Sent to {recipient.id}. Any reply will come to your inbox, but this task does not wait for it."

    def ask(self, context: ToolContext, to: str, text: Text) -> str:
        """Put a question to any colleague. Your task waits for the answer after this step."""
        if to.strip().lower() == OPERATOR:
            return self.request(context, "question", text)
        colleague = self.config.agent(to)
        if colleague.id == context.agent.id:
            raise ToolError("You cannot ask yourself. Use `recall` or `search_docs`.")
        if colleague.status != "active":
            raise ToolError(f"{colleague.id} is {colleague.status}, and would not answer. Ask someone else.")
        chain = self._spend_hop(context)
        depth = self.board.tasks.get(context.task).fields.depth
        question = self.tasks.message(
            context.agent.id, colleague.id, text, **chain, parent=context.task, depth=depth or None
        )
        self.delivery.wait_for(context.task, WorkKey("task", question.id))
        return f"{colleague.id} has your question. {_WAIT} answer."

    def give_up(self, context: ToolContext, reason: Text) -> str:
        """End your task as not done, when it cannot be done and no answer would help. Say what stood in the way."""
        return "The task ends as not done."

    def request(self, context: ToolContext, kind: RequestKind, text: Text) -> str:
        """Ask the operator, a person, for what only they can give. Say exactly what you need, and why. Your task
        waits for the answer after this step."""
        id = self._ask(context, kind, text)
        self.delivery.wait_for(context.task, WorkKey("request", id))
        return f"Request {id} is with the operator. {_WAIT} answer."

    def delegate(self, context: ToolContext, to: str, text: Text, done_when: str = "") -> str:
        """Give part of your task to someone who reports to you. They see only `text`, so make it stand alone. Your
        task waits after this step, so delegate all the parts in one step."""
        task = self.board.tasks.get(context.task)
        limits = self.config.settings.work
        reports = self._direct_reports(context.agent)
        recipient = self.config.agent(to)
        if recipient.id not in reports:
            raise ToolError(f"{recipient.id} does not report to you. These do: {', '.join(reports[:30])}.")
        if task.fields.depth >= limits.max_depth:
            raise ToolError(f"Work may be delegated {limits.max_depth} levels deep, and no deeper. Do it yourself.")
        if task.fields.delegated >= limits.max_fan_out:
            raise ToolError(f"A task may delegate {limits.max_fan_out} parts, and no more. Do the rest yourself.")
        facts = self._spend_hop(context)
        facts.update(parent=task.id, depth=task.fields.depth + 1, review=self._review_of_part(task))
        child = self.tasks.add(text, context.agent.id, recipient.id, done_when=done_when[:1000], **facts)
        self.board.tasks.update(task.id, delegated=task.fields.delegated + 1)
        self.delivery.wait_for(task.id, WorkKey("task", child.id))
        return f"{recipient.id} has task {child.id}. {_WAIT} result."

    def hire(self, context: ToolContext, id: str, role: Text, instructions: str = "") -> str:
        """Add an agent who reports to you, for lasting work that nobody here fits. `id` is one lower-case word."""
        limits = self.config.settings.work
        level = 1
        boss = self._boss(context.agent)
        while boss and level <= limits.max_depth:
            level += 1
            boss = self._boss(boss)
        if level > limits.max_depth:
            raise ToolError(f"The org chart may be {limits.max_depth} levels deep below the lead, and no deeper.")
        if len(self._direct_reports(context.agent)) >= limits.max_fan_out:
            raise ToolError(f"You have {limits.max_fan_out} direct reports, which is the most.")
        # A hire is held to its manager's limits, or hiring would be a way round them. It inherits no grant.
        tools = {name: "deny" for name, rule in context.agent.tools.items() if rule != "allow"}
        inherited = {
            "model": context.agent.model,
            "tools": tools,
            "skills": context.agent.skills,
            "budget": context.agent.budget.model_dump(exclude_none=True),
        }
        id = self.hiring.hire(
            id, context.agent.id, role=role, reports_to=context.agent.id, instructions=instructions, **inherited
        )
        return f"Hired {id}, who reports to you. You can `delegate` to them."

    def call_meeting(self, context: ToolContext, topic: Text, panel: str = "", speakers: list[str] = []) -> str:  # noqa: B006
        """Have colleagues debate and vote on a question with real alternatives. Optionally name who speaks.
        Your task waits for the decision after this step."""
        facts = self._spend_hop(context) | {"called_by": context.agent.id}
        meeting = self.meetings.call(Agenda(topic, panel, speakers, facts=facts), context.agent.id)
        self.delivery.wait_for(context.task, WorkKey("meeting", meeting.id))
        return f"Meeting {meeting.id} starts when your turn ends. {_WAIT} decision."

    def schedule(
        self,
        context: ToolContext,
        text: Text,
        in_minutes: Annotated[int, Field(ge=0, le=LATEST_MINUTES)] = 0,
        at: str = "",
    ) -> str:
        """Give yourself a follow-up task for later: `at` a local date and time, such as "2026-03-02 17:00", or
        `in_minutes` from now. You will see only `text` and your memory."""
        due = _due(context.store.clock.now(), self.config.settings.org.zone, in_minutes, at)
        most = self.config.settings.work.max_scheduled
        own_tasks = [task for task in self.tasks.open() if task.fields.agent == context.agent.id]
        pending = [task for task in own_tasks if task.fields.not_before and not task.fields.started]
        if len(pending) >= most:
            raise ToolError(f"You have {most} follow-ups waiting, which is the most.")
        facts = self._spend_hop(context) | {"not_before": due.isoformat(timespec="seconds")}
        facts["review"] = self.board.tasks.get(context.task).fields.review
        task = self.tasks.add(text, context.agent.id, context.agent.id, **facts)
        return f"Task {task.id} starts on {due:%Y-%m-%d at %H:%M %Z}."

    def _has_colleagues(self, agent: Agent) -> bool:
        return len(self.config.roster()) > 1

    def _review_of_part(self, task: Task) -> bool | None:
        """The operator's choice for a task covers its parts. A trigger's `review = false` covers only its own work.

        Nor does work go unreviewed because a message, which is never reviewed, led to it.
        """
        if task.fields.review is not False:
            return task.fields.review
        goal = self.board.find_goal(task.fields.goal)
        chain = [task, *self.board.find_tasks([task.fields.origin])]
        automatic = any(each.fields.trigger or each.fields.sender for each in chain) or (goal and goal.fields.trigger)
        return None if automatic else False

    def _boss(self, agent: Agent) -> Agent | None:
        return None if agent.id == self.config.lead().id else self.config.manager(agent)

    def _direct_reports(self, agent: Agent) -> list[str]:
        return [other.id for other in self.config.chart.reports(agent)]

    def _ask(self, context: ToolContext, kind: str, text: str) -> str:
        request = self.requests.ask(context.agent.id, kind, text, task=context.task)
        of_task = [other for other in self.requests.open() if other.fields.task == context.task]
        others = [other for other in of_task if other.id != request.id]
        if len(others) >= MOST_OPEN_REQUESTS:
            raise ToolError(f"This task has {MOST_OPEN_REQUESTS} requests open. End your turn and wait for those.")
        return request.id

    def _spend_hop(self, context: ToolContext) -> dict[str, Any]:
        if chain := self.tasks.spend_hop(self.board.tasks.get(context.task)):
            return chain
        most = self.config.settings.work.max_hops
        problem = f"This chain of work has used its {most} hops. Finish it yourself, or `request` help."
        raise ToolError(problem, event="chain.ended")


def _due(now: datetime, zone: tzinfo, in_minutes: int, at: str) -> datetime:
    """When a follow-up starts, in the org's zone. A time with no date is the next such time."""
    if bool(in_minutes) == bool(at.strip()):
        raise ToolError("Give either `at` or `in_minutes`.")
    now = now.astimezone(UTC)  # sums in a zone with summer time would follow the wall clock
    try:
        due = now + timedelta(minutes=in_minutes) if in_minutes else next_moment(at, now, zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ToolError(f"{at[:40]!r} is not clearly a date and time. Write it like 2026-03-02 17:00.") from None
    if not timedelta(minutes=SOONEST_MINUTES) <= due - now <= timedelta(minutes=LATEST_MINUTES):
        bounds = f"{SOONEST_MINUTES} minutes to {LATEST_MINUTES // (24 * 60)} days ahead"
        argument = "in_minutes" if in_minutes else "at"
        raise ToolError(f"`{argument}` must be {bounds}. It is now {local_minute(now, zone)}.")
    return due.astimezone(zone)
