"""Reading the decision records in workspace/docs/decisions: what each says now, and which one holds in its place."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated, Protocol, TypeVar

from quorum.errors import DamagedFile, NotFound
from quorum.store import OPERATOR, Store, files
from quorum.store.records import Fields, Folder, Record
from quorum.store.schema import AnyCase, Name
from quorum.text import one_line, quoted, unquoted

if TYPE_CHECKING:  # `status` reads these records, and starts sooner without search
    from quorum.search import Hit

LATER_HEADING = "## What the operator said later"
LATER_INTRODUCTION = "These words came after the decision, and outrank it where they differ."
MOST_LATER_WORDS = 3  # that are shown with a decision
# Statuses of a decision that is not in force. Hand-written records use the usual ADR words.
_NOT_IN_FORCE = ("replaced", "superseded", "deprecated", "rejected", "proposed", "draft")
_SUCCESSOR_IN_STATUS = re.compile(r"(?:replaced|superseded) by \[?([\w.-]*\w)")
# A title may begin with "Decision" too, so the plain heading is looked for first.
_DECISION_SECTIONS = [
    re.compile(rf"^{heading}\n(\s*(?:###.*\n)?(?:(?!#).*\n?)*)", re.MULTILINE | re.IGNORECASE)
    for heading in (r"##+ Decision(?: Outcome)?:?[ \t]*", r"#+ Decision\b.*")
]
_MEETINGS_MARKUP = re.compile(r"(?m)\*\*|^(Decided by (vote|agreement)|The vote did not settle it).*")
_STATUS_SECTION = re.compile(r"(?im)^#+ Status:?[ \t]*\n\s*([^#\s].*)")
_LONG_WORD = re.compile(r"\w{4,}")
_FIGURE = re.compile(r"\d")
_CHANGE_OF_MIND = re.compile(r"(?i)\b(my mind|instead|actually|after all|everywhere|no longer|rather|overrul\w*)\b")
_LATER_SECTION = re.compile(rf"^{LATER_HEADING}[ \t]*\n((?:(?!##? ).*\n?)*)", re.MULTILINE)
_LATER_WORD = re.compile(r"^### (.+)\n+(?:About: (.*)\n+)?((?:(?!#).*\n?)*)", re.MULTILINE)
_CASTING_VOTE = f"\nThe vote did not settle it; {OPERATOR} did."  # how an older record shows one


class DecisionFields(Fields):
    """The front matter of a decision record."""

    noun = "decision"
    closed = ("accepted", "replaced")
    largest = 5 * files.MB
    never_misspelt = ("on_word_of", "quoted_by_agent")
    status: Annotated[str, AnyCase] = "accepted"
    panel: Name = ""
    topic: str = ""
    decision: str = ""
    meeting: str = ""  # the meeting that decided, or whose decision the operator overruled
    replaces: str = ""
    replaced_by: str = ""
    on_word_of: Name = ""  # `operator`, if the decision is theirs
    quoted_by_agent: str = ""  # the agent that recorded the operator's words as a decision


@dataclass(frozen=True)
class LaterWord:
    """Something that the operator said about a decision's goal, after the decision."""

    at: str
    text: str
    about: str = ""

    def written(self) -> str:
        about = self.about and f"About: {one_line(self.about, 400)}"
        return "\n\n".join(filter(None, [f"### {one_line(self.at)}", about, quoted(self.text)]))


@dataclass(frozen=True)
class Decision:
    """A decision record as it reads now, a person's edits included."""

    id: str
    fields: DecisionFields
    topic: str
    text: str
    is_ruling: bool  # the operator gave it outright, and only the operator can replace it
    casting_vote: bool  # the operator settled the meeting
    later: tuple[LaterWord, ...]  # oldest first

    @classmethod
    def of(cls, record: Record[DecisionFields]) -> "Decision":
        fields = record.fields.model_copy(update={"status": _status(record)})
        section = _LATER_SECTION.search(record.body)
        entries = _LATER_WORD.findall(section[1]) if section else []
        later = tuple(LaterWord(at.strip(), unquoted(text), about) for at, about, text in entries)
        body = _LATER_SECTION.sub("", record.body)
        stated = next(filter(None, (pattern.search(body) for pattern in _DECISION_SECTIONS)), None)
        operators = fields.on_word_of == OPERATOR
        is_ruling = operators and fields.meeting != record.id
        casting_vote = not is_ruling and (operators or _CASTING_VOTE in body)
        text = stated[1] if stated else body
        text = unquoted(text if is_ruling else _MEETINGS_MARKUP.sub("", text))
        topic = fields.topic or ("" if is_ruling else record.title)
        return cls(record.id, fields, topic, text, is_ruling, casting_vote, later)

    @property
    def day(self) -> str:
        return self.fields.created[:10] or "undated"

    @property
    def in_force(self) -> bool:
        return not self.fields.status.startswith(_NOT_IN_FORCE)

    @property
    def successor(self) -> str:
        """The id of the decision that replaced this one, or "" if there is none."""
        if self.in_force:
            return ""
        named = _SUCCESSOR_IN_STATUS.match(self.fields.status)
        return self.fields.replaced_by or (named[1].removesuffix(".md") if named else "")

    @property
    def by_the_operator(self) -> bool:
        return self.is_ruling or self.casting_vote

    @property
    def whose(self) -> str:
        if self.by_the_operator:
            return "the operator"
        if self.fields.panel:
            return f"the {self.fields.panel} panel"
        return "a meeting" if self.fields.meeting else "a hand-written record"

    @property
    def headline(self) -> str:
        """The decision without a meeting's reasons for it."""
        return self.text.partition("\n\n")[0] if self.fields.meeting and not self.is_ruling else self.text

    @property
    def latest_words(self) -> list[LaterWord]:
        """The later words that are shown with the decision."""
        return most_telling(self.later, self.headline)[:MOST_LATER_WORDS]


