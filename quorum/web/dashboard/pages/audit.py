"""The audit log, and the commit behind each event."""

from quorum.web.dashboard.page import Facts, PageRequest, Pages

pages = Pages("audit")
PAGE = 50


@pages.page("/audit", "audit.html")
def audit(request: PageRequest) -> Facts:
    trail = request.org.trail
    chosen = {name: request[name].strip() for name in ("type", "actor", "task", "day")}
    keys = {name: chosen[name] for name in ("actor", "task")}
    events = trail.page(chosen["type"], before=request["before"], day=chosen["day"], limit=PAGE + 1, **keys)
    types = trail.types()
    prefixes = {type.partition(".")[0] for type in types}
    older = None
    if len(events) > PAGE:
        older = chosen | {"before": events[PAGE - 1]["id"]}
    return {
        "events": events[:PAGE],
        "older": older,
        "chosen": chosen,
        "newest": not request["before"],
        "types": sorted({*types, *prefixes, chosen["type"]} - {""}),
        "actors": sorted({*trail.actors(), chosen["actor"]} - {""}),
    }


@pages.page("/audit/{id}", "event.html")
def event(request: PageRequest) -> Facts:
    org = request.org
    shown = org.trail.show(request.id)
    revision = org.trail.commit_of(request.id)
    compaction = org.memory_files.compaction(request.id) if shown["type"] == "context.truncated" else None
    commit = org.trail.commit(revision) if revision else None
    return {"event": shown, "commit": commit, "compaction": compaction}
