"""The board, and a page for each goal and task."""

from quorum.web.dashboard.page import Done, Facts, Pages, Visit, address
from quorum.web.dashboard.render import QUIET

pages = Pages("work")
MOST_STEPS = 600


@pages.page("/work", "work.html")
def board(visit: Visit) -> Facts:
    overview = visit.org.overview
    return {"goals": overview.goals(closed=3), "tasks": overview.tasks(), "agents": visit.org.agents.list()}


@pages.page("/goals/{id}", "goal.html")
def goal(visit: Visit) -> Facts:
    shown = visit.org.goals.show(visit.id)
    return {"goal": shown, "tasks": visit.org.overview.these_tasks(shown["tasks"])}


@pages.form("/goals/{id}/cancel")
def cancel_goal(visit: Visit) -> Done:
    visit.org.goals.cancel(visit.id)
    return Done("Cancelled, with its open tasks.", address("goals", visit.id))


@pages.form("/tasks")
def add_task(visit: Visit) -> Done:
    task = visit.org.tasks.add(visit["text"], visit["agent"] or None)
    return Done(f"Added the task: {task['title']}", "/work")


@pages.page("/tasks/{id}", "task.html")
def task(visit: Visit) -> Facts:
    org, shown = visit.org, visit.org.tasks.show(visit.id)
    events = org.trail.page(task=visit.id, limit=MOST_STEPS)
    steps = [event for event in reversed(events) if event["type"] not in QUIET]
    return {
        "task": shown,
        "steps": steps,
        "cut": len(events) == MOST_STEPS,
        "needs": org.overview.these_tasks(shown["after"]),
    }


@pages.form("/tasks/{id}/retry")
def retry(visit: Visit) -> Done:
    visit.org.tasks.retry(visit.id, visit["note"])
    return Done("It will be tried again.", address("tasks", visit.id))


@pages.form("/tasks/{id}/cancel")
def cancel_task(visit: Visit) -> Done:
    visit.org.tasks.cancel(visit.id)
    return Done("Cancelled.", address("tasks", visit.id))
