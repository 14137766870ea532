"""An upper bound on a prompt's tokens: the size that a like prompt was billed at, plus a token for each new byte."""

from collections import deque
from dataclasses import dataclass

from quorum.models.contract import Usage
from quorum.models.endpoint.prompt import PartId, Prompt

HIDDEN_TOKENS = 1000  # allowed for the instructions that a provider adds, as for tools or a schema
KEPT_CONVERSATIONS = 64
KEPT_PROMPTS = 12  # for each task and model, whose subagents and side calls have prompts of their own

Conversation = tuple[str, ...]  # the agent, the task, the provider and the model


@dataclass(frozen=True)
class _Measured:
    parts: frozenset[PartId]
    user_texts: frozenset[PartId]
    tokens: int
    output: int


class MeasuredPrompts:
    """Remembers what the latest prompts were billed at."""

    def __init__(self) -> None:
        self._kept: dict[Conversation, deque[_Measured]] = {}

    def most_tokens(self, conversation: Conversation, prompt: Prompt) -> int:
        bounds = (_bound(prompt, measured) for measured in self._kept.get(conversation, ()))
        return min([sum(prompt.sizes.values()), *bounds]) + HIDDEN_TOKENS

    def add(self, conversation: Conversation, prompt: Prompt, usage: Usage, cleared: int = 0) -> None:
        """`cleared` is what the provider left out of this prompt, and may not leave out of the next."""
        if not usage.prompt:
            return
        parts = frozenset(prompt.sizes)
        # A prompt that this one continues is of no more use, and must not crowd out a subagent's parent.
        others = (measured for measured in self._kept.pop(conversation, ()) if not _continues(parts, measured))
        kept = self._kept[conversation] = deque(others, KEPT_PROMPTS)
        kept.append(_Measured(parts, frozenset(prompt.user_texts), usage.prompt + cleared, usage.output))
        if len(self._kept) > KEPT_CONVERSATIONS:
            del self._kept[next(iter(self._kept))]


def _continues(parts: frozenset[PartId], measured: _Measured) -> bool:
    """One part may differ, since a client may stamp each request's instructions."""
    return len(measured.parts - parts) <= 1 and measured.user_texts <= parts


def _bound(prompt: Prompt, measured: _Measured) -> int:
    new = prompt.sizes.keys() - measured.parts
    # Providers skip the thinking before the user's last text. Without that text, it is read again.
    if not measured.user_texts <= prompt.user_texts:
        new |= prompt.thinking
    # Thinking comes back in a sealed form, whose bytes need not show its length.
    sealed = measured.output if new & prompt.thinking else 0
    return measured.tokens + sealed + sum(prompt.sizes[id] for id in new)
