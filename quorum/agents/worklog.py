"""What an agent did on a task, as a page that people and `recall` can read."""

from quorum.agents.session import Session
from quorum.store import Store
from quorum.text import clip, quoted


def write(store: Store, session: Session, title: str, outcome: str = "", detail: str = "") -> None:
    """Add the steps not yet written, and how the turn ended. Call it inside a change."""
    if not session.entries:
        return
    path = store.root / "agents" / session.opening["agent"] / "worklog" / f"{session.task}.md"
    steps = "\n".join(f"- {entry['log']}" for entry in session.of_kind("result", session.since("is", "logged")))
    if steps or outcome:
        heading = "" if store.read(path) else f"# {title}\n"
        when = store.now()[:16].replace("T", " ")
        parts = [f"{heading}\n## {when} UTC: {outcome or 'working'}", steps, detail and quoted(clip(detail, 2000))]
        store.add_text(path, "\n\n".join(filter(None, parts)) + "\n")
        session.mark_logged()
