"""The board, and a page for each goal, task and waiting branch."""

from quorum.web.dashboard.page import Done, Facts, PageRequest, Pages, address
from quorum.web.dashboard.render import QUIET

pages = Pages("work")
MOST_STEPS = 600


@pages.page("/work", "work.html")
def board(request: PageRequest) -> Facts:
    overview = request.org.overview
    return {"goals": overview.goals(closed=3), "tasks": overview.tasks(), "agents": request.org.agents.list()}


@pages.page("/goals/{id}", "goal.html")
def goal(request: PageRequest) -> Facts:
    shown = request.org.goals.show(request.id)
    return {"goal": shown, "tasks": request.org.overview.these_tasks(shown["tasks"])}


@pages.form("/goals/{id}/amend")
def amend_goal(request: PageRequest) -> Done:
    request.org.goals.amend(request.id, request["text"])
    return Done("Amended. The lead will plan again.", address("goals", request.id))


@pages.form("/goals/{id}/cancel")
def cancel_goal(request: PageRequest) -> Done:
    request.org.goals.cancel(request.id)
    return Done("Cancelled, with its open tasks.", address("goals", request.id))


@pages.form("/tasks")
def add_task(request: PageRequest) -> Done:
    task = request.org.tasks.add(request["text"], request["agent"] or None)
    return Done(f"Added the task: {task['title']}", "/work")


@pages.page("/tasks/{id}", "task.html")
def task(request: PageRequest) -> Facts:
    org = request.org
    shown = org.tasks.show(request.id)
    events = org.trail.page(task=request.id, limit=MOST_STEPS)
    steps = [event for event in reversed(events) if event["type"] not in QUIET]
    return {
        "task": shown,
        "steps": steps,
        "cut": len(events) == MOST_STEPS,
        "branch": next((row for row in org.branches.list() if row["id"] == shown["id"]), None),
        "needs": org.overview.these_tasks(shown["after"]),
    }


@pages.form("/tasks/{id}/retry")
def retry(request: PageRequest) -> Done:
    request.org.tasks.retry(request.id, request["note"])
    return Done("It will be tried again.", address("tasks", request.id))


@pages.form("/tasks/{id}/revise")
def revise(request: PageRequest) -> Done:
    request.org.tasks.revise(request.id, request["text"], merge_base=bool(request["merge_base"]))
    return Done("Its agent will make the changes.", address("tasks", request.id))


@pages.page("/branches/{id}", "branch.html")
def branch(request: PageRequest) -> Facts:
    return {"branch": request.org.branches.show(request.id)}


@pages.form("/branches/{id}/dismiss")
def dismiss_branch(request: PageRequest) -> Done:
    merged = request.org.branches.dismiss(request.id)["ended"] == "merged"
    return Done("It has been merged." if merged else "Dismissed. The branch stays in the repository.", "/")


@pages.form("/tasks/{id}/cancel")
def cancel_task(request: PageRequest) -> Done:
    request.org.tasks.cancel(request.id)
    return Done("Cancelled.", address("tasks", request.id))
