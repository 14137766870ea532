"""Waking the scheduler from its sleep, from any thread."""

import asyncio
from contextlib import suppress

GATHER = 0.05  # seconds; lets an editor finish a save, and a burst of changes become one pass


class Wakeup:
    """The event that the scheduler sleeps on. Make it on the scheduler's event loop."""

    def __init__(self) -> None:
        self.event = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def soon(self, delay: float = GATHER) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._loop.call_later, delay, self.event.set)
