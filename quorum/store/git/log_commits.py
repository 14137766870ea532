"""How the audit log gets into history: along with work where it can, and else in a commit of its own."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from quorum.store import files
from quorum.store.audit import Event, parse, whole_lines
from quorum.store.git.commits import BOOKKEEPING_WAITS, ROUTINE, Contents
from quorum.store.git.repository import Blob, Commit
from quorum.store.git.tracking import AUDIT, OPERATOR, RUNTIME

MOST_LISTED = 20  # events in a commit's message


class UncommittedLog:
    """The segments that extend their committed version. An edited one is left out, so git keeps the evidence."""

    def __init__(self, root: Path, tip: Mapping[str, Blob]) -> None:
        self._tip = tip
        self.contents: Contents = {}
        for entry in files.entries(root / AUDIT):
            blob = tip.get(AUDIT + entry.name)
            if entry.name.endswith(".jsonl") and (blob is None or files.length(entry.path) > blob.size):
                data = whole_lines(files.read(Path(entry.path)) or b"")
                if blob is None or (len(data) > blob.size and blob.starts(data)):
                    self.contents[AUDIT + entry.name] = data

    @property
    def due_at(self) -> datetime:
        """When these events get a commit, if no work has taken them along by then."""
        with suppress(ValueError, IndexError):
            if not any(event.type == "audit.rewound" for event in self._events):
                return datetime.fromisoformat(self._events[0].at).astimezone(UTC) + BOOKKEEPING_WAITS
        return datetime.min.replace(tzinfo=UTC)

    def added_to(self, commits: list[Commit]) -> list[Commit]:
        """The commits, with the log in the last.

        An agent's commit never makes a segment: once that has grown, git could not revert the commit.
        """
        new = {name: data for name, data in self.contents.items() if name not in self._tip}
        if commits:
            commits[-1].contents |= {name: data for name, data in self.contents.items() if name not in new}
        if not new:
            return commits
        carrier = next((commit for commit in commits if commit.authors in ([OPERATOR], [RUNTIME])), None)
        if carrier is None:
            return [Commit([RUNTIME], commits[0].at, ["Begin a new file of the audit log"], new), *commits]
        carrier.contents |= new
        return commits

    def own_commit(self, now: str) -> Commit:
        """A commit that is named after the last event that a person would care about."""
        named = [event for event in self._events if event.type not in ROUTINE]
        named = named or [event for event in self._events[-1:] if event.type == "org.stopped"]
        if not named:
            return Commit([RUNTIME], now, ["Bring the audit log up to date"], self.contents)
        *earlier, last = named[-MOST_LISTED:]
        return Commit([last.actor], now, [event.text for event in (last, *earlier)], self.contents)

    @cached_property
    def _events(self) -> list[Event]:
        events = []
        for name, data in self.contents.items():
            committed = self._tip[name].size if name in self._tip else 0
            events += [parse(line, "") for line in (data or b"")[committed:].splitlines()]
        return list(filter(None, events))
