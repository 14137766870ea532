"""Resuming a task from the audit log, when its session is in another copy of the org."""

from quorum.prompts import render
from quorum.store import RUNTIME, Store
from quorum.tools import ToolContext
from quorum.work.board import Board, Task
from quorum.work.delivery import Delivery
from quorum.work.work_key import WorkKey

MOST_STEPS = 40


def send_earlier_steps(store: Store, delivery: Delivery, task: Task, agent: str) -> None:
    """Tell the agent what it has done already, so that it does not do it again."""
    key = WorkKey("steps", f"{task.id[:150]}-{store.audit.clone}")
    calls = store.events.find(task=task.id, type="tool.called", since=task.fields.logged_since)
    if calls and not delivery.delivered(key, agent):
        with store.change(RUNTIME, unit=task.id):
            steps = [call.text for call in calls[-MOST_STEPS:]]
            text = render("carried", steps=steps, more=len(calls) - len(steps))
            delivery.write(agent, RUNTIME, text, [task.id], str(key).replace(":", "-"))
            said = f"{agent} goes on from the log, as the session is not here: {task.title}"
            store.event("task.carried", RUNTIME, said, task=task.id)


def approved_here(store: Store, board: Board, context: ToolContext, tool: str, arguments: str) -> bool:
    """Whether this call was held in a session that is gone, approved in this copy of the org, and not made since.

    An approval from another copy does not count: the call may have begun there, and the log would not show it.
    """
    if not context.task:
        return False
    for raised in store.events.find(task=context.task, type="request.raised"):
        if raised.clone == store.audit.clone:
            continue
        request = board.requests.find(raised.data["request"])
        if request is None or request.status != "approved":
            continue
        fields = request.fields
        same_call = (fields.agent, fields.tool, fields.arguments) == (context.agent.id, tool, arguments)
        if same_call and _approved_since_last_call(store, request.id, context.task, tool):
            return True
    return False


def _approved_since_last_call(store: Store, request: str, task: str, tool: str) -> bool:
    """Whether this copy of the org approved the request after the task last called the tool here."""
    clone = store.audit.clone
    approvals = (event for event in store.events.find(type="request.approved") if event.data.get("request") == request)
    calls = (event for event in store.events.find(task=task, type="tool.called") if event.data.get("tool") == tool)
    last_call = max((call.seq for call in calls if call.clone == clone), default=0)
    return any(approval.clone == clone and approval.seq > last_call for approval in approvals)
