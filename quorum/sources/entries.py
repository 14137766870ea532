"""Joining a log's lines into entries: one message, with its traceback if it has one."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from quorum.sources.similarity import EXCEPTION, FRAME, is_error
from quorum.sources.timestamps import Timestamps

MOST_LINES = 100  # of a longer entry, the middle is dropped
_PYTHON_TRACEBACK = "Traceback (most recent call last)"
_CHAINED_EXCEPTION = ("During handling of the above", "The above exception was")
_CONTINUATIONS = (*_CHAINED_EXCEPTION, "Caused by: ", "goroutine ", "[signal ", "created by ", "}")
_GO_CALL = re.compile(r"[\w./*()\[\]-]+\(.*\)$")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TIME_KEYS = ("timestamp", "time", "ts", "@timestamp", "@t", "asctime", "datetime", "date", "created")
_LEVEL_KEYS = ("level", "severity", "levelname", "log.level", "@l", "lvl")
_MESSAGE_KEYS = ("message", "msg", "event", "@m", "@mt")
_TRACE_KEYS = ("stack", "stack_trace", "stacktrace", "exc_info", "exception", "traceback", "error.stack_trace", "@x")
_NUMERIC_LEVELS = {10: "TRACE", 20: "DEBUG", 30: "INFO", 40: "WARN", 50: "ERROR", 60: "FATAL"}  # pino and bunyan


@dataclass(slots=True)
class LogEntry:
    """One message in a log, with the lines that continue it, such as a traceback."""

    at: float | None
    lines: list[str]  # as they were written
    body: list[str]  # without their times

    def add(self, line: str, body: str) -> None:
        if len(self.body) >= MOST_LINES:
            middle = MOST_LINES // 2
            del self.lines[middle : middle + 1]
            del self.body[middle]
        self.lines.append(line)
        self.body.append(body)


def entries(lines: Iterable[str], stamps: Timestamps) -> Iterator[LogEntry]:
    """Join `lines` into entries. An entry without a time takes the time of the entry before it."""
    entry: LogEntry | None = None
    for line in lines:
        if "\x1b" in line:
            line = _COLOUR.sub("", line)
        line = line.replace("\xa0", " ")
        if not line:
            continue
        record = _json_record(line) if line[0] == "{" else None
        if record is None:
            at, body = stamps.split(line)
        elif isinstance(record.get("log"), str):  # Docker wraps each line of output
            at = stamps.of(_first_value(record, _TIME_KEYS))
            line = record["log"].rstrip()
            body = stamps.split(line)[1] if line else ""
        else:
            if entry:
                yield entry
            previous_at = entry.at if entry else None
            at = stamps.of(_first_value(record, _TIME_KEYS)) or previous_at
            entry = _structured(line, record, at)
            continue
        if not body:
            continue
        if entry and _continues(entry.body, body, at is not None):
            entry.add(line, body)
        else:
            if entry:
                yield entry
                if at is None:
                    at = entry.at
            entry = LogEntry(at, [line], [body])
    if entry:
        yield entry


def _continues(before: list[str], line: str, timed: bool) -> bool:
    if line[0] in " \t":
        return not timed or bool(FRAME.match(line)) or _PYTHON_TRACEBACK in before[-1] or before[-1][0] in " \t"
    if line.startswith(_CONTINUATIONS):
        return True
    if line.startswith(_PYTHON_TRACEBACK):
        return before[-1].startswith(_CHAINED_EXCEPTION) or (len(before) == 1 and is_error(before[0]))
    if len(before) == 1:  # Java and Node name the exception on the line after the message
        return bool(EXCEPTION.match(line)) and is_error(before[0]) and not EXCEPTION.match(before[0])
    if before[-1].startswith(("goroutine ", "\t/")):
        return bool(_GO_CALL.match(line))
    # Python names the exception on the line after the frames.
    unfinished = before[-1][0] == " " and any(earlier.startswith('  File "') for earlier in before[-6:])
    return unfinished and (not timed or bool(re.match(r"[\w.]+(?::|$)", line)))


def _json_record(line: str) -> dict[str, Any] | None:
    try:
        return dict(json.loads(line))
    except (ValueError, RecursionError):
        return None


def _first_value(record: dict[str, Any], names: tuple[str, ...]) -> Any:
    for name in names:
        if value := record.get(name):
            return value
    return None


def _structured(line: str, record: dict[str, Any], at: float | None) -> LogEntry:
    level = _first_value(record, _LEVEL_KEYS) or ""
    level = _NUMERIC_LEVELS.get(level, level) if isinstance(level, int) else str(level).strip().upper()
    trace = _first_value(record, _TRACE_KEYS) or ""
    error = record.get("err") or record.get("error") or ""
    if isinstance(error, dict):
        trace = trace or _first_value(error, _TRACE_KEYS) or ""
        error = error.get("message", "")
    status = f"status={record['status']}" if "status" in record else ""
    message = _first_value(record, _MESSAGE_KEYS) or line
    text = " ".join(str(part) for part in (level, message, error, status) if part) + f"\n{trace}"
    if "\x1b" in text:  # JSON escapes a colour code, so it was not visible in the line
        text = _COLOUR.sub("", text)
    head, *rest = [part for part in text.splitlines() if part.strip()] or [line]
    entry = LogEntry(at, [line], [head])
    for part in rest:
        entry.add(part, part)
    return entry
