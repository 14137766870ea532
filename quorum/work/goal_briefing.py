"""What planners, workers and reviewers are told of a goal: its text, its decision and the operator's words."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from quorum.errors import DamagedFile, NotFound
from quorum.meetings.decisions import Decisions
from quorum.models.limits import Limits
from quorum.prompts import render
from quorum.text import clip, digest, tokens
from quorum.work.board import Board, Goal, goal_text, redone, words_on
from quorum.work.operator_words import Word

MOST_OUTLINED = 12
_WORD_FRAME_TOKENS = 30


@dataclass(frozen=True)
class GoalBriefing:
    """A goal as it stands at one moment. The default is for work that has no goal, and renders as nothing."""

    id: str = ""
    text: str = ""
    decision: str = ""
    decision_id: str = ""
    replaced: bool = False  # the decision is no longer the one that the goal's meeting made
    words: tuple[Word, ...] = ()

    def for_the_lead(self, limits: Limits) -> str:
        return self._rendered(limits, self._clipped(limits.excerpt * 2), self.decision, self.words, whole=True)

    def for_a_task(self, limits: Limits) -> str:
        text = "" if limits.tier.short_prompts else self._clipped(limits.excerpt)
        return self._rendered(limits, text, self.decision, self.words)

    def facts(self, limits: Limits, task: str) -> dict[str, Callable[[str], str]]:
        """Each piece of `for_a_task`, under a key that changes when the piece does.

        A piece is given the messages that come with it, and leaves out an answer that is among them.
        """

        def unless_delivered(word: Word, messages: str) -> str:
            delivered = word.task == task and word.text in messages
            return "" if delivered else self._rendered(limits, words=(word,))

        pieces: dict[str, Callable[[str], str]] = {}
        if self.text and not limits.tier.short_prompts:
            text = self._clipped(limits.excerpt)
            pieces[f"goal:text:{digest(self.text, 10)}"] = lambda _: self._rendered(limits, text)
        if self.decision:
            pieces[f"goal:decision:{digest(self.decision, 10)}"] = lambda _: self._rendered(limits, "", self.decision)
        return pieces | {word.key: partial(unless_delivered, word) for word in self.words}

    @property
    def _path(self) -> str:
        return f"workspace/goals/{self.id}.md"

    def _clipped(self, room: int) -> str:
        return clip(self.text, room, f"\n[…the rest is in {self._path}]")

    def _rendered(
        self, limits: Limits, text: str = "", decision: str = "", words: tuple[Word, ...] = (), whole: bool = False
    ) -> str:
        shown = self._latest(words, limits.excerpt * 3 // 2, limits.excerpt)
        more = len(words) - len(shown)
        values = {"text": text, "decision": decision, "words": shown, "more": more, "whole": whole}
        values["outranked"] = any(word.kind == "amendment" for word in words)
        return render("goal", **values, replaced=self.replaced, path=self._path, limits=limits)

    def _latest(self, words: tuple[Word, ...], room: int, longest: int) -> list[tuple[Word, str]]:
        """The words that fit, oldest first, each with its text. Amendments come first for room, and then the newest."""
        kept: dict[int, tuple[Word, str]] = {}
        by_claim = sorted(enumerate(words), key=lambda pair: (pair[1].kind in ("amendment", "decision"), pair[0]))
        newest = [(len(words) - 1, words[-1])] if words else []
        for number, word in [*newest, *reversed(by_claim)]:
            text = clip(word.text, longest, f" […the rest is in {self._path}]")
            size = tokens(text) + tokens(word.about) + _WORD_FRAME_TOKENS
            if number not in kept and (size <= room or not kept):
                kept[number] = word, text
                room -= size
        return [kept[number] for number in sorted(kept)]


@dataclass(frozen=True)
class GoalBriefings:
    """Reads a goal's briefing from the files."""

    board: Board
    decisions: Decisions

    def of(self, goal: Goal | None) -> GoalBriefing:
        if goal is None:
            return GoalBriefing()
        decision_id, decision = self._decision(goal.fields.meeting)
        replaced = decision_id != goal.fields.meeting
        return GoalBriefing(goal.id, goal_text(goal), decision, decision_id, replaced, tuple(words_on(goal)))

    def outline(self, goal: Goal | None, own_task: str = "") -> str:
        """The goal's latest tasks, a line each."""
        current = [id for id in goal.fields.tasks if id not in goal.fields.superseded] if goal else []
        tasks = self.board.find_tasks(current[-MOST_OUTLINED:])
        return render("plan_outline", tasks=tasks, own=own_task, redone=redone(tasks))

    def _decision(self, meeting_id: str) -> tuple[str, str]:
        """The id and the text of the decision that holds. The minutes stand in for a record that is gone."""
        if not meeting_id:
            return "", ""
        if standing := self.decisions.standing(meeting_id):
            return standing.id, standing.text
        with suppress(DamagedFile, NotFound):
            fields = self.board.meetings.get(meeting_id).fields
            return meeting_id, fields.decision if fields.decided_by else ""
        return meeting_id, ""
