"""Finding a quotation among the things that the operator really wrote after a decision."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from quorum.dates import MINUTE_LENGTH, local_minute, parse_moment, utc_stamp
from quorum.errors import DamagedFile, NotFound, ToolError
from quorum.memory.decision_records import Decision, DecisionRecords
from quorum.memory.links import plain
from quorum.settings import Config
from quorum.store import OPERATOR, Event, Store, files
from quorum.work import answers
from quorum.work.board import Board, answer_of, question_of, text_of, words_on

FEWEST_CHARACTERS = 3
MOST_EVENTS = 500  # of the operator's latest actions, that are looked through
MOST_QUOTED = 20  # decisions in a row that agents recorded
_ANSWERS = ("request.answered", "request.approved", "request.denied")


@dataclass(frozen=True)
class Statement:
    """The whole of something that the operator wrote."""

    text: str
    where: str
    question: str = ""


def words_of(quotation: str) -> str:
    """A quotation as it is compared, without the marks that tend to be put around it."""
    return plain(quotation).strip(" '\"….")


@dataclass(frozen=True)
class Quotations:
    """Checks quotations against answers to requests, `tell` messages and the words kept on a goal."""

    store: Store
    config: Config
    board: Board
    decisions: DecisionRecords

    def source_of(self, quotation: str, decision: Decision, goal: str) -> Statement:
        """The statement, later than `decision`, that holds the quotation. Raises ToolError if there is none."""
        words = words_of(quotation)
        if len(words) < FEWEST_CHARACTERS:
            raise ToolError("Quote a few of the operator's words, exactly.")
        statements = [statement for listed in self._since(decision, goal) for statement in listed]
        if decision.fields.quoted_by_agent:
            statements += self._before_it_was_recorded(decision, goal)
        found = next((statement for statement in statements if words in plain(statement.text)), None)
        if found is None:
            raise ToolError(
                "The operator has written no such words since that decision was made. Quote their answer or message"
                " exactly, or ask them with `request`."
            )
        if answers.is_bare_verdict(found.text):
            raise ToolError("A bare yes or no does not say what holds now. Ask the operator to state the decision.")
        return found

    def _since(self, decision: Decision, goal: str) -> list[list[Statement]]:
        """The answers and messages after a decision, and the words on the goal, each newest first."""
        made = self._made_at(decision)
        events = self._events_after(decision, made)
        return [list(self._answers_and_messages(events)), list(self._on_goal(goal, made, events))]

    def _before_it_was_recorded(self, decision: Decision, goal: str) -> Iterator[Statement]:
        """An agent records the operator's words some time after they were said. This is what came in between."""
        earlier = self.decisions.predecessors(decision, MOST_QUOTED)
        first = next((each for each in earlier if not each.fields.quoted_by_agent), None)
        for listed in self._since(first, goal) if first else []:
            texts = [statement.text.strip() for statement in listed]
            if decision.text in texts:
                yield from listed[: texts.index(decision.text)]

    def _made_at(self, decision: Decision) -> datetime:
        try:
            return parse_moment(decision.fields.created, self.config.settings.org.zone)
        except ValueError:  # a hand-written record need not be dated
            return datetime.fromtimestamp(files.modified(self.decisions.folder.file(decision.id)) or 0, UTC)

    def _events_after(self, decision: Decision, made: datetime) -> list[Event]:
        """What the operator did after the decision, newest first. Within one instant, the log's order decides."""
        since = utc_stamp(made)
        find = self.store.events.find
        if decision.is_ruling:
            own = [event for event in find(type="decision.made", since=since) if event.data.get("id") == decision.id]
        else:
            closings = find(type="meeting.decided" if decision.casting_vote else "meeting.closed", since=since)
            own = [event for event in closings if event.data.get("meeting") == decision.id]
        start = (own[0].at, own[0].seq) if own else (since, 0)
        events = find(actor=OPERATOR, since=since, limit=MOST_EVENTS)
        return [event for event in reversed(events) if (event.at, event.seq) > start]

    def _answers_and_messages(self, events: list[Event]) -> Iterator[Statement]:
        for event in events:
            with suppress(DamagedFile, NotFound):
                if event.type in _ANSWERS:
                    request = self.board.requests.get(event.data.get("request", ""))
                    if request.fields.kind not in ("credential", "account"):
                        yield Statement(answer_of(request), f"the answer to request {request.id}", question_of(request))
                elif event.type == "message.sent":
                    task = self.board.tasks.get(event.data.get("task", ""))
                    if task.fields.sender == OPERATOR:
                        yield Statement(text_of(task), f"the message {task.id}")

    def _on_goal(self, id: str, made: datetime, events: list[Event]) -> Iterator[Statement]:
        """A goal's words are dated to the minute. In the decision's own minute, their events tell which came later."""
        if not (goal := self.board.find_goal(id)):
            return
        minute = local_minute(made, self.config.settings.org.zone)[:MINUTE_LENGTH]
        logged = sum(event.type == "goal.word_kept" and event.data.get("goal") == id for event in events)
        dated = [word for word in words_on(goal) if word.at[:4].isdecimal()]
        for position, word in enumerate(reversed(dated)):
            if word.at[:MINUTE_LENGTH] > minute or (word.at[:MINUTE_LENGTH] == minute and position < logged):
                yield Statement(word.text, f"the {word.kind} of {word.at} on goal {id}", word.about)
