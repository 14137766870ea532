"""One note, as a line of MEMORY.md or of the archive. No text can forge a source, heading or comment."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from urllib.parse import quote, unquote

from quorum.dates import leading_date
from quorum.memory.trailers import REPLACED_HINT, Replacement, Trailer, without_trailer
from quorum.store import OPERATOR
from quorum.text import digest, one_line, tidy

CHAT = "chat"  # the origin of a note from a chat
IMPORT = "import:"  # opens the origin of an imported note
_INVISIBLE = "\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_SPACE = rf"(?:[^\S\n]|[{_INVISIBLE}])"  # also a no-break space, and one of no width
BULLET = re.compile(rf"(?:[-*+•–]|\d{{1,3}}[.)]){_SPACE}+(?=\S)")
_CLOCK = r"\d\d?:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?"
_AFTER_DATE = re.compile(rf"(?:(?:T|{_SPACE})({_CLOCK}))?(?:\*\*|[\])])?(?:[:,]|{_SPACE}[-–—])?{_SPACE}+")
_LABEL = re.compile(r"\[([^\[\],\n]{1,80})" + rf"(?:,([\w\s{_INVISIBLE}-]{{1,32}}))?\]:?(?:{_SPACE}+|$)", re.MULTILINE)
_UNDATED_SOURCES = (OPERATOR, "self", "summary")
_PERSON_IN_A_CHAT_LOG = ("user", "human")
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
    origin: str = ""  # the work that it came from, such as task:ID or meeting:ID
    replaced: Replacement | None = None
    sources: tuple[str, ...] = ()  # of a summary line: the ids of the notes behind it, oldest first
    from_operator: bool = False  # it reports the operator's word, as a summary line or a casting vote does

    @classmethod
    def new(
        cls, text: str, source: str, at: datetime, kind: str = "", thread: str = "", id: str = "", origin: str = ""
    ) -> "Note":
        source = one_line(re.sub(r"[\[\],<>]", " ", source), 80) or "unknown"
        kind = "" if kind == "fact" else re.sub(r"[^\w -]", "", kind)[:30]
        text = "\n".join(line if line.strip() else "" for line in tidy(text).strip().split("\n"))
        return cls(text, source, kind, at.replace(microsecond=0), id or os.urandom(4).hex(), tidy(thread), origin)

    @property
    def by_the_operator(self) -> bool:
        # An agent may be called "user" too, but what it says comes from a task. Older imports name no origin.
        imported_as_theirs = self.source.lower() in _PERSON_IN_A_CHAT_LOG and (self.imported or not self.origin)
        return self.source == OPERATOR or imported_as_theirs

    @property
    def operators_word(self) -> bool:
        """Whether the note is or reports the operator's word, so that nothing an agent or tool says can replace it."""
        return self.by_the_operator or self.from_operator

    @property
    def imported(self) -> bool:
        return self.origin.startswith(IMPORT)

    @property
    def moment(self) -> float:
        """The note's time as a number to sort by. An undated note comes first."""
        return self.at.timestamp() if self.at else 0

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
        hidden = {
            "id": self.id,
            "at": time_of_day(self.at) if self.at else "",
            "thread": quote(self.thread, safe=":"),
            "in": quote(self.origin, safe=":"),
            "by": OPERATOR if self.from_operator else "",
        }
        return f"- {self.label} {_escaped(self.text)}{Trailer(hidden, replaced=self.replaced)}\n"

    def shown(self) -> str:
        """The note as a prompt shows it."""
        return shown(f"- {self.label} {_escaped(self.text)}")


def _escaped(text: str) -> str:
    """Escape a note's text for its file: `<!--` gains a backslash, and lines after the first are indented."""
    escaped = re.sub(r"<(\\*)!--", r"<\\\1!--", text)
    return re.sub(r"\n(?=.)", "\n  ", escaped)


def _unescaped(text: str) -> str:
    """Undo the escaping of a stored note's text."""
    unindented = re.sub(r"\n(?:  |\t|\xa0\xa0)", "\n", text)
    return re.sub(r"<\\(\\*)!--", r"<\1!--", unindented)


def out_of_date(note: str, why: str) -> str:
    """Mark a note for a prompt. The mark is on its first line, so that the rest is not read as true."""
    first, newline, rest = note.partition("\n")
    return f"{first} (OUT OF DATE: {why}){newline}{rest}"


def shown(raw: str) -> str:
    """A stored note without its comment, and with inner lines that look like structure escaped."""
    if "(corrected" in raw and Trailer.of(raw).corrected:
        return parse(raw).shown()  # its label is that of the words which the operator changed
    text = without_trailer(raw).rstrip()
    if REPLACED_HINT.search(raw) and (replaced := Trailer.of(raw).replaced):
        text = out_of_date(text, f"replaced on {replaced.day}")
    return _LIKE_STRUCTURE.sub(r"\1\\\2", text) if "\n" in text else text


def parse(raw: str) -> Note:
    trailer = Trailer.of(raw)
    hidden = trailer.fields
    day, clock, text = _split_date(_without_bullet(without_trailer(raw)))
    source = OPERATOR
    kind = ""
    label = _LABEL.match(text)
    name = " ".join(re.sub(_SPACE, " ", label[1]).split()) if label else ""
    if label and name and (day or name.lower() in _UNDATED_SOURCES):
        source = name.lower() if name.lower() in _UNDATED_SOURCES else name
        kind = "_".join(re.sub(_SPACE, " ", label[2] or "").lower().split())
        text = text[label.end() :]
    if trailer.corrected:
        source = OPERATOR
        day = trailer.corrected
        clock = ""
    return Note(
        text=_unescaped(text).strip(),
        source=source,
        kind=kind,
        at=_moment(day, hidden.get("on", ""), clock or hidden.get("at", "")),
        id=hidden.get("id") or hidden.get("sum", ""),
        thread=unquote(hidden.get("thread", "")),
        origin=unquote(hidden.get("in", "")),
        replaced=trailer.replaced,
        sources=tuple(filter(None, hidden.get("from", "").split(","))),
        from_operator=hidden.get("by") == OPERATOR,
    )


def time_of_day(at: datetime) -> str:
    """A time as a note's comment holds it."""
    return at.timetz().replace(microsecond=0).isoformat().replace("+00:00", "Z")


def content_key(raw: str) -> str:
    """A digest that is equal for two lines that hold the same note, whatever their bullets, spacing and trailers."""
    return digest(" ".join(_without_bullet(without_trailer(raw)).split()))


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
    if found := leading_date(re.sub(_SPACE, " ", text[start : start + 30])):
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
