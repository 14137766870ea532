"""Taking forgotten private context out of an agent's stored sessions."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from quorum.json_types import Json
from quorum.knowledge.operations import OPERATIONS
from quorum.knowledge.schemas import Item
from quorum.store import RUNTIME, Store, files

GONE = "[forgotten]"
SHORTEST_QUOTE = 12  # a shorter statement, such as "yes", would match words that never came from it
_PRIVATE = {name for name, operation in OPERATIONS.items() if operation.private}
_PROSE = {"text", "summary", "recent", "arguments", "calls"}


def redact(store: Store, agent: str, items: Sequence[Item]) -> None:
    """A turn under way keeps its own copy until it ends, and writes none of it again."""
    quotes = [item.statement for item in items if len(item.statement) >= SHORTEST_QUOTE]
    sessions = store.private / "sessions"
    # Open ones first: one that closes meanwhile is then found among the closed.
    for folder in (sessions, sessions / "closed"):
        for path in [Path(entry.path) for entry in files.entries(folder) if entry.name.endswith(".jsonl")]:
            with store.change(RUNTIME):
                data = store.read_bytes(path) or b""
                if _may_know(agent, data) and (clean := _redacted(data, quotes)) != data:
                    store.write_bytes(path, clean)


def _may_know(agent: str, session: bytes) -> bool:
    """A session that was never offered a private tool has seen no private context."""
    owner = _entry(session.partition(b"\n")[0]).get("agent", agent)
    return owner == agent and any(name.encode() in session for name in _PRIVATE)


def _entry(line: bytes) -> Json:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        return {}


def _redacted(session: bytes, quotes: list[str]) -> bytes:
    entries = [_entry(line) for line in session.splitlines()]
    finished = {entry["id"] for entry in entries if entry.get("is") == "result"}
    clean = [_blanked(entry, finished) for entry in entries]
    clean = [entry | {key: _without(entry[key], quotes) for key in _PROSE & entry.keys()} for entry in clean]
    # Calls that were blanked in mid-turn count too: the turn went on thinking about them.
    used = any(entry.get("is") == "result" and entry["name"] in _PRIVATE for entry in entries)
    if clean == entries and all(entries) and not used:
        return session
    # The provider's own blocks hold the arguments again, and the thinking that led to them. It would reject
    # the edited history, so the mark has the session reopened before its next step.
    edits: dict[str, Json] = {"open": {"redacted": True}, "reply": {"raw": []}}
    return b"".join(json.dumps(entry | edits.get(entry.get("is", ""), {})).encode() + b"\n" for entry in clean)


def _blanked(entry: Json, finished: set[str]) -> Json:
    """Every finished private call goes, since a query, a refused call or a cut result may hold part of a statement."""
    if entry.get("is") == "result" and entry["name"] in _PRIVATE:
        return entry | {"arguments": {}, "text": GONE}
    if entry.get("is") == "reply":
        calls = [c | {"arguments": {}} if c["name"] in _PRIVATE and c["id"] in finished else c for c in entry["calls"]]
        return entry | {"calls": calls}
    return entry


def _without(value: Any, quotes: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: item if key in ("id", "name") else _without(item, quotes) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, quotes) for item in value]
    for quote in quotes if isinstance(value, str) else ():
        value = value.replace(quote, GONE)
    return value
