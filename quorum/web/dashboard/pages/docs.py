"""Documents, decisions and the knowledge base, with its review queue."""

from quorum.web.dashboard.page import Done, Facts, Pages, Visit

pages = Pages("docs")
PAGE = 30


def _listing(visit: Visit, decisions: bool) -> Facts:
    skip = visit.count("skip", "The place in the list") or 0
    rows = visit.org.docs.list(decisions=decisions, skip=skip, limit=PAGE)
    return {"docs": rows, "decisions": decisions, "more": skip + PAGE if len(rows) == PAGE else 0}


@pages.page("/docs", "docs.html")
def docs(visit: Visit) -> Facts:
    return _listing(visit, decisions=False)


@pages.page("/decisions", "docs.html")
def decisions(visit: Visit) -> Facts:
    return _listing(visit, decisions=True)


@pages.page("/docs/{id:path}", "doc.html")
def doc(visit: Visit) -> Facts:
    return {"doc": visit.org.docs.show(visit.id)}


@pages.page("/search", "search.html")
def search(visit: Visit) -> Facts:
    org, query = visit.org, visit["q"].strip()
    return {"q": query, "hits": query and org.docs.search(query, 60), "concepts": query and org.knowledge.search(query)}


@pages.page("/knowledge", "knowledge.html")
def knowledge(visit: Visit) -> Facts:
    skip, concepts = visit.count("skip", "The place in the list") or 0, visit.org.knowledge.list()[::-1]
    queue, more = visit.org.knowledge.queue(), skip + PAGE if len(concepts) > skip + PAGE else 0
    return {"queue": queue[:PAGE], "waiting": len(queue), "concepts": concepts[skip : skip + PAGE], "more": more}


@pages.page("/knowledge/{id}", "concept.html")
def concept(visit: Visit) -> Facts:
    return {"concept": visit.org.knowledge.show(visit.id)}


@pages.form("/knowledge/{id}")
def review(visit: Visit) -> Done:
    if visit["verdict"] == "approve":
        visit.org.knowledge.approve(visit.id, visit["text"] if "text" in visit.form else None)
        return Done("Approved.", "/knowledge")
    visit.org.knowledge.reject(visit.id, visit["reason"])
    return Done("Rejected.", "/knowledge")
