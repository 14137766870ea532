"""Whether a scheduler is running in this process, and what that means for the parts below it."""

from collections.abc import Iterator
from contextlib import contextmanager

from quorum.errors import Interrupted
from quorum.store.pause import Pause


class RunState:
    """Written by a run and its scheduler. The gate, the compactor and the handles read it."""

    def __init__(self, pause: Pause) -> None:
        self._pause = pause
        self._interruptible = False
        self.active = False  # while True, the scheduler's watcher keeps the in-memory views fresh
        self.heuristic_memory = False  # summarise with no model, whatever the settings say
        self.stopping = False

    @contextmanager
    def running(self, heuristic_memory: bool) -> Iterator[None]:
        self.active = True
        self.heuristic_memory = heuristic_memory
        self.stopping = False
        try:
            yield
        finally:
            self.active = False
            self.heuristic_memory = False

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """While the scheduler has jobs, a pause or a stop ends each of them at its next model call."""
        self._interruptible = True
        try:
            yield
        finally:
            self._interruptible = False

    def raise_if_interrupted(self) -> None:
        """The gate calls this before a model call and never after it, so that no paid reply is thrown away."""
        if self._interruptible and (self.stopping or self._pause.state()):
            raise Interrupted("The org is paused or stopping.")
