"""Keeping a goal's record true: adding what the operator says about it, and reopening it."""

from dataclasses import dataclass

from quorum.dates import local_minute
from quorum.errors import QuorumError
from quorum.meetings.decisions import Decisions
from quorum.settings import Config
from quorum.store import OPERATOR, Store
from quorum.text import one_line, tidy
from quorum.work import operator_words
from quorum.work.board import CLOSED, Board, Goal, Task, words_on
from quorum.work.operator_words import Word, WordKind
from quorum.work.reports import Reports

CORRECTED = "The operator has corrected this goal since it was planned. Bring the plan and the finished work into line."
MOST_CONCERNS = 20
NO_OUTCOME = dict.fromkeys(("outcome", "outcome_reasons", "checked_digest", "asked_digest", "shortfall_to_plan"))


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
        if len(text) > operator_words.LONGEST:
            raise QuorumError(f"That is over {operator_words.LONGEST:,} characters. Put the rest in workspace/docs/.")
        at = local_minute(self.store.clock.now(), self.config.settings.org.zone)
        word = Word(kind, at, tidy(text).strip(), about, task)
        path = self.board.goals.file(id)
        self.store.write(path, operator_words.with_word(self.store.read(path) or "", word), "both")
        said = f"The operator's {kind} is kept on {id}: {one_line(word.text or about)}"
        self.store.event("goal.word_kept", OPERATOR, said, goal=id, kind=kind)
        if goal.fields.meeting and word.text and kind in ("answer", "amendment", "retry", "revision"):
            self.decisions.add_later_word(goal.fields.meeting, word.at, word.text, word.about)
        self.reports.refresh(id)

    def plan_again(self, id: str) -> None:
        """Have the lead plan an open goal again at once, with a fresh allowance of plans."""
        fields = self.board.goals.get(id).fields
        if fields.status not in CLOSED and (fields.plans or fields.tasks):
            self.board.goals.update(id, advice=CORRECTED, plans_before_correction=fields.plans or None, **NO_OUTCOME)
            self.reports.refresh(id)

    def add_concerns(self, goal: Goal, concerns: list[str]) -> None:
        """Keep what a reviewer noticed, for the lead's next plan and closing check."""
        kept = list(dict.fromkeys([*goal.fields.review_concerns, *concerns]))
        self.board.goals.update(goal.id, review_concerns=kept[-MOST_CONCERNS:])

    def task_retried(self, task: Task, note: str = "") -> None:
        """Keep the note on the task's goal. A goal that has ended must be checked again, unless it was cancelled."""
        goal = self.board.find_goal(task.fields.goal)
        if goal and (note.strip() or task.id in operator_words.cancelled_tasks(words_on(goal))):
            about = f"The operator had this task run again: {task.title}"
            self.add_word(goal.id, "retry", note, about=about, task=task.id)
        self._reopen_for(task, goal)

    def task_revised(self, task: Task, text: str) -> None:
        """Keep the operator's request on the task's goal, which is then checked again as after a retry."""
        goal = self.board.find_goal(task.fields.goal)
        about = f"The operator asked for changes to this finished task: {task.title}"
        self.add_word(task.fields.goal, "revision", text, about=about, task=task.id)
        self._reopen_for(task, goal)

    def task_closed(self, task: Task) -> None:
        """A task that ran again while its goal stayed closed has a new result, which the goal's report quotes."""
        if self.board.goals.status(task.fields.goal) in CLOSED and task.fields.started:
            goal = self.board.goals.get(task.fields.goal)
            if task.id in goal.fields.tasks and "" < goal.fields.finished <= task.fields.started:
                self.reports.refresh(goal.id)

    def _reopen_for(self, task: Task, goal: Goal | None) -> None:
        if goal and goal.status in ("done", "failed") and task.id in goal.fields.tasks:
            self.reopen(goal)

    def task_cancelled(self, task: Task, why: str = "") -> None:
        """Keep on the task's goal that the operator cancelled it."""
        about = f"The operator cancelled this task: {task.title}"
        self.add_word(task.fields.goal, "cancellation", why, about=about, task=task.id)

    def reopen(self, goal: Goal) -> None:
        """Set a goal going again. Its outcome no longer holds, and its report says so."""
        cleared = dict.fromkeys(("finished", "closed_as", "waiting", "reason", "stalled"))
        self.board.goals.update(goal.id, status="doing", **cleared, **NO_OUTCOME)
        own = [word.kind for word in words_on(goal) if not word.task and word.kind in ("cancellation", "retry")]
        if own[-1:] == ["cancellation"]:
            self.add_word(goal.id, "retry", "", about="The operator reopened the goal, and took back its cancellation.")
        self.store.event("goal.resumed", OPERATOR, f"Reopened: {goal.title}", goal=goal.id)
        self.reports.refresh(goal.id)
