"""Spend, derived from the audit log. A reservation counts as spent until it is settled."""

import calendar
import json
import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from typing import Any

from quorum.store import Event, Store
from quorum.store.events import Projection
from quorum.text import tidy

_SCHEMA = """
    CREATE TABLE totals (key TEXT PRIMARY KEY, usd REAL) WITHOUT ROWID;
    CREATE TABLE held (id TEXT PRIMARY KEY, clone TEXT, agent TEXT, at TEXT, data TEXT);
    CREATE TABLE counted_early (key TEXT PRIMARY KEY, usd REAL) WITHOUT ROWID;
    CREATE TABLE providers (name TEXT PRIMARY KEY);
    CREATE TABLE spend (
        day TEXT, agent TEXT, purpose TEXT, calls INT, unpriced INT, usd REAL, saved REAL,
        input INT, output INT, cache_read INT, cache_write INT, PRIMARY KEY (day, agent, purpose)
    ) WITHOUT ROWID
"""
_TOKENS = ("input", "output", "cache_read", "cache_write")
_SUMS = ("calls", "unpriced", "usd", "saved", *_TOKENS)
DOCTOR = "doctor"  # the purpose of a call that only checks a model
SUBJECTS = ("task", "goal", "meeting", "origin")


@dataclass(frozen=True)
class OpenReservation:
    """A reservation that is not settled yet. `keys` names the totals that it counts towards."""

    id: str
    agent: str
    data: dict[str, Any]
    keys: list[str]


def period_keys(day: date, agent: str = "") -> dict[str, str]:
    """Maps each budget setting to the key of the total that it caps, for a call made on `day`."""
    who = f"@{agent}" if agent else ""
    return {"daily_usd": f"day:{day}{who}", "monthly_usd": f"month:{day:%Y-%m}{who}", "total_usd": f"total{who}"}


