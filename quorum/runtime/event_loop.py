"""Models belong to one event loop at a time. While the scheduler runs, other threads' calls go to its loop."""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from concurrent.futures import CancelledError
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TypeVar

from quorum.errors import QuorumError
from quorum.models.gate import Interrupted

T = TypeVar("T")
GRACE = 2  # seconds, for calls under way when the scheduler stops
_STOPPED = "The org was paused or stopped before this was finished. Try again when it runs."


class SharedEventLoop:
    def __init__(self) -> None:
        self._models, self._door = threading.RLock(), threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    @contextmanager
    def turn(self) -> Iterator["SharedEventLoop | None"]:
        """Gives None once the models are this thread's; or, if the scheduler has them, something to `run` work."""
        while not self._models.acquire(timeout=0.02):
            if self._loop:
                yield self
                return
        try:
            yield None
        finally:
            self._models.release()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        with self._door:
            if self._loop is None:
                work.close()
                raise QuorumError(_STOPPED)
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
            self._loop.call_soon_threadsafe(self._follow, work)
        try:
            return future.result()
        except (CancelledError, Interrupted):
            raise QuorumError(_STOPPED) from None

    @asynccontextmanager
    async def welcome(self) -> AsyncIterator[None]:
        """Take work on the running loop. None of it outlives the block, so the models can then be closed."""
        self._loop = asyncio.get_running_loop()
        try:
            yield
        finally:
            with self._door:
                self._loop = None
            await asyncio.sleep(0)  # work that was just handed over becomes a task
            if tasks := set(self._tasks):
                await asyncio.wait(tasks, timeout=GRACE)
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    def _follow(self, work: object) -> None:
        for task in asyncio.all_tasks():
            if task.get_coro() is work:
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
