"""Starting a meeting, following it, and speaking into it."""

from quorum.web.dashboard.page import Done, Facts, Pages, Visit, address

pages = Pages("meetings")
PAGE = 30


@pages.page("/meetings", "meetings.html")
def meetings(visit: Visit) -> Facts:
    overview, skip = visit.org.overview, visit.count("skip", "The place in the list") or 0
    rows = overview.meetings(skip, PAGE)
    more = skip + PAGE if len(rows) == PAGE else 0
    return {"meetings": rows, "more": more, "panels": overview.panels(), "agents": visit.org.agents.list()}


@pages.form("/meetings")
def start(visit: Visit) -> Done:
    meeting = visit.org.meetings.call(
        visit["topic"],
        panel=visit["panel"],
        speakers=visit.form.getlist("speakers"),
        rounds=visit.count("rounds", "The number of rounds"),
        options=[line.strip() for line in visit["options"].split("\n") if line.strip()],
        max_usd=visit.number("budget", "The budget"),
        scheduled=True,
    )
    return Done("The meeting is called.", address("meetings", meeting["id"]))


@pages.page("/meetings/{id}", "meeting.html")
def meeting(visit: Visit) -> Facts:
    return {"meeting": visit.org.meetings.show(visit.id), "positions": visit.org.overview.positions(visit.id)}


@pages.form("/meetings/{id}/interject")
def interject(visit: Visit) -> Done:
    visit.org.meetings.interject(visit.id, visit["text"])
    return Done("The next speaker will hear it.", address("meetings", visit.id))


@pages.form("/meetings/{id}/cancel")
def cancel(visit: Visit) -> Done:
    visit.org.meetings.cancel(visit.id)
    return Done("Cancelled.", address("meetings", visit.id))
