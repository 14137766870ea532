"""The times in log lines, as seconds since 1970."""

import re
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

from quorum.dates import parse_moment

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_STAMP = (
    r"(?P<day>\d{4}[-/.]\d\d[-/.]\d\d"
    rf"|\d\d?[-/ ]{_MONTH}[-/ ]\d{{4}}|\d\d[./]\d\d[./]\d{{4}}"
    rf"|(?:[A-Z][a-z][a-z] )?{_MONTH} [ \d]?\d(?:,? \d{{4}})?|(?<=^[IWEF])\d{{4}})"
    r"(?:[T:_ ]|, | - )(?P<clock>\d\d?:\d\d:\d\d)(?:[.,]\d+)?(?P<half> [AP]M)?"
    r"(?P<zone>Z| ?[+-]\d\d:?\d\d\b|[+-]\d\d\b| UTC| GMT)?(?: (?P<year>20\d\d)(?=\]))?\]?"
)
# What syslog and Kubernetes put before every line, even in the middle of a traceback.
_LINE_PREFIX = r"(?: [\w.-]+ [\w./-]+\[\d+\]:| std(?:out|err) [FP])? ?"
_LEADING = re.compile(rf"\[?{_STAMP}{_LINE_PREFIX}")
_INSIDE = re.compile(rf"(?<!\d){_STAMP}")
_EPOCH = re.compile(r"\[?(1\d{9})(?:\d{3}|\.\d+)?\]? ")
_SEARCH_WIDTH = 120  # a time further into a line is part of its message


class Timestamps:
    """Finds and parses the times in log lines. `zone` and `now` fill in a missing time zone or year."""

    def __init__(self, zone: tzinfo, now: datetime) -> None:
        self._zone = zone
        self._now = now
        self._cached_parse = lru_cache(4096)(self._parse)

    def split(self, line: str) -> tuple[float | None, str]:
        """A line's time, and the line without it."""
        match = _LEADING.match(line)
        if not match and line[0] not in " \t":
            match = _INSIDE.search(line, 0, _SEARCH_WIDTH)
        if match:
            at = self._cached_parse(*match.groups(""))
            if at is not None:
                return at, line[: match.start()] + line[match.end() :]
        if match := _EPOCH.match(line):
            return float(match[1]), line[match.end() :]
        return None, line

    def of(self, value: object) -> float | None:
        """The time in a JSON field: text, or a count of seconds or of their thousandths, down to nanoseconds."""
        if isinstance(value, str) and value:
            return self.split(f"{value} ")[0]
        if isinstance(value, int | float):
            for unit in (1, 10**3, 10**6, 10**9):
                if 10**8 * unit < value < 10**10 * unit:
                    return value / unit
        return None

    def _parse(self, day: str, clock: str, am_pm: str, zone: str, year: str) -> float | None:
        if day.isdigit():  # MMDD, as glog writes it
            month_names = _MONTH[3:-1].split("|")
            month = month_names[(int(day[:2]) - 1) % 12]
            day = f"{month} {day[2:]}"
        day = re.sub(rf"/({_MONTH})/", r" \1 ", " ".join(day.split()))
        dated = re.search(r"\d{4}", day)
        if dated:
            years = [""]
        elif year:
            years = [year]
        else:  # syslog leaves the year out: take the latest that is not in the future
            years = [str(self._now.year + offset) for offset in (1, 0, -1)]
        for guess in years:
            try:
                moment = parse_moment(f"{day} {guess}".strip() + f" {clock}{am_pm or zone}", self._zone)
            except ValueError:
                continue
            if dated or year or moment <= self._now + timedelta(days=1):
                return moment.timestamp()
        return None
