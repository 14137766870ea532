"""The org chart, and a page for each agent."""

from quorum.errors import NotFound
from quorum.web.dashboard.page import Done, Facts, PageRequest, Pages, address

pages = Pages("agents")


@pages.page("/agents", "agents.html")
def chart(request: PageRequest) -> Facts:
    org = request.org
    return {
        "chart": org.overview.chart(),
        "tasks": org.overview.tasks(closed=0),
        "damaged": [row for row in org.agents.list() if row.get("reason")],
        "panels": org.overview.panels(),
    }


@pages.page("/agents/{id}", "agent.html")
def agent(request: PageRequest) -> Facts:
    org = request.org
    handle = org.agent(request.id)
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
def say(request: PageRequest) -> Done:
    here = address("agents", request.id)
    if request["how"] == "message":
        request.org.tell(request.id, request["text"], wait=False)
        return Done("Sent. The reply will be the result of its task.", here)
    reply = request.org.agent(request.id).chat(request["text"], new=bool(request["new"]))
    return Done("The reply was cut off." if reply["cut_off"] else "", here)


@pages.form("/agents/{id}/status")
def set_status(request: PageRequest) -> Done:
    handle = request.org.agent(request.id)
    acts = {"paused": handle.pause, "active": handle.resume}
    if request["status"] not in acts:
        raise NotFound.among("status", request["status"], acts)
    acts[request["status"]]()
    return Done(f"{handle.id} is {request['status']}.", address("agents", handle.id))
