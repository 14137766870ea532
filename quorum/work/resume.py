"""Carrying on with a task whose session stayed behind, from what the log knows of it."""

from quorum.prompts import render
from quorum.store import RUNTIME, Store
from quorum.tools import ToolContext
from quorum.work.board import Board, Task
from quorum.work.delivery import Delivery
from quorum.work.keys import WorkKey

MOST_STEPS = 40


def recount(store: Store, delivery: Delivery, task: Task, agent: str) -> None:
    """Tell the agent what it has done already, so that it does not do it again."""
    key = WorkKey("steps", f"{task.id[:150]}-{store.audit.clone}")
    calls = store.events.find(task=task.id, type="tool.called", since=task.fields.created[:19])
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
    events, clone, task, agent = store.events, store.audit.clone, context.task, context.agent.id
    for raised in events.find(task=task, type="request.raised") if task else ():
        request = board.requests.find(raised.data["request"]) if raised.clone != clone else None
        if request is None or request.status != "approved":
            continue
        if (request.fields.agent, request.fields.tool, request.fields.arguments) == (agent, tool, arguments):
            approvals = (e for e in events.find(type="request.approved") if e.data.get("request") == request.id)
            calls = (e for e in events.find(task=task, type="tool.called") if e.data.get("tool") == tool)
            made = max((call.seq for call in calls if call.clone == clone), default=0)
            if any(approval.clone == clone and approval.seq > made for approval in approvals):
                return True
    return False
