"""Starting the scheduler: one per org, and only on a model that can be used."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from quorum.errors import QuorumError
from quorum.runtime.runtime import Parts
from quorum.scheduler import notifications
from quorum.scheduler.housekeeping import Upkeep
from quorum.scheduler.scheduler import Scheduler, Until
from quorum.store import RUNTIME, Event
from quorum.store.events import Tail
from quorum.store.pause import Pause
from quorum.triggers.firing import Triggers


class AlreadyRunning(QuorumError):
    """Another process is this org's scheduler."""


class Run:
    def __init__(self, parts: Parts, until: Until, on_event: Callable[[Event], None] | None, heuristic: bool) -> None:
        self._parts, self._until, self._heuristic = parts, until, heuristic
        self._observers = [on_event] if on_event else []
        self._scheduler: Scheduler | None = None
        self._stopped = False

    def stop(self) -> None:
        self._stopped = True
        if self._scheduler:
            self._scheduler.stop()

    async def go(self) -> None:
        parts, runtime, claim = self._parts.fresh(), self._parts.runtime, self._parts.store.claim("scheduler")
        if not claim.take(since=parts.store.now()):
            who = claim.holder() or {}
            raise AlreadyRunning(
                f"This org is already running: process {who.get('pid', '?')} on {who.get('host', '?')} has held "
                f"the lock since {who.get('since', '?')}. Stop that one, or follow it with `quorum audit --follow`."
            )
        try:
            parts.config.news.clear()
            parts.watched, runtime.compactor.heuristic = True, self._heuristic
            async with runtime.guests.welcome():
                await self._schedule()
        finally:
            parts.watched = runtime.compactor.heuristic = False
            try:
                parts.store.history.close()
            finally:
                claim.release()

    async def _schedule(self) -> None:
        parts, runtime = self._parts, self._parts.runtime
        if "" in parts.config.problems:
            raise parts.config.problems[""]
        parts.providers.check(self._heuristic)
        upkeep = Upkeep(parts.store, parts.config, parts.board, runtime.inboxes, parts.memories, runtime.compactor)
        upkeep.chores.append(runtime.knowing.contexts.sweep)
        triggers, messenger = Triggers(runtime.desk), notifications.Notifier(parts.store, parts.config)
        observers, sources = [*self._observers, messenger.observe], [*runtime.sources, triggers.survey]
        self._scheduler = scheduler = Scheduler(runtime.desk, runtime.gate, upkeep, self._until, observers, sources)
        parts.providers.progress = lambda line: scheduler.notice("model.loading", line)
        scheduler.announce("org.running", f"{parts.config.settings.org.name} runs on {parts.providers.describe()}")
        if parts.config.settings.notify.urls and not notifications.installed():
            scheduler.announce("notify.degraded", notifications.NO_EXTRA)
        parts.store.history.start()
        runtime.library.embed_in_background(map(parts.memories.of, parts.config.agents))
        with _stopped_by_signals(scheduler.stop):
            try:
                await self._work(scheduler, triggers)
            except Exception as error:
                # Told from here and not from the log, which a full disk would keep the news out of.
                if Pause(parts.store).state().get("by") != RUNTIME:
                    messenger.tell(f"The org has stopped. {error}")
                raise
            finally:
                await self._flush(messenger)

    async def _work(self, scheduler: Scheduler, triggers: Triggers) -> None:
        if self._until.bounded and not (self._until.only or Pause(self._parts.store).state()):
            await triggers.settle()
        lookout = asyncio.create_task(triggers.look_out(scheduler.poke))
        try:
            if not self._stopped:
                await scheduler.run()
        finally:
            lookout.cancel()

    async def _flush(self, messenger: notifications.Notifier) -> None:
        """The scheduler has ended, so a failure to send is passed to the feed from here."""
        tail = Tail(self._parts.store.audit)
        await messenger.flush()
        for event in tail.new():
            for observer in self._observers:
                observer(event)


@contextmanager
def _stopped_by_signals(stop: Callable[[], None]) -> Iterator[None]:
    main, loop = threading.current_thread() is threading.main_thread(), asyncio.get_running_loop()
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if main}
    for number in before:
        loop.add_signal_handler(number, stop)
    try:
        yield
    finally:
        for number, handler in before.items():
            loop.remove_signal_handler(number)
            signal.signal(number, handler)
