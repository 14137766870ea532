"""Bringing an open task up to date with what happened around it: by a turn, by a command or in an editor."""

from dataclasses import dataclass

from quorum.errors import QuorumError
from quorum.settings import Config
from quorum.store import OPERATOR, RUNTIME
from quorum.work.board import CLOSED, Board, Task, result_of
from quorum.work.delivery import OTHER_NOTE_TOKENS, Delivery
from quorum.work.findings import finding_note
from quorum.work.hiring import Hiring
from quorum.work.tasks import TaskLifecycle
from quorum.work.work_key import WorkKey


@dataclass(frozen=True)
class Ending:
    """What became of a task, meeting or request: a headline, and details that may be long."""

    source: str
    headline: str
    details: str = ""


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
        text = f"{ending.headline}{ending.details}".strip()
        meeting = self.board.meetings.find(key.id) if key.kind == "meeting" else None
        if meeting and meeting.fields.panel:
            note = ""  # what a panel decided stays out of MEMORY.md, which every other panel sees
        else:
            file = f"agents/{agent}/inbox/{key.kind}-{key.id}.md"
            note = finding_note(text, OTHER_NOTE_TOKENS, file, ending.headline)
        self.delivery.deliver(key, agent, ending.source, text, note=note)

    def _ending(self, key: WorkKey) -> Ending | None:
        """None while the task, meeting or request is open."""
        id = key.id
        status = self.board.folders[key.kind].status(id)
        if status is None:
            source = OPERATOR if key.kind == "request" else RUNTIME
            return Ending(source, f"The {key.kind} {id} was deleted, so nothing will come of it.")
        if key.kind == "task" and status in CLOSED:
            child = self.board.tasks.get(id)
            outcome = result_of(child) if status == "done" else child.fields.reason
            headline = f"Task {id} ({child.title}) is {status}."
            if child.fields.sender:
                headline = f"{'The answer' if status == 'done' else 'No answer came'} to your question ({child.title}):"
            return Ending(child.fields.agent or RUNTIME, headline, f" {outcome}")
        if key.kind == "meeting" and status in ("closed", "cancelled"):
            meeting = self.board.meetings.get(id).fields
            headline = f"Meeting {id} is {status}. Decision: {meeting.decision or 'none'}"
            return Ending("meeting", headline, f"\n{meeting.rationale}")
        if key.kind == "request" and status not in ("open", "damaged") and self.board.requests.get(id).fields.settled:
            # Its answer is in the inbox already, or it was withdrawn.
            return Ending(RUNTIME, f"Request {id} is {status}.")
        return None
