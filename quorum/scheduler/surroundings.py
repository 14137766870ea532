"""What can happen around a running org: its folder is moved, .quorum/ is deleted, or the clock jumps."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from quorum.clock import SET_BACK
from quorum.scheduler import earlier_saves
from quorum.store import OPERATOR, RUNTIME, Store, files
from quorum.store.pause import Pause
from quorum.work.board import Board, Task
from quorum.work.delivery import Delivery

LOOK_SECONDS = 1
_WORK = ("org.started", "model.reserved", "trigger.fired", "clock.jumped")
FAR_AHEAD = timedelta(days=30)  # a shorter step is a machine that slept


@dataclass
class Surroundings:
    """Notices each of those, and says so. A moved folder stops the run; after the others, it goes on."""

    store: Store
    board: Board
    pause: Pause
    delivery: Delivery

    def __post_init__(self) -> None:
        self._last_look: datetime | None = None

    def check(self) -> None:
        self.store.refuse_if_moved()
        if self._last_look is None:
            earlier_saves.outwait(self.store, self.board)
        if self._last_look is None or self.store.scheduler_claim.is_deleted():
            self._check_private_folder()
        self._check_clock()

    async def watch(self, wake: Callable[[], None]) -> None:
        """Wake the scheduler when .quorum is gone, or another thread has met an unfinished save, until cancelled."""
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            saving = any(not save.lasting for save in self.store.saves.under_way())
            if saving or self.store.scheduler_claim.is_deleted():
                wake()

    def _check_private_folder(self) -> None:
        store = self.store
        with store.lock:  # taking it makes the folder again
            deleted_now = store.scheduler_claim.is_deleted()
            if deleted_now:
                store.scheduler_claim.renew()
            if not (store.private / "clone").exists() and deleted_now:
                store.audit.save_name(store.audit.clone)
                files.write(store.lost_flag, b"")
            if store.lost_flag.exists():
                with store.change(RUNTIME):
                    self._report_loss()
                    store.remove(store.lost_flag)

    def _report_loss(self) -> None:
        store = self.store
        secrets = self._lost_secrets()
        tasks = [task for task in self.board.tasks.open() if task.fields.started]
        under_way = [task.id for task in tasks]
        documents = [name for task in tasks for name in self._tell_of_lost_documents(task)]
        text = ".quorum/ was deleted, as by `git clean -x`. Tokens, chats and private context went with it."
        if secrets:
            text += f" Set these secrets again, with `quorum secret set`: {', '.join(secrets)}."
        if documents:
            text += f" Documents of unfinished tasks are gone too, and their agents are told: {', '.join(documents)}."
        if under_way:
            text += " Tasks that lost their session go on from the log."
        store.event("org.private_lost", RUNTIME, f"{text} See `quorum doctor`.", secrets=secrets, tasks=under_way[:50])
        changes = [event for type in ("org.paused", "org.resumed") for event in store.events.find(type=type, limit=1)]
        last = max(changes, key=lambda event: (event.at, event.seq), default=None)
        if last and last.type == "org.paused" and last.actor == OPERATOR:
            self.pause.pause(OPERATOR, "It was paused before .quorum/ was deleted.")

    def _tell_of_lost_documents(self, task: Task) -> list[str]:
        """What a task had written and history did not hold yet went in the same cleaning."""
        written = {str(event.data.get("path")) for event in self.store.events.find(type="file.written", task=task.id)}
        lost = sorted(name for name in written if not (self.store.root / name).exists())
        if lost:
            text = f"These files that you wrote were deleted by accident. Write them again: {', '.join(lost)}"
            self.delivery.write(task.fields.agent, RUNTIME, text, [task.id])
        return lost

    def _lost_secrets(self) -> list[str]:
        last_change = {str(event.data.get("name")): event.type for event in self.store.events.find(type="secret")}
        stored = self.store.secrets.names()
        return [name for name, type in last_change.items() if type == "secret.set" and name not in stored]

    def _check_clock(self) -> None:
        now = self.store.clock.now()
        running = self._last_look is not None
        before = self._last_look or self._latest_logged() or now
        self._last_look = now
        if before - now > SET_BACK:
            text = f"The clock has gone back, from {before:%F %R} to {now:%F %R} UTC."
            text += " What was spent under a later date counts against today's caps."
            self.store.event("clock.jumped", RUNTIME, text, back=True)
        elif running and now - before > FAR_AHEAD:
            text = (
                f"The clock has jumped ahead, from {before:%F %R} to {now:%F %R} UTC. If that is wrong, set it right."
            )
            self.store.event("clock.jumped", RUNTIME, text, back=False)

    def _latest_logged(self) -> datetime | None:
        """The latest time at which this copy of the org has worked, since the clock last went back."""
        events = self.store.events
        clone = self.store.audit.clone
        sql = "SELECT max(seq) FROM events INDEXED BY by_type WHERE type = 'clock.jumped' AND clone = ?"
        sql += " AND json_extract(data, '$.back')"
        last_jump = events.rows(sql, clone)[0][0] or 0
        sql = "SELECT max(at) FROM events INDEXED BY by_type WHERE type = ? AND at > ? AND clone = ? AND seq > ?"
        times = [events.rows(sql, type, self.store.now(), clone, last_jump)[0][0] for type in _WORK]
        with suppress(ValueError):  # none is later than now, or an edited time
            return datetime.fromisoformat(max(filter(None, times))).astimezone(UTC)
        return None
