"""The tasks that a meeting's action items become."""

from quorum.meetings.minutes import Meeting
from quorum.settings import Config
from quorum.store import RUNTIME
from quorum.work.board import Board, Goal, Task
from quorum.work.tasks import TaskLifecycle


def goal_planned_by(board: Board, meeting: Meeting) -> Goal | None:
    """The goal whose own meeting this is. Its action items go to the lead's plan, and do not become tasks."""
    goal = board.find_goal(meeting.fields.goal)
    return goal if goal and goal.fields.meeting == meeting.id else None


def comes_from(task: Task, meeting: str) -> bool:
    return _source_line(meeting) in task.body


def add_tasks(config: Config, tasks: TaskLifecycle, meeting: Meeting) -> None:
    """The tasks share what the meeting left of its budget."""
    fields = meeting.fields
    roster = {agent.id for agent in config.roster()}
    left = None if fields.max_usd is None else max(fields.max_usd - (fields.cost_usd or 0), 0)
    for item in fields.action_items:
        tasks.add(
            f"{item.text}\n\n{_source_line(meeting.id)} {fields.decision}",
            RUNTIME,
            item.agent if item.agent in roster else "",
            budget_usd=None if left is None else round(left / len(fields.action_items), 6),
            review=fields.review,
            goal=fields.goal,
            origin=fields.origin,
            model=fields.model,
            trigger=fields.trigger,
        )


def _source_line(meeting: str) -> str:
    return f"From meeting {meeting}, which decided:"
