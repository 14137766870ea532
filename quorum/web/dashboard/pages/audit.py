"""The audit log, and the commit behind each event."""

from quorum.web.dashboard.page import Facts, Pages, Visit

pages = Pages("audit")
PAGE = 50


@pages.page("/audit", "audit.html")
def audit(visit: Visit) -> Facts:
    trail, chosen = visit.org.trail, {name: visit[name].strip() for name in ("type", "actor", "task", "day")}
    keys = {name: chosen[name] for name in ("actor", "task")}
    events = trail.page(chosen["type"], before=visit["before"], day=chosen["day"], limit=PAGE + 1, **keys)
    types = trail.types()
    return {
        "events": events[:PAGE],
        "older": chosen | {"before": events[PAGE - 1]["id"]} if len(events) > PAGE else None,
        "chosen": chosen,
        "newest": not visit["before"],
        "types": sorted({*types, *(type.partition(".")[0] for type in types), chosen["type"]} - {""}),
        "actors": sorted({*trail.actors(), chosen["actor"]} - {""}),
    }


@pages.page("/audit/{id}", "event.html")
def event(visit: Visit) -> Facts:
    org = visit.org
    shown, revision = org.trail.show(visit.id), org.trail.commit_of(visit.id)
    compaction = org.memory_files.compaction(visit.id) if shown["type"] == "context.truncated" else None
    return {"event": shown, "commit": org.trail.commit(revision) if revision else None, "compaction": compaction}
