"""Holding a meeting, and turning its result into work: tasks for a decision, or a request when there is none."""

from dataclasses import dataclass

from quorum.meetings import minutes
from quorum.meetings.minutes import Meeting
from quorum.meetings.runner import MeetingRunner
from quorum.meetings.state import Audience
from quorum.models.budget import Cap
from quorum.settings import Config
from quorum.store import RUNTIME, Store
from quorum.work.board import Board, Goal
from quorum.work.delivery import Delivery
from quorum.work.goals import GoalLifecycle
from quorum.work.requests import OperatorRequests
from quorum.work.tasks import TaskLifecycle
from quorum.work.work_key import WorkKey


@dataclass(frozen=True)
class MeetingWork:
    """Holds meetings. One that the org itself called is followed up in the change that closes it."""

    store: Store
    config: Config
    board: Board
    runner: MeetingRunner
    delivery: Delivery
    tasks: TaskLifecycle
    goals: GoalLifecycle
    requests: OperatorRequests

    async def hold(self, id: str, audience: Audience | None = None, caps: tuple[Cap, ...] = ()) -> None:
        with self.runner.claimed(id, audience or Audience(), caps) as state:
            if state is None:
                return
            result = await self.runner.deliberate(state)
            with self.store.change(state.chair, unit=id):
                meeting = self.runner.close(state, result)
                if meeting.fields.called_by:
                    self._follow_up(meeting)

    def _follow_up(self, meeting: Meeting) -> None:
        goal = self._goal_being_planned(meeting)
        if meeting.fields.decided_by:
            if goal is None:  # a goal's own meeting hands its action items to the lead's plan instead
                self._add_action_items(meeting)
        elif goal:
            self.goals.ask_operator(goal, _question(meeting), meeting=meeting.id)
        else:
            self._ask_operator(meeting)

    def _goal_being_planned(self, meeting: Meeting) -> Goal | None:
        goal = self.board.goals.find(meeting.fields.goal) if meeting.fields.goal else None
        return goal if goal and goal.fields.meeting == meeting.id else None

    def _ask_operator(self, meeting: Meeting) -> None:
        """Tasks that waited for the meeting now wait for the operator's decision too."""
        called_by = meeting.fields.called_by
        asker = called_by if called_by in self.config.agents else self.config.lead().id
        request = self.requests.ask(asker, "question", _question(meeting), meeting=meeting.id)
        for task in self.tasks.open():
            if WorkKey("meeting", meeting.id) in task.fields.awaited:
                self.delivery.wait_for(task.id, WorkKey("request", request.id))

    def _add_action_items(self, meeting: Meeting) -> None:
        """The tasks share what the meeting left of its budget."""
        fields = meeting.fields
        roster = {agent.id for agent in self.config.roster()}
        left = None if fields.max_usd is None else max(fields.max_usd - (fields.cost_usd or 0), 0)
        for item in fields.action_items:
            self.tasks.add(
                f"{item.text}\n\nFrom meeting {meeting.id}, which decided: {fields.decision}",
                RUNTIME,
                item.agent if item.agent in roster else "",
                budget_usd=None if left is None else round(left / len(fields.action_items), 6),
                review=fields.review,
                goal=fields.goal,
                origin=fields.origin,
                model=fields.model,
                trigger=fields.trigger,
            )


def _question(meeting: Meeting) -> str:
    tally = minutes.tally(meeting.fields).items()
    options = "\n".join(f"{number}. {option} (votes: {votes})" for number, (option, votes) in enumerate(tally, 1))
    return f"Meeting {meeting.id} reached no decision. {meeting.fields.ended}\n{options}\nWhich should it be?"
