"""Calling a meeting, speaking into it and cancelling it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from quorum.agents.personas.profile import simulated
from quorum.agents.services import AgentServices
from quorum.errors import DamagedFile, NotFound, QuorumError
from quorum.meetings import brief, minutes
from quorum.meetings.ballot import checked_options, failing_options
from quorum.meetings.minutes import Meeting, MeetingFields, Speech
from quorum.meetings.positions import choose_speakers
from quorum.meetings.research import source_files
from quorum.meetings.state import (
    SUMMARY,
    WRITE_UP,
    WorkingNotes,
    reply_key_for,
    working_notes_file,
)
from quorum.settings import Agent
from quorum.store import OPERATOR
from quorum.store.records import Folder
from quorum.text import clip, one_line, printable, tidy

LONGEST_TOPIC = 20_000
BRIEF_TOKENS = 30_000


@dataclass(frozen=True)
class Agenda:
    """What a caller asks of a new meeting: the topic, the speakers and the material."""

    topic: str
    panel: str = ""
    speakers: Sequence[str] = ()
    rounds: int | None = None
    options: Sequence[str] = ()
    brief: Mapping[str, str] = field(default_factory=dict)  # name: text
    repo: Path | None = None
    record: bool = True  # False leaves the workspace and every memory as they were
    facts: Mapping[str, Any] = field(default_factory=dict)  # more front matter: see MeetingFields
    fail_on: Sequence[str] = ()  # options, or `undecided`


def _checked(facts: dict[str, Any]) -> MeetingFields:
    try:
        return MeetingFields.model_validate(facts)
    except ValidationError as error:
        first = error.errors()[0]
        raise QuorumError(f"A meeting cannot have this {first['loc'][0]}: {first['msg']}.") from None


class MeetingRecords:
    """Opens, finds and cancels meetings in their minutes. `MeetingRunner` runs the debate and the vote."""

    def __init__(self, services: AgentServices, folder: Folder[MeetingFields]) -> None:
        self._services = services
        self._store = services.store
        self._config = services.config
        self.folder = folder
        self._unrecorded = Folder(services.store, services.store.private / "meetings", MeetingFields)

    def get(self, id: str) -> Meeting:
        return self.folder_of(id).get(id)

    def folder_of(self, id: str) -> Folder[MeetingFields]:
        return self._unrecorded if self._unrecorded.file(id).exists() else self.folder

    def call(self, agenda: Agenda, actor: str) -> Meeting:
        """Create the minutes of a new meeting. Nobody speaks until `MeetingRunner` runs it."""
        topic = tidy(agenda.topic).strip()
        if not topic or len(topic) > LONGEST_TOPIC:
            raise QuorumError(f"A topic has 1 to {LONGEST_TOPIC:,} characters. Give longer material as a brief.")
        if agenda.repo and not agenda.repo.is_dir():
            raise QuorumError(f"{agenda.repo} is not a folder.")
        if agenda.repo:
            source_files(agenda.repo.resolve())  # raises if git cannot tell what is ignored, before anything is spent
        speakers, left_out = self._speakers(agenda)
        material, cuts = self._material(agenda, topic, speakers)
        facts = self._front_matter(agenda, topic, speakers, left_out, cuts)
        given = [f"Material: {name}" for name in material]
        if agenda.repo:
            given.append(f"Repository: {agenda.repo}")
        body = minutes.opening(_checked(facts), left_out, given)
        folder = self.folder if agenda.record else self._unrecorded
        id = f"{self._store.now()[:10]}-{folder.new_id(topic)}"
        with self._store.change(actor, unit=id):
            meeting = folder.create(id, body, status="running", **facts)
            working_notes = WorkingNotes(material, str(agenda.repo.resolve()) if agenda.repo else "")
            self._store.write_json(working_notes_file(self._store, id), asdict(working_notes))
            ids = [agent.id for agent in speakers]
            text = f"Meeting of {', '.join(ids)}: {one_line(topic, 120)}"
            about = {"meeting": id, "goal": meeting.fields.goal} if meeting.fields.goal else {"meeting": id}
            self._store.event("meeting.opened", actor, text, **about, speakers=ids, left_out=list(left_out), cuts=cuts)
        return meeting

    def interject(self, id: str, text: str) -> None:
        """Add the operator's remark to the minutes. Every speaker hears it before the decision, or it is refused."""
        if not text.strip():
            raise QuorumError("There is nothing to say.")
        with self._store.change(OPERATOR):
            meeting = self.running(id)
            speeches = minutes.transcript(meeting)
            if meeting.fields.ended or any(speech.round < 0 for speech in speeches):
                raise QuorumError(
                    f"It is too late: the debate of meeting {id} is over, so the speakers would not hear this. "
                    f"Nothing was minuted. Once it closes, `quorum meetings decide {id}` can overrule it."
                )
            number = max([1, *(speech.round for speech in speeches)])
            spoken = {speech.speaker for speech in speeches if speech.round == number}
            if spoken.issuperset(meeting.fields.speakers) and number < meeting.fields.rounds:
                number += 1  # the next round's first speech is under way
            self._store.add_text(self.folder_of(id).file(id), Speech(number, OPERATOR, text).written())
            self._store.event("meeting.spoke", OPERATOR, f"operator: {one_line(text)}", meeting=id, round=number)
            if self.folder_of(id) is self.folder:  # a meeting that is not recorded leaves no note
                for speaker in filter(self._config.agents.__contains__, meeting.fields.speakers):
                    self._services.memories.of(speaker, meeting.fields.panel).hear(text, f"meeting:{id}")

    def cancel(self, id: str, actor: str = OPERATOR) -> None:
        with self._store.change(actor):
            self.running(id)
            meeting = self.folder_of(id).update(id, status="cancelled")
            self.drop_working_files(meeting)
            self._store.event("meeting.cancelled", actor, f"Cancelled meeting {id}", meeting=id)

    def running(self, id: str) -> Meeting:
        meeting = self.get(id)
        if meeting.fields.settled:
            raise QuorumError(f"Meeting {id} is already {meeting.status}.")
        if not meeting.fields.speakers:
            raise DamagedFile(self.folder_of(id).file(id), "it names no speakers. Add `speakers: [a, b]`.")
        return meeting

    def drop_working_files(self, meeting: Meeting) -> None:
        """Delete the kept replies and the working notes, which only a running meeting needs."""
        for name in {SUMMARY, WRITE_UP, meeting.fields.decided_by, *meeting.fields.speakers}:
            self._services.gate.forget(reply_key_for(meeting.id, name))
        self._store.remove(working_notes_file(self._store, meeting.id))

    def _front_matter(
        self, agenda: Agenda, topic: str, speakers: list[Agent], left_out: dict[str, str], cuts: list[str]
    ) -> dict[str, Any]:
        settings = self._config.settings.meetings
        facts: dict[str, Any] = {
            "topic": topic,
            "panel": agenda.panel.strip().lower(),
            "speakers": [agent.id for agent in speakers],
            "left_out": list(left_out),
            "simulated": [agent.id for agent in speakers if simulated(agent)],
            "options": checked_options(agenda.options),
            "cuts": cuts,
            "rounds": settings.max_rounds if agenda.rounds is None else agenda.rounds,
        }
        if settings.devils_advocate:
            facts["devils_advocate"] = True
        if settings.anonymous:
            facts["anonymous"] = True
        for name, value in agenda.facts.items():
            if value is not None:
                facts[name] = value
        facts["fail_on"] = failing_options(agenda.fail_on, facts["options"])
        return facts

    def _material(self, agenda: Agenda, topic: str, speakers: list[Agent]) -> tuple[dict[str, str], list[str]]:
        """The brief, cut to fit the speaker with the smallest context, and a sentence about each cut."""
        limits = [self._services.gate.limits(agenda.facts.get("model") or agent.model) for agent in speakers]
        smallest = min(limits, key=lambda limit: limit.context)
        material = {printable(name): self._store.secrets.scrub(tidy(text)) for name, text in agenda.brief.items()}
        material, cuts = brief.fitted(material, min(smallest.context // 4, BRIEF_TOKENS))
        seen = clip(topic, smallest.excerpt, mark="")
        if seen != topic:
            cuts.append(f"The topic was cut to fit: {len(seen):,} of {len(topic):,} characters.")
        return material, cuts

    def _speakers(self, agenda: Agenda) -> tuple[list[Agent], dict[str, str]]:
        """The agents who will speak, and the reason why each other invited agent will not."""
        config = self._config
        panel = agenda.panel.strip().lower()
        if panel and panel not in config.settings.panels:
            raise NotFound.among("panel", panel, config.settings.panels)
        named = agenda.speakers
        if panel and not named:
            named = config.settings.panels[panel].members
        damaged = config.problems.keys() - {"", *config.agents}
        left_out = {id: "its agent.yaml is damaged" for id in damaged if not named or id in named}
        wanted = [config.agent(id) for id in named if id not in left_out] if named else config.roster()
        invited = list({agent.id: agent for agent in wanted}.values())
        able = [agent for agent in invited if agent.status == "active"]
        if not able:
            config.lead()  # raises a clearer error if the org has no agent at all
            raise QuorumError("Nobody can speak: everyone invited is paused or retired, or has a damaged agent.yaml.")
        called_by = agenda.facts.get("called_by", "")
        chosen = choose_speakers(agenda.topic, able, config.settings.meetings.max_speakers, called_by)
        for agent in invited:
            if agent not in chosen:
                left_out[agent.id] = "further from the topic" if agent in able else agent.status
        return chosen, left_out
