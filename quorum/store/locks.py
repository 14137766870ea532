"""Locks between processes. The system releases them when their holder dies."""

import fcntl
import json
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quorum.errors import CannotWrite, QuorumError
from quorum.store import files

if TYPE_CHECKING:
    from filelock import BaseFileLock

TIMEOUT = 120  # seconds to wait for another process's lock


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
    """A re-entrant lock between threads and processes, for short stretches of work. Never `await` while holding it.

    Every change takes one, so this calls `flock` itself: filelock's bookkeeping would cost more than the change.
    """

    def __init__(
        self, path: Path, on_enter: Callable[[], None] = lambda: None, on_missing: Callable[[], None] = lambda: None
    ) -> None:
        self._path = path
        self._on_enter = on_enter
        self._on_missing = on_missing
        self._thread_lock = threading.RLock()
        self._depth = 0
        self._descriptor = -1

    def __enter__(self) -> None:
        self._thread_lock.acquire()
        self._depth += 1
        if self._depth > 1:
            return
        try:
            self._flock()
            self._on_enter()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        try:
            if not self._depth and self._descriptor >= 0:
                descriptor = self._descriptor
                self._descriptor = -1
                with suppress(OSError):  # a child between fork and exec shares the file, so closing is not enough
                    fcntl.flock(descriptor, fcntl.LOCK_UN)
                os.close(descriptor)
        finally:
            self._thread_lock.release()

    def _flock(self) -> None:
        try:
            try:
                self._descriptor = os.open(self._path, os.O_RDWR)
            except FileNotFoundError:
                self._on_missing()
                files.make_folder(self._path.parent)
                self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            deadline = time.monotonic() + TIMEOUT
            while time.monotonic() < deadline:
                try:
                    return fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    time.sleep(0.002)
        except OSError as error:
            raise CannotWrite(f"Cannot take the lock {self._path}: {error.strerror}.") from error
        raise QuorumError(f"Another Quorum process has held {self._path} for {TIMEOUT} seconds.")


class Claim:
    """A lock that a process holds for as long as it does a job, so that others can tell whether it is alive."""

    def __init__(self, path: Path) -> None:
        self._path = path.with_name(path.name + ".lock")
        self._holder_file = path.with_name(path.name + ".json")
        self._held: BaseFileLock | None = None

    def take(self, **about: str) -> bool:
        lock = _file_lock(self._path)
        # A short wait, because `holder` takes the lock for an instant to test it.
        if not _acquire(lock, 0.1):
            return False
        self._held = lock
        holder = {"pid": os.getpid(), "host": os.uname().nodename, **about}
        files.write(self._holder_file, json.dumps(holder).encode())
        return True

    def release(self) -> None:
        if self._held:
            self._holder_file.unlink(missing_ok=True)
            self._held.release()
            self._held = None

    def discard(self) -> None:
        """Release a claim whose name will not be used again, and leave no file behind."""
        self.release()
        self._holder_file.unlink(missing_ok=True)
        self._path.unlink(missing_ok=True)

    def holder(self) -> dict[str, Any] | None:
        """The details that the holding process gave to `take`, with its pid and host. None if no process holds it."""
        details = files.read(self._holder_file)
        if details is None:
            return None
        lock = _file_lock(self._path)
        if _acquire(lock, 0):
            lock.release()
            return None
        with suppress(ValueError):
            return dict(json.loads(details))
        return {"pid": "?", "host": "?"}
