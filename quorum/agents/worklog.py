"""What an agent did on a task, as a page that people and `recall` can read."""

from collections.abc import Sequence
from pathlib import Path

from quorum.agents.session import Session
from quorum.agents.session_entries import Logged
from quorum.store import Store
from quorum.text import clip, quoted

_WORKING = "working"


def write(
    store: Store, session: Session, agent: str, title: str, steps: Sequence[str], state: str = "", detail: str = ""
) -> None:
    """Add `steps`, and the `state` that the task is now in. Call it inside a change."""
    if not (steps or state):
        return
    path = _path(store, session, agent)
    page_title = "" if store.read(path) else f"# {title}\n"
    when = store.now()[:16].replace("T", " ")
    parts = [f"{page_title}\n## {when} UTC: {state or _WORKING}"]
    if steps:
        parts.append("\n".join(f"- {step}" for step in steps))
    if detail:
        parts.append(quoted(clip(detail, 2000)))
    store.add_text(path, "\n\n".join(filter(None, parts)) + "\n")
    if session.entries:
        session.add(Logged())


def add_steps(store: Store, session: Session, agent: str, title: str) -> None:
    """Add the newest steps during a turn, under one heading for as long as it lasts. Call it inside a change."""
    steps = session.unlogged_steps()
    path = _path(store, session, agent)
    last_heading = (store.read(path) or "").rpartition("\n## ")[2].partition("\n")[0]
    if last_heading.endswith(f": {_WORKING}"):
        store.add_text(path, "".join(f"- {step}\n" for step in steps))
        session.add(Logged())
    else:
        write(store, session, agent, title, steps)


def _path(store: Store, session: Session, agent: str) -> Path:
    return store.root / "agents" / agent / "worklog" / f"{session.task}.md"
