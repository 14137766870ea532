"""Memories: their size, text, archive and history, and the editor."""

from urllib.parse import quote

from quorum.errors import QuorumError
from quorum.web.dashboard.page import Done, Facts, Pages, Visit, address

pages = Pages("memory")
MOST_REVISIONS = 200


def _place(visit: Visit) -> Facts:
    """`base` and `query` make the address of each of this memory's pages."""
    panel = visit["panel"]
    return {"agent": visit.id, "panel": panel, "base": address("memory", visit.id), "query": _query(panel)}


def _query(panel: str) -> str:
    return f"?panel={quote(panel, safe='')}" if panel else ""


def _done(visit: Visit, said: str) -> Done:
    return Done(said, address("memory", visit.id) + _query(visit["panel"]))


@pages.page("/memory", "memories.html")
def memories(visit: Visit) -> Facts:
    return {"memories": visit.org.agents.memories(), "events": visit.org.trail.page("context.truncated", limit=20)}


@pages.page("/memory/{id}", "memory.html")
def memory(visit: Visit) -> Facts:
    files = visit.org.memory_files
    handle = files.handle(visit.id, visit["panel"])
    size, growth = handle.size(), files.growth(visit.id, visit["panel"])
    growth["sizes"].append({"at": visit.org.overview.time()["now"], "tokens": size["tokens"], "event": ""})
    return _place(visit) | growth | {"size": size, "seen": handle.inspect()}


@pages.page("/memory/{id}/edit", "memory_edit.html")
def editor(visit: Visit) -> Facts:
    return _place(visit) | {"text": visit.org.memory_files.open(visit.id, visit["panel"])}


@pages.form("/memory/{id}/edit")
def save(visit: Visit) -> Done:
    if "text" not in visit.form:
        raise QuorumError("Send the memory in a form field called `text`. Nothing was saved.")
    visit.org.memory_files.save(visit.id, visit["text"], visit["panel"])
    return _done(visit, "Saved. Notes that arrived while you edited are kept.")


@pages.form("/memory/{id}/compact")
def compact(visit: Visit) -> Done:
    done = visit.org.memory_files.handle(visit.id, visit["panel"]).compact()
    return _done(
        visit, f"Moved {done['notes']:,} notes to the archive." if done else "Every note is recent, so all stay."
    )


@pages.page("/memory/{id}/archive", "memory_archive.html")
def archive(visit: Visit) -> Facts:
    files, panel, query, name = visit.org.memory_files, visit["panel"], visit["q"].strip(), visit["file"]
    hits = files.handle(visit.id, panel).search(query, 20) if query else []
    found = [{"text": h.text, "source": h.source, "at": h.at.isoformat() if h.at else "", "path": h.path} for h in hits]
    notes = files.archived(visit.id, name, panel) if name else found
    return _place(visit) | {"q": query, "file": name, "notes": notes, "names": files.archive(visit.id, panel)}


@pages.page("/memory/{id}/history", "memory_history.html")
def history(visit: Visit) -> Facts:
    handle = visit.org.memory_files.handle(visit.id, visit["panel"])
    log, path = handle.log(), handle.path.relative_to(visit.org.root).as_posix()
    chosen = visit["revision"] or (log[0]["id"] if log else "")
    commit = visit.org.trail.commit(chosen, path) if chosen else None
    return _place(visit) | {"revisions": log[:MOST_REVISIONS], "older": len(log[MOST_REVISIONS:]), "commit": commit}


@pages.form("/memory/{id}/restore")
def restore(visit: Visit) -> Done:
    later = visit.org.memory_files.handle(visit.id, visit["panel"]).restore(visit["revision"])
    return _done(visit, f"Restored. Later notes that went to the archive: {later:,}.")
