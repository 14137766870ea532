"""Digests of the logs and Sentry projects that the operator has configured."""

import asyncio
from datetime import datetime, time
from functools import partial
from importlib import import_module
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field

from quorum.dates import parse_moment, parse_span
from quorum.errors import ToolError, suggestion
from quorum.settings.sources_and_stripe import Source
from quorum.sources.digests import Digest
from quorum.sources.groups import LogQuery
from quorum.text import digest
from quorum.tools.context import ToolContext
from quorum.tools.tool import JobResult, Tool

TRACES = 10  # stack traces fetched from Sentry, at one request each
REMEMBERED = 5000  # groups remembered as seen, for each agent and source
Query = Annotated[str, Field(max_length=500)]


def pull_logs(context: ToolContext, source: str = "", query: Query = "", since: str = "24h", until: str = "") -> str:
    """Start a digest of production logs: similar lines grouped, with counts, times and an example. It arrives
    later as a message. `source` is a name that the operator configured; leave it out if there is only one.
    `query` has words or "phrases" that must all appear, and -words that must not. `since` and `until` are
    spans back from now (30m, 7d) or dates and times."""
    return _accept(context, False, source, query, since, until)


def pull_errors(context: ToolContext, source: str = "", query: Query = "", since: str = "24h", until: str = "") -> str:
    """Start a digest of production errors from log files or Sentry: grouped, marked new or seen before, with
    counts and stack traces. It arrives later as a message. `source` is a name that the operator configured;
    leave it out if there is only one. `query` has words that must appear, or a Sentry search. `since` and
    `until` are spans back from now (30m, 7d) or dates and times."""
    return _accept(context, True, source, query, since, until)


def _accept(context: ToolContext, errors_only: bool, source: str, query: str, since: str, until: str) -> str:
    name, _ = _source(context, source, errors_only)
    _log_query(context, errors_only, query, since, until)
    return f"Reading {name} in the background. The digest will reach you as a message."


async def _pull(errors_only: bool, context: ToolContext, source: str, query: str, since: str, until: str) -> JobResult:
    store = context.store
    zone = context.config.settings.org.zone
    name, settings = _source(context, source, errors_only)
    log_query = _log_query(context, errors_only, query, since, until)
    file = store.private / "sources" / f"{context.agent.id}-{digest(name)}.json"
    seen = store.read_json(file)
    if settings.sentry:
        sentry = await asyncio.to_thread(import_module, "quorum.sources.sentry")  # its HTTP client is slow to load
        async with sentry.Sentry(settings, store.secrets, store.clock) as client:
            report = Digest(name, log_query, await client.issues(log_query), seen, zone)
            report.found.remarks += await client.add_traces(report.listed[:TRACES])
    else:
        from quorum.sources.worker import ScanRequest, read_logs

        written_in = ZoneInfo(settings.timezone) if settings.timezone else zone
        request = ScanRequest(
            store.root, settings.files, log_query, written_in, store.clock.now(), store.secrets, settings.encoding
        )
        report = Digest(name, log_query, await read_logs(request), seen, zone)

    def record() -> None:
        # Only what was listed has been seen; the rest is still new the next time.
        known = store.read_json(file) | {group.key: store.now() for group in report.listed}
        oldest_first = sorted(known.items(), key=lambda item: item[1])
        store.write_json(file, dict(oldest_first[-REMEMBERED:]))

    kind = "sentry" if settings.sentry else "logs"
    return JobResult(report.long(), report.short(), f"{kind}:{name}", record)


def _source(context: ToolContext, name: str, errors_only: bool) -> tuple[str, Source]:
    configured = context.config.settings.sources
    name = name.strip().lower()
    usable = {key: source for key, source in configured.items() if errors_only or source.files}
    if name in configured and name not in usable:
        raise ToolError(f"{name} is a Sentry source, which has errors only. Use pull_errors.")
    if not usable:
        raise ToolError("No source is configured for this. Ask the operator to add [sources.NAME] to quorum.toml.")
    if not name and len(usable) > 1:
        raise ToolError(f"Name a source: {', '.join(usable)}.")
    name = name or next(iter(usable))
    if name not in usable:
        raise ToolError(f"No source is called {name[:80]!r}{suggestion(name, usable)}")
    source = usable[name]
    if source.sentry and not context.store.secrets.get(source.key):
        raise ToolError(f"secret:{source.key} is not stored. Ask the operator to run `quorum secret set {source.key}`.")
    return name, source


def _log_query(context: ToolContext, errors_only: bool, query: str, since: str, until: str) -> LogQuery:
    now = context.began or context.store.clock.now()
    start = _moment(context, since or "24h", now, time.min)
    end = _moment(context, until, now, time.max)
    if start >= end:
        raise ToolError("`since` must be earlier than `until`, which is now unless you give it.")
    return LogQuery(query.strip(), start, end, errors_only)


def _moment(context: ToolContext, text: str, now: datetime, default: time) -> float:
    text = text.strip().lower().removesuffix(" ago")
    try:
        try:
            moment = now if text in ("", "now") else now - parse_span(text)
        except ValueError:
            moment = parse_moment(text, context.config.settings.org.zone, default)
    except (ValueError, OverflowError):
        raise ToolError(f"{text[:40]!r} is not a time. Write it like 30m, 24h, 7d or 2026-01-05 09:00.") from None
    return max(moment.timestamp(), 0)


TOOLS = [
    Tool(pull_logs, default="deny", timeout=1800, background=partial(_pull, False)),
    Tool(pull_errors, default="deny", timeout=1800, background=partial(_pull, True)),
]
