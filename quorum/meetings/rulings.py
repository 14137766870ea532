"""The operator's decisions."""

from quorum.agents.services import AgentServices
from quorum.errors import DamagedFile, QuorumError
from quorum.meetings import minutes
from quorum.meetings.ballot import decision_from
from quorum.meetings.decisions import Decisions
from quorum.meetings.minutes import CASTING_VOTE, UNDECIDED, Meeting, Speech
from quorum.meetings.records import MeetingRecords
from quorum.store import OPERATOR


class Rulings:
    """Writes a decision of the operator's to the minutes, the decision records and the speakers' memories."""

    def __init__(self, services: AgentServices, records: MeetingRecords, decisions: Decisions) -> None:
        self._services = services
        self._store = services.store
        self._config = services.config
        self._records = records
        self._decisions = decisions

    def decide(self, id: str, answer: str) -> None:
        """The operator's casting vote, on a meeting that closed undecided."""
        with self._store.change(OPERATOR):
            before = self._records.get(id)
            path = self._records.folder.file(id)
            if self._records.folder_of(id) is not self._records.folder:
                raise QuorumError(f"Meeting {id} was held with --no-record, so it takes no decision.")
            if before.status != "closed" or before.fields.decision != UNDECIDED:
                raise QuorumError(f"Meeting {id} did not close undecided. Nothing was changed.")
            decision = decision_from(answer, before.fields.options)
            document = self._store.relative(self._decisions.folder.file(id))
            facts = {"document": document, "replaces": before.fields.reopens or None, "reopens": None}
            self._store.add_text(path, Speech(CASTING_VOTE, OPERATOR, answer).written())
            meeting = self._records.folder.update(id, decision=decision, decided_by=OPERATOR, **facts)
            self._store.write(path, minutes.with_new_outcome(self._store.read(path) or "", before, meeting, path))
            self._store.event("meeting.decided", OPERATOR, f"Decided: {decision}", meeting=id, decision=decision)
            self._decisions.write(meeting)
            self._remember_decision(meeting, id, decision, answer)

    def _remember_decision(self, meeting: Meeting, id: str, decision: str, answer: str) -> None:
        """Add the operator's decision to the memory of each speaker who is still in the org."""
        entry = f"The operator settled this: {meeting.title}\nOutcome: {decision}"
        for speaker in meeting.fields.speakers:
            if speaker not in self._config.agents:
                continue
            memory = self._services.memories.of(speaker, meeting.fields.panel)
            try:
                memory.add(
                    entry, "meeting", actor=OPERATOR, kind="decision", origin=f"meeting:{id}", from_operator=True
                )
                memory.hear(answer, f"meeting:{id}")
            except DamagedFile as error:
                problem = f"{speaker} has no note of this decision, only the minutes: {error}"
                self._store.event("memory.fallback", OPERATOR, problem, meeting=id, agent=speaker)
