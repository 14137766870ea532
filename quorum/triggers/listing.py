"""Each trigger with its next and last run, as `trigger list`, `status` and `doctor` show it."""

from datetime import datetime

from quorum.json_types import Json
from quorum.settings import Config
from quorum.settings.triggers import Trigger
from quorum.store import Store
from quorum.triggers import timetable
from quorum.triggers.state import TriggerState, logged
from quorum.work.board import Board


class TriggerListing:
    """Describes the triggers. Times are in the org's zone."""

    def __init__(self, store: Store, config: Config, board: Board) -> None:
        self._store = store
        self._config = config
        self._board = board
        self._state = TriggerState(store, config)

    def rows(self) -> list[Json]:
        return [self._row(name, trigger) for name, trigger in self._config.settings.triggers.items()]

    def _row(self, name: str, trigger: Trigger) -> Json:
        return {
            "id": name,
            "when": trigger.rule,
            "starts": trigger.what,
            "text": trigger.text,
            **trigger.model_dump(include={"agent", "panel", "budget_usd", "model", "review"}),
            "next": self._next(name, trigger),
            "last": self._last(name),
        }

    def _next(self, name: str, trigger: Trigger) -> str | None:
        if trigger.when not in ("cron", "every", "at"):
            return None
        zone = self._config.settings.org.zone
        start, after = self._state.times(name, trigger)
        coming = timetable.upcoming(trigger, zone, start, after)
        return self._local(coming) if coming else None

    def _last(self, name: str) -> Json | None:
        firings = logged(self._store, "trigger.fired", "trigger", name)
        if not firings:
            return None
        fired = firings[0]
        kind = next((kind for kind in self._board.folders if kind in fired), "task")
        id = fired.get(kind, "")
        status = self._board.folders[kind].status(id) or "deleted"
        return {"at": self._local(datetime.fromisoformat(fired["at"])), "kind": kind, "id": id, "status": status}

    def _local(self, moment: datetime) -> str:
        return moment.astimezone(self._config.settings.org.zone).isoformat(timespec="seconds")
