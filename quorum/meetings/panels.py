"""The panels that an agent sits on, and what happened there lately."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from quorum.errors import DamagedFile, NotFound
from quorum.json_types import Json
from quorum.meetings.minutes import UNDECIDED, Meeting, MeetingFields
from quorum.settings import Agent, Config
from quorum.store import files
from quorum.store.records import Folder

MOST_SCANNED = 200  # how many minutes files are read, so that an old org answers as quickly as a new one
MOST_SHOWN = 6


class Panels:
    """Describes an agent's panels, with their members and their latest meetings."""

    def __init__(self, config: Config, meetings: Folder[MeetingFields]) -> None:
        self._config = config
        self._meetings = meetings
        self._known: dict[str, tuple[files.Signature | None, Meeting]] = {}

    def of(self, agent: Agent) -> list[Json]:
        panels = self._config.settings.panels
        me = agent.id.lower()
        own = {name: panel.members for name, panel in panels.items() if me in map(str.lower, panel.members)}
        if not own:
            return []
        latest = self._latest()
        per_panel = max(min(3, MOST_SHOWN // len(own)), 1)
        described: list[Json] = []
        for name, members in own.items():
            others = [id for id in members if id.lower() != me]
            outlines = [_outline(meeting.fields, agent.id) for meeting in latest if meeting.fields.panel == name]
            described.append({"name": name, "others": others, "meetings": outlines[:per_panel]})
        return described

    def _latest(self) -> list[Meeting]:
        """Recent meetings that were not cancelled, newest first. An unchanged file is not parsed again."""
        minutes = [entry for entry in files.entries(self._meetings.path) if entry.name.lower().endswith(".md")]
        minutes.sort(key=lambda entry: (files.modified(Path(entry.path)) or 0, entry.name))
        known = self._known
        self._known = {}
        for entry in minutes[-MOST_SCANNED:]:
            id = entry.name[:-3]
            signature = files.signature(entry)
            if id in known and known[id][0] == signature:
                self._known[id] = known[id]
                continue
            with suppress(DamagedFile, NotFound):
                meeting = replace(self._meetings.get(id), body="")
                self._known[id] = (signature, meeting)
        meetings = (meeting for _, meeting in self._known.values() if meeting.status != "cancelled")
        return sorted(meetings, key=lambda meeting: meeting.fields.created, reverse=True)


def _outline(fields: MeetingFields, agent: str) -> Json:
    outcome = UNDECIDED if fields.decision in ("", UNDECIDED) else f"decided: {fields.decision}"
    if fields.overruled:
        outcome = f"overruled by the operator, who decided: {fields.decision}"
    elif fields.replaced_by:
        outcome = f"since replaced, but had {outcome}"
    return {
        "day": fields.created[:10],
        "topic": fields.topic,
        "outcome": outcome if fields.settled else "still under way",
        "vote": fields.votes.get(agent, ""),
        "absent": bool(fields.speakers) and agent not in fields.speakers,
    }
