"""How far each trigger has got.

The audit log says what has fired. A private file adds what is not an action: since when this clone has
known each trigger, and how far it has got.
"""

import json
import time
from datetime import UTC, datetime, timedelta

from quorum.event_types import LoggedType
from quorum.json_types import Json
from quorum.settings import Config
from quorum.settings.triggers import Trigger
from quorum.store import RUNTIME, Store, files
from quorum.text import digest

JUST_MISSED = timedelta(hours=1)  # an `at` this little in the past still means "do it"


def logged(store: Store, type: LoggedType, key: str, value: str, limit: int = 1) -> list[Json]:
    """The data and time of the latest events of a type that have this value, newest first."""
    sql = "SELECT at, data FROM events WHERE type = ? AND json_extract(data, ?) = ? ORDER BY at DESC, seq DESC LIMIT ?"
    return [json.loads(data) | {"at": at} for at, data in store.events.rows(sql, type, f"$.{key}", value, limit)]


class TriggerState:
    """Keeps each trigger's progress in .quorum/triggers/: the times or the files that it has dealt with."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config
        self._folder = store.private / "triggers"

    def of(self, name: str, trigger: Trigger) -> Json:
        """The trigger's saved progress; empty if the trigger is new here, or its rule has changed."""
        saved = self._saved(name)
        return saved if saved.get("rule") == self._rule(trigger) else {}

    def knows(self, name: str) -> bool:
        return bool(self._saved(name))

    def save(self, name: str, trigger: Trigger, **progress: object) -> Json:
        with self._store.change(RUNTIME):
            saved = {**progress, "rule": self._rule(trigger)}
            self._store.write_json(self._folder / f"{name}.json", saved)
        return saved

    def clear_removed(self) -> None:
        """Clear the progress of removed triggers, so that one that is put back does not make up for the gap."""
        visible = [file for file in self._store.names(self._folder) if not file.startswith(".")]
        for name in {file.removesuffix(".json") for file in visible}:
            if name not in self._config.settings.triggers and self._saved(name).get("rule"):
                with self._store.change(RUNTIME):
                    self._store.write_json(self._folder / f"{name}.json", {"rule": ""})

    def times(self, name: str, trigger: Trigger) -> tuple[datetime, datetime]:
        """The moment that `every` counts from, and the moment up to which all due times are dealt with."""
        if progress := self.of(name, trigger):
            return datetime.fromisoformat(progress["start"]), datetime.fromisoformat(progress["after"])
        now = self._store.clock.now()
        if trigger.at:  # the trigger may have been written before its time, while the org was stopped
            written = datetime.fromtimestamp(files.modified(self._config.path) or time.time(), UTC)
            return now, min(now - JUST_MISSED, written)
        fired = [] if self._saved(name) else logged(self._store, "trigger.fired", "trigger", name, 50)
        # A fresh clone carries on from where the log stands.
        times_due = [run["due"] for run in fired if run.get("due") and run.get("rule") == trigger.rule]
        start = datetime.fromisoformat(times_due[0]) if times_due else now
        return start, start

    def _saved(self, name: str) -> Json:
        return self._store.read_json(self._folder / f"{name}.json")

    def _rule(self, trigger: Trigger) -> str:
        return digest(trigger.rule + (self._config.settings.org.timezone if trigger.cron else ""))
