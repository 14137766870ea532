"""What an agent did on a task, as a page that people and `recall` can read."""

from collections.abc import Sequence

from quorum.agents.session import Session
from quorum.agents.session_entries import Logged
from quorum.store import Store
from quorum.text import clip, quoted


def write(
    store: Store, session: Session, agent: str, title: str, steps: Sequence[str], state: str = "", detail: str = ""
) -> None:
    """Add `steps`, and the `state` that the task is now in. Call it inside a change."""
    if not (steps or state):
        return
    path = store.root / "agents" / agent / "worklog" / f"{session.task}.md"
    page_title = "" if store.read(path) else f"# {title}\n"
    when = store.now()[:16].replace("T", " ")
    parts = [f"{page_title}\n## {when} UTC: {state or 'working'}"]
    if steps:
        parts.append("\n".join(f"- {step}" for step in steps))
    if detail:
        parts.append(quoted(clip(detail, 2000)))
    store.add_text(path, "\n\n".join(filter(None, parts)) + "\n")
    if session.entries:
        session.add(Logged())
