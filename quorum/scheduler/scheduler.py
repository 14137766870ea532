"""The long-lived loop: look at what changed, start what can run, and sleep until there is cause."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from quorum.errors import CannotWrite, DamagedFile, QuorumError
from quorum.event_types import EventType
from quorum.models.budget import BudgetReached
from quorum.models.contract import LastingFault, PassingFault
from quorum.models.gate import Gate, Interrupted
from quorum.scheduler.housekeeping import Housekeeping
from quorum.scheduler.job_queue import JobQueue
from quorum.scheduler.watcher import Watcher
from quorum.store import RUNTIME, Event
from quorum.store.crash_log import log_crash
from quorum.store.events import Tail
from quorum.store.pause import Pause
from quorum.work.dispatcher import Dispatcher, DueWork, Job

RESCAN, BLIND_RESCAN, HEARTBEAT = 60, 1, 15  # seconds
SWEEP = 900  # between looks at every tracked file, for a hand edit that the watcher missed
GATHER = 0.05  # lets an editor finish a save, and a burst of changes become one pass
LONG_LINE, PASS_SHARE, LONGEST_REST = 20, 0.02, 0.8  # jobs; the share of time that passes may then take; seconds
GRACE = 2  # for calls in flight when the org is told to stop
TYPING = 20  # before an answer in a request that is still `open` is taken as complete
WORTH_WAITING = 20  # the longest back-off that `until_idle` sits through
_IDLE = 'Nothing is left to do. Give the org work with `quorum goal add "..."` or `quorum task add "..."`.'


@dataclass(frozen=True)
class Until:
    """When a run ends. By default, only when it is stopped."""

    idle: bool = False
    cycles: int | None = None  # in one cycle, each agent with work takes one turn
    only: str = ""  # the key of the one job that may run

    @property
    def bounded(self) -> bool:
        return self.idle or self.cycles is not None


@dataclass(frozen=True)
class Backoff:
    """A job that may not run again yet."""

    until: datetime
    tries: int  # with 0, it also ends when a file changes
    cause: str = ""  # empty for a damaged file, which waits for a person and so is no failure of the run
    passing: bool = False  # a provider's fault, which a bounded run waits out if it is short


@dataclass
class Scheduler:
    dispatcher: Dispatcher
    gate: Gate
    housekeeping: Housekeeping
    until: Until
    observers: Sequence[Callable[[Event], None]] = ()
    sources: Sequence[Callable[[DueWork], None]] = ()  # each adds what is due: triggers, for one
    _running: dict[str, tuple[Job, asyncio.Task[None]]] = field(default_factory=dict)
    _backoffs: dict[str, Backoff] = field(default_factory=dict)
    _told: set[str] = field(default_factory=set)
    _had_turn: list[Job] = field(default_factory=list)  # in this cycle
    _fatal: BaseException | None = None
    _stopping: bool = False
    _changed: bool = True
    _pass_wanted: bool = False
    _next_pass: float = 0  # by the monotonic clock
    _roused_until: float = 0
    _worked: bool = False
    _looked_again: bool = True  # since a job last succeeded
    _last_idle_message: str = ""  # what was last said about being at rest
    _cycles: int = 0

    def __post_init__(self) -> None:
        self._store, self._clock, self._queue = self.dispatcher.store, self.dispatcher.store.clock, JobQueue()
        self._pause, self._wake, self._loop = Pause(self._store), asyncio.Event(), asyncio.get_running_loop()
        self._watcher, self._tail = (
            Watcher(self._store.root, self._store.wake_file, self._wake_soon),
            Tail(self._store.audit),
        )
        self._rescan_at = self._tidy_at = self._spoke_at = self._clock.now()
        self._sweep_at = self._clock.now() + timedelta(seconds=SWEEP)  # history makes one itself when it starts
        self._paused = self._pause.state()

    def stop(self) -> None:
        """Safe from any thread, and from a signal handler."""
        self._stopping = True
        self._wake_soon()

    def poke(self) -> None:
        """Ask for a pass over the work, because something that a source follows has changed."""
        self._changed = True
        self._wake_soon(0)

    def announce(self, type: EventType, text: str) -> None:
        """Tell the observers something that is not an action, and so is not in the log."""
        self._publish(Event(type, RUNTIME, self._store.now(), {"text": text}))

    def announce_from_thread(self, type: EventType, text: str) -> None:
        """`announce`, from any thread."""
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self.announce, type, text)

    async def run(self) -> None:
        with self._store.subscribe_scheduler(self._written):
            await self._run()

    async def _run(self) -> None:
        self._watcher.start()
        self.gate.checkpoint = self._checkpoint
        try:
            if self._paused.get("by") == RUNTIME:
                self._pause.resume(RUNTIME)  # starting again is how a person says that the fault is mended
            self.gate.budget.settle_orphans()
            await self._cycle()
        finally:
            await self._wind_down()
        if self._fatal:
            raise self._fatal

    async def _cycle(self) -> None:
        due_work, patience = DueWork(), 0  # an answer found at the start is not being typed
        while not self._stopping:
            self._wake.clear()
            if self._look():
                self._pass_wanted = True
                if time.monotonic() < self._next_pass:
                    self._start(later=True)
            due = not self._running or self._queue.outdated or time.monotonic() >= self._next_pass
            if self._pass_wanted and due and not self._stopping:
                due_work, patience = self._find_due_work(patience), TYPING
                self._queue.offer(due_work.jobs, self._occupied())
                self._start()
            self._publish()
            if not self._running and not self._changed and self._at_rest(due_work):
                return
            await self._sleep(due_work)

    def _look(self) -> bool:
        """Take in what happened. True if it may change what should run."""
        now, names = self._clock.now(), self._watcher.take()
        if rescan := now >= self._rescan_at:
            self._watcher.cover()
            self._rescan_at = now + timedelta(seconds=BLIND_RESCAN if self._watcher.problem else RESCAN)
            if (problem := self._watcher.problem) and problem not in self._told:
                self._told.add(problem)
                self.announce("watcher.degraded", f"Cannot watch folders ({problem}), so looking each second.")
        self.housekeeping.follow(None if rescan else names)
        if sweep := rescan and (now >= self._sweep_at or bool(self._watcher.problem)):
            self._sweep_at = now + timedelta(seconds=SWEEP)
        self._store.history.mark_stale(None if sweep else names)
        if rescan:
            self._store.history.commit_log()
        if now >= self._tidy_at:
            self._tidy_at = now + timedelta(days=1)
            self.housekeeping.clean_up()
        paused, self._paused = self._paused, self._pause.state()
        edited = rescan or paused != self._paused or any(map(_bears_on_work, names))
        if edited:
            self._backoffs = {key: s for key, s in self._backoffs.items() if s.tries}
        changed, self._changed = self._changed, False
        return changed or edited

    def _find_due_work(self, patience: float) -> DueWork:
        due_work, began = DueWork(), time.thread_time()
        for source in self.sources if not (self._paused or self.until.only) else ():
            with due_work.collect_errors():
                source(due_work)
        self.dispatcher.add_due_work(due_work, set(self._running), patience)
        self.housekeeping.add_due_work(due_work)
        for problem in due_work.problems:
            self._report(problem)
        now, keys = self._clock.now(), {job.key for job in due_work.jobs} | self._running.keys()
        self._backoffs = {key: backoff for key, backoff in self._backoffs.items() if key in keys}
        later = {key: backoff.until for key, backoff in self._backoffs.items() if backoff.until > now}
        due_work.wake_at += later.values()
        barred = later.keys() | self._running.keys()
        due_work.jobs = [job for job in due_work.jobs if job.key not in barred and self.until.only in ("", job.key)]
        # A pass costs time for each open task. With a long line waiting, free places are filled from the last pass.
        long_line = len(due_work.jobs) > LONG_LINE and self.until.cycles is None
        rest = min((time.thread_time() - began) / PASS_SHARE, LONGEST_REST) if long_line else 0
        self._pass_wanted, self._next_pass = False, time.monotonic() + rest
        return due_work

    def _occupied(self) -> list[Job]:
        return [job for job, _ in self._running.values()] + self._had_turn

    def _start(self, *, later: bool = False) -> None:
        if self._paused:
            return
        room = self.dispatcher.config.settings.work.concurrency - len(self._running)
        chosen = self._queue.choose(self._occupied(), room, later=later)
        if self._had_turn and not chosen and not self._running:
            self._cycles, self._had_turn = self._cycles + 1, []
            self._changed = self._cycles != self.until.cycles
            self._stopping |= not self._changed
        if chosen and not self._worked:
            self._worked, self._looked_again = True, False
            self._store.event("org.started", RUNTIME, "The org is at work")
        for job in chosen:
            self._running[job.key] = job, asyncio.create_task(self._attempt(job))
        self._had_turn += chosen if self.until.cycles is not None else []

    async def _attempt(self, job: Job) -> None:
        try:
            try:
                await job.run()
                self._backoffs.pop(job.key, None)
                self._last_idle_message, self._looked_again = "", False
            except (Interrupted, CannotWrite):
                raise
            except Exception as error:
                self._handle_failure(job, error)
        except Interrupted:
            pass  # its record says why, and the next survey acts on that
        except Exception as error:
            self._fatal, self._stopping = error, True
        finally:
            del self._running[job.key]
            self._changed = True
            self._wake.set()

    def _handle_failure(self, job: Job, error: Exception) -> None:
        """No fault of the provider, the budget or a file fails a task. Each only makes it wait."""
        self._publish()  # first, so that the calls which it did get through are counted
        now, earlier = self._clock.now(), self._backoffs.get(job.key)
        tries, about = (earlier.tries if earlier else 0) + 1, dict([job.key.split(":", 1)])
        if isinstance(error, BudgetReached):
            self.dispatcher.requests.hold_for_budget(job.key, error)
        elif isinstance(error, LastingFault):
            self._pause.pause(RUNTIME, f"{error} Then run `quorum resume`.")
        elif isinstance(error, PassingFault):
            delay = max(min(error.retry_after, 86_400), min(5 * 2 ** (tries - 1), 900))
            self._backoffs[job.key] = Backoff(now + timedelta(seconds=delay), tries, str(error), passing=True)
            self._store.event("work.deferred", RUNTIME, f"{error} Trying again in {delay:.0f} s.", **about)
        elif isinstance(error, QuorumError):
            cause = "" if isinstance(error, DamagedFile) else str(error)
            self._backoffs[job.key] = Backoff(now + timedelta(seconds=RESCAN), 0, cause)
            self._report(error)
        else:
            log_crash(self._store, "work.crashed", job=job.key)
            cause = f"A fault in Quorum stopped {job.key}: {error!r}"
            self._backoffs[job.key] = Backoff(now + timedelta(seconds=min(60 * 2**tries, 86_400)), tries, cause)
            self._store.event("work.crashed", RUNTIME, cause, **about)
            if "task" in about and self.dispatcher.board.tasks.status(about["task"]) == "doing":
                self.dispatcher.tasks.close(
                    about["task"], "failed", RUNTIME, f"A fault in Quorum stopped it: {error!r}"
                )

    def _at_rest(self, due_work: DueWork) -> bool:
        """With nothing running: say so once, and tell whether this run is over."""
        soon = self._clock.now() + timedelta(seconds=WORTH_WAITING)
        faults = [backoff for backoff in self._backoffs.values() if backoff.cause]
        if any(backoff.passing and backoff.until <= soon for backoff in faults) and not self._paused:
            return False
        if self.until.bounded and not self._looked_again:
            self._looked_again, self._rescan_at = True, self._clock.now()  # the watcher may lag behind a last edit
            return False
        if (mood := self._describe_rest(due_work)) != self._last_idle_message:
            self._last_idle_message = mood
            self._store.history.commit_log()
            self.announce("org.idle", mood)
        if self.until.bounded and self._paused.get("by") == RUNTIME:
            self._fatal = LastingFault(f"The org is paused. {self._paused['reason']}")
        elif self.until.bounded and faults:
            self._fatal = PassingFault(f"The work is not finished, and nothing is lost. {faults[0].cause}")
        return self.until.bounded

    def _describe_rest(self, due_work: DueWork) -> str:
        if self._paused:
            return "The org is paused. `quorum resume` lets it go on."
        asked = len(self.dispatcher.requests.open())
        stuck = (
            len(self.dispatcher.board.tasks.open()) + len(self.dispatcher.board.goals.open()) + len(due_work.problems)
        )
        if asked:
            return f"Waiting for you: {asked} request{'s' * (asked > 1)}. See `quorum requests list`."
        return "Nothing more can run now. `quorum status` says what is waiting, and for what." if stuck else _IDLE

    async def _sleep(self, due_work: DueWork) -> None:
        now = self._clock.now()
        # What has fallen due stays in the last survey until the pass that is already wanted.
        due = min(() if self._pass_wanted else due_work.wake_at, default=self._rescan_at)
        seconds = 0 if self._changed else max((min(due, self._rescan_at) - now).total_seconds(), 0)
        if self._running:  # work takes real time, whatever the clock
            seconds = min(seconds, self._next_pass - time.monotonic()) if self._pass_wanted else seconds
            with suppress(TimeoutError):
                async with asyncio.timeout(min(seconds, HEARTBEAT)):
                    await self._wake.wait()
            self._heartbeat()
        else:
            await self._clock.wait(self._wake, seconds)
        if self._clock.now() >= due:
            self._changed = True

    def _heartbeat(self) -> None:
        if self._running and self._clock.now() - self._spoke_at >= timedelta(seconds=HEARTBEAT):
            doing = "; ".join(f"{', '.join(job.agents)}: {job.title}" for job, _ in list(self._running.values())[:4])
            self.announce("org.working", f"Still at work. {doing}")

    async def _wind_down(self) -> None:
        self._stopping = True
        if tasks := [task for _, task in self._running.values()]:
            await asyncio.wait(tasks, timeout=GRACE)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        self.gate.checkpoint = lambda: None
        self._watcher.stop()
        if self._worked or self._fatal:
            with suppress(CannotWrite):
                reason = str(self._fatal or "")
                self._store.event("org.stopped", RUNTIME, f"The org has stopped. {reason}".strip(), reason=reason)
        self._publish()

    def _checkpoint(self) -> None:
        """Before each model call. A pause or a stop takes effect here, so that no paid reply is thrown away."""
        if self._stopping or self._pause.state():
            raise Interrupted("The org is paused or stopping.")

    def _report(self, problem: QuorumError) -> None:
        # The log has it once, but whoever starts the org again should hear of it again.
        if not self.housekeeping.report(problem) and str(problem) not in self._told:
            self.announce("file.damaged", str(problem))
        self._told.add(str(problem))

    def _publish(self, notice: Event | None = None) -> None:
        for event in [*self._tail.new(), *filter(None, [notice])]:
            self._spoke_at = self._clock.now()
            if event.type == "model.called":
                self._forgive(event)
            for observer in self.observers:
                observer(event)

    def _forgive(self, call: Event) -> None:
        """A job that got a reply starts its back-off afresh, or a long turn would add up faults that had passed."""
        for key in self._running.keys() & {f"{kind}:{call.data.get(kind)}" for kind in ("task", "goal", "meeting")}:
            if key in self._backoffs and self._backoffs[key].passing:
                del self._backoffs[key]

    def _written(self, names: list[str]) -> None:
        self.housekeeping.written(names)
        if any(map(_bears_on_work, names)):  # on any thread, where `|=` could undo what the loop has just set
            self._changed = True
        if len(self._running) <= LONG_LINE:
            self._wake_soon(0)
        elif (now := time.monotonic()) >= self._roused_until:  # in a crowd, one look serves many changes
            self._roused_until = now + GATHER
            self._wake_soon()

    def _wake_soon(self, delay: float = GATHER) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._loop.call_later, delay, self._wake.set)


def _bears_on_work(name: str) -> bool:
    parts = name.split("/")
    if parts[0] == "agents":
        return parts[2:3] != ["worklog"]
    return parts[0] != ".quorum" and parts[:2] not in (["workspace", "audit"], ["workspace", "projects"])
