"""Locks between processes. The system releases them when their holder dies."""

import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quorum.errors import CannotWrite, QuorumError
from quorum.store import files

if TYPE_CHECKING:
    from filelock import BaseFileLock

PATIENCE = 120


def _file_lock(path: Path) -> "BaseFileLock":
    from filelock import FileLock

    files.make_folder(path.parent)
    return FileLock(path, thread_local=False)


def _acquire(lock: "BaseFileLock", seconds: float) -> bool:
    try:
        lock.acquire(timeout=seconds, poll_interval=0.002)
    except TimeoutError:
        return False
    except OSError as error:
        raise CannotWrite(f"Cannot take the lock {lock.lock_file}: {error.strerror}.") from error
    return True


class Lock:
    """Re-entrant, for short stretches of work. Never `await` while holding it."""

    def __init__(self, path: Path, on_enter: Callable[[], None] = lambda: None) -> None:
        self._path, self._on_enter = path, on_enter
        self._threads = threading.RLock()

    @cached_property
    def _processes(self) -> "BaseFileLock":
        return _file_lock(self._path)

    def __enter__(self) -> None:
        self._threads.acquire()
        try:
            if not _acquire(self._processes, PATIENCE):
                raise QuorumError(f"Another Quorum process has held {self._path} for {PATIENCE} seconds.")
        except BaseException:
            self._threads.release()
            raise
        try:
            if self._processes.lock_counter == 1:
                self._on_enter()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        self._processes.release()
        self._threads.release()


class Claim:
    """Held for as long as a process does a job, so that others can tell whether it is alive."""

    def __init__(self, path: Path) -> None:
        self._path, self._note = path.with_name(path.name + ".lock"), path.with_name(path.name + ".json")
        self._held: BaseFileLock | None = None

    def take(self, **about: str) -> bool:
        lock = _file_lock(self._path)
        # A short wait, because `holder` takes the lock for an instant to test it.
        if not _acquire(lock, 0.1):
            return False
        self._held = lock
        files.write(self._note, json.dumps({"pid": os.getpid(), "host": os.uname().nodename, **about}).encode())
        return True

    def release(self) -> None:
        if self._held:
            self._note.unlink(missing_ok=True)
            self._held.release()
            self._held = None

    def discard(self) -> None:
        """Release a claim whose name will not be used again, and leave no file behind."""
        self.release()
        self._note.unlink(missing_ok=True)
        self._path.unlink(missing_ok=True)

    def holder(self) -> dict[str, Any] | None:
        """What the living holder said of itself, or None."""
        note = files.read(self._note)
        if note is None:
            return None
        lock = _file_lock(self._path)
        if _acquire(lock, 0):
            lock.release()
            return None
        with suppress(ValueError):
            return dict(json.loads(note))
        return {"pid": "?", "host": "?"}
