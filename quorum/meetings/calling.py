"""Calling a meeting, holding it to its close, and speaking into it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from quorum.agents.personas.profile import simulated
from quorum.errors import DamagedFile, NotFound, QuorumError
from quorum.meetings import brief, minutes
from quorum.meetings.ballot import checked_options, failing_options, meant
from quorum.meetings.conclusion import decide
from quorum.meetings.debate import debate, side_by_side
from quorum.meetings.minutes import CASTING_VOTE, UNDECIDED, Meeting, MeetingFields, Speech
from quorum.meetings.positions import choose_speakers
from quorum.meetings.state import (
    SUMMARY,
    WRITE_UP,
    Audience,
    MeetingServices,
    MeetingState,
    WorkingNotes,
    kept_as,
    working_notes_file,
)
from quorum.meetings.takeaways import SpeakerNote, take_notes
from quorum.models.budget import BudgetReached, Cap
from quorum.settings import Agent
from quorum.store import OPERATOR
from quorum.store.records import Folder
from quorum.text import clip, one_line, printable, tidy

LONGEST_TOPIC = 20_000
BRIEF_TOKENS = 30_000


@dataclass(frozen=True)
class Agenda:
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
    def __init__(self, room: MeetingServices, folder: Folder[MeetingFields]) -> None:
        self._room, self._store, self._config = room, room.store, room.config
        self.folder = folder
        self._unrecorded = Folder(room.store, room.store.private / "meetings", MeetingFields)
        self.on_close: Callable[[Meeting], None] = lambda meeting: None  # runs inside the closing change

    def get(self, id: str) -> Meeting:
        return self.folder_of(id).get(id)

    def folder_of(self, id: str) -> Folder[MeetingFields]:
        return self._unrecorded if self._unrecorded.file(id).exists() else self.folder

    def call(self, agenda: Agenda, actor: str) -> Meeting:
        """Open the minutes. Nobody speaks until `hold`."""
        topic, settings = tidy(agenda.topic).strip(), self._config.settings.meetings
        if not topic or len(topic) > LONGEST_TOPIC:
            raise QuorumError(f"A topic has 1 to {LONGEST_TOPIC:,} characters. Give longer material as a brief.")
        if agenda.repo and not agenda.repo.is_dir():
            raise QuorumError(f"{agenda.repo} is not a folder.")
        speakers, left_out = self._speakers(agenda)
        material, cuts = self._material(agenda, topic, speakers)
        ids, personas = [agent.id for agent in speakers], [agent.id for agent in speakers if simulated(agent)]
        facts: dict[str, Any] = {"topic": topic, "panel": agenda.panel.strip().lower(), "speakers": ids}
        facts |= {"left_out": list(left_out), "simulated": personas, "options": checked_options(agenda.options)}
        facts |= {"cuts": cuts, "rounds": settings.max_rounds if agenda.rounds is None else agenda.rounds}
        facts |= {name: True for name in ("devils_advocate", "anonymous") if getattr(settings, name)}
        facts |= {name: value for name, value in agenda.facts.items() if value is not None}
        facts["fail_on"] = failing_options(agenda.fail_on, facts["options"])
        given = [f"Material: {name}" for name in material] + [f"Repository: {agenda.repo}"] * bool(agenda.repo)
        body = minutes.opening(_checked(facts), left_out, given)
        folder = self.folder if agenda.record else self._unrecorded
        id = f"{self._store.now()[:10]}-{folder.new_id(topic)}"
        with self._store.change(actor, unit=id):
            meeting = folder.create(id, body, status="running", **facts)
            working_notes = WorkingNotes(material, str(agenda.repo.resolve()) if agenda.repo else "")
            self._store.write_json(working_notes_file(self._store, id), asdict(working_notes))
            text = f"Meeting of {', '.join(ids)}: {one_line(topic, 120)}"
            self._store.event(
                "meeting.opened", actor, text, meeting=id, speakers=ids, left_out=list(left_out), cuts=cuts
            )
        return meeting

    async def hold(self, id: str, audience: Audience | None = None, caps: tuple[Cap, ...] = ()) -> Meeting:
        """Run a meeting from wherever it stands to its close."""
        self._running(id)
        claim = self._store.claim(f"meeting-{id}")
        if not claim.take():
            raise QuorumError(f"Meeting {id} is being held by process {(claim.holder() or {}).get('pid')}.")
        try:
            if not self.get(id).fields.settled:  # its last holder may just have closed it
                await self._sit(MeetingState(self._room, self.folder_of(id), id, audience or Audience(), caps))
        finally:
            claim.release()
        claim.discard()
        return self.get(id)

    def interject(self, id: str, text: str) -> None:
        """The next speaker hears it."""
        if not text.strip():
            raise QuorumError("There is nothing to say.")
        with self._store.change(OPERATOR):
            number = max([1, *(speech.round for speech in minutes.transcript(self._running(id)))])
            self._store.add_text(self.folder_of(id).file(id), Speech(number, OPERATOR, text).written())
            self._store.event("meeting.spoke", OPERATOR, f"operator: {one_line(text)}", meeting=id, round=number)

    def decide(self, id: str, answer: str) -> None:
        """The operator's casting vote, on a meeting that closed undecided."""
        with self._store.change(OPERATOR):
            before, path = self.get(id), self.folder.file(id)
            if self.folder_of(id) is not self.folder:
                raise QuorumError(f"Meeting {id} was held with --no-record, so it takes no decision.")
            if before.status != "closed" or before.fields.decision != UNDECIDED:
                raise QuorumError(f"Meeting {id} did not close undecided. Nothing was changed.")
            decision = meant(answer, before.fields.options)
            document = self._store.relative(self._room.decisions.folder.file(id))
            facts = {"document": document, "replaces": before.fields.reopens or None, "reopens": None}
            self._store.add_text(path, Speech(CASTING_VOTE, OPERATOR, answer).written())
            meeting = self.folder.update(id, decision=decision, decided_by=OPERATOR, **facts)
            self._store.write(path, minutes.with_new_outcome(self._store.read(path) or "", before, meeting, path))
            self._store.event("meeting.decided", OPERATOR, f"Decided: {decision}", meeting=id, decision=decision)
            self._room.decisions.write(meeting)
            entry = f"The operator settled this: {meeting.title}\nOutcome: {decision}"
            for speaker in (speaker for speaker in meeting.fields.speakers if speaker in self._config.agents):
                memory = self._room.memories.of(speaker, meeting.fields.panel)
                try:
                    memory.add(entry, "meeting", actor=OPERATOR, kind="decision")
                except DamagedFile as error:
                    problem = f"{speaker} has no note of this decision, only the minutes: {error}"
                    self._store.event("memory.fallback", OPERATOR, problem, meeting=id, agent=speaker)

    def cancel(self, id: str, actor: str = OPERATOR) -> None:
        with self._store.change(actor):
            self._running(id)
            self._clear(self.folder_of(id).update(id, status="cancelled"))
            self._store.event("meeting.cancelled", actor, f"Cancelled meeting {id}", meeting=id)

    def _running(self, id: str) -> Meeting:
        meeting = self.get(id)
        if meeting.fields.settled:
            raise QuorumError(f"Meeting {id} is already {meeting.status}.")
        if not meeting.fields.speakers:
            raise DamagedFile(self.folder_of(id).file(id), "it names no speakers. Add `speakers: [a, b]`.")
        return meeting

    def _clear(self, meeting: Meeting) -> None:
        """Drop what only a running meeting needs."""
        for name in {SUMMARY, WRITE_UP, meeting.fields.decided_by, *meeting.fields.speakers}:
            self._room.gate.forget(kept_as(meeting.id, name))
        self._store.remove(working_notes_file(self._store, meeting.id))

    def _material(self, agenda: Agenda, topic: str, speakers: list[Agent]) -> tuple[dict[str, str], list[str]]:
        """The brief as the smallest model in the room can hold it, and what that left out."""
        limits = [self._room.gate.limits(agenda.facts.get("model") or agent.model) for agent in speakers]
        smallest = min(limits, key=lambda limit: limit.context)
        material = {printable(name): self._store.secrets.scrub(tidy(text)) for name, text in agenda.brief.items()}
        material, cuts = brief.fitted(material, min(smallest.context // 4, BRIEF_TOKENS))
        if (seen := clip(topic, smallest.excerpt, mark="")) != topic:
            cuts.append(f"The topic was cut to fit: {len(seen):,} of {len(topic):,} characters.")
        return material, cuts

    def _speakers(self, agenda: Agenda) -> tuple[list[Agent], dict[str, str]]:
        config, panel = self._config, agenda.panel.strip().lower()
        if panel and panel not in config.settings.panels:
            raise NotFound.among("panel", panel, config.settings.panels)
        named = agenda.speakers or (config.settings.panels[panel].members if panel else ())
        left_out = dict.fromkeys(config.problems.keys() - {"", *config.agents}, "its agent.yaml is damaged")
        left_out = {id: why for id, why in left_out.items() if not named or id in named}
        wanted = [config.agent(id) for id in named if id not in left_out] if named else config.roster()
        invited = list({agent.id: agent for agent in wanted}.values())
        able = [agent for agent in invited if agent.status == "active"]
        if not able:
            config.lead()  # in an org with no agent, this says so
            raise QuorumError("Nobody can speak: everyone invited is paused or retired, or has a damaged agent.yaml.")
        called_by = agenda.facts.get("called_by", "")
        chosen = choose_speakers(agenda.topic, able, config.settings.meetings.max_speakers, called_by)
        for agent in invited:
            if agent not in chosen:
                left_out[agent.id] = "further from the topic" if agent in able else agent.status
        return chosen, left_out

    async def _sit(self, state: MeetingState) -> None:
        fields = state.fields
        if state.working_notes.earlier is None:
            room = state.limits(state.chair).excerpt // 8
            found = await asyncio.to_thread(self._room.decisions.earlier, fields.topic, fields.panel, room)
            state.working_notes.earlier = [asdict(decision) for decision in found]
            with self._store.change(state.chair):
                state.save_working_notes()
        try:
            result = await decide(state, await debate(state))
        except BudgetReached as error:
            if error.cap.key != f"meeting:{state.id}":
                raise
            result = {"decision": UNDECIDED, "ended": f"It was cut short. {error}", "cut_short": True}
        speakers = [id for id in fields.speakers if id in self._config.agents] if state.recorded else []
        speaker_notes = await side_by_side(take_notes(state, id, result["decision"]) for id in speakers)
        self._close(state, result, speaker_notes)

    def _close(self, state: MeetingState, result: dict[str, Any], speaker_notes: list[SpeakerNote]) -> None:
        store, id, folder, chair = self._store, state.id, state.folder, state.chair
        documented = state.recorded and bool(result.get("decided_by"))
        document = store.relative(self._room.decisions.folder.file(id)) if documented else None
        with store.change(chair, unit=id):
            state.refresh()
            cost = self._room.gate.budget.ledger.cost_of("meeting", id)
            meeting = folder.update(id, status="closed", **result, cost_usd=round(cost, 6), document=document)
            path = folder.file(id)
            store.write(path, minutes.with_outcome(store.read(path) or "", meeting, path))
            facts = {"meeting": id, "decision": result["decision"], "tally": minutes.tally(meeting.fields), "usd": cost}
            text = f"Decided: {result['decision']}" if result.get("decided_by") else f"Undecided: {meeting.title}"
            store.event("meeting.closed", chair, text, **facts, path=store.relative(path))
            if documented:
                self._room.decisions.write(meeting)
            for note in speaker_notes:
                self._remember(state, meeting, note)
            self._clear(meeting)
            self.on_close(meeting)

    def _remember(self, state: MeetingState, meeting: Meeting, note: SpeakerNote) -> None:
        speaker, problem = note.speaker, ""
        if note.fallback:
            problem = f"{speaker} keeps its last turns verbatim, because extraction failed: {note.fallback}"
        try:
            entry = note.entry(meeting.fields, meeting.id)
            kind = "decision" if meeting.fields.decided_by else "open_loop"
            state.memory(speaker).add(entry, "meeting", actor=speaker, kind=kind)
        except DamagedFile as error:
            problem = f"{speaker} has no note of this meeting, only the minutes: {error}"
        if problem:
            self._store.event(
                "memory.fallback", speaker, problem, meeting=meeting.id, agent=speaker, method="heuristic"
            )
