"""Thresholds in tokens, shrunk where the model's context could not hold them."""

from dataclasses import dataclass

from quorum.settings.org import Settings

SMALL_CONTEXT = 16_000


@dataclass(frozen=True)
class Limits:
    context: int
    memory: int
    keep_recent: int
    recall: int
    meeting: int
    session: int
    excerpt: int  # one tool result, or one file put into a prompt
    reply: int

    @classmethod
    def of(cls, settings: Settings, context: int, max_tokens: int) -> "Limits":
        memory = min(settings.memory.compact_above, context // 8)
        keep_recent = settings.memory.keep_recent * memory // settings.memory.compact_above
        return cls(
            context=context,
            memory=memory,
            keep_recent=keep_recent if keep_recent < memory else memory * 3 // 8,
            recall=min(settings.memory.recall, context // 24),
            meeting=min(settings.meetings.compact_above, context // 6),
            session=min(settings.work.compact_above, context * 2 // 5),
            excerpt=min(4000, context // 10, max(settings.work.compact_above // 2, 400)),
            reply=min(max_tokens, context // (10 if context < SMALL_CONTEXT else 4)),
        )

    @property
    def small(self) -> bool:
        """A model this small gets short prompts, few tools and a fixed order of steps."""
        return self.context < SMALL_CONTEXT
