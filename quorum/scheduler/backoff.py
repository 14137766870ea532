"""How long a job that failed must wait before it runs again. Nothing here touches the disk."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from quorum.clock import SystemClock
from quorum.models.contract import PassingFault
from quorum.store import Event
from quorum.work.work_key import WorkKey, WorkKind

DAY = 86_400
UNTIL_MENDED = 60  # seconds; the wait ends sooner if a file changes
LONGEST_OWN_DELAY = 900  # seconds, after a provider's fault; the provider may ask for longer
_CHARGED_KINDS: tuple[WorkKind, ...] = ("task", "goal", "meeting")


@dataclass(frozen=True)
class Backoff:
    """The wait of one job."""

    until: datetime
    tries: int  # with 0, the wait also ends when a file changes
    cause: str  # empty for a damaged file, which waits for a person and so is no failure of the run
    passing: bool = False  # a provider's fault, which a bounded run waits out if the wait is short


class Backoffs:
    """The jobs that may not run again yet."""

    def __init__(self, clock: SystemClock) -> None:
        self._clock = clock
        self._waits: dict[WorkKey, Backoff] = {}
        self._attempting: set[WorkKey] = set()

    @contextmanager
    def attempt(self, key: WorkKey) -> Iterator[None]:
        self._attempting.add(key)
        try:
            yield
        finally:
            self._attempting.discard(key)

    def after_success(self, key: WorkKey) -> None:
        self._waits.pop(key, None)

    def after_provider_fault(self, key: WorkKey, fault: PassingFault) -> float:
        """Returns the seconds to wait, which double with each try."""
        tries = self._tries(key) + 1
        delay = max(min(fault.retry_after, DAY), min(5 * 2.0 ** min(tries - 1, 20), LONGEST_OWN_DELAY))
        self._waits[key] = Backoff(self._in(delay), tries, str(fault), passing=True)
        return delay

    def after_problem(self, key: WorkKey, cause: str) -> None:
        """For something that only the operator can mend."""
        self._waits[key] = Backoff(self._in(UNTIL_MENDED), 0, cause)

    def after_crash(self, key: WorkKey, cause: str) -> None:
        tries = self._tries(key) + 1
        self._waits[key] = Backoff(self._in(min(60 * 2**tries, DAY)), tries, cause)

    def after_edit(self) -> None:
        """A person may have mended what the jobs with a problem were waiting for."""
        self._waits = {key: backoff for key, backoff in self._waits.items() if backoff.tries}

    def observe(self, event: Event) -> None:
        """A job that got a reply starts its back-off afresh, or a long turn would add up faults that had passed."""
        if event.type == "clock.jumped":
            self._waits = {}
        if event.type != "model.called":
            return
        for kind in _CHARGED_KINDS:
            key = WorkKey(kind, str(event.data.get(kind)))
            if key in self._attempting and key in self._waits and self._waits[key].passing:
                del self._waits[key]

    def keep_only(self, keys: Container[WorkKey]) -> None:
        self._waits = {key: backoff for key, backoff in self._waits.items() if key in keys}

    def waiting(self) -> dict[WorkKey, datetime]:
        """When each job that must still wait may run again."""
        now = self._clock.now()
        return {key: backoff.until for key, backoff in self._waits.items() if backoff.until > now}

    def causes(self) -> list[str]:
        """Why work that should have run has not."""
        return [backoff.cause for backoff in self._waits.values() if backoff.cause]

    def retries_within(self, seconds: float) -> bool:
        """Whether a job that met a provider's fault will be tried again that soon."""
        soon = self._in(seconds)
        return any(backoff.passing and backoff.cause and backoff.until <= soon for backoff in self._waits.values())

    def _tries(self, key: WorkKey) -> int:
        return self._waits[key].tries if key in self._waits else 0

    def _in(self, seconds: float) -> datetime:
        return self._clock.now() + timedelta(seconds=seconds)
