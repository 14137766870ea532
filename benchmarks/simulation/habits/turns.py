"""Taking turns between the person's thread and the org's scheduler."""

import threading
from collections.abc import Callable

LONGEST_PAUSE = 0.25  # seconds; less than a file that looks cut short must rest


class Turns:
    """Runs an act on a thread of its own. The scheduler stands at an event while the person acts.

    In the act's pause the org goes on, until it has had `events` more events or has waited for LONGEST_PAUSE.
    """

    def __init__(self, events: int) -> None:
        self._events_left = events
        self._changed = threading.Condition()
        self._acting = False
        self._org_is_up = False
        self._thread: threading.Thread | None = None
        self._error: Exception | None = None
        self.finished = False

    @property
    def begun(self) -> bool:
        return self._thread is not None

    def begin(self, act: Callable[[], None]) -> None:
        """Returns once the act has paused or ended."""
        self._acting = True
        self._thread = threading.Thread(target=self._act, args=(act,), name="person")
        self._thread.start()
        with self._changed:
            self._changed.wait_for(lambda: not self._acting)

    def pause(self) -> None:
        """For the person's thread."""
        with self._changed:
            self._acting = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._org_is_up)
            self._changed.wait_for(lambda: self._acting, LONGEST_PAUSE)
            self._acting = True

    def org_starts(self) -> None:
        with self._changed:
            self._org_is_up = True
            self._changed.notify_all()

    def org_had_an_event(self) -> None:
        with self._changed:
            if self.begun and not self.finished:
                self._events_left -= 1
                self._acting = self._acting or self._events_left <= 0
                self._changed.notify_all()
                self._changed.wait_for(lambda: not self._acting)

    def end(self) -> None:
        """Let the act finish now, and raise what it raised."""
        self._events_left = 0
        self.org_starts()
        self.org_had_an_event()
        if self._thread:
            self._thread.join()
        if self._error:
            raise self._error

    def _act(self, act: Callable[[], None]) -> None:
        try:
            act()
        except Exception as error:
            self._error = error
        with self._changed:
            self.finished = True
            self._acting = False
            self._changed.notify_all()
