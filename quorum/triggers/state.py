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
    def __init__(self, store: Store, config: Config) -> None:
        self._store, self._config, self._folder = store, config, store.private / "triggers"

    def of(self, name: str, trigger: Trigger) -> Json:
        """The saved place; empty if the trigger is new here, or its rule has changed."""
        saved = self._saved(name)
        return saved if saved.get("rule") == self._rule(trigger) else {}

    def knows(self, name: str) -> bool:
        return bool(self._saved(name))

    def save(self, name: str, trigger: Trigger, **place: object) -> Json:
        with self._store.change(RUNTIME):
            self._store.write_json(self._folder / f"{name}.json", place := {**place, "rule": self._rule(trigger)})
        return place

    def retire_others(self) -> None:
        """A trigger that is removed and later put back must not make up for the time between."""
        for name in {file.removesuffix(".json") for file in self._store.names(self._folder) if file[0] != "."}:
            if name not in self._config.settings.triggers and self._saved(name).get("rule"):
                with self._store.change(RUNTIME):
                    self._store.write_json(self._folder / f"{name}.json", {"rule": ""})

    def times(self, name: str, trigger: Trigger) -> tuple[datetime, datetime]:
        """What `every` counts from, and the moment up to which all is dealt with."""
        if place := self.of(name, trigger):
            return datetime.fromisoformat(place["start"]), datetime.fromisoformat(place["after"])
        now = self._store.clock.now()
        if trigger.at:  # it may have been written well in time, while the org was stopped
            written = datetime.fromtimestamp(files.modified(self._config.path) or time.time(), UTC)
            return now, min(now - JUST_MISSED, written)
        fired = [] if self._saved(name) else logged(self._store, "trigger.fired", "trigger", name, 50)
        # A fresh clone carries on from where the log stands.
        last = next((run["due"] for run in fired if run.get("due") and run.get("rule") == trigger.rule), None)
        start = datetime.fromisoformat(last) if last else now
        return start, start

    def _saved(self, name: str) -> Json:
        return self._store.read_json(self._folder / f"{name}.json")

    def _rule(self, trigger: Trigger) -> str:
        return digest(trigger.rule + (self._config.settings.org.timezone if trigger.cron else ""))
