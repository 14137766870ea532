"""A change: files and events that take effect together, or not at all."""

import json
from dataclasses import dataclass, field, replace
from typing import Literal

from quorum.store.audit import Event

# What to do if a person saved the file between our read and our write. "person": merge by line, and
# theirs wins a conflict. "both": keep both sides. "yield": leave their file; the owner merges later.
Clash = Literal["person", "both", "yield"]


@dataclass(frozen=True)
class Write:
    before: bytes | None
    after: bytes | None  # None removes the file
    clash: Clash = "person"
    offset: int | None = None  # for a private log: `after` is appended here


@dataclass
class Change:
    actor: str
    at: str
    unit: str = ""  # changes of one unit of work, such as a task, may share a commit
    apart: bool = False  # always a commit of its own, even under load
    subject: str = ""
    writes: dict[str, Write] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    after_seq: int = 0  # the chain's last event before these
    clone: str = ""
    queue_at: int = 0  # where it goes in the batch that waits for git

    def copy(self) -> "Change":
        return replace(self, writes=dict(self.writes), events=list(self.events))

    def dump(self) -> bytes:
        writes = {p: [_text(w.before), _text(w.after), w.clash, w.offset] for p, w in self.writes.items()}
        return json.dumps(vars(self) | {"writes": writes, "events": [vars(e) for e in self.events]}).encode()

    @classmethod
    def load(cls, data: bytes) -> "Change | None":
        """None if this is not what `dump` gives."""
        try:
            raw = json.loads(data)
            writes = {p: Write(_bytes(w[0]), _bytes(w[1]), w[2], w[3]) for p, w in raw["writes"].items()}
            return cls(**raw | {"writes": writes, "events": [Event(**event) for event in raw["events"]]})
        except (ValueError, LookupError, TypeError, AttributeError):
            return None


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode("latin-1")


def _bytes(text: str | None) -> bytes | None:
    return None if text is None else text.encode("latin-1")
