"""One note, as a line of MEMORY.md or of the archive. No text can forge a source, heading or comment."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from urllib.parse import quote, unquote

from quorum.dates import leading_date
from quorum.store import OPERATOR
from quorum.text import digest, one_line, tidy

BULLET = re.compile(r"(?:[-*+•–]|\d{1,3}[.)])[ \t\xa0]+(?=\S)")
COMMENT = re.compile(r" ?<!-- ((?:(?:id|at|on|thread|sum):\S* )+)-->[ \t]*$", re.MULTILINE)
_AFTER_DATE = re.compile(r"(?:[T ](\d\d?:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?))?(?:\*\*|[\])])?(?:[:,]| [-–—])?[ \t]+")
_LABEL = re.compile(r"\[([^\[\],\n]{1,80})(?:, ?([\w -]{1,30}))?\]:?(?:[ \t]+|$)", re.MULTILINE)
_UNDATED_SOURCES = (OPERATOR, "self", "summary")
_LIKE_STRUCTURE = re.compile(r"^([ \t]+)(#{1,6}[ \t]|[-*+][ \t]+(?:\d{4}-\d\d-\d\d[ \t]+)?\[)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Note:
    """One remembered statement, with who said it and when."""

    text: str
    source: str = OPERATOR  # set by the runtime; a line with none was typed by a person
    kind: str = ""
    at: datetime | None = None
    id: str = ""
    thread: str = ""

    @classmethod
    def new(cls, text: str, source: str, at: datetime, kind: str = "", thread: str = "", id: str = "") -> "Note":
        source = one_line(re.sub(r"[\[\],<>]", " ", source), 80) or "unknown"
        kind = "" if kind == "fact" else re.sub(r"[^\w -]", "", kind)[:30]
        text = "\n".join(line if line.strip() else "" for line in tidy(text).strip().split("\n"))
        return cls(text, source, kind, at.replace(microsecond=0), id or os.urandom(4).hex(), tidy(thread))

    @property
    def label(self) -> str:
        day = f"{self.at.date()} " if self.at else ""
        kind = f", {self.kind}" if self.kind else ""
        return f"{day}[{self.source}{kind}]"

    @property
    def wording(self) -> str:
        """The text normalised in case, spacing and final full stops: equal for two notes that say the same."""
        return " ".join(self.text.casefold().split()).rstrip(".")

    def line(self) -> str:
        """The note as a file stores it, with its trailing comment and newline."""
        time_of_day = self.at.timetz().isoformat().replace("+00:00", "Z") if self.at else ""
        hidden = {"id": self.id, "at": time_of_day, "thread": quote(self.thread, safe=":")}
        return f"- {self.label} {_escaped(self.text)}{comment(**hidden)}\n"

    def shown(self) -> str:
        """The note as a prompt shows it."""
        return shown(f"- {self.label} {_escaped(self.text)}")


def comment(**fields: str) -> str:
    parts = [f"{name}:{value.replace('--', '%2D%2D')}" for name, value in fields.items() if value]
    return f" <!-- {' '.join(parts)} -->" if parts else ""


def hidden_fields(raw: str) -> dict[str, str]:
    """The `name:value` pairs in a stored note's trailing comments."""
    parts = [part for match in COMMENT.finditer(raw) for part in match[1].split()]
    return dict(part.split(":", 1) for part in parts)


def _escaped(text: str) -> str:
    """Escape a note's text for its file: `<!--` gains a backslash, and lines after the first are indented."""
    escaped = re.sub(r"<(\\*)!--", r"<\\\1!--", text)
    return re.sub(r"\n(?=.)", "\n  ", escaped)


def _unescaped(text: str) -> str:
    """Undo the escaping of a stored note's text."""
    unindented = re.sub(r"\n(?:  |\t)", "\n", text)
    return re.sub(r"<\\(\\*)!--", r"<\1!--", unindented)


def shown(raw: str) -> str:
    """A stored note without its comment, and with inner lines that look like structure escaped."""
    text = COMMENT.sub("", raw).rstrip()
    return _LIKE_STRUCTURE.sub(r"\1\\\2", text) if "\n" in text else text


def parse(raw: str) -> Note:
    hidden = hidden_fields(raw) if "<!--" in raw else {}
    text = COMMENT.sub("", raw) if hidden else raw
    day, clock, text = _split_date(_without_bullet(text))
    source = OPERATOR
    kind = ""
    label = _LABEL.match(text)
    if label and label[1].strip() and (day or label[1].lower() in _UNDATED_SOURCES):
        source = label[1].lower() if label[1].lower() in _UNDATED_SOURCES else label[1].strip()
        kind = (label[2] or "").strip().lower().replace(" ", "_")
        text = text[label.end() :]
    at = _moment(day, hidden.get("on", ""), clock or hidden.get("at", ""))
    id = hidden.get("id") or hidden.get("sum", "")
    thread = unquote(hidden.get("thread", ""))
    return Note(_unescaped(text).strip(), source, kind, at, id, thread)


def content_key(raw: str) -> str:
    """A digest that is equal for two lines that hold the same note, whatever their bullets, spacing and comments."""
    text = COMMENT.sub("", raw) if "<!--" in raw else raw
    return digest(" ".join(_without_bullet(text).split()))


def _without_bullet(text: str) -> str:
    bullet = BULLET.match(text)
    return text[bullet.end() :] if bullet else text


def _split_date(text: str) -> tuple[date | None, str, str]:
    """Split `text` into its leading date, the time of day after the date, and the rest."""
    start = 0
    if text.startswith("**"):
        start = 2
    elif text.startswith(("[", "(")):
        start = 1
    if found := leading_date(text[start : start + 30]):
        day, date_end = found
        if after := _AFTER_DATE.match(text, start + date_end):
            return day, after[1] or "", text[after.end() :]
    return None, "", text


def _moment(day: date | None, first_seen: str, clock: str) -> datetime | None:
    if day is None and (found := leading_date(first_seen)):
        day = found[0]
    if day is None:
        return None
    moment = time()
    if clock:
        padded = clock if clock[2:3] == ":" else f"0{clock}"
        with suppress(ValueError):
            moment = time.fromisoformat(padded)
    return datetime.combine(day, moment, moment.tzinfo or UTC)
