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
from quorum.search import Collection, Entry
from quorum.store import RUNTIME, Store, encoding, files, frontmatter
from quorum.store.records import Fields, Folder
from quorum.store.schema import AnyCase, Name
from quorum.text import clip, one_line, quoted

MOST_EARLIER = 3
# Records that people write by hand use the usual words of the form.
_NOT_STANDING = ("replaced", "superseded", "deprecated", "rejected", "proposed", "draft")
_DECISION = re.compile(r"^#+ Decision\b.*\n((?:(?!#).*\n?)*)", re.MULTILINE | re.IGNORECASE)


class DecisionFields(Fields):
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
    id: str
    day: str
    topic: str
    text: str


def record(meeting: Meeting, replaced_by: str = "") -> str:
    """An architecture decision record."""
    fields = meeting.fields
    status = "Accepted" if fields.decided_by else "Undecided" if fields.settled else "Under debate"
    status = f"Replaced by {replaced_by}. {status}" if replaced_by else status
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
    def __init__(self, store: Store, recall: Recall) -> None:
        self._store, self._recall = store, recall
        self.folder = Folder(store, store.workspace / "docs" / "decisions", DecisionFields)

    def earlier(self, topic: str, panel: str, room: int) -> list[Earlier]:
        """Standing decisions of the whole org, and of this panel. Another panel's are never brought in."""
        collections = [
            Collection(f"decisions:{p}", self.folder.path, partial(_entries, p)) for p in dict.fromkeys(["", panel])
        ]
        hits = self._recall.search(topic, collections, MOST_EARLIER, relevant_only=True)
        found = []
        for hit in hits:
            with suppress(DamagedFile, NotFound):
                decision = self.folder.get(hit.id)
                fields, text = decision.fields, clip(_gist(decision.body), room)
                found.append(
                    Earlier(decision.id, fields.created[:10] or "undated", fields.topic or decision.title, text)
                )
        return found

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


def _gist(body: str) -> str:
    """The Decision section as it now stands, since a person may have corrected it."""
    section = _DECISION.search(body)
    return re.sub(
        r"(?m)^> ?|\*\*|^(Decided by vote|The vote did not settle it).*", "", section[1] if section else body
    ).strip()


def _entries(panel: str, path: Path) -> list[Entry]:
    parsed, body = frontmatter.split(encoding.decode(files.read(path, DecisionFields.largest) or b"", path), path)
    fields = parsed.validate(DecisionFields)
    if fields.panel != panel or fields.status.startswith(_NOT_STANDING):
        return []
    return [Entry(f"{fields.topic}\n{fields.decision}" if fields.decision else body[:2000], id=path.stem)]
