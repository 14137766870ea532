"""Recording a decision, and marking the one that it replaces: in its record, its minutes and its speakers' memories."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from quorum.agents.services import AgentServices
from quorum.errors import DamagedFile, NotFound
from quorum.meetings import minutes
from quorum.meetings.decisions import Decisions, record
from quorum.meetings.minutes import Meeting
from quorum.meetings.records import MeetingRecords
from quorum.memory import Memory, Note
from quorum.memory.decision_records import Decision
from quorum.memory.document import Block
from quorum.store import OPERATOR, RUNTIME
from quorum.text import clip, one_line

MOST_FOLLOWED = 20  # of the decisions that led to a new one
LONGEST_LINE = 2000  # characters of a decision in front matter; its record holds the whole
NOTE_TOKENS = 400
SETTLED = "The operator settled this: "
RULING = "operator ruling"  # not `operator`, or the meeting's question in the note could be taken for their rule
_SOURCES = ("meeting", RULING)  # of the notes that report a decision


@dataclass(frozen=True)
class DecisionWriter:
    """Writes decision records and keeps everything that repeats them true. Call its methods inside a change."""

    services: AgentServices
    records: MeetingRecords
    decisions: Decisions

    def write_meeting(self, meeting: Meeting, actor: str, notes: Mapping[str, Note]) -> Decision:
        """Record what a meeting decided. `notes` has each speaker's note of it, where there is one already."""
        fields = meeting.fields
        facts = {"panel": fields.panel, "topic": one_line(fields.topic, 300), "decision": fields.decision}
        facts |= {"meeting": meeting.id, "replaces": fields.replaces}
        if fields.decided_by == OPERATOR:
            facts["on_word_of"] = OPERATOR
        return self.write(meeting.id, record(meeting), actor, facts, notes)

    def write(self, id: str, body: str, actor: str, facts: Mapping[str, Any], notes: Mapping[str, Note]) -> Decision:
        decision = Decision.of(self.decisions.folder.create(id, body, status="accepted", **facts))
        if decision.fields.replaces:
            self.mark_replaced(decision.fields.replaces, decision, actor)
        meetings = self._meetings_behind(decision)
        for meeting in meetings:
            self._mark_minutes(meeting, decision)
        self._update_memories(decision, meetings, actor, notes)
        return decision

    def rewrite_outcome(self, before: Meeting, **fields: Any) -> Meeting:
        """Change a closed meeting's front matter, and the outcome at the head of its minutes to match."""
        store = self.services.store
        path = self.records.folder.file(before.id)
        after = self.records.folder.update(before.id, **fields)
        if minutes.outcome(after) != minutes.outcome(before):
            store.write(path, minutes.with_new_outcome(store.read(path) or "", before, after, path))
        return after

    def mark_replaced(self, old: str, new: Decision, actor: str) -> None:
        store = self.services.store
        try:
            self.decisions.folder.update(old, status="replaced", replaced_by=new.id)
        except (DamagedFile, NotFound) as error:
            problem = f"{old} could not be marked as replaced: {error}"
            store.event("meeting.degraded", RUNTIME, problem, meeting=new.fields.meeting)
            return
        path = self.decisions.folder.file(old)
        head, status, rest = (store.read(path) or "").partition("\n## Status\n\n")
        if status:
            store.write(path, f"{head}{status}Replaced by {new.id}. {rest}")
        store.event("decision.replaced", actor, f"Decision {old} is replaced by {new.id}", id=old, by=new.id)

    def _meetings_behind(self, new: Decision) -> list[Meeting]:
        """The meetings of this decision and of those that led to it, newest first."""
        chain = [new, *self.decisions.predecessors(new, MOST_FOLLOWED)]
        ids = [decision.fields.meeting for decision in chain]
        ids.append(new.fields.replaces)  # a meeting's id, whose record may be gone or damaged
        found = []
        for id in dict.fromkeys(filter(None, ids)):
            try:
                found.append(self.records.folder.get(id))
            except NotFound:
                continue
            except DamagedFile as error:
                problem = f"The minutes of {id} could not be marked as replaced: {error}"
                self.services.store.event("meeting.degraded", RUNTIME, problem, meeting=id)
        return found

    def _mark_minutes(self, meeting: Meeting, new: Decision) -> None:
        fields = meeting.fields
        old = self.decisions.find(new.fields.replaces)
        if new.is_ruling and meeting.id == new.fields.meeting:
            overruled = fields.overruled or fields.decision
            decision = one_line(new.text, LONGEST_LINE)
            self.rewrite_outcome(
                meeting, decision=decision, decided_by=OPERATOR, overruled=overruled, replaced_by=new.id
            )
        elif meeting.id == (old.fields.meeting if old else new.fields.replaces):
            self.rewrite_outcome(meeting, replaced_by=new.id)

    def _update_memories(self, new: Decision, meetings: list[Meeting], actor: str, notes: Mapping[str, Note]) -> None:
        """Replace each note of an outdated decision. Speakers always get a note of the operator's."""
        if not (new.fields.replaces or new.casting_vote):
            return
        outdated = self.decisions.predecessors(new, MOST_FOLLOWED)
        own = [meeting.fields for meeting in meetings if meeting.id == new.fields.meeting]
        speakers = {(speaker, fields.panel) for fields in own for speaker in fields.speakers}
        for agent, panel in self._holders(meetings):
            memory = self.services.memories.of(agent, panel)
            note = notes.get(agent) if panel == new.fields.panel else None
            try:
                with self.services.store.change(actor):
                    found = [each for each in _notes_of(memory, meetings, outdated) if not _reports(each.note, new)]
                    if found or ((agent, panel) in speakers and new.by_the_operator):
                        memory.replace_notes(found, note or _add_note(memory, new, actor), actor)
            except DamagedFile as error:
                problem = f"{agent} has no note of this decision, only the minutes: {error}"
                self.services.store.event("memory.fallback", actor, problem, meeting=new.fields.meeting, agent=agent)

    def _holders(self, meetings: list[Meeting]) -> list[tuple[str, str]]:
        """Each agent, with the panel, whose memory may hold a note of these meetings."""
        holders: dict[tuple[str, str], None] = {}
        for meeting in meetings:
            fields = meeting.fields
            for agent in (*fields.speakers, fields.called_by):
                if agent in self.services.config.agents:
                    holders[agent, fields.panel] = None
        return list(holders)


