"""Asking for changes to finished work. The task is opened again, and its next turn starts from its branch."""

from dataclasses import asdict, dataclass
from pathlib import Path

from quorum.agents import worklog
from quorum.errors import QuorumError
from quorum.store import OPERATOR, RUNTIME, Store
from quorum.text import one_line, tidy
from quorum.work.board import CLOSED, Board, Task
from quorum.work.delivery import Delivery
from quorum.work.goal_updates import GoalUpdates
from quorum.work.operator_words import LONGEST
from quorum.work.tasks import TaskLifecycle

LONGEST_IN_THE_LOG = 4000  # characters


@dataclass(frozen=True)
class Revision:
    """A request for changes that the task's next turn has yet to act on."""

    source: str
    merge_base: bool
    ended_as: str  # the task's status when it was asked
    reason: str = ""  # why it had failed or been cancelled
    undone: bool = False
    told: bool = False  # the agent has been told, and its `open_project` will restore the checkout


class PendingRevisions:
    """The revisions whose checkout has yet to be restored, a file each in .quorum/revisions/."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def of(self, task: str) -> Revision | None:
        found = self._store.read_json(self._file(task))
        return Revision(**found) if found else None

    def save(self, task: str, revision: Revision) -> None:
        self._store.write_json(self._file(task), asdict(revision))

    def remove(self, task: str) -> None:
        self._store.remove(self._file(task))

    def _file(self, task: str) -> Path:
        return self._store.private / "revisions" / f"{task}.json"


@dataclass(frozen=True)
class Revisions:
    """Opens a finished task again with a request for changes."""

    store: Store
    board: Board
    tasks: TaskLifecycle
    delivery: Delivery
    goal_updates: GoalUpdates
    pending: PendingRevisions

    def revise(self, task_id: str, text: str, *, source: str = OPERATOR, merge_base: bool = False) -> Task:
        """Only with the operator as `source` is `text` kept as their word, and may it set a rule or reopen a goal.

        With `merge_base`, the present base is merged into the restored checkout, as it is when the two conflict.
        """
        text = tidy(text).strip()
        if not text:
            raise QuorumError("Say what should change.")
        if len(text) > LONGEST:
            raise QuorumError(f"That is over {LONGEST:,} characters. Put the rest in workspace/docs/.")
        actor = OPERATOR if source == OPERATOR else RUNTIME
        with self.store.change(actor, unit=task_id):
            self.tasks.finish_closing(task_id)
            task = self.board.tasks.get(task_id)
            _check_revisable(task, source)
            agent = self.tasks.owner(task).id
            self.delivery.write(agent, source, text, [task.id])
            reason = "" if task.status == "done" else task.fields.reason
            self.pending.save(task.id, Revision(source, merge_base, task.status, reason, bool(task.fields.undone_at)))
            who = "The operator" if source == OPERATOR else one_line(source, 60)
            facts = {"source": source, "note": text[:LONGEST_IN_THE_LOG], "merge_base": merge_base or None}
            self.store.event("task.revised", actor, f"{who} asks for changes: {task.title}", task=task.id, **facts)
            # An outsider's words are left out: the agent recalls its worklog as its own.
            worklog.add_request(self.store, task.id, agent, task.title, who, text if source == OPERATOR else "")
            self.board.tasks.update(task.id, status="todo")
            if source == OPERATOR:
                self.delivery.hear(agent, text, f"task:{task.id}")
                self.goal_updates.task_revised(task, text)
            return self.board.tasks.get(task.id)


def _check_revisable(task: Task, source: str) -> None:
    if task.status not in CLOSED:
        raise QuorumError(
            f"Task {task.id} is not finished: it is {task.status}. To change it now, edit its text in "
            f"workspace/tasks/{task.id}.md."
        )
    if source != OPERATOR and (task.status == "cancelled" or task.fields.undone_at):
        raise QuorumError(f"Task {task.id} was cancelled or undone, so only the operator can ask for changes to it.")
