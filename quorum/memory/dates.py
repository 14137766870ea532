"""Dates as people spell them at the start of a note."""

import re
from datetime import date

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?P<m>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"(?P<d>\d{1,2})(?:st|nd|rd|th|\.)?", r"(?P<y>\d{4})"
_SPELLINGS = [
    re.compile(pattern + r"(?!\d)", re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"{_YEAR}[-/.年](?P<m>\d\d?)[-/.月](?P<d>\d\d?)日?",
        rf"(?P<d>\d\d?)\.(?P<m>\d\d?)\.{_YEAR}",
        rf"{_DAY}[ -]{_MONTH}[ ,-]+{_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        # With slashes, only where the day is past 12: 01/02/2026 is left as text, not guessed at.
        rf"(?P<d>1[3-9]|[23]\d)[/-](?P<m>\d\d?)[/-]{_YEAR}",
        rf"(?P<m>\d\d?)[/-](?P<d>1[3-9]|[23]\d)[/-]{_YEAR}",
    )
]


def leading_date(text: str) -> tuple[date, int] | None:
    """The date that `text` starts with, and where it ends."""
    for spelling in _SPELLINGS:
        if match := spelling.match(text):
            month = int(match["m"]) if match["m"].isdigit() else _MONTHS.index(match["m"][:3].lower()) + 1
            try:
                found = date(int(match["y"]), month, int(match["d"]))
            except ValueError:
                return None
            return (found, match.end()) if 1000 <= found.year < 9999 else None
    return None
