"""Changes that have taken effect and wait for git: one line each, in batches."""

import json
import time
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from quorum.store import files
from quorum.store.audit import whole_lines
from quorum.store.change import Change
from quorum.store.git.commits import Entry

_GROWING = "growing"


@dataclass
class _Progress:
    """The tickets of the committed changes in batches that also hold uncommitted ones."""

    committed: list[str] = field(default_factory=list)
    marker: str = ""  # of commits that were about to be made
    marked: list[str] = field(default_factory=list)  # the changes in those


class CommitQueue:
    """One growing batch file and any sealed ones. A change's ticket is `BATCH:LINE`.

    Callers of `end`, `add` and `seal` hold the store's lock. Callers of `waiting` and what follows it hold history's.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.growing = folder / _GROWING
        self._progress_file = folder / ".progress"
        self._loaded: dict[str, list[Change | None]] = {}  # by sealed batch, with None for a line that cannot be read

    def end(self) -> int:
        return files.length(self.growing)

    def add(self, change: Change, *, again: bool) -> None:
        """Write the change at its `queue_at`, without syncing. With `again`, after a crash, it may be there already."""
        line = change.dump() + b"\n"
        if not (again and files.holds(self.growing, change.queue_at, line)):
            files.write_at(self.growing, min(change.queue_at, self.end()), line, synced=False)

    def seal(self) -> str:
        """End the growing batch, if any, and return its name. That sorts last, even if the clock was set back."""
        if not self.growing.exists():
            return ""
        last = max(map(int, self.sealed()), default=0)
        name = f"{max(time.time_ns(), last + 1):020}"
        files.move(self.growing, self._folder / name)
        return name

    def sealed(self) -> list[str]:
        return [entry.name for entry in files.entries(self._folder) if entry.name.isdecimal()]

    def count(self) -> int:
        batches = (*self.sealed(), _GROWING)
        committed = [ticket for ticket in self._progress().committed if ticket.partition(":")[0] in batches]
        return sum(len(self._lines(batch)) for batch in batches) - len(committed)

    def empty(self) -> bool:
        return not files.entries(self._folder)

    def waiting(self) -> list[Entry]:
        """The readable changes in the sealed batches that are not committed, oldest first."""
        self._loaded = {
            batch: self._loaded.get(batch) or list(map(Change.load, self._lines(batch))) for batch in self.sealed()
        }
        committed = set(self._progress().committed)
        return [entry for batch in self._loaded for entry in self._entries(batch) if entry.ticket not in committed]

    def has_unreadable(self) -> bool:
        return any(change is None for changes in self._loaded.values() for change in changes)

    def marker_for(self, tickets: list[str], *, all_that_wait: bool) -> str:
        """A value for the commits of these changes to carry, by which `recover` knows after a crash that they exist."""
        if all_that_wait:
            return max(self._loaded, default="")
        marker = f"{time.time_ns():020}-part"
        if tickets:
            self._save(_Progress(self._progress().committed, marker, tickets))
        return marker

    def finish(self, tickets: Iterable[str]) -> None:
        """Note that these changes are committed, and remove each batch that holds no others."""
        before = self._progress()
        committed = {*before.committed, *tickets}
        whole = [batch for batch in self._loaded if all(entry.ticket in committed for entry in self._entries(batch))]
        after = _Progress(sorted(ticket for ticket in committed if ticket.partition(":")[0] in self._loaded))
        if len(whole) < len(self._loaded) and after != before:
            self._save(after)
        for batch in whole:  # in order: the last is what shows, after a crash, that the others are done
            files.remove(self._folder / batch)
            del self._loaded[batch]
        if not self._loaded:
            files.remove(self._progress_file)

    def recover(self, markers: Container[str]) -> None:
        """A crash between committing and `finish` must not commit twice. `markers` are those of the latest commits."""
        progress = self._progress()
        last_whole = max((batch for batch in self.sealed() if batch in markers), default="")
        tickets = [entry.ticket for entry in self.waiting() if entry.batch <= last_whole]
        if progress.marker in markers:
            tickets += progress.marked
        if tickets:
            self.finish(tickets)

    def _entries(self, batch: str) -> list[Entry]:
        return [Entry(change, f"{batch}:{line}") for line, change in enumerate(self._loaded[batch]) if change]

    def _progress(self) -> _Progress:
        with suppress(ValueError, TypeError):
            return _Progress(**json.loads(files.read(self._progress_file) or b"{}"))
        return _Progress()

    def _save(self, progress: _Progress) -> None:
        files.write(self._progress_file, json.dumps(asdict(progress)).encode())

    def _lines(self, batch: str) -> list[bytes]:
        return whole_lines(files.read(self._folder / batch, 2**40) or b"").splitlines()
