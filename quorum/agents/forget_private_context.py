"""Taking forgotten private context out of an agent's stored sessions."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from quorum.agents.brain_folders import erase_brain_folder
from quorum.json_types import Json
from quorum.knowledge.operations import OPERATIONS
from quorum.knowledge.schemas import Item
from quorum.store import RUNTIME, Store, files

PLACEHOLDER = "[forgotten]"
SHORTEST_QUOTE = 12  # a shorter statement, such as "yes", would match words that never came from it
_PRIVATE = {name for name, operation in OPERATIONS.items() if operation.private}
_PROSE = {"text", "summary", "recent", "arguments", "calls"}


def redact(store: Store, agent: str, items: Sequence[Item]) -> None:
    """Remove `items` from the agent's sessions.

    A turn under way keeps its own copy in memory until it ends, but does not write that copy again.
    """
    quotes = [item.statement for item in items if len(item.statement) >= SHORTEST_QUOTE]
    sessions = store.private / "sessions"
    # Open sessions first, so that one that closes meanwhile is found among the closed.
    for folder in (sessions, sessions / "closed"):
        paths = [Path(entry.path) for entry in files.entries(folder) if entry.name.endswith(".jsonl")]
        for path in paths:
            with store.change(RUNTIME):
                data = store.read_bytes(path) or b""
                if not _may_hold_private(agent, data):
                    continue
                clean = _redacted(data, quotes)
                if clean != data:
                    erase_brain_folder(store, path.stem)  # a coding agent's own session cannot be edited
                    store.write_bytes(path, clean)


def _may_hold_private(agent: str, session: bytes) -> bool:
    """Whether the session may hold the agent's private context: only if it was offered a private tool."""
    first_line = session.partition(b"\n")[0]
    owner = _entry(first_line).get("agent", agent)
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
    clean = [_entry_without_quotes(entry, quotes) for entry in clean]
    # Calls that were blanked in mid-turn count too: the turn went on thinking about them.
    used = any(entry.get("is") == "result" and entry["name"] in _PRIVATE for entry in entries)
    if clean == entries and all(entries) and not used:
        return session
    # The provider's raw blocks repeat the arguments and the thinking that led to them, so they are dropped. The
    # provider would reject the edited history, so `redacted` has the session reopened before its next step.
    edits: dict[str, Json] = {"open": {"redacted": True}, "reply": {"raw": []}}
    edited = [entry | edits.get(entry.get("is", ""), {}) for entry in clean]
    return b"".join(json.dumps(entry).encode() + b"\n" for entry in edited)


def _blanked(entry: Json, finished: set[str]) -> Json:
    """Blank every finished private call: a query, a refused call or a cut result may hold part of a statement."""
    if entry.get("is") == "result" and entry["name"] in _PRIVATE:
        return entry | {"arguments": {}, "text": PLACEHOLDER}
    if entry.get("is") == "reply":
        calls = []
        for call in entry["calls"]:
            blank = call["name"] in _PRIVATE and call["id"] in finished
            calls.append(call | {"arguments": {}} if blank else call)
        return entry | {"calls": calls}
    return entry


def _entry_without_quotes(entry: Json, quotes: list[str]) -> Json:
    prose_keys = _PROSE & entry.keys()
    return entry | {key: _without_quotes(entry[key], quotes) for key in prose_keys}


def _without_quotes(value: Any, quotes: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: item if key in ("id", "name") else _without_quotes(item, quotes) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_quotes(item, quotes) for item in value]
    if isinstance(value, str):
        for quote in quotes:
            value = value.replace(quote, PLACEHOLDER)
    return value
