"""`org.triggers`."""

import os
from datetime import datetime
from pathlib import Path
from typing import Any

from quorum.errors import NotFound, QuorumError
from quorum.json_types import Json
from quorum.org.rows import Rows
from quorum.runtime.runtime import Runtime
from quorum.settings.triggers import Trigger
from quorum.store import OPERATOR


class Triggers:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def list(self) -> Rows:
        """Times are in the org's zone. A `next` in the past is a run that the org will make up for."""
        triggers = self._runtime.fresh().config.settings.triggers
        return [self._row(name, trigger) for name, trigger in triggers.items()]

    def run(self, name: str, *, file: str | Path | None = None, force: bool = False) -> Json:
        """Fire a trigger now, and return the goal, task or meeting. Its timetable does not move.

        `file` is given to the run as a watched file would be. `force` starts it beside a run that is under way.
        """
        from quorum.triggers.runs import Runs, owner
        from quorum.triggers.watched_files import receive

        runtime, name = self._runtime.fresh(), name.strip().lower()
        if (trigger := runtime.config.settings.triggers.get(name)) is None:
            raise NotFound.among("trigger", name, runtime.config.settings.triggers)
        runs, reader = Runs(runtime.services.dispatcher), owner(runtime.config, trigger)
        with runtime.store.lock:
            if not force and (work := runs.under_way(name)):
                text = f"Trigger {name} is skipped: {work}, from its last run, is still under way."
                runtime.store.event("trigger.skipped", OPERATOR, text, trigger=name)
                raise QuorumError(f"{text} Let that finish, or use --force.")
            path = Path(os.path.realpath(os.path.expanduser(file))) if file else None
            received = receive(runtime.store.root, reader, name, path) if path else None
            record = runs.start(name, trigger, OPERATOR, received)
        return record.as_json() | {"kind": trigger.what}

    def _row(self, name: str, trigger: Trigger) -> Json:
        from quorum.triggers import timetable
        from quorum.triggers.state import TriggerState, logged

        store, config = self._runtime.store, self._runtime.config
        zone, last = config.settings.org.zone, logged(store, "trigger.fired", "trigger", name)
        timed = trigger.when in ("cron", "every", "at")
        coming = timetable.upcoming(trigger, zone, *TriggerState(store, config).times(name, trigger)) if timed else None
        about: dict[str, Any] = {"id": name, "when": trigger.rule, "starts": trigger.what, "text": trigger.text}
        about |= trigger.model_dump(include={"agent", "panel", "budget_usd", "model", "review"})
        about["next"] = coming and coming.astimezone(zone).isoformat(timespec="seconds")
        return about | {"last": self._last(last[0]) if last else None}

    def _last(self, fired: Json) -> Json:
        board = self._runtime.board
        kind = next((kind for kind in board.folders if kind in fired), "task")
        at = datetime.fromisoformat(fired["at"]).astimezone(self._runtime.config.settings.org.zone)
        id, when = fired.get(kind, ""), at.isoformat(timespec="seconds")
        return {"at": when, "kind": kind, "id": id, "status": board.folders[kind].status(id) or "deleted"}
