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
    _add_section(store, _path(store, session.task, agent), title, state or _WORKING, steps, detail)
    if session.entries:
        session.add(Logged())


def add_request(store: Store, task: str, agent: str, title: str, who: str, text: str) -> None:
    """Add a request for changes. Call it inside a change."""
    _add_section(store, _path(store, task, agent), title, f"{who} asks for changes", (), text)


def _add_section(store: Store, path: Path, title: str, heading: str, steps: Sequence[str], detail: str) -> None:
    page_title = "" if store.read(path) else f"# {title}\n"
    when = store.now()[:16].replace("T", " ")
    parts = [f"{page_title}\n## {when} UTC: {heading}"]
    if steps:
        parts.append("\n".join(f"- {step}" for step in steps))
    if detail:
        parts.append(quoted(clip(detail, 2000)))
    store.add_text(path, "\n\n".join(filter(None, parts)) + "\n")


def add_steps(store: Store, session: Session, agent: str, title: str) -> None:
    """Add the newest steps during a turn, under one heading for as long as it lasts. Call it inside a change."""
    steps = session.unlogged_steps()
    path = _path(store, session.task, agent)
    last_heading = (store.read(path) or "").rpartition("\n## ")[2].partition("\n")[0]
    if last_heading.endswith(f": {_WORKING}"):
        store.add_text(path, "".join(f"- {step}\n" for step in steps))
        session.add(Logged())
    else:
        write(store, session, agent, title, steps)


def _path(store: Store, task: str, agent: str) -> Path:
    return store.root / "agents" / agent / "worklog" / f"{task}.md"
