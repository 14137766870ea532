"""Starting the scheduler: one per org, and only on a model that can be used."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from quorum.errors import QuorumError
from quorum.runtime.runtime import Runtime
from quorum.scheduler import notifications
from quorum.scheduler.housekeeping import Housekeeping
from quorum.scheduler.scheduler import Scheduler, Until
from quorum.store import RUNTIME, Event
from quorum.store.events import Tail
from quorum.store.pause import Pause
from quorum.triggers.firing import TriggerFiring


class AlreadyRunning(QuorumError):
    """Another process is this org's scheduler."""


class Run:
    def __init__(
        self, runtime: Runtime, until: Until, on_event: Callable[[Event], None] | None, heuristic: bool
    ) -> None:
        self._runtime, self._until, self._heuristic = runtime, until, heuristic
        self._observers = [on_event] if on_event else []
        self._scheduler: Scheduler | None = None
        self._stopped = False

    def stop(self) -> None:
        self._stopped = True
        if self._scheduler:
            self._scheduler.stop()

    async def go(self) -> None:
        runtime, services, claim = self._runtime.fresh(), self._runtime.services, self._runtime.store.claim("scheduler")
        if not claim.take(since=runtime.store.now()):
            who = claim.holder() or {}
            raise AlreadyRunning(
                f"This org is already running: process {who.get('pid', '?')} on {who.get('host', '?')} has held "
                f"the lock since {who.get('since', '?')}. Stop that one, or follow it with `quorum audit --follow`."
            )
        try:
            runtime.config.news.clear()
            runtime.watched, services.compactor.heuristic = True, self._heuristic
            async with services.event_loop.welcome():
                await self._schedule()
        finally:
            runtime.watched = services.compactor.heuristic = False
            try:
                runtime.store.history.close()
            finally:
                claim.release()

    async def _schedule(self) -> None:
        runtime, services = self._runtime, self._runtime.services
        if "" in runtime.config.problems:
            raise runtime.config.problems[""]
        runtime.providers.check(self._heuristic)
        housekeeping = Housekeeping(
            runtime.store, runtime.config, runtime.board, services.inboxes, runtime.memories, services.compactor
        )
        housekeeping.chores.append(services.knowing.contexts.sweep)
        triggers, messenger = TriggerFiring(services.dispatcher), notifications.Notifier(runtime.store, runtime.config)
        observers, sources = [*self._observers, messenger.observe], [*services.sources, triggers.add_due_work]
        self._scheduler = scheduler = Scheduler(
            services.dispatcher, services.gate, housekeeping, self._until, observers, sources
        )
        runtime.providers.progress = lambda line: scheduler.announce_from_thread("model.loading", line)
        scheduler.announce("org.running", f"{runtime.config.settings.org.name} runs on {runtime.providers.describe()}")
        if runtime.config.settings.notify.urls and not notifications.installed():
            scheduler.announce("notify.degraded", notifications.NO_EXTRA)
        runtime.store.history.start()
        services.recall.embed_in_background(map(runtime.memories.of, runtime.config.agents))
        with _stopped_by_signals(scheduler.stop):
            try:
                await self._work(scheduler, triggers)
            except Exception as error:
                # Told from here and not from the log, which a full disk would keep the news out of.
                if Pause(runtime.store).state().get("by") != RUNTIME:
                    messenger.tell(f"The org has stopped. {error}")
                raise
            finally:
                await self._flush(messenger)

    async def _work(self, scheduler: Scheduler, triggers: TriggerFiring) -> None:
        if self._until.bounded and not (self._until.only or Pause(self._runtime.store).state()):
            await triggers.settle()
        lookout = asyncio.create_task(triggers.look_out(scheduler.poke))
        try:
            if not self._stopped:
                await scheduler.run()
        finally:
            lookout.cancel()

    async def _flush(self, messenger: notifications.Notifier) -> None:
        """The scheduler has ended, so a failure to send is passed to the feed from here."""
        tail = Tail(self._runtime.store.audit)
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
