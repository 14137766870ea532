"""Changes that have taken effect and wait for git: one line each, in batches that are committed whole."""

import time
from pathlib import Path

from quorum.store import files
from quorum.store.audit import whole_lines
from quorum.store.change import Change

_GROWING = "growing"


class CommitQueue:
    """One growing batch file and any sealed ones. Callers of `end`, `add` and `seal` hold the store's lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.growing = folder / _GROWING

    def end(self) -> int:
        return files.length(self.growing)

    def add(self, change: Change, *, again: bool) -> None:
        """Write the change at its `queue_at`, without syncing. With `again`, after a crash, it may be there already."""
        line = change.dump() + b"\n"
        if not (again and files.holds(self.growing, change.queue_at, line)):
            files.write_at(self.growing, min(change.queue_at, self.end()), line, synced=False)

    def seal(self) -> None:
        """End the growing batch. Its name sorts after the others, even if the clock was set back."""
        if self.growing.exists():
            last = max(map(int, self.sealed()), default=0)
            files.move(self.growing, self._folder / f"{max(time.time_ns(), last + 1):020}")

    def sealed(self) -> list[str]:
        return [entry.name for entry in files.entries(self._folder) if entry.name.isdecimal()]

    def changes(self, batch: str) -> list[Change | None]:
        """The changes in a batch, with None for a line that cannot be read."""
        return [Change.load(line) for line in self._lines(batch)]

    def count(self) -> int:
        return sum(len(self._lines(batch)) for batch in (*self.sealed(), _GROWING))

    def empty(self) -> bool:
        return not files.entries(self._folder)

    def drop(self, batch: str) -> None:
        files.remove(self._folder / batch)

    def _lines(self, batch: str) -> list[bytes]:
        return whole_lines(files.read(self._folder / batch, 2**40) or b"").splitlines()