class Ledger(Projection):
    """Totals of what was spent, and the open reservations, in a SQLite cache built from the audit log."""

    def __init__(self, store: Store, zone: tzinfo) -> None:
        # Days are the org's own, so a new time zone means a new database.
        super().__init__(store.audit, store.cache / "ledger.db", f"{_SCHEMA} /* {zone} */")
        self.zone = zone
        self._store = store

    def today(self) -> date:
        return self._store.clock.now().astimezone(self.zone).date()

    def spent(self, *keys: str) -> dict[str, float]:
        placeholders = ",".join("?" * len(keys))
        sql = f"SELECT key, usd FROM totals WHERE key IN ({placeholders})"
        found = dict(self.rows(sql, *map(tidy, keys)))
        return {key: max(round(found.get(tidy(key), 0.0), 9), 0.0) for key in keys}

    def cost_of(self, subject: str, id: str) -> float:
        """What one task, goal or meeting has cost."""
        key = f"{subject}:{id}"
        return self.spent(key)[key]

    def open_reservations(self) -> list[OpenReservation]:
        """This clone's unsettled reservations."""
        rows = self.rows("SELECT id, agent, at, data FROM held WHERE clone = ?", self._store.audit.clone)
        reservations = []
        for id, agent, at, stored in rows:
            data = json.loads(stored)
            reservations.append(OpenReservation(id, agent, data, self._keys(at, agent, data)))
        return reservations

    def has_used(self, provider: str) -> bool:
        return bool(self.rows("SELECT 1 FROM providers WHERE name = ?", provider))

    def report(self) -> dict[str, Any]:
        today = self.today()
        keys = period_keys(self.today())
        spent = self.spent(*keys.values())
        month = spent[keys["monthly_usd"]]
        total = self._sums("'all'")
        sums = total[0] if total else dict.fromkeys(_SUMS, 0)
        days = self._sums("day")
        # The pace is taken from the days the org has existed, so a start late in the month is not diluted.
        start = max(today.replace(day=1), date.fromisoformat(days[0]["id"])) if days else today
        days_so_far = max((today - start).days + 1, 1)
        days_left = calendar.monthrange(today.year, today.month)[1] - today.day
        return {
            "total_usd": spent["total"],
            "today_usd": spent[keys["daily_usd"]],
            "month_usd": month,
            "month_projection_usd": round(month + month / days_so_far * days_left, 6),
            "cache_savings_usd": sums["saved"],
            "calls": sums["calls"],
            "unpriced_calls": sums["unpriced"],
            "tokens": {name: sums[name] for name in _TOKENS},
            "by_day": days,
            "by_agent": self._sums("agent"),
            "by_purpose": self._sums("purpose"),
        }

    def apply(self, db: sqlite3.Connection, event: Event) -> None:
        if event.type == "clock.jumped" and event.data.get("back"):
            with suppress(ValueError):
                self._count_later_spend(db, self._day(event.at))
        if event.type not in ("model.reserved", "model.called", "model.failed", "budget.orphaned"):
            return
        data = event.data
        at = event.at
        try:
            usd = float(data.get("usd") or 0)
            day = self._day(at)
        except (TypeError, ValueError):
            return  # an edited line; `audit verify` names it
        if event.type == "model.reserved":
            row = (data.get("call"), event.clone, event.actor, at, json.dumps(data))
            db.execute("INSERT OR REPLACE INTO held VALUES (?, ?, ?, ?, ?)", row)
            self._add(db, self._keys(at, event.actor, data), usd)
            return
        reserved = 0.0
        # A call belongs to the day it was reserved in, also when it ends after midnight.
        if reservation := db.execute("SELECT at, data FROM held WHERE id = ?", (data.get("call"),)).fetchone():
            at, stored = reservation
            day = self._day(at)
            reserved = json.loads(stored)["usd"]
            db.execute("DELETE FROM held WHERE id = ?", (data["call"],))
        self._add(db, self._keys(at, event.actor, data), usd - reserved)
        answered = event.type == "model.called"
        if answered and data.get("purpose") != DOCTOR:
            db.execute("INSERT OR IGNORE INTO providers VALUES (?)", (data.get("provider"),))
        unpriced = answered and data.get("usd") is None
        tokens = [data.get(f"{name}_tokens", 0) for name in _TOKENS]
        amounts = [answered, unpriced, usd, data.get("saved_usd", 0), *tokens]  # in the order of _SUMS
        placeholders = ", ".join("?" * len(_SUMS))
        increments = ", ".join(f"{name} = {name} + excluded.{name}" for name in _SUMS)
        db.execute(
            f"INSERT INTO spend VALUES (?, ?, ?, {placeholders}) ON CONFLICT DO UPDATE SET {increments}",
            (str(day), event.actor, data.get("purpose", ""), *amounts),
        )

    def _count_later_spend(self, db: sqlite3.Connection, today: date) -> None:
        """The clock has gone back. What was spent under a later date also counts in the present day and month."""
        for period, present in (("day", f"day:{today}"), ("month", f"month:{today:%Y-%m}")):
            sql = "SELECT key, t.usd, ifnull(c.usd, 0) FROM totals t LEFT JOIN counted_early c USING (key)"
            for key, usd, counted in db.execute(f"{sql} WHERE key GLOB ?", (f"{period}:*",)).fetchall():
                when, at, agent = key.partition("@")
                if when > present:
                    self._add(db, [f"{present}{at}{agent}"], usd - counted)
                    db.execute("INSERT OR REPLACE INTO counted_early VALUES (?, ?)", (key, usd))

    def _day(self, at: str) -> date:
        return datetime.fromisoformat(at).astimezone(self.zone).date()

    def _keys(self, at: str, agent: str, data: dict[str, Any]) -> list[str]:
        day = self._day(at)
        subjects = [f"{subject}:{data[subject]}" for subject in SUBJECTS if data.get(subject)]
        return [*period_keys(day).values(), *period_keys(day, agent).values(), *subjects]

    def _add(self, db: sqlite3.Connection, keys: list[str], usd: float) -> None:
        if usd:
            sql = "INSERT INTO totals VALUES (?, ?) ON CONFLICT DO UPDATE SET usd = usd + excluded.usd"
            db.executemany(sql, [(tidy(key), usd) for key in keys])  # an id is a file's name, which may not be UTF-8

    def _sums(self, column: str) -> list[dict[str, Any]]:
        sums = ", ".join(f"sum({name})" for name in _SUMS)
        rows = self.rows(f"SELECT {column}, {sums} FROM spend GROUP BY 1 ORDER BY 1")
        groups = []
        for id, *values in rows:
            rounded = {name: round(value, 6) for name, value in zip(_SUMS, values, strict=True)}
            groups.append({"id": id, **rounded})
        return groups
