"""Branches that wait to be merged, and what their agents remember when the wait ends."""

from dataclasses import replace
from typing import Literal

from quorum.memory import Memories
from quorum.projects.branch_records import BranchRecords, WaitingBranch
from quorum.settings import Config
from quorum.store import OPERATOR, RUNTIME, Event, Store
from quorum.text import digest, one_line
from quorum.work.board import Board

__all__ = ["Branches", "Ending", "WaitingBranch", "proposed_in"]

Ending = Literal["merged", "closed", "dismissed", "deleted"]
_ENDINGS = {
    "merged": "was merged",
    "closed": "was closed without a merge",
    "dismissed": "was dismissed without a merge",
    "deleted": "was deleted, and no merge of it was found",
}


class Branches:
    """The branches that tasks have pushed. Each waits until `close` is called for it."""

    def __init__(self, store: Store, config: Config, board: Board, memories: Memories) -> None:
        self._store = store
        self._config = config
        self._board = board
        self._memories = memories
        self.records = BranchRecords(store)

    def waiting(self) -> list[WaitingBranch]:
        """Oldest first. A branch is listed from its first push, so its task may still be open."""
        return self.records.all()

    def set_pull_request(self, task: str, url: str) -> None:
        """Show a pull request beside the task's branch. Does nothing if the branch no longer waits."""
        with self._store.change(RUNTIME, unit=task):
            branch = self.records.of(task)
            if branch and branch.pull_request != url:
                self.records.save(replace(branch, pull_request=url))

    def close(self, task: str, how: Ending, by: str = "", detail: str = "") -> None:
        """End the wait of the task's branch, with an event and a note for its agent. A second call does nothing."""
        with self._store.change(OPERATOR if by == OPERATOR else RUNTIME, unit=task):
            if branch := self.records.of(task):
                self.end(branch, how, by, detail)

    def end(self, branch: WaitingBranch, how: Ending, by: str = "", detail: str = "", *, note: bool = True) -> None:
        """`close`, also for a branch that only the log knows. Call it inside a change."""
        actor = OPERATOR if by == OPERATOR else RUNTIME
        who = "the operator" if by == OPERATOR else one_line(by, 60)
        ending = f"{_ENDINGS[how]}{who and f' (by {who})'}. {one_line(detail, 400)}".strip()
        said = f"{branch.name} of {branch.project} {ending}"
        facts = {"task": branch.task, "project": branch.project, "branch": branch.name, "commit": branch.commit}
        facts |= {"how": how, "by": one_line(by, 60), "agent": branch.agent}
        recorded = self.records.of(branch.task)
        if recorded and recorded.name == branch.name:
            self.records.remove(branch.task)
        if not (self._store.event_once("branch.closed", actor, said, digest=_closing(branch), **facts) and note):
            return
        title = "".join(f' for "{one_line(task.title, 80)}"' for task in self._board.find_tasks([branch.task]))
        text = f"My branch {branch.name} of {branch.project}{title} {ending}"
        for agent in (branch.agent, *branch.earlier_agents):
            if agent in self._config.agents:
                # The note is never in the operator's name: an agent may have written the title.
                self._memories.of(agent).add(text, RUNTIME, actor=RUNTIME, origin=f"task:{branch.task}")
                if by == OPERATOR:
                    self._memories.of(agent).hear(detail, f"task:{branch.task}")

    def announce(self, task: str) -> None:
        """Say that the branch of a task that has ended waits, once for each time that the task added to it."""
        branch = self.records.of(task)
        if branch and not branch.announced:
            with self._store.change(RUNTIME, unit=task):
                if branch := self.records.of(task):
                    self.records.save(replace(branch, announced=True))
                    said = f"{branch.agent}'s branch {branch.name} of {branch.project} waits. Tests: {branch.tests}."
                    due = self._pull_request_is_due(branch) or None
                    facts = {"task": task, "branch": branch.name, "pull_request_due": due}
                    self._store.event("branch.waiting", RUNTIME, said, **facts)

    def is_followed_on_github(self, branch: WaitingBranch) -> bool:
        """Whether polling will see how the branch ends. It follows no branch whose task's file is gone."""
        has_task = self._board.tasks.status(branch.task) is not None
        return bool(branch.pull_request) and self._uses_github(branch) and has_task

    def _pull_request_is_due(self, branch: WaitingBranch) -> bool:
        """Whether a pull request is about to be opened for the branch."""
        is_done = self._board.tasks.status(branch.task) == "done"
        return not branch.pull_request and self._uses_github(branch) and is_done

    def _uses_github(self, branch: WaitingBranch) -> bool:
        project = self._config.settings.projects.get(branch.project)
        return bool(project and project.github)

    def proposals(self, task: str) -> list[WaitingBranch]:
        """Each push of a task, oldest first, as far as the log tells it."""
        return [proposed_in(event) for event in self._store.events.about("task", task, ["branch.proposed"])]

    def was_merged(self, branch: WaitingBranch) -> bool:
        """Whether the last word on a branch is that it was merged. A forge may know that where git cannot tell."""
        if self.records.named(branch.project, branch.name):
            return False
        closings = self._store.events.about("branch", branch.name, ["branch.closed"])
        endings = [event.data.get("how") for event in closings if event.data.get("project") == branch.project]
        return endings[-1:] == ["merged"]

    def has_ended(self, branch: WaitingBranch) -> bool:
        return self._store.events.seen("branch.closed", _closing(branch))


def proposed_in(event: Event) -> WaitingBranch:
    """The branch of a `branch.proposed` event, without its diff. Events of Quorum 0.1 name no base."""
    facts = {name: str(event.data.get(name) or "") for name in ("task", "project", "commit", "base_name", "onto")}
    return WaitingBranch(
        task=facts["task"],
        agent=event.actor,
        project=facts["project"],
        name=str(event.data.get("branch")),
        commit=facts["commit"],
        tests=event.text.partition(". Tests: ")[2],
        proposed=event.at,
        base=str(event.data.get("base") or ""),
        base_name=facts["base_name"],
        onto=facts["onto"],
        announced=True,
    )


def _closing(branch: WaitingBranch) -> str:
    return digest(f"{branch.project} {branch.name} {branch.commit}")
