"""Firing triggers: by the clock, and for new files in a watched folder."""

import asyncio
import os
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from quorum.clock import SET_BACK
from quorum.errors import CannotWrite, DamagedFile, QuorumError
from quorum.json_types import Json
from quorum.settings import Config
from quorum.settings.triggers import Trigger
from quorum.store import RUNTIME, Store, files
from quorum.text import digest, one_line
from quorum.triggers import timetable
from quorum.triggers.runs import TriggerRuns, owner
from quorum.triggers.state import TriggerState, logged
from quorum.triggers.watched_files import SETTLE, WatchedFolder, receive
from quorum.work.due_work import DueWork

POLL = 0.25  # seconds between looks at the watched folders


class TriggerFiring:
    """Fires the triggers that are due by the clock or have a new file. The scheduler calls it on every pass."""

    def __init__(self, store: Store, config: Config, state: TriggerState, runs: TriggerRuns) -> None:
        self._store = store
        self._config = config
        self._state = state
        self._runs = runs
        self._settings: object = None
        self._prune_at = store.clock.now()
        self._last_pass = store.clock.now()
        self._next_due: dict[str, datetime | None] = {}
        self._watches: dict[str, tuple[WatchedFolder, set[str]]] = {}  # with the files that are dealt with

    def add_due_work(self, due_work: DueWork) -> None:
        now = self._store.clock.now()
        if self._last_pass - now > SET_BACK:
            self._next_due = {}
            self._prune_at = now
        self._last_pass = now
        if now >= self._prune_at:
            self._prune_at = now + timetable.DAY
            with due_work.collect_errors():
                self._runs.prune_copies()
        for name, trigger in self._current_triggers().items():
            try:
                wake = self._fire_by_folder(name, trigger) if trigger.watch else self._fire_by_clock(name, trigger)
                if wake:
                    due_work.wake_at.append(wake)
            except CannotWrite:
                raise
            except QuorumError as error:
                due_work.problems.append(QuorumError(f"Trigger {name} in quorum.toml cannot fire. {error}"))

    async def settle(self) -> None:
        """Give files that are already there the time to count as complete, before a run that ends when idle."""
        waiting = False
        for name, trigger in self._current_triggers().items():
            try:
                if trigger.watch and self._new_files(name, trigger):
                    waiting = True
            except QuorumError:
                continue  # the scheduler's first pass reports the error
        if waiting:
            await self._store.clock.sleep(SETTLE.total_seconds())

    async def poll_folders(self, poke: Callable[[], None]) -> None:
        """Call `poke` whenever a watched folder changes, until cancelled."""
        seen: object = []
        while True:
            began = time.monotonic()
            versions = [watch.version() for watch, _ in self._watches.values()]
            if versions != seen:
                poke()
            seen = versions
            # A tree of many folders is looked at less often, so that this stays near 1% of a core.
            took = time.monotonic() - began
            await asyncio.sleep(min(max(POLL, 100 * took), 5))

    def _current_triggers(self) -> dict[str, Trigger]:
        """The triggers in the settings. When the settings have changed, what was cached about them is dropped."""
        settings = self._config.settings
        if settings is not self._settings and settings != self._settings:
            self._settings = settings
            self._next_due = {}
            self._watches = {}
            self._state.clear_removed()
        return settings.triggers

    def _fire_by_clock(self, name: str, trigger: Trigger) -> datetime | None:
        """Fire the trigger if its time has come. Returns when it is next due."""
        now = self._store.clock.now()
        zone = self._config.settings.org.zone
        if trigger.webhook:
            return None
        next_due = self._next_due.get(name, now)
        if next_due is None or now < next_due:
            return next_due
        with self._store.change(RUNTIME):
            start, after = self._state.times(name, trigger)
            if after - now > SET_BACK and not trigger.at:
                text = f"Trigger {name} had got as far as {after:%F %R}, by a clock that was ahead. It goes on from now"
                self._store.event("trigger.reset", RUNTIME, text, trigger=name)
                start = after = now
            if due := timetable.due(trigger, zone, start, after, now):
                if not self._fire_on_time(name, trigger, due):
                    return None
                after = due
            elif trigger.at and not timetable.upcoming(trigger, zone, start, after):
                self._log_missed(name, trigger.at)
            self._state.save(name, trigger, start=start.isoformat(), after=after.isoformat())
        self._next_due[name] = timetable.upcoming(trigger, zone, start, after)
        return self._next_due[name]

    def _fire_on_time(self, name: str, trigger: Trigger, due: datetime) -> bool:
        """Start or skip the run for `due`. Returns False if that run should be tried again later."""
        run_digest = _run_digest(name, trigger.at or due)
        if self._store.events.seen("trigger.fired", run_digest):
            return True
        if not (work := self._runs.under_way(name)):
            self._runs.start(name, trigger, RUNTIME, digest=run_digest, due=due.isoformat())
        elif trigger.at:
            return False  # an `at` trigger has no next time, so it waits for the last run to end
        else:
            text = f"Trigger {name} is skipped until its last run ends: {work} is still under way"
            self._store.event_once("trigger.skipped", RUNTIME, text, digest=digest(f"{name} {work}"), trigger=name)
        return True

    def _log_missed(self, name: str, at: datetime) -> None:
        run_digest = _run_digest(name, at)
        if not self._store.events.seen("trigger.fired", run_digest):
            text = f"Trigger {name} is set for a time already past. Change `at`, or use `quorum trigger run {name}`."
            self._store.event_once("trigger.missed", RUNTIME, text, digest=run_digest, trigger=name)

    def _fire_by_folder(self, name: str, trigger: Trigger) -> datetime | None:
        """Fire for the oldest complete file, if the last run is over. Returns when to look again."""
        ready_at = self._new_files(name, trigger)
        now = self._store.clock.now()
        watch, known = self._watches[name]
        ready = [file for file, moment in ready_at.items() if moment <= now]
        if ready and not self._runs.under_way(name):
            for file in sorted(ready, key=lambda file: (watch.arrived(file), file)):
                with self._store.change(RUNTIME):
                    fired = self._fire_for_file(name, trigger, watch.folder / file, file)
                    self._state.save(name, trigger, known=sorted(map(_file_key, known | {file})))
                known.add(file)
                if fired:
                    break
        return min((moment for moment in ready_at.values() if moment > now), default=None)

    def _fire_for_file(self, name: str, trigger: Trigger, path: Path, file: str) -> bool:
        led_by = self._runs.lineage(path)
        if name in led_by:
            return False  # the trigger's own work made this file
        reader = owner(self._config, trigger)
        try:
            received = receive(self._store.root, reader, name, path)
        except DamagedFile as error:
            text = f"Trigger {name} leaves out {one_line(file)}: {error.problem}"
            self._store.event("trigger.skipped", RUNTIME, text, trigger=name)
            return False
        run_digest = digest(f"{name} {_file_key(file)} {digest(received.content)}")
        if self._store.events.seen("trigger.fired", run_digest):
            return False
        self._runs.start(name, trigger, RUNTIME, received, digest=run_digest, file=_file_key(file), led_by=led_by)
        return True

    def _new_files(self, name: str, trigger: Trigger) -> dict[str, datetime]:
        """The files that the trigger has not dealt with, and when each will count as complete."""
        if name not in self._watches:
            watch = WatchedFolder(self._store.root, trigger.watch)
            saved = self._state.of(name, trigger) or self._arm(name, trigger, watch)
            keys = set(saved["known"])
            known = {file for file in watch.names() if _file_key(file) in keys}
            self._watches[name] = (watch, known)
            gone = len(known) < len(keys)
        else:
            watch, known = self._watches[name]
            gone = not known <= watch.names()
        if gone and os.path.isdir(watch.folder):  # a name that has left may come back as a new file
            known &= watch.names()
            self._state.save(name, trigger, known=sorted(map(_file_key, known)))
        return watch.ready_at(watch.names() - known, self._store.clock.now())

    def _arm(self, name: str, trigger: Trigger, watch: WatchedFolder) -> Json:
        """Save a watch's first state. Files that are older than the trigger, or are in the log, are not new."""
        store = self._store
        written = files.modified(self._config.path) or 0
        known = {run.get("file", "") for run in logged(store, "trigger.fired", "trigger", name, -1)}
        for armed in logged(store, "trigger.armed", "trigger", name):
            known.update(armed.get("left", ()))
        old = {_file_key(file) for file in watch.names() if watch.arrived(file) < written}
        last = logged(store, "trigger.fired", "trigger", name)
        if last and last[0].get("rule") == trigger.rule and not self._state.knows(name):
            old = set()  # in a copy of the org, file times say only in what order it was copied
        with store.change(RUNTIME):
            if old - known:
                text = (
                    f"Trigger {name} leaves alone the files that were already in {trigger.watch} ({len(old)}). "
                    f"To run it on one: quorum trigger run {name} --file PATH"
                )
                store.event("trigger.armed", RUNTIME, text, trigger=name, left=sorted(old))
            return self._state.save(name, trigger, known=sorted(known | old))


def _run_digest(name: str, due: datetime) -> str:
    """The digest under which the log has the run for this time."""
    return digest(f"{name} {due.isoformat()}")


def _file_key(file: str) -> str:
    """Stands for a file's name in the log, where the name itself might be scrubbed or not be valid text."""
    return digest(file.encode("utf-8", "surrogateescape"), 12)
