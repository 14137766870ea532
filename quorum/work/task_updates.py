"""Bringing an open task up to date with what happened around it: by a turn, by a command or in an editor."""

from dataclasses import dataclass

from quorum.errors import QuorumError
from quorum.settings import Config
from quorum.store import OPERATOR, RUNTIME
from quorum.work.board import CLOSED, Board, Task, result_of
from quorum.work.delivery import Delivery
from quorum.work.hiring import Hiring
from quorum.work.tasks import TaskLifecycle
from quorum.work.work_key import WorkKey


@dataclass(frozen=True)
class TaskUpdates:
    """Closes, reassigns or wakes a task, as its goal, its owner and the things that it waits for require."""

    config: Config
    board: Board
    delivery: Delivery
    tasks: TaskLifecycle
    hiring: Hiring

    def apply(self, task: Task) -> None:
        fields = task.fields
        if task.status in CLOSED:
            self.tasks.finish_closing(task.id)
            return
        if self.board.goals.status(fields.goal) == "cancelled" and not (fields.started or fields.finished):
            self.tasks.close(task.id, "cancelled", RUNTIME, f"Its goal, {fields.goal}, was cancelled.")
            return
        try:
            owner = self.tasks.owner(task)
        except QuorumError:
            return  # `TaskLifecycle.obstacles` blocks the task with this reason
        if owner.status == "retired" and (heir := self.config.manager(owner)):
            self.hiring.reassign(owner, heir, RUNTIME)
            return
        for key in fields.awaited:
            if key.kind in self.board.folders:
                self._deliver_if_ended(key, owner.id)

    def _deliver_if_ended(self, key: WorkKey, agent: str) -> None:
        if not (ending := self._ending(key)):
            return
        source, text = ending
        meeting = self.board.meetings.find(key.id) if key.kind == "meeting" else None
        # What a panel decided stays out of MEMORY.md, which every other panel sees.
        self.delivery.deliver(key, agent, source, text, note="" if meeting and meeting.fields.panel else None)

    def _ending(self, key: WorkKey) -> tuple[str, str] | None:
        """The source and text of what became of a task, meeting or request. None while it is open."""
        id = key.id
        status = self.board.folders[key.kind].status(id)
        if status is None:
            source = OPERATOR if key.kind == "request" else RUNTIME
            return source, f"The {key.kind} {id} was deleted, so nothing will come of it."
        if key.kind == "task" and status in CLOSED:
            child = self.board.tasks.get(id)
            outcome = result_of(child) if status == "done" else child.fields.reason
            return child.fields.agent or RUNTIME, f"Task {id} ({child.title}) is {status}. {outcome}".strip()
        if key.kind == "meeting" and status in ("closed", "cancelled"):
            meeting = self.board.meetings.get(id).fields
            return "meeting", f"Meeting {id} is {status}. Decision: {meeting.decision or 'none'}\n{meeting.rationale}"
        if key.kind == "request" and status not in ("open", "damaged") and self.board.requests.get(id).fields.settled:
            return RUNTIME, f"Request {id} is {status}."  # its answer is in the inbox already, or it was withdrawn
        return None