def _notes_of(memory: Memory, meetings: list[Meeting], outdated: list[Decision]) -> list[Block]:
    """The standing notes that report one of these meetings or decisions."""
    origins = {f"meeting:{meeting.id}" for meeting in meetings} | {_origin(decision) for decision in outdated}
    # Older notes have no origin, and are known by their wording.
    endings = tuple(f"Minutes: workspace/meetings/{meeting.id}.md" for meeting in meetings)
    openings = [f"Meeting {meeting.id} is closed." for meeting in meetings]
    openings += [f"{SETTLED}{meeting.title}\n" for meeting in meetings]

    def is_outdated(note: Note) -> bool:
        if note.origin in origins:
            # A rule that the operator gave during the debate stays, unless it was the decision.
            return note.source in _SOURCES or any(note.text in decision.headline for decision in outdated)
        known_by_wording = note.text.endswith(endings) or note.text.startswith(tuple(openings))
        return note.source in _SOURCES and not note.origin and known_by_wording

    mentions = [SETTLED, *(each.id for each in meetings), *(each.id for each in outdated)]
    return [block for block in memory.notes_mentioning(mentions) if is_outdated(block.note)]


def _reports(note: Note, decision: Decision) -> bool:
    """Whether the note is of this very decision. Before a casting vote, the meeting's notes say `undecided`."""
    return note.origin == _origin(decision) and not (decision.casting_vote and note.source in _SOURCES)


def _origin(decision: Decision) -> str:
    return f"{'decision' if decision.is_ruling else 'meeting'}:{decision.id}"


def _add_note(memory: Memory, new: Decision, actor: str) -> Note:
    outcome = f"Outcome: {clip(new.headline, NOTE_TOKENS)}"
    subject = one_line(new.topic, 200)
    if new.fields.panel not in ("", memory.panel):
        lines = [f"The {new.fields.panel} panel replaced an earlier decision."]
    elif new.is_ruling:
        lines = [f"The operator overruled an earlier decision{subject and ' on: '}{subject}", outcome]
        if new.fields.meeting:
            lines.append(f"The facts that the meeting weighed are in workspace/meetings/{new.fields.meeting}.md")
    elif new.casting_vote:
        lines = [f"{SETTLED}{subject}", outcome]
    else:
        lines = [f"A later meeting decided again: {subject}", outcome]
    lines.append(f"Record: workspace/docs/decisions/{new.id}.md")
    source = RULING if new.is_ruling else "meeting"
    return memory.add(
        "\n".join(lines), source, actor=actor, kind="decision", origin=_origin(new), from_operator=new.by_the_operator
    )
