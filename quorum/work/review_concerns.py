"""What a reviewer noticed about other work, on its way to the lead."""

from dataclasses import dataclass

from quorum.settings import Config
from quorum.store import Store
from quorum.text import one_line
from quorum.work.board import CLOSED, Board, Task
from quorum.work.goal_updates import GoalUpdates
from quorum.work.requests import OperatorRequests
from quorum.work.tasks import TaskLifecycle

MOST_CONCERNS = 3  # of one review


@dataclass(frozen=True)
class ReviewConcerns:
    """Puts a concern where the lead will act on it."""

    store: Store
    config: Config
    board: Board
    tasks: TaskLifecycle
    requests: OperatorRequests
    goal_updates: GoalUpdates

    def pass_on(self, task: Task, reviewer: str, concerns: list[str]) -> None:
        """An open goal keeps concerns for its next plan and closing check. Others become a message to the lead.

        The operator gets that message instead if the lead is the reviewer, or if the chain has no hop left.
        """
        lines = [one_line(concern, 600) for concern in concerns if concern.strip()][:MOST_CONCERNS]
        said = [f"In reviewing “{task.title}”, {reviewer} noticed: {line}" for line in lines]
        if not said:
            return
        for line in said:
            self.store.event("review.concern", reviewer, line, task=task.id, goal=task.fields.goal or None)
        goal = self.board.find_goal(task.fields.goal)
        lead = self.config.lead().id
        if goal and goal.status not in CLOSED:
            self.goal_updates.add_concerns(goal, said)
        elif reviewer != lead and (chain := self.tasks.spend_hop(task)):
            self.tasks.message(reviewer, lead, "\n".join(said), **chain)
        else:
            self.requests.ask(reviewer, "message", "\n".join(said))
