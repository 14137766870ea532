"""`org.triggers`: listing triggers, and firing one by hand."""

import os
from pathlib import Path

from quorum.errors import NotFound, QuorumError
from quorum.json_types import Json
from quorum.org.rows import Rows
from quorum.runtime.runtime import Runtime
from quorum.store import OPERATOR


class Triggers:
    """The triggers in quorum.toml, which start work on a timetable, on a watched file or on a webhook."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def list(self) -> Rows:
        """Every trigger, with `id`, `when`, `starts` (goal, task or meeting), `text`, `next` and `last`.

        Times are in the org's zone. A `next` in the past is a run that the org will make up for.
        """
        return self._runtime.fresh().trigger_listing.rows()

    def run(self, name: str, *, file: str | Path | None = None, force: bool = False) -> Json:
        """Fire a trigger now, and return the goal, task or meeting that it starts, with its `kind`.

        The timetable does not move. `file` is given to the run as a watched file would be. If the trigger's last run is
        still under way, this raises `QuorumError`, unless `force` is set.
        """
        from quorum.triggers.runs import owner
        from quorum.triggers.watched_files import receive

        runtime = self._runtime.fresh()
        name = name.strip().lower()
        trigger = runtime.config.settings.triggers.get(name)
        if trigger is None:
            raise NotFound.among("trigger", name, runtime.config.settings.triggers)
        runs = runtime.services.trigger_runs
        reader = owner(runtime.config, trigger)
        with runtime.store.lock:
            work = None if force else runs.under_way(name)
            if work:
                text = f"Trigger {name} is skipped: {work}, from its last run, is still under way."
                runtime.store.event("trigger.skipped", OPERATOR, text, trigger=name)
                raise QuorumError(f"{text} Let that finish, or use --force.")
            received = None
            if file:
                path = Path(os.path.realpath(os.path.expanduser(file)))
                received = receive(runtime.store.root, reader, name, path)
            record = runs.start(name, trigger, OPERATOR, received)
        return record.as_json() | {"kind": trigger.what}
