"""What follows from the operator's decisions for goals and tasks."""

from dataclasses import dataclass

from quorum.agents.services import AgentServices
from quorum.meetings.decisions import Decisions
from quorum.meetings.rulings import Rulings
from quorum.tools import Tool
from quorum.work.board import Board
from quorum.work.delivery import Delivery
from quorum.work.due_work import DueWork
from quorum.work.goal_updates import GoalUpdates
from quorum.work.requests import OperatorRequests
from quorum.work.tasks import TaskLifecycle


@dataclass(frozen=True)
class DecisionWork:
    """Records a decision of the operator's, and passes it on to the work that it bears on."""

    services: AgentServices
    board: Board
    decisions: Decisions
    rulings: Rulings
    delivery: Delivery
    goal_updates: GoalUpdates
    tasks: TaskLifecycle
    requests: OperatorRequests

    def tools(self) -> list[Tool]:
        return []

    def add_due_work(self, due_work: DueWork) -> None:
        pass

    def overrule_by_quotation(
        self, agent: str, decision: str, quotation: str, *, goal: str = "", task: str = ""
    ) -> str:
        raise NotImplementedError
