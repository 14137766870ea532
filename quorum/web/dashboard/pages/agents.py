"""The org chart, and a page for each agent."""

from quorum.errors import NotFound
from quorum.web.dashboard.page import Done, Facts, Pages, Visit, address

pages = Pages("agents")


@pages.page("/agents", "agents.html")
def chart(visit: Visit) -> Facts:
    org = visit.org
    return {
        "chart": org.overview.chart(),
        "tasks": org.overview.tasks(closed=0),
        "damaged": [row for row in org.agents.list() if row.get("reason")],
        "panels": org.overview.panels(),
    }


@pages.page("/agents/{id}", "agent.html")
def agent(visit: Visit) -> Facts:
    org, handle = visit.org, visit.org.agent(visit.id)
    about = handle.show()
    return {
        "agent": about,
        "tasks": org.overview.these_tasks(about["open_tasks"]),
        "chat": org.overview.conversation(handle.id),
        "inbox": org.overview.inbox(handle.id),
        "worklog": org.overview.worklog(handle.id),
        "caps": [cap for cap in org.cost()["caps"] if cap["id"].endswith(f"@{handle.id}")],
    }


@pages.form("/agents/{id}/say")
def say(visit: Visit) -> Done:
    here = address("agents", visit.id)
    if visit["how"] == "message":
        visit.org.tell(visit.id, visit["text"], wait=False)
        return Done("Sent. The reply will be the result of its task.", here)
    reply = visit.org.agent(visit.id).chat(visit["text"], new=bool(visit["new"]))
    return Done("The reply was cut off." if reply["cut_off"] else "", here)


@pages.form("/agents/{id}/status")
def set_status(visit: Visit) -> Done:
    handle = visit.org.agent(visit.id)
    acts = {"paused": handle.pause, "active": handle.resume}
    if visit["status"] not in acts:
        raise NotFound.among("status", visit["status"], acts)
    acts[visit["status"]]()
    return Done(f"{handle.id} is {visit['status']}.", address("agents", handle.id))
