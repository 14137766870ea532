"""The live feed of a run: readable on a terminal, JSON lines anywhere else. Both go to stderr."""

import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import structlog

from quorum.store import Event
from quorum.text import printable

# Event types left out on a terminal, where they would only repeat the line next to them. The audit log has them.
_QUIET = {"model.reserved", "model.called", "file.written", "org.started", "memory.given", "report.written"}
_SHORTFALL_STYLES = {"partly": "yellow", "missed": "red"}
_STYLES = {
    "red": ("failed", "damaged", "crashed", "stuck", "paused", "reached", "held", "conflict", "delayed"),
    "yellow": (
        "raised",
        "blocked",
        "deferred",
        "missed",
        "waiting",
        "fallback",
        "fallback_failed",
        "unused",
        "degraded",
        "skipped",
        "rejected",
        "limited",
        "warning",
        "rules_full",
        "concern",
    ),
    "bold green": ("done", "closed"),
    "bold": ("idle", "running", "opened", "planned", "amended", "checked"),
    "dim": ("called", "working", "loading", "truncated"),
}


def feed() -> Callable[[Event], None]:
    write = _readable() if sys.stderr.isatty() else _json_lines()

    def observe(event: Event) -> None:
        with suppress(OSError):  # a closed terminal or pipe must not stop the org
            write(event)

    return observe


def _readable() -> Callable[[Event], None]:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(stderr=True, highlight=False)
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))

    def write(event: Event) -> None:
        if event.type not in _QUIET:
            noun, _, verb = event.type.partition(".")
            style = next((style for style, verbs in _STYLES.items() if verb in verbs), "")
            style = _SHORTFALL_STYLES.get(str(event.data.get("outcome")), style)
            row = Table.grid(padding=(0, 1))
            row.add_column(style="dim", no_wrap=True)
            row.add_column(overflow="fold")
            when = datetime.fromisoformat(event.at).astimezone()
            row.add_row(Text(f"{when:%H:%M:%S} {noun:<8}"), Text(printable(event.text), style))
            console.print(row)

    return write


def _json_lines() -> Callable[[Event], None]:
    steps = structlog.processors
    structlog.configure(
        processors=[steps.add_log_level, steps.format_exc_info, steps.JSONRenderer()],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    log = structlog.get_logger()

    def write(event: Event) -> None:
        verb = event.type.partition(".")[2]
        emit = log.warning if verb in _STYLES["red"] else log.info
        fields = {**event.data, "at": event.at, "actor": event.actor, "seq": event.seq or None}
        emit(event.type, **fields)

    return write
