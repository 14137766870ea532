"""Taking forgotten private context out of an agent's stored sessions."""

import json
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

from quorum.knowledge.operations import OPERATIONS
from quorum.knowledge.shapes import Item
from quorum.store import RUNTIME, Store, files

GONE = "[forgotten]"
SHORTEST_QUOTE = 12  # a shorter statement, such as "yes", would match words that never came from it
_PROSE = {"text", "summary", "recent", "arguments", "calls"}


def redact(store: Store, agent: str, items: Sequence[Item]) -> None:
    """A turn under way keeps its own copy until it ends, and writes none of it again."""
    private = {name for name, operation in OPERATIONS.items() if operation.private}
    quotes = [item.statement for item in items if len(item.statement) >= SHORTEST_QUOTE]
    marks = [json.dumps(text)[1:-1].encode() for text in (*(item.context_id for item in items), *quotes)]
    sessions = store.private / "sessions"
    # Open ones first: one that closes meanwhile is then found among the closed.
    for folder in (sessions, sessions / "closed"):
        for path in [Path(entry.path) for entry in files.entries(folder) if entry.name.endswith(".jsonl")]:
            with store.change(RUNTIME):
                data = store.read_bytes(path) or b""
                if _of(agent, data) and any(mark in data for mark in marks):
                    store.write_bytes(path, b"".join(_line(line, private, quotes) for line in data.splitlines()))


def _of(agent: str, data: bytes) -> bool:
    try:
        return bool(json.loads(data.partition(b"\n")[0])["agent"] == agent)
    except (ValueError, KeyError, TypeError):
        return True  # whose it is cannot be told


def _line(line: bytes, private: Container[str], quotes: list[str]) -> bytes:
    """Every private call is blanked, since a query or a cut result may hold just a part of a statement."""
    try:
        entry = dict(json.loads(line))
    except (ValueError, TypeError):
        return b""
    if entry.get("is") == "open":
        entry["redacted"] = True  # a provider would reject the edited history, so it is reopened before the next step
    if entry.get("is") == "result" and entry.get("name") in private:
        entry |= {"arguments": {}, "text": GONE}
    if entry.get("is") == "reply":
        calls = [call | {"arguments": {}} if call["name"] in private else call for call in entry["calls"]]
        # The provider's own blocks hold the arguments again, and the thinking that led to them.
        entry |= {"calls": calls, "raw": []}
    entry |= {key: _without(value, quotes) for key, value in entry.items() if key in _PROSE}
    return json.dumps(entry).encode() + b"\n"


def _without(value: Any, quotes: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, quotes) if key not in ("id", "name") else item for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, quotes) for item in value]
    for quote in quotes if isinstance(value, str) else ():
        value = value.replace(quote, GONE)
    return value
