"""The operator's decisions."""

from contextlib import suppress
from dataclasses import dataclass

from quorum.agents.services import AgentServices
from quorum.dates import local_minute
from quorum.errors import AlreadyDecided, DamagedFile, QuorumError
from quorum.meetings import minutes
from quorum.meetings.ballot import decision_from
from quorum.meetings.decision_writer import LONGEST_LINE, DecisionWriter
from quorum.meetings.decisions import Decisions
from quorum.meetings.minutes import CASTING_VOTE, UNDECIDED, Meeting
from quorum.meetings.records import MeetingRecords
from quorum.memory.decision_records import Decision
from quorum.store import OPERATOR
from quorum.text import one_line, quoted, tidy

LONGEST = 100_000  # characters


@dataclass(frozen=True)
class Quoted:
    """How an agent came by the operator's words that it records as a decision."""

    agent: str
    where: str  # such as "the answer to request ID"
    question: str = ""  # what the words answered


class Rulings:
    """Writes a decision of the operator's to the minutes, the decision records and the speakers' memories."""

    def __init__(self, services: AgentServices, records: MeetingRecords, decisions: Decisions) -> None:
        self._services = services
        self._store = services.store
        self._config = services.config
        self._records = records
        self._decisions = decisions
        self._writer = DecisionWriter(services, records, decisions)

    def decide(self, id: str, answer: str) -> Decision:
        """Settle a meeting that closed undecided, or overrule one that decided. `answer` may name an option."""
        with self._store.change(OPERATOR):
            meeting = self._records.get(id)
            fields = meeting.fields
            if self._records.folder_of(id) is not self._records.folder:
                raise QuorumError(f"Meeting {id} was held with --no-record, so it takes no decision.")
            if meeting.status == "running":
                raise QuorumError(f'Meeting {id} is still under way. Speak in it: quorum meetings say {id} "..."')
            if meeting.status != "closed" or not fields.decision:
                raise QuorumError(f"Meeting {id} has no outcome to change. Use `quorum decide`.")
            chosen = decision_from(answer, fields.options)
            text = chosen if chosen in fields.options else _checked(answer)
            if fields.decision == UNDECIDED:
                return self._settle(meeting, text)
            old = self._present_decision(meeting)
            return self._record(text, old, old.fields.panel)

    def rule(self, text: str, replaces: str = "") -> Decision:
        """Record a decision for the whole org."""
        text = _checked(text)
        with self._store.change(OPERATOR):
            old = self.replaceable(replaces) if replaces else None
            newest = self._decisions.newest_rulings([""])[:1]
            repeated = next((each for each in newest if each.text == text and not each.later), None)
            if repeated and not old:
                return repeated
            new = self._record(text, old, "")
            if repeated and not repeated.fields.replaces and repeated.id not in (new.id, new.fields.replaces):
                # The same words were given again, this time with the decision that they replace.
                self._writer.mark_replaced(repeated.id, new, OPERATOR)
            return new

    def rule_by_quotation(self, text: str, old: Decision, source: Quoted) -> Decision:
        """Record words that the operator gave elsewhere as the decision that replaces `old`."""
        with self._store.change(source.agent):
            return self._record(_checked(text), old, old.fields.panel, source)

    def replaceable(self, id: str) -> Decision:
        """The decision called `id`. Raises an error that says what to do if it is unknown, damaged or replaced."""
        id = id.strip().removeprefix(f"{self._store.relative(self._decisions.folder.path)}/").removesuffix(".md")
        self._decisions.folder.mark_stale()
        if not self._decisions.folder.find(id) and (meeting := self._records.folder.find(id)):
            if not meeting.fields.decided_by:
                raise QuorumError(f"Meeting {id} has no decision to replace. See `quorum meetings decide`.")
            self._restore_record(meeting)
        decision = Decision.of(self._decisions.folder.get(id))
        standing = self._decisions.standing(id)
        if standing and standing.id != id:
            holds = f"{standing.id} holds now: {one_line(standing.headline, 200)}"
            raise AlreadyDecided(f"Decision {id} is already replaced, so nothing was changed. {holds}")
        return decision

    def _present_decision(self, meeting: Meeting) -> Decision:
        """The meeting's own decision, or the operator's that overruled it."""
        standing = self._decisions.standing(meeting.id) or self._decisions.standing(meeting.fields.replaced_by)
        if standing and standing.fields.meeting == meeting.id:
            return standing
        if meeting.fields.replaced_by:
            self._decisions.folder.find(meeting.fields.replaced_by)  # raises if that record is damaged
        return self.replaceable(meeting.id)

    def _restore_record(self, meeting: Meeting) -> None:
        """Write a deleted record again, so that the chain of decisions has no gap."""
        fields = meeting.fields
        decided = fields.overruled or fields.decision
        body = f"# {meeting.title}\n\n## Decision\n\n{quoted(decided)}"
        status = "replaced" if fields.replaced_by else "accepted"
        facts = {"panel": fields.panel, "topic": one_line(fields.topic, 300), "decision": decided}
        facts |= {"meeting": meeting.id, "replaces": fields.replaces, "replaced_by": fields.replaced_by}
        self._decisions.folder.create(meeting.id, body, status=status, **facts)

    def _record(self, text: str, old: Decision | None, panel: str, source: Quoted | None = None) -> Decision:
        if old and old.is_ruling and (old.text, old.fields.panel) == (text, panel) and not old.later:
            return old
        actor = source.agent if source else OPERATOR
        id = f"{self._store.now()[:10]}-{self._decisions.folder.new_id(text)}"
        replaces = old.id if old else ""
        meeting = old.fields.meeting if old else ""
        facts = {
            "panel": panel,
            "topic": one_line(old.topic, 300) if old and old.fields.panel == panel else "",
            "decision": one_line(text, LONGEST_LINE),
            "meeting": meeting,
            "replaces": replaces,
            "on_word_of": OPERATOR,
            "quoted_by_agent": source.agent if source else "",
        }
        opening = f"{source.agent} recorded the operator's decision" if source else "The operator decided"
        data = {"id": id, "decision": facts["decision"], "replaces": replaces or None, "meeting": meeting or None}
        self._store.event("decision.made", actor, f"{opening}: {one_line(text, 200)}", **data)
        decision = self._writer.write(id, self._body(text, old, source), actor, facts, {})
        self._decisions.announce(decision)
        return decision

    def _body(self, text: str, old: Decision | None, source: Quoted | None) -> str:
        at = local_minute(self._store.clock.now(), self._config.settings.org.zone)
        status = f"Accepted, {at}, on the operator's word."
        if old:
            status += f" It replaces {old.id}."
        if source:
            status += f" {source.agent} recorded it, and Quorum found the words in {source.where}."
        parts = [f"# {one_line(text, 120)}", "## Status", status, "## Decision", quoted(text)]
        if source and source.question:
            parts += ["## Context", "The operator was answering this:", quoted(source.question)]
        return "\n\n".join(parts)

    def _settle(self, before: Meeting, text: str) -> Decision:
        """Give the casting vote. No model is asked, so the action item only names the decision."""
        id = before.id
        fields = before.fields
        decision = one_line(text, LONGEST_LINE)
        owner = fields.called_by if fields.called_by in self._config.agents else self._config.lead().id
        action = f'Carry out what the operator decided on "{one_line(fields.topic, 200)}": {one_line(text, 700)}'
        vote = minutes.vote_cast(CASTING_VOTE, OPERATOR, text, "")
        self._store.add_text(self._records.folder.file(id), vote.written())
        meeting = self._writer.rewrite_outcome(
            before,
            decision=decision,
            decided_by=OPERATOR,
            rationale=None,  # it explained why there was no decision
            action_items=[{"agent": owner, "text": action}],
            document=self._store.relative(self._decisions.folder.file(id)),
            replaces=self._reopened(before),
            reopens=None,
        )
        self._store.event("meeting.decided", OPERATOR, f"Decided: {decision}", meeting=id, decision=decision)
        recorded = self._writer.write_meeting(meeting, OPERATOR, {})
        if text not in fields.options:
            self._hear(meeting, text)
        self._decisions.announce(recorded)
        return recorded

    def _reopened(self, meeting: Meeting) -> str | None:
        """The decision that a casting vote replaces. A panel's leaves the operator's word to the whole org in force."""
        old = self._decisions.standing(meeting.fields.reopens)
        if old is None or (old.is_ruling and old.fields.panel != meeting.fields.panel):
            return None
        return old.id

    def _hear(self, meeting: Meeting, text: str) -> None:
        """Let each speaker's memory take the rules in the operator's own words."""
        for speaker in filter(self._config.agents.__contains__, meeting.fields.speakers):
            with suppress(DamagedFile):  # reported when the speaker's note could not be written
                self._services.memories.of(speaker, meeting.fields.panel).hear(text, f"meeting:{meeting.id}")


def _checked(text: str) -> str:
    text = tidy(text).strip()
    if not text or len(text) > LONGEST:
        raise QuorumError(f"A decision has 1 to {LONGEST:,} characters. Nothing was changed.")
    return text
