"""Keeping a goal's record true: adding what the operator says about it, and reopening it."""

from dataclasses import dataclass

from quorum.dates import local_minute
from quorum.meetings.decisions import Decisions
from quorum.settings import Config
from quorum.store import OPERATOR, Store
from quorum.text import one_line, tidy
from quorum.work import operator_words
from quorum.work.board import CLOSED, Board, Goal
from quorum.work.operator_words import Word, WordKind
from quorum.work.reports import Reports

CORRECTED = "I have corrected this goal since it was planned. Bring the plan and the finished work into line."
NO_OUTCOME = dict.fromkeys(("outcome", "outcome_reasons", "checked_digest"))


@dataclass(frozen=True)
class GoalUpdates:
    """Changes that reach a goal from its tasks, requests and meeting. Call each inside a change."""

    store: Store
    config: Config
    board: Board
    reports: Reports
    decisions: Decisions

    def add_word(self, id: str, kind: WordKind, text: str, *, about: str = "", task: str = "") -> None:
        """Keep the operator's words on a goal. Does nothing if `id` names no goal."""
        if not (goal := self.board.find_goal(id)):
            return
        at = local_minute(self.store.clock.now(), self.config.settings.org.zone)
        word = Word(kind, at, tidy(text).strip(), about, task)
        path = self.board.goals.file(id)
        self.store.write(path, operator_words.with_word(self.store.read(path) or "", word), "both")
        said = f"The operator's {kind} is kept on {id}: {one_line(word.text or about)}"
        self.store.event("goal.word_kept", OPERATOR, said, goal=id, kind=kind)
        if goal.fields.meeting and word.text and kind in ("answer", "amendment", "retry"):
            self.decisions.add_later_word(goal.fields.meeting, word.at, word.text, word.about)
        self.reports.refresh(id)

    def plan_again(self, id: str) -> None:
        """Have the lead plan an open goal again at once, with a fresh allowance of plans."""
        fields = self.board.goals.get(id).fields
        if fields.status not in CLOSED and (fields.plans or fields.tasks):
            self.board.goals.update(id, advice=CORRECTED, plans_before_correction=fields.plans or None, **NO_OUTCOME)
            self.reports.refresh(id)

    def reopen(self, goal: Goal) -> None:
        """Set a goal going again. Its outcome no longer holds, and its report says so."""
        cleared = dict.fromkeys(("finished", "waiting", "reason", "stalled"))
        self.board.goals.update(goal.id, status="doing", **cleared, **NO_OUTCOME)
        self.store.event("goal.resumed", OPERATOR, f"Reopened: {goal.title}", goal=goal.id)
        self.reports.refresh(goal.id)