class Said(Protocol):
    """The operator's words, and the question that they answer."""

    @property
    def text(self) -> str: ...
    @property
    def about(self) -> str: ...


S = TypeVar("S", bound=Said)


def most_telling(words: Sequence[S], decision: str) -> list[S]:
    """`words`, given oldest first, in the order in which to show them: those that may correct `decision` come first.

    Within each kind the newest leads, so that an answer about something else never hides a change of mind.
    """
    subject = set(_LONG_WORD.findall(decision.casefold()))

    def may_correct(word: S) -> bool:
        both_have_figures = all(_FIGURE.search(text) for text in (word.text, decision))
        on_the_subject = not subject.isdisjoint(_LONG_WORD.findall(word.text.casefold()))
        return not word.about or both_have_figures or on_the_subject or bool(_CHANGE_OF_MIND.search(word.text))

    return sorted((word for word in reversed(words) if word.text), key=lambda word: not may_correct(word))


def _status(record: Record[DecisionFields]) -> str:
    """The status in the front matter, or else under the heading that hand-written records have for it."""
    section = None if "status" in record.fields.model_fields_set else _STATUS_SECTION.search(record.body)
    return section[1].strip("*_ ").lower() if section else record.fields.status


def with_later_word(file_text: str, word: LaterWord) -> str:
    """A record's file with one more entry at the end of its section of later words."""
    section = _LATER_SECTION.search(file_text)
    if not section:
        return f"{file_text.rstrip()}\n\n{LATER_HEADING}\n\n{LATER_INTRODUCTION}\n\n{word.written()}\n"
    before = file_text[: section.end()].rstrip()
    after = file_text[section.end() :]
    return f"{before}\n\n{word.written()}\n" + (after and f"\n{after}")


class DecisionRecords:
    """Finds decisions by id, and follows the chain of those that replaced one another."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.folder = Folder(store, store.workspace / "docs" / "decisions", DecisionFields)

    def find(self, id: str) -> Decision | None:
        """None also when the record is damaged, so that it stops nothing else."""
        with suppress(DamagedFile, NotFound):
            if record := self.folder.find(id):
                return Decision.of(record)
        return None

    def standing(self, id: str) -> Decision | None:
        """The decision that holds now in the place of `id`, which may be that one itself.

        None if the chain ends in a record that is gone, damaged or not in force, or if it runs in a circle.
        """
        seen = set()
        while id not in seen and (decision := self.find(id)):
            if decision.in_force:
                return decision
            seen.add(id)
            id = decision.successor
        return None

    def predecessors(self, decision: Decision, most: int) -> list[Decision]:
        """The decisions that led to this one, newest first."""
        found = {decision.id: decision}
        while len(found) <= most and (earlier := self.find(decision.fields.replaces)) and earlier.id not in found:
            found[earlier.id] = earlier
            decision = earlier
        return list(found.values())[1:]

    def marked(self, hits: "list[Hit]") -> "list[Hit]":
        """The hits of a document search. One in a record or its minutes opens with whatever has overtaken it."""
        folders = {self.folder.path, self._store.workspace / "meetings"}
        paths = {hit.path for hit in hits if (self._store.root / hit.path).parent in folders}
        decisions = {path: self.find(PurePosixPath(path).stem) for path in paths}
        marks = {path: (self._mark(found), found.successor) for path, found in decisions.items() if found}
        marked = []
        for hit in hits:
            mark, successor = marks.get(hit.path, ("", ""))
            marked.append(replace(hit, text=f"({mark}) {hit.text}", replaced_by=successor) if mark else hit)
        return marked

    def _mark(self, decision: Decision) -> str:
        standing = self.standing(decision.id)
        if standing is None:
            return f"NOT IN FORCE: this decision is {one_line(decision.fields.status)}."
        parts = []
        if standing.id != decision.id:
            verb = "Restated" if standing.headline == decision.headline else "REPLACED"
            holds = one_line(standing.headline, 240)
            parts.append(f'{verb} on {standing.day} by {standing.whose}. What holds now: "{holds}".')
        if words := standing.latest_words:
            said = "; ".join(f'"{one_line(word.text, 160)}", {word.at}' for word in words)
            parts.append(f"The operator said later, which outranks the decision where they differ: {said}.")
        return " ".join(parts)
