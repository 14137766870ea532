"""Only a finished save counts: a file that someone is still writing is neither read nor replaced.

A save is unfinished while a process has the file open for writing. Where the system cannot tell, and where the file
looks cut short, it must also rest unchanged for a while.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from quorum.errors import BeingSaved, DamagedFile
from quorum.store import files, linux

NEW_WORK_REST = 0.3  # seconds; a script may write a new task or goal in several parts
SHORT_REST = 0.6
LONG_REST = 3.0  # for a file that is empty, much shorter or gone, while the org runs
PATIENCE = 10.0  # after this long, a save is reported like a damaged file
POLL = 0.05
MUCH_SHORTER = 0.75  # of the file's last length
FEW_BYTES = 12  # a file that lost no more than this was edited, not cut short
REMEMBERED = 4096  # files

Version = tuple[int, int, int] | None  # size, inode and time of writing; None is no file


_WAITS = ContextVar("waits_for_saves", default=True)


@contextmanager
def waiting(waits: bool) -> Iterator[None]:
    """Whether code in this block, and tasks that it starts, wait for a save or get `BeingSaved` at once.

    The scheduler's own work must not wait, since that would stop all other work. A person's command or code does.
    """
    token = _WAITS.set(waits)
    try:
        yield
    finally:
        _WAITS.reset(token)


def may_wait() -> bool:
    return _WAITS.get()


@dataclass
class _Unfinished:
    """A save that is under way. The times are by the monotonic clock."""

    began: float
    version: Version
    version_seen: float
    size_before: int | None
    known_to_last: bool = False


class Saves:
    """Tells finished saves from unfinished ones. Safe from any thread."""

    def __init__(self, org_runs: Callable[[], bool] = lambda: False) -> None:
        self._org_runs = org_runs
        self.run_began: float | None = None  # while a scheduler in this process follows the files
        self._lock = threading.RLock()
        self._last_lines: dict[str, int] = {}  # a hash of the last line of each finished version
        self._finished: dict[str, Version] = {}  # the last finished version of each file, latest last
        self._unfinished: dict[str, _Unfinished] = {}
        self._news: set[str] = set()

    def read(self, path: Path, limit: int = 64 * files.MB, size_before: int | None = None) -> bytes | None:
        """The bytes of a finished save. `size_before` is the file's last length, if this process has not read it."""
        while True:
            version = self.wait(path, size_before)
            data = files.read(path, limit)
            if _version(path) == version:
                return data

    @contextmanager
    def unchanged(self, path: Path, size_before: int | None = None) -> Iterator[None]:
        """For code that reads the file itself: raises `BeingSaved` unless the block saw one finished save."""
        version = self.wait(path, size_before)
        try:
            yield
        finally:
            if _version(path) != version:
                with self._lock:
                    self._news.add(str(path))
                raise BeingSaved(path)

    def wait(self, path: Path, size_before: int | None = None) -> Version:
        """Return once the file's present version is a finished save, or raise `BeingSaved`."""
        while True:
            version = _version(path)
            if self._is_finished(str(path), version, size_before):
                return version
            self._pause_or_raise(path)

    def wait_for_rest(self, path: Path) -> None:
        """Return once a file that looks cut short has been left alone for the longest rest, or has grown."""
        version = _version(path)
        while 0 <= files.age(path) < self.longest_rest() and version and _version(path) == version:
            self._pause_or_raise(path)
        self.wait(path)

    def wait_to_replace(self, path: Path) -> None:
        """An open file may be read while it is unchanged. If it were replaced, what is written later would be lost."""
        while _has_a_writer(str(path)):
            self._note_unfinished(str(path), _version(path), None)
            self._pause_or_raise(path)

    def is_finished(self, path: Path, size_before: int | None = None) -> bool:
        return self._is_finished(str(path), _version(path), size_before)

    def longest_rest(self) -> float:
        """With no org running, a person has finished their save before they give a command."""
        return LONG_REST if self._org_runs() else SHORT_REST

    def accept(self, path: Path, size: int = 0) -> None:
        """Note that Quorum has written `size` bytes to the file. With none, that it is gone for good."""
        version = _version(path)
        if (version[0] if version else 0) != size:  # a person is saving it already
            version = (size, 0, 0)
        self._note_finished(str(path), version)

    def under_way(self) -> list[BeingSaved]:
        """The saves that something waits for."""
        with self._lock:
            return [self._error(Path(name)) for name in self._unfinished]

    def take_news(self) -> set[str]:
        """The paths whose saves were waited for, and have finished or run out of patience since the last call."""
        with self._lock:
            waiting = dict(self._unfinished)
        for name, save in waiting.items():
            finished = self._is_finished(name, _version(name), None, asked_again=True)
            if not (finished or save.known_to_last) and self._error(Path(name)).lasting:
                save.known_to_last = True
                with self._lock:
                    self._news.add(name)
        with self._lock:
            news = self._news
            self._news = set()
        return news

    def _is_finished(self, name: str, version: Version, size_before: int | None, asked_again: bool = False) -> bool:
        known = self._finished.get(name)
        if known == version and (known or size_before is None) and not asked_again:
            return True
        with self._lock:
            save = self._unfinished.get(name)
        if known:
            size_before = known[0]
        elif save and size_before is None:
            size_before = save.size_before
        writer = _has_a_writer(name)
        rest = 0.0 if known == version and known else self._rest(name, version, size_before, writer is not None)
        rested = time.monotonic() - save.version_seen if save and save.version == version else 0
        if writer or (rest and max(rested, _age(name, version)) < rest):
            self._note_unfinished(name, version, size_before)
            return False
        self._note_finished(name, version)
        return True

    def _rest(self, name: str, version: Version, size_before: int | None, system_tells: bool) -> float:
        """How long a file with no known writer must be left alone to count as finished."""
        if version is None and size_before is None:
            return 0
        size = version[0] if version else 0
        lost = (size_before or 0) - size
        cut_short = not size or (lost > FEW_BYTES and size < MUCH_SHORTER * (size_before or 0))
        if cut_short:
            ends_as_before = size and self._last_lines.get(name, 0) == _last_line(name, size)
            return SHORT_REST if ends_as_before else self.longest_rest()
        if (lost > FEW_BYTES or not system_tells) and self._org_runs():
            return SHORT_REST
        return NEW_WORK_REST if size_before is None and self._is_new_work(name) else 0

    def _is_new_work(self, name: str) -> bool:
        appeared = self.run_began is not None and (files.modified(name) or 0) > self.run_began
        return appeared and os.path.dirname(name).endswith(("/workspace/tasks", "/workspace/goals"))

    def _note_unfinished(self, name: str, version: Version, size_before: int | None) -> None:
        now = time.monotonic()
        with self._lock:
            save = self._unfinished.setdefault(name, _Unfinished(now, version, now, size_before))
            if save.version != version:
                save.version = version
                save.version_seen = now

    def _note_finished(self, name: str, version: Version) -> None:
        last_line = _last_line(name, version[0]) if version else None
        with self._lock:
            if self._unfinished.pop(name, None):
                self._news.add(name)
            self._finished.pop(name, None)
            self._last_lines.pop(name, None)
            if version:
                self._finished[name] = version
            if last_line is not None:
                self._last_lines[name] = last_line
            if len(self._finished) > REMEMBERED:
                oldest = next(iter(self._finished))
                del self._finished[oldest]
                self._last_lines.pop(oldest, None)

    def _pause_or_raise(self, path: Path) -> None:
        error = self._error(path)
        if error.lasting or not may_wait():
            raise error
        time.sleep(POLL)

    def _error(self, path: Path) -> BeingSaved:
        save = self._unfinished.get(str(path))
        return BeingSaved(path, lasting=bool(save and time.monotonic() - save.began > PATIENCE))


def _version(path: Path | str) -> Version:
    try:
        info = os.stat(path)
    except OSError:
        return None
    return info.st_size, info.st_ino, info.st_mtime_ns


def _last_line(name: str, size: int) -> int | None:
    """A hash of the file's last line. A save that was cut short seldom ends as the whole one did."""
    with suppress(DamagedFile):
        if os.path.isfile(name):
            return hash(files.read_at(name, max(size - 1000, 0), 1000).rstrip().rpartition(b"\n")[2])
    return None


def _age(name: str, version: Version) -> float:
    """Seconds since the file was written. For a file that is gone, since its folder changed."""
    while version is None and not os.path.exists(name):
        name = os.path.dirname(name)
    return files.age(name)


def _has_a_writer(name: str) -> bool | None:
    """Most writers close the file at once, as does a child process that inherited it from Quorum."""
    writer = linux.is_open_for_writing(name)
    while writer and 0 <= files.age(name) < 0.02 and os.path.exists(name):
        before = _version(name)
        time.sleep(0.002)
        if _version(name) != before:
            return True
        writer = linux.is_open_for_writing(name)
    return writer
