"""Memories: their size, text, archive and history, and the editor."""

from urllib.parse import quote

from quorum.errors import QuorumError
from quorum.web.dashboard.page import Done, Facts, PageRequest, Pages, address

pages = Pages("memory")
MOST_REVISIONS = 200


def _place(request: PageRequest) -> Facts:
    """`base` and `query` make the address of each of this memory's pages."""
    panel = request["panel"]
    return {
        "agent": request.id,
        "panel": panel,
        "base": address("memory", request.id),
        "query": _query(panel),
    }


def _query(panel: str) -> str:
    return f"?panel={quote(panel, safe='')}" if panel else ""


def _done(request: PageRequest, said: str) -> Done:
    return Done(said, address("memory", request.id) + _query(request["panel"]))


@pages.page("/memory", "memories.html")
def memories(request: PageRequest) -> Facts:
    return {
        "memories": request.org.agents.memories(),
        "events": request.org.trail.page("context.truncated", limit=20),
    }


@pages.page("/memory/{id}", "memory.html")
def memory(request: PageRequest) -> Facts:
    files = request.org.memory_files
    handle = files.handle(request.id, request["panel"])
    size, growth = handle.size(), files.growth(request.id, request["panel"])
    growth["sizes"].append({"at": request.org.overview.time()["now"], "tokens": size["tokens"], "event": ""})
    return _place(request) | growth | {"size": size, "seen": handle.inspect()}


@pages.page("/memory/{id}/edit", "memory_edit.html")
def editor(request: PageRequest) -> Facts:
    return _place(request) | {"text": request.org.memory_files.open(request.id, request["panel"])}


@pages.form("/memory/{id}/edit")
def save(request: PageRequest) -> Done:
    if "text" not in request.form:
        raise QuorumError("Send the memory in a form field called `text`. Nothing was saved.")
    request.org.memory_files.save(request.id, request["text"], request["panel"])
    return _done(request, "Saved. Notes that arrived while you edited are kept.")


@pages.form("/memory/{id}/compact")
def compact(request: PageRequest) -> Done:
    done = request.org.memory_files.handle(request.id, request["panel"]).compact()
    return _done(
        request, f"Moved {done['notes']:,} notes to the archive." if done else "Every note is recent, so all stay."
    )


@pages.page("/memory/{id}/archive", "memory_archive.html")
def archive(request: PageRequest) -> Facts:
    files, panel, query, name = (
        request.org.memory_files,
        request["panel"],
        request["q"].strip(),
        request["file"],
    )
    hits = files.handle(request.id, panel).search(query, 20) if query else []
    found = [{"text": h.text, "source": h.source, "at": h.at.isoformat() if h.at else "", "path": h.path} for h in hits]
    notes = files.archived(request.id, name, panel) if name else found
    return _place(request) | {
        "q": query,
        "file": name,
        "notes": notes,
        "names": files.archive(request.id, panel),
    }


@pages.page("/memory/{id}/history", "memory_history.html")
def history(request: PageRequest) -> Facts:
    handle = request.org.memory_files.handle(request.id, request["panel"])
    log, path = handle.log(), handle.path.relative_to(request.org.root).as_posix()
    chosen = request["revision"] or (log[0]["id"] if log else "")
    commit = request.org.trail.commit(chosen, path) if chosen else None
    return _place(request) | {
        "revisions": log[:MOST_REVISIONS],
        "older": len(log[MOST_REVISIONS:]),
        "commit": commit,
    }


@pages.form("/memory/{id}/restore")
def restore(request: PageRequest) -> Done:
    later = request.org.memory_files.handle(request.id, request["panel"]).restore(request["revision"])
    return _done(request, f"Restored. Later notes that went to the archive: {later:,}.")
