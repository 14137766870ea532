"""Starting a meeting, following it, speaking into it, and overruling it."""

from quorum.web.dashboard.page import Done, Facts, PageRequest, Pages, address

pages = Pages("meetings")
PAGE = 30


@pages.page("/meetings", "meetings.html")
def meetings(request: PageRequest) -> Facts:
    overview = request.org.overview
    skip = request.count("skip", "The place in the list") or 0
    rows = overview.meetings(skip, PAGE)
    more = skip + PAGE if len(rows) == PAGE else 0
    return {
        "meetings": rows,
        "standing": {row["id"]: overview.decision(row["id"]) for row in rows if row.get("decided_by")},
        "more": more,
        "panels": overview.panels(),
        "agents": request.org.agents.list(),
    }


@pages.form("/meetings")
def start(request: PageRequest) -> Done:
    meeting = request.org.meetings.call(
        request["topic"],
        panel=request["panel"],
        speakers=request.form.getlist("speakers"),
        rounds=request.count("rounds", "The number of rounds"),
        options=[line.strip() for line in request["options"].split("\n") if line.strip()],
        max_usd=request.number("budget", "The budget"),
        scheduled=True,
    )
    return Done("The meeting is called.", address("meetings", meeting["id"]))


@pages.page("/meetings/{id}", "meeting.html")
def meeting(request: PageRequest) -> Facts:
    return {
        "meeting": request.org.meetings.show(request.id),
        "standing": request.org.overview.decision(request.id),
        "positions": request.org.overview.positions(request.id),
    }


@pages.form("/meetings/{id}/interject")
def interject(request: PageRequest) -> Done:
    request.org.meetings.interject(request.id, request["text"])
    return Done("The next speaker will hear it.", address("meetings", request.id))


@pages.form("/meetings/{id}/decide")
def decide(request: PageRequest) -> Done:
    request.org.meetings.decide(request.id, request["text"])
    return Done("Your decision now holds.", address("meetings", request.id))


@pages.form("/meetings/{id}/cancel")
def cancel(request: PageRequest) -> Done:
    request.org.meetings.cancel(request.id)
    return Done("Cancelled.", address("meetings", request.id))
