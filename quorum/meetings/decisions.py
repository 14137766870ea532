"""A document for each decision, and finding the earlier ones that bear on a topic."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from quorum.errors import DamagedFile, NotFound
from quorum.meetings import minutes
from quorum.meetings.minutes import Meeting
from quorum.memory.recall import Recall
from quorum.models.limits import Limits
from quorum.search import Collection, Entry
from quorum.store import RUNTIME, Store, encoding, files, frontmatter
from quorum.store.records import Fields, Folder
from quorum.store.schema import AnyCase, Name
from quorum.text import clip, one_line, quoted

MOST_EARLIER = 3
# Statuses of a decision that is not in force. Hand-written records use the usual ADR words.
_NOT_IN_FORCE = ("replaced", "superseded", "deprecated", "rejected", "proposed", "draft")
_DECISION = re.compile(r"^#+ Decision\b.*\n((?:(?!#).*\n?)*)", re.MULTILINE | re.IGNORECASE)


class DecisionFields(Fields):
    """The front matter of a decision record."""

    noun = "decision"
    closed = ("accepted", "replaced")
    largest = 5 * files.MB
    status: Annotated[str, AnyCase] = "accepted"
    panel: Name = ""
    topic: str = ""
    decision: str = ""
    meeting: str = ""
    replaces: str = ""
    replaced_by: str = ""


@dataclass(frozen=True)
class Earlier:
    """An earlier decision, as a meeting's speakers are shown it."""

    id: str
    day: str
    topic: str
    text: str


def record(meeting: Meeting, replaced_by: str = "") -> str:
    """The meeting's outcome as an architecture decision record (ADR)."""
    fields = meeting.fields
    if fields.decided_by:
        status = "Accepted"
    elif fields.settled:
        status = "Undecided"
    else:
        status = "Under debate"
    if replaced_by:
        status = f"Replaced by {replaced_by}. {status}"
    who = ", ".join(f"{id} (simulated)" if id in fields.simulated else id for id in fields.speakers)
    where = f"the {fields.panel} panel: " if fields.panel else ""
    return "\n\n".join(
        [
            f"# {one_line(fields.topic, 120)}",
            f"## Status\n\n{status}, {fields.created[:10]}, by {where}{who}.",
            f"## Context\n\n{quoted(fields.topic)}\n\nThe whole debate is in workspace/meetings/{meeting.id}.md.",
            minutes.outcome(meeting).replace("## Action items", "## Consequences"),
        ]
    )


class Decisions:
    """Writes and searches the decision records in workspace/docs/decisions."""

    def __init__(self, store: Store, recall: Recall) -> None:
        self._store = store
        self._recall = recall
        self.folder = Folder(store, store.workspace / "docs" / "decisions", DecisionFields)

    def earlier(self, topic: str, panel: str, room: int) -> list[Earlier]:
        """Standing decisions of the whole org, and of this panel. Another panel's are never brought in."""
        panels = dict.fromkeys(["", panel])
        collections = [Collection(f"decisions:{name}", self.folder.path, partial(_entries, name)) for name in panels]
        hits = self._recall.search(topic, collections, MOST_EARLIER, relevant_only=True)
        found = []
        for hit in hits:
            with suppress(DamagedFile, NotFound):
                decision = self.folder.get(hit.id)
                text = clip(_decision_text(decision.body), room)
                day = decision.fields.created[:10] or "undated"
                found.append(Earlier(decision.id, day, decision.fields.topic or decision.title, text))
        return found

    def standing(self, id: str) -> Earlier | None:
        """The decision that holds now in the place of `id`, which may be that one itself."""
        with suppress(DamagedFile, NotFound):
            decision = self.folder.get(id)
            return Earlier(id, decision.fields.created[:10], decision.fields.topic, decision.fields.decision)
        return None

    def attachment(self, topic: str, limits: Limits, without: str) -> str:
        return ""

    def add_later_word(self, id: str, at: str, text: str, about: str) -> None:
        pass

    def write(self, meeting: Meeting) -> None:
        fields = meeting.fields
        facts = {"panel": fields.panel, "topic": one_line(fields.topic, 300), "decision": fields.decision}
        self.folder.create(
            meeting.id, record(meeting), status="accepted", **facts, meeting=meeting.id, replaces=fields.replaces
        )
        if fields.replaces:
            try:
                self._replace(fields.replaces, meeting.id)
            except (DamagedFile, NotFound) as error:
                text = f"{fields.replaces} could not be marked as replaced: {error}"
                self._store.event("meeting.degraded", RUNTIME, text, meeting=meeting.id)

    def _replace(self, id: str, by: str) -> None:
        self.folder.update(id, status="replaced", replaced_by=by)
        path = self.folder.file(id)
        head, status, rest = (self._store.read(path) or "").partition("\n## Status\n\n")
        if status:
            self._store.write(path, f"{head}{status}Replaced by {by}. {rest}")


def _decision_text(body: str) -> str:
    """The Decision section as it now stands, since a person may have corrected it."""
    section = _DECISION.search(body)
    text = section[1] if section else body
    return re.sub(r"(?m)^> ?|\*\*|^(Decided by vote|The vote did not settle it).*", "", text).strip()


def _entries(panel: str, path: Path) -> list[Entry]:
    data = files.read(path, DecisionFields.largest) or b""
    parsed, body = frontmatter.split(encoding.decode(data, path), path)
    fields = parsed.validate(DecisionFields)
    if fields.panel != panel or fields.status.startswith(_NOT_IN_FORCE):
        return []
    text = f"{fields.topic}\n{fields.decision}" if fields.decision else body[:2000]
    return [Entry(text, id=path.stem)]
