"""The days that a query speaks of: "in May 2023", "last March", "three weeks ago"."""

import re
from calendar import monthrange
from collections.abc import Callable
from contextlib import suppress
from datetime import date

Span = tuple[int, int]
"""The first and the last day, as ordinals."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = ("a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_NUMBERS)})"
_UNIT = "(?P<unit>day|week|month|year)"
_YEARS_BACK = 10
_MOST_EXPRESSIONS = 4

DateParts = dict[str, str]
"""The named groups that a date expression matched, in lower case."""


def find_dates(text: str, today: date) -> tuple[list[Span], str]:
    """The spans that `text` names, and the text without the words that named them."""
    spans: list[Span] = []
    for pattern, to_spans in _EXPRESSIONS:
        for match in list(pattern.finditer(text))[:_MOST_EXPRESSIONS]:
            parts = {name: part.casefold() for name, part in match.groupdict().items() if part}
            with suppress(ValueError):  # "31 February" is only words
                if found := to_spans(parts, today):
                    spans += found
                    text = text[: match.start()] + " " * len(match[0]) + text[match.end() :]
    return spans, text


def _month(year: int, month: int) -> Span:
    first = date(year, month, 1).toordinal()
    return first, first + monthrange(year, month)[1] - 1


def _year(year: int) -> Span:
    return date(year, 1, 1).toordinal(), date(year, 12, 31).toordinal()


def _month_number(name: str) -> int:
    return int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1


def _count(parts: DateParts) -> int:
    count = parts.get("count", "1")
    return int(count) if count.isdigit() else max(_NUMBERS.index(count), 1)


def _calendar(parts: DateParts, today: date) -> list[Span]:
    """A date without a year is that date in any recent year."""
    if "month" not in parts:
        return [_year(int(parts["year"]))]
    years = [int(parts["year"])] if "year" in parts else range(today.year - _YEARS_BACK, today.year + 1)
    months = [_month(year, _month_number(parts["month"])) for year in years]
    if "day" not in parts:
        return months
    offset = int(parts["day"]) - 1
    return [(first + offset, first + offset) for first, last in months if 0 <= offset <= last - first]


def _named_month(parts: DateParts, today: date) -> list[Span]:
    month = _month_number(parts["month"])
    year = today.year
    if parts["which"] == "last" and month >= today.month:
        year -= 1
    return [_month(year, month)]


def _named_unit(parts: DateParts, today: date) -> list[Span]:
    back = 1 if parts["which"] == "last" else 0
    if parts["unit"] == "year":
        return [_year(today.year - back)]
    if parts["unit"] == "month":
        year, month = divmod(today.year * 12 + today.month - 1 - back, 12)
        return [_month(year, month + 1)]
    monday = today.toordinal() - today.weekday() - 7 * back
    return [(monday, monday + 6)]


def _named_day(parts: DateParts, today: date) -> list[Span]:
    if "weekday" in parts:
        back = (today.weekday() - _WEEKDAYS.index(parts["weekday"])) % 7 or 7
    else:
        back = 1 if parts["which"] == "yesterday" else 0
    day = today.toordinal() - back
    return [(day, day)]


def _ago(parts: DateParts, today: date) -> list[Span]:
    days = _DAYS_IN[parts["unit"]]
    middle = today.toordinal() - _count(parts) * days
    return [(middle - days // 2, middle + days // 2)]


def _past(parts: DateParts, today: date) -> list[Span]:
    return [(today.toordinal() - _count(parts) * _DAYS_IN[parts["unit"]], today.toordinal())]


# Most specific first, because each pattern removes the words that it matched from the text.
_PATTERNS: list[tuple[str, Callable[[DateParts, date], list[Span]]]] = [
    (rf"{_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?", _calendar),
    (rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH}\.? {_DAY}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH}(?:,| of)? {_YEAR}", _calendar),
    (rf"(?P<which>last|this) {_MONTH}", _named_month),
    (rf"(?:in|during|of|early|mid|late)[ -]{_MONTH}", _calendar),
    (rf"(?:in|during|of|early|mid|late|spring|summer|autumn|fall|winter) {_YEAR}", _calendar),
    (rf"{_COUNT} {_UNIT}s? ago", _ago),
    (rf"(?:last|past) {_COUNT} {_UNIT}s", _past),
    (rf"past {_UNIT}", _past),
    (r"(?P<which>last|this) (?P<unit>week|month|year)", _named_unit),
    (rf"last (?P<weekday>{'|'.join(_WEEKDAYS)})", _named_day),
    (r"(?P<which>yesterday|today)", _named_day),
]
_EXPRESSIONS = [(re.compile(rf"\b{pattern}\b", re.I | re.A), to_spans) for pattern, to_spans in _PATTERNS]
