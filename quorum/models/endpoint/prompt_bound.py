"""An upper bound on a prompt's tokens: the size that a like prompt was billed at, plus a token for each new byte."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from quorum.errors import QuorumError
from quorum.models.contract import Usage
from quorum.models.endpoint.prompt import PartId, Prompt
from quorum.store import files
from quorum.text import digest

HIDDEN_TOKENS = 1000  # allowed for the instructions that a provider adds, as for tools or a schema
KEPT_CONVERSATIONS = 200
KEPT_PROMPTS = 12  # of one conversation, whose subagents and side calls have prompts of their own

Conversation = tuple[str, ...]  # the agent, the task, the provider and the model


@dataclass(frozen=True)
class _Measured:
    """A prompt, and the tokens that its call was billed for."""

    parts: frozenset[PartId]
    hiding: frozenset[PartId]
    tokens: int
    output: int


_FILE = TypeAdapter(list[_Measured])


class MeasuredPrompts:
    """Remembers what the latest prompts were billed at. Files in `folder` carry that over to a task's next run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: dict[Conversation, list[_Measured]] = {}

    def most_tokens(self, conversation: Conversation, prompt: Prompt) -> int:
        kept = self._kept.get(conversation) or self._load(conversation)
        bounds = (_bound(prompt, measured) for measured in kept)
        return min([sum(prompt.sizes.values()), *bounds]) + HIDDEN_TOKENS

    def add(self, conversation: Conversation, prompt: Prompt, usage: Usage, cleared: int = 0) -> None:
        """`cleared` is what the provider left out of this prompt, and may not leave out of the next."""
        if not usage.prompt:
            return
        latest = _Measured(frozenset(prompt.sizes), frozenset(prompt.hiding), usage.prompt + cleared, usage.output)
        kept = self._kept.get(conversation) or self._load(conversation)
        # A prompt that this one continues is of no more use, and must not crowd out a subagent's parent.
        others = [measured for measured in kept if not _continues(latest, measured)]
        if len(others) >= KEPT_PROMPTS:  # the largest is the dearest to lose
            largest = max(others, key=lambda measured: measured.tokens)
            others.remove(next(measured for measured in others if measured is not largest))
        self._kept[conversation] = [*others, latest]

    def save(self) -> None:
        """Without these files a bound is only looser, so trouble with them stops nothing."""
        with suppress(OSError, QuorumError):
            for conversation, kept in self._kept.items():
                files.write(self._path(conversation), _FILE.dump_json(kept))
            oldest_first = sorted(self._folder.glob("*.json"), key=lambda path: path.stat().st_mtime)
            for path in oldest_first[:-KEPT_CONVERSATIONS]:
                path.unlink()

    def _load(self, conversation: Conversation) -> list[_Measured]:
        try:
            return _FILE.validate_json(self._path(conversation).read_bytes())
        except (OSError, ValueError):
            return []

    def _path(self, conversation: Conversation) -> Path:
        return self._folder / f"{digest(repr(conversation))}.json"


def _continues(latest: _Measured, earlier: _Measured) -> bool:
    """One part may differ, since a client may stamp each request's instructions."""
    return len(earlier.parts - latest.parts) <= 1 and earlier.hiding <= latest.hiding


def _bound(prompt: Prompt, measured: _Measured) -> int:
    new = prompt.sizes.keys() - measured.parts
    if not measured.hiding <= prompt.hiding:
        new |= prompt.thinking
    # Thinking comes back in a sealed form, whose bytes need not show its length.
    sealed = measured.output if new & prompt.thinking else 0
    return measured.tokens + sealed + sum(prompt.sizes[id] for id in new)
