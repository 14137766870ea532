"""What a coding agent has yet to be told of a task's session."""

import json
import re
from dataclasses import dataclass

from quorum.agents.session import Session
from quorum.agents.session_entries import BrainStep, BrainTold, CallResult, SessionEntry, UserMessage
from quorum.agents.task_session import retold
from quorum.prompts import data, render
from quorum.text import clip

MOST_STEPS_RETOLD = 60


@dataclass(frozen=True)
class Briefing:
    """Reads a task's session for one brain in one folder. A brain's own session cannot move to another of either."""

    session: Session
    brain: str
    folder: str

    @property
    def told(self) -> BrainTold | None:
        """How far the brain's own session has got, if it has one."""
        marks = self.session.all(BrainTold)
        return marks[-1] if marks and (marks[-1].brain, marks[-1].folder) == (self.brain, self.folder) else None

    def instructions(self, *, checkout: bool, sandboxed: bool, network: bool) -> str:
        """The agent's role and memory, which stay the same for a session."""
        has_shell = any(tool.name == "shell" for tool in self.session.tools())
        setting = render("brain/setting", has_shell=has_shell, checkout=checkout, sandboxed=sandboxed, network=network)
        return "\n\n".join([*self.session.opening.system, setting])

    def opening(self) -> str:
        """The first message of a new session of the brain: the task, and all that has been done and said since."""
        entries = self.session.entries
        skipped = {id(step) for step in self.session.all(BrainStep)[:-MOST_STEPS_RETOLD]}
        done = [entry for entry in entries if id(entry) not in skipped and not isinstance(entry, UserMessage)]
        return render(
            "brain/opening",
            text=self.session.opening.text,
            steps=list(filter(None, map(_as_text, done))),
            messages=_texts(entries),
            killed=bool(self.told and not self.told.ended),
        )

    def continuation(self, entries_told: int) -> str:
        """The next message of a session that holds the messages among the first `entries_told` entries."""
        messages = _texts(self.session.entries[entries_told:])
        results = list(map(_as_text, self._unseen_results(entries_told)))
        ended = self.told.ended if self.told else "stopped"
        return render("brain/continuation", ended=ended, results=results, messages=messages)

    def has_news(self, entries_told: int) -> bool:
        """Whether a message has come that is worth an interruption. The time alone is not."""
        later = self.session.entries[entries_told:]
        return any(isinstance(entry, UserMessage) and not _is_the_time(entry) for entry in later)

    def still_held(self) -> bool:
        """Whether the brain stopped to wait, and nothing has come since."""
        told = self.told
        if not (told and told.ended == "held") or self._unseen_results(told.entries):
            return False
        return not any(isinstance(entry, UserMessage) and entry.resumed for entry in self._since_last_stop())

    def _unseen_results(self, entries_told: int) -> list[SessionEntry]:
        """What must not run twice, since the brain last stopped in good order. It may not have stored the results."""
        return [entry for entry in self._since_last_stop(entries_told) if _runs_once(entry)]

    def _since_last_stop(self, earliest: int = 0) -> list[SessionEntry]:
        entries = self.session.entries
        stops = (n for n, entry in enumerate(entries) if isinstance(entry, BrainTold) and entry.ended)
        return entries[max([earliest, *stops]) :]


def _runs_once(entry: SessionEntry) -> bool:
    """A call of one of Quorum's tools, or a step of the brain's own that has used up an approval."""
    return isinstance(entry, CallResult) or (isinstance(entry, BrainStep) and entry.approved)


def _as_text(entry: SessionEntry) -> str:
    """A step, escaped for a prompt. A result is set off as outside text, which some are already."""
    if not isinstance(entry, CallResult):
        return data(retold(entry))
    text = entry.text
    if marked := re.fullmatch(r'<outside source="[^"\n]*">\n(.*)\n</outside>', text, re.DOTALL):
        text = marked[1]
    arguments = clip(json.dumps(entry.arguments, ensure_ascii=False), 200)
    return render(
        "brain/result", call=entry, arguments=arguments, result=render("outside", source=entry.name, text=text)
    )


def _is_the_time(message: UserMessage) -> bool:
    return message.quiet and message.keys is None


def _texts(entries: list[SessionEntry]) -> list[str]:
    """The text of each message, without the times that a later one outdates."""
    messages = [entry for entry in entries if isinstance(entry, UserMessage)]
    last_timed = next((message for message in reversed(messages) if message.at), None)
    return [message.text for message in messages if message is last_timed or not _is_the_time(message)]
