"""Spend, derived from the audit log. A reservation counts as spent until it is settled."""

import calendar
import json
import sqlite3
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from typing import Any

from quorum.store import Event, Store
from quorum.store.events import Projection
from quorum.text import tidy

_SCHEMA = """
    CREATE TABLE totals (key TEXT PRIMARY KEY, usd REAL) WITHOUT ROWID;
    CREATE TABLE held (id TEXT PRIMARY KEY, clone TEXT, agent TEXT, at TEXT, data TEXT);
    CREATE TABLE providers (name TEXT PRIMARY KEY);
    CREATE TABLE spend (
        day TEXT, agent TEXT, purpose TEXT, calls INT, unpriced INT, usd REAL, saved REAL,
        input INT, output INT, cache_read INT, cache_write INT, PRIMARY KEY (day, agent, purpose)
    ) WITHOUT ROWID
"""
_TOKENS = ("input", "output", "cache_read", "cache_write")
_SUMS = ("calls", "unpriced", "usd", "saved", *_TOKENS)
SUBJECTS = ("task", "goal", "meeting", "origin")


@dataclass(frozen=True)
class OpenReservation:
    id: str
    agent: str
    data: dict[str, Any]
    keys: list[str]


def period_keys(day: date, agent: str = "") -> dict[str, str]:
    """The totals that a call on `day` adds to, by the setting that caps each."""
    who = f"@{agent}" if agent else ""
    return {"daily_usd": f"day:{day}{who}", "monthly_usd": f"month:{day:%Y-%m}{who}", "total_usd": f"total{who}"}


class Ledger(Projection):
    def __init__(self, store: Store, zone: tzinfo) -> None:
        # Days are the org's own, so a new time zone means a new database.
        super().__init__(store.audit, store.cache / "ledger.db", f"{_SCHEMA} /* {zone} */")
        self.zone, self._store = zone, store

    def today(self) -> date:
        return self._store.clock.now().astimezone(self.zone).date()

    def spent(self, *keys: str) -> dict[str, float]:
        sql = f"SELECT key, usd FROM totals WHERE key IN ({','.join('?' * len(keys))})"
        found = dict(self.rows(sql, *map(tidy, keys)))
        return {key: max(round(found.get(tidy(key), 0.0), 9), 0.0) for key in keys}

    def cost_of(self, subject: str, id: str) -> float:
        """What one task, goal or meeting has cost."""
        return self.spent(f"{subject}:{id}")[f"{subject}:{id}"]

    def held(self) -> list[OpenReservation]:
        """This clone's unsettled reservations."""
        rows = self.rows("SELECT id, agent, at, data FROM held WHERE clone = ?", self._store.audit.clone)
        loaded = [(id, agent, at, json.loads(data)) for id, agent, at, data in rows]
        return [OpenReservation(id, agent, data, self._keys(at, agent, data)) for id, agent, at, data in loaded]

    def has_used(self, provider: str) -> bool:
        return bool(self.rows("SELECT 1 FROM providers WHERE name = ?", provider))

    def report(self) -> dict[str, Any]:
        today, keys = self.today(), period_keys(self.today())
        spent = self.spent(*keys.values())
        month, total = spent[keys["monthly_usd"]], self._sums("'all'")
        sums = total[0] if total else dict.fromkeys(_SUMS, 0)
        days = self._sums("day")
        # The pace is taken from the days the org has existed, so a start late in the month is not diluted.
        start = max(today.replace(day=1), date.fromisoformat(days[0]["id"])) if days else today
        left = calendar.monthrange(today.year, today.month)[1] - today.day
        return {
            "total_usd": spent["total"],
            "today_usd": spent[keys["daily_usd"]],
            "month_usd": month,
            "month_projection_usd": round(month + month / max((today - start).days + 1, 1) * left, 6),
            "cache_savings_usd": sums["saved"],
            "calls": sums["calls"],
            "unpriced_calls": sums["unpriced"],
            "tokens": {name: sums[name] for name in _TOKENS},
            "by_day": days,
            "by_agent": self._sums("agent"),
            "by_purpose": self._sums("purpose"),
        }

    def apply(self, db: sqlite3.Connection, event: Event) -> None:
        if event.type not in ("model.reserved", "model.called", "model.failed", "budget.orphaned"):
            return
        data, at = event.data, event.at
        try:
            usd, day = float(data.get("usd") or 0), self._day(at)
        except (TypeError, ValueError):
            return  # an edited line; `audit verify` names it
        if event.type == "model.reserved":
            row = (data.get("call"), event.clone, event.actor, at, json.dumps(data))
            db.execute("INSERT OR REPLACE INTO held VALUES (?, ?, ?, ?, ?)", row)
            self._add(db, self._keys(at, event.actor, data), usd)
            return
        reserved = 0.0
        # A call belongs to the day it was reserved in, also when it ends after midnight.
        if held := db.execute("SELECT at, data FROM held WHERE id = ?", (data.get("call"),)).fetchone():
            at, day, reserved = held[0], self._day(held[0]), json.loads(held[1])["usd"]
            db.execute("DELETE FROM held WHERE id = ?", (data["call"],))
        self._add(db, self._keys(at, event.actor, data), usd - reserved)
        answered = event.type == "model.called"
        if answered:
            db.execute("INSERT OR IGNORE INTO providers VALUES (?)", (data.get("provider"),))
        counts = [answered, answered and data.get("usd") is None, usd, data.get("saved_usd", 0)]
        db.execute(
            f"INSERT INTO spend VALUES (?, ?, ?, {', '.join('?' * len(_SUMS))}) ON CONFLICT DO UPDATE SET "
            + ", ".join(f"{name} = {name} + excluded.{name}" for name in _SUMS),
            (str(day), event.actor, data.get("purpose", ""), *counts, *(data.get(f"{n}_tokens", 0) for n in _TOKENS)),
        )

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
        return [{"id": id, **{n: round(v, 6) for n, v in zip(_SUMS, values, strict=True)}} for id, *values in rows]
