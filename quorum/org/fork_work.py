"""Making a fork's open work safe to resume. The fork has neither the original's sessions nor its log."""

import shlex
from collections import defaultdict

from quorum.agents.inbox import Inboxes
from quorum.json_types import Json
from quorum.org.fork_files import last_events
from quorum.prompts import render
from quorum.runtime.runtime import Runtime
from quorum.settings.org import ID
from quorum.store import RUNTIME, Event
from quorum.text import one_line
from quorum.work.background_jobs import awaited_jobs
from quorum.work.board import CLOSED, Board, Task, escape_markers
from quorum.work.outside_effects import acts_on_the_world, events_where, neighbour
from quorum.work.resume import MOST_STEPS
from quorum.work.work_key import WorkKey

MOST_QUOTED = 5  # of the things that the original did, in the reason for a hold


def prepare(original: Runtime, fork: Runtime, commit: str) -> list[Json]:
    """Call this inside a change of the fork, whose files are from `commit`. Returns the work that is held."""
    _close_requests(fork)
    _carry_steps(original, fork, commit)
    done_outside = _done_outside(original, fork.board)
    for task in fork.board.tasks.open():
        if awaited_jobs(task):
            done_outside[WorkKey("task", task.id)].append("it started a background job, whose result stays there")
    return [_hold(fork, key, deeds) for key, deeds in done_outside.items()]


def mission_was_adopted(original: Runtime, fork: Runtime, commit: str) -> bool:
    """Whether the mission had become a goal by `commit`."""
    until = last_events(original.store.history.repository, commit)
    for event in original.store.events.find(type="mission.adopted"):
        added = neighbour(original.store, event, 1)
        goal = added.data.get("goal") if added and added.type == "goal.added" else None
        if goal is None or event.seq <= until.get(event.clone, 0) or fork.board.goals.status(goal):
            return True
    return False


def _close_requests(fork: Runtime) -> None:
    """A held call belongs to a session of the original, and a reached cap to its spend."""
    answer = "(Closed by Quorum: it was made before this org was forked. Nothing was approved.)"
    for request in fork.board.requests.open():
        if request.fields.tool or request.fields.cap:
            closed = {"status": "answered", "answer": answer, "delivered": fork.store.now()}
            fork.board.requests.update(request.id, **closed, always=None)


def _carry_steps(original: Runtime, fork: Runtime, commit: str) -> None:
    """Tell the agent of each task under way what it had done, so that it does not start over."""
    repository = original.store.history.repository
    for task in (task for task in fork.board.tasks.open() if task.fields.started):
        # Commits of Quorum 0.1 name no task.
        until = last_events(repository, commit, task.id) or last_events(repository, commit)
        calls = original.store.events.find(task=task.id, type="tool.called")
        if steps := [call.text for call in calls if call.seq <= until.get(call.clone, 0)]:
            shown = steps[-MOST_STEPS:]
            _tell(fork, task, render("carried", steps=shown, more=len(steps) - len(shown)))


def _done_outside(original: Runtime, board: Board) -> dict[WorkKey, list[str]]:
    """What the original has done in the world, at any time, for each piece of work that is open in the fork."""
    deeds: dict[WorkKey, list[str]] = defaultdict(list)
    condition = "type IN ('payment.link_made', 'branch.proposed', 'tool.called') AND task IS NOT NULL"
    for event in filter(acts_on_the_world, events_where(original.store, condition)):
        if key := _would_repeat(original.board, board, event):
            deeds[key].append(event.text)
    return deeds


def _would_repeat(original: Board, fork: Board, event: Event) -> WorkKey | None:
    """The fork's open task that did what `event` tells, or else its open task or goal that led to that task."""
    id = str(event.data.get("task"))
    goal = str(event.data.get("goal") or "")
    seen = set()
    while id and id not in seen:
        seen.add(id)
        if status := fork.tasks.status(id):
            return None if status in (*CLOSED, "damaged") else WorkKey("task", id)
        found = original.find_tasks([id])
        id = found[0].fields.parent or found[0].fields.origin if found else ""
        goal = goal or (found[0].fields.goal if found else "")
    return WorkKey("goal", goal) if fork.goals.status(goal) not in (None, *CLOSED, "damaged") else None


def _hold(fork: Runtime, key: WorkKey, deeds: list[str]) -> Json:
    """Block work as a person would, so that only a person lets it go on."""
    distinct = list(dict.fromkeys(deeds))
    listed = "; ".join(one_line(deed, 160) for deed in distinct[-MOST_QUOTED:])
    warning = f"Running it here could repeat what the original org did for it: {listed}."
    if key.kind == "task":
        reason = f"{warning} To run it, use `quorum task retry {shlex.quote(key.id)}`."
        task = fork.board.tasks.update(key.id, status="blocked", reason=reason, waiting=None, recheck=None)
        _tell(fork, task, f"This org is a fork. In the original, this task has already done this: {listed}.")
    else:
        reason = f"{warning} To run it, set its status to doing."
        fork.board.goals.update(key.id, status="blocked", reason=reason, waiting=None, stalled=None)
    return {"kind": key.kind, "id": key.id, "reason": reason}


def _tell(fork: Runtime, task: Task, text: str) -> None:
    agent = task.fields.agent
    if ID.fullmatch(agent) and (fork.store.root / "agents" / agent).is_dir():
        inbox = Inboxes(fork.store).of(agent)
        id = f"{fork.store.now()[:10]}-{inbox.new_id('fork')}"
        inbox.create(id, escape_markers(text), status="unread", source=RUNTIME, tasks=[task.id])
