"""Dates as people spell them."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?P<m>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?P<d>\d{1,2})(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<y>\d{4})"
_PATTERNS = (
    rf"{_YEAR}[-/.年](?P<m>\d\d?)[-/.月](?P<d>\d\d?)日?",
    rf"(?P<d>\d\d?)\.(?P<m>\d\d?)\.{_YEAR}",
    rf"{_DAY}[ -]{_MONTH}[ ,-]+{_YEAR}",
    rf"{_MONTH} {_DAY},? {_YEAR}",
    # With slashes, only where the day is past 12: 01/02/2026 is left as text, not guessed at.
    rf"(?P<d>1[3-9]|[23]\d)[/-](?P<m>\d\d?)[/-]{_YEAR}",
    rf"(?P<m>\d\d?)[/-](?P<d>1[3-9]|[23]\d)[/-]{_YEAR}",
)
_SPELLINGS = [re.compile(pattern + r"(?!\d)", re.IGNORECASE | re.ASCII) for pattern in _PATTERNS]
# Headings and file names are also spelt in these ways, which would be rash to read at the start of any note.
_LOOSE_PATTERNS = (
    rf"{_YEAR}[ _–‑](?P<m>\d\d)[ _–‑](?P<d>\d\d)",
    r"(?P<y>20\d\d)(?P<m>[01]\d)(?P<d>[0-3]\d)",
    rf"{_YEAR} ?[年년] ?(?P<m>\d\d?) ?[月월] ?(?P<d>\d\d?) ?[日일]",
    rf"{_YEAR}[ _/-]{_MONTH}[ _/-]{_DAY}",
    rf"{_DAY}(?: of |[ _/-])?{_MONTH}[ ,_/-]*{_YEAR}",
    rf"{_MONTH}[ _-]{_DAY}[ ,_-]+{_YEAR}",
)
_WEEKDAY = (
    r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu(?:rs?)?|fri|sat|sun)(?![a-z'’])\.?"
    r"|(?:星期|周)[一二三四五六日天]"
)
_LIKE_YEAR = re.compile(r"19\d\d|2[01]\d\d")  # most text has no year, which spares trying each spelling
_ANYWHERE = [
    re.compile(
        rf"(?<![a-z\d])(?:(?:{_WEEKDAY})[ ,_–—-]{{1,3}}(?:the )?)?(?:{pattern})(?!\d)"
        rf"(?: ?[(（](?:{_WEEKDAY})[)）]|[ ,_–—-]{{1,3}}(?:{_WEEKDAY})(?! ?\w))?",
        re.IGNORECASE | re.ASCII,
    )
    for pattern in (*_PATTERNS, *_LOOSE_PATTERNS)
]


def leading_date(text: str) -> tuple[date, int] | None:
    """The date that `text` starts with, and where it ends."""
    for spelling in _SPELLINGS:
        if match := spelling.match(text):
            day = _day(match)
            return (day, match.end()) if day else None
    return None


def find_date(text: str) -> tuple[date, int, int] | None:
    """The first date anywhere in a heading or a name, and where it starts and ends, with its weekday if it has one."""
    if not _LIKE_YEAR.search(text):
        return None
    matches = (match for spelling in _ANYWHERE for match in spelling.finditer(text.replace("\xa0", " ")))
    for match in sorted(matches, key=lambda match: match.start()):
        day = _day(match)
        if day and 1900 <= day.year < 2200:  # other numbers, as in "Order 4471-02-11", are not years
            return day, match.start(), match.end()
    return None


def _day(match: re.Match[str]) -> date | None:
    month = int(match["m"]) if match["m"].isdigit() else _MONTHS.index(match["m"][:3].lower()) + 1
    try:
        found = date(int(match["y"]), month, int(match["d"]))
    except ValueError:
        return None
    return found if 1000 <= found.year < 9999 else None


def parse_moment(text: str, zone: tzinfo | None, default: time = time.min) -> datetime:
    """A date with an optional time and offset. Raises ValueError for anything unclear."""
    text = re.sub(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "", text.strip())
    if found := leading_date(text):
        day, end = found
        clock = text[end:].upper().removeprefix(" AT").strip(" ,T")
        clock = re.sub(r" ?(UTC|GMT)$", "Z", clock)
        moment = datetime.combine(day, _time(clock) if clock else default)
    else:
        moment = datetime.fromisoformat(text.upper())
    if not 1000 <= moment.year < 9999:
        raise ValueError(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def next_moment(text: str, now: datetime, zone: tzinfo) -> datetime:
    """A date and time, or the next moment with a time of day such as `17:00`. A date alone means 09:00."""
    bare, _, name = text.strip().rpartition(" ")
    if name in {datetime(now.year, month, 1, tzinfo=zone).tzname() for month in (1, 7)}:
        text = bare  # the zone's own short name, as `local_minute` writes it
    if not re.fullmatch(r"(?i)\d\d?(:\d\d){1,2}|\d\d?(:\d\d)? ?[ap]m", text.strip()):
        return parse_moment(text, zone, time(9))
    today = datetime.combine(now.astimezone(zone).date(), _time(text.strip().upper()), zone)
    return today if today > now else today + timedelta(days=1)


def _time(clock: str) -> time:
    if match := re.fullmatch(r"(1[0-2]|0?[1-9])((?::\d\d){0,2}) ?([AP])M", clock):
        hour = int(match[1]) % 12
        if match[3] == "P":
            hour += 12
        clock = f"{hour:02}{match[2]}"
    if clock[1:2] == ":":  # a one-digit hour
        return time.fromisoformat(f"0{clock}")
    return time.fromisoformat(clock.replace(" ", ""))


def utc_stamp(moment: datetime) -> str:
    """A time in the format that events and records use, so that times can be compared as text."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


MINUTE_LENGTH = len("2026-03-02 09:30")  # of a `local_minute`, without its zone


def local_minute(moment: datetime, zone: tzinfo) -> str:
    """A time as people and models are shown it, such as `2026-03-02 09:30 CET`."""
    return moment.astimezone(zone).strftime("%Y-%m-%d %H:%M %Z")


def spoken_span(span: timedelta) -> str:
    """A length of time in its largest unit that counts at least two, such as `9 days`. Empty under a minute."""
    minutes = int(span.total_seconds() // 60)
    for unit, size in (("days", 24 * 60), ("hours", 60), ("minutes", 1)):
        if minutes >= 2 * size:
            return f"{minutes // size} {unit}"
    return "a minute" if minutes == 1 else ""


def parse_span(text: str) -> timedelta:
    """A length of time, such as `90m`, `24h`, `1h30m` or `2 days`. Raises ValueError for anything else."""
    units = "w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?"
    part = rf"\s*(\d{{1,6}}(?:\.\d+)?)\s*({units})(?![a-z])\s*"
    if not re.fullmatch(f"(?:{part}){{1,5}}", text.lower()):
        raise ValueError(f"{text[:40]!r} is not a length of time. Write it like 30m, 24h or 7d.")
    seconds = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
    parts = re.findall(part, text.lower())
    return timedelta(seconds=sum(float(count) * seconds[unit[0]] for count, unit in parts))
