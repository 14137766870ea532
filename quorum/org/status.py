"""How things stand, and what happened lately. Read from the files and the log, with no model call."""

from datetime import UTC, datetime, timedelta
from typing import Any

from quorum.dates import parse_moment, parse_span
from quorum.errors import DamagedFile, QuorumError
from quorum.models.ledger import period_keys
from quorum.org.parts import Parts
from quorum.org.work import Json, Rows
from quorum.scheduler.pause import Pause
from quorum.store.records import Record
from quorum.work.board import request_json


def status(parts: Parts, since: str | timedelta | datetime | None) -> Json:
    board, config, route = parts.board, parts.config, parts.providers.route()
    work: list[Record[Any]] = [*board.goals.open(), *board.tasks.open()]
    keys = period_keys(parts.purse.ledger.today())
    spent = parts.purse.ledger.spent(*keys.values())
    report = {
        "name": config.settings.org.name,
        "running": parts.store.claim("scheduler").holder(),
        "paused": Pause(parts.store).state() or None,
        "model": {"name": route.model.name, "provider": route.provider},
        "agents": [{"id": agent.id, "status": agent.status} for agent in config.agents.values()],
        "goals": board.goals.counts(),
        "tasks": board.tasks.counts(),
        "working": [_row(record) for record in work if record.status == "doing"],
        "meetings": [{"id": meeting.id, "title": meeting.title} for meeting in board.meetings.open()],
        "stuck": [_row(record) for record in work if record.status == "blocked"],
        "waiting_for_you": [request_json(request) for request in board.requests.open() if request.status == "open"],
        "spent": {
            name: spent[key] for name, key in zip(("today_usd", "month_usd", "total_usd"), keys.values(), strict=True)
        },
        "caps": caps(parts),
        "problems": [str(error) for error in (*config.problems.values(), *board.damaged(), *_unreadable(parts))],
    }
    return report if since is None else report | {"digest": _digest(parts, _start(parts, since))}


def caps(parts: Parts) -> Rows:
    found = list(dict.fromkeys(cap for agent in ("", *parts.config.agents) for cap in parts.purse.caps(agent)))
    spent = parts.purse.ledger.spent(*(cap.key for cap in found))
    return [{"id": cap.key, "setting": cap.setting, "limit_usd": cap.usd, "spent_usd": spent[cap.key]} for cap in found]


def _row(record: Record[Any]) -> Json:
    fields = record.fields
    about = {"kind": fields.noun, "agent": getattr(fields, "agent", ""), "reason": fields.reason}
    return {"id": record.id, "title": record.title, **about}


def _unreadable(parts: Parts) -> list[DamagedFile]:
    """Memories that keep an agent with open work waiting."""
    problems = []
    for id in {task.fields.agent for task in parts.board.tasks.open()} & parts.config.agents.keys():
        try:
            parts.memories.of(id).text()
        except DamagedFile as error:
            problems.append(error)
    return problems


def _start(parts: Parts, since: str | timedelta | datetime) -> datetime:
    now, zone = parts.store.clock.now(), parts.config.settings.org.zone
    if isinstance(since, datetime):
        return since if since.tzinfo else since.replace(tzinfo=zone)
    try:
        return now - (parse_span(since) if isinstance(since, str) else since)
    except (ValueError, OverflowError):
        try:
            return parse_moment(str(since), zone)
        except ValueError:
            raise QuorumError(
                f"{str(since)[:40]!r} is neither a span like 24h or 7d, nor a date like 2026-03-02."
            ) from None


def _digest(parts: Parts, start: datetime) -> Json:
    since = start.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def happened(*types: str) -> Rows:
        events = sorted(
            (e for type in types for e in parts.store.events.find(type=type, since=since)), key=lambda e: e.at
        )
        return [{"id": e.data.get(e.type.split(".")[0]), "at": e.at, "type": e.type, "text": e.text} for e in events]

    bills = ("model.called", "model.failed", "budget.orphaned")
    usd = sum(e.data.get("usd") or 0 for type in bills for e in parts.store.events.find(type=type, since=since))
    return {
        "since": since,
        "done": happened("task.done", "goal.done"),
        "decided": happened("meeting.closed"),
        "failed": happened("task.failed", "goal.failed"),
        "spent_usd": round(usd, 6),
    }
