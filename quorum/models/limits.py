"""Thresholds in tokens, shrunk where the model's context could not hold them."""

from dataclasses import dataclass
from functools import lru_cache

from quorum.models.small_model import ModelTier, tier_of
from quorum.settings.org import Settings
from quorum.text import tokens


@lru_cache(maxsize=4)  # limits are worked out for every call
def mission_tokens(mission: str) -> int:
    return tokens(mission.strip())


@dataclass(frozen=True)
class Limits:
    """The sizes, in tokens, that prompts and replies keep to on one model."""

    context: int
    mission: int  # no call is made while the mission is longer, since every prompt holds all of it
    beside_mission: int  # the context, less what a long mission takes of it
    memory: int  # MEMORY.md is compacted above this
    keep_recent: int  # the latest notes, which a compaction leaves in place
    recall: int  # archived notes attached to a task or meeting
    meeting: int  # a debate is summarised above this
    session: int  # a task's session is summarised above this
    excerpt: int  # one tool result, or one file put into a prompt
    reply: int
    tier: ModelTier
    most_tools: int | None = None  # in one request, if the provider has a limit

    @classmethod
    def of(
        cls, settings: Settings, provider: str, context: int, max_tokens: int, most_tools: int | None = None
    ) -> "Limits":
        tier = tier_of(context, provider)
        memory = min(settings.memory.compact_above, context // 8)
        keep_recent = settings.memory.keep_recent * memory // settings.memory.compact_above
        mission = context // (8 if tier.short_prompts else 4)
        # The other shares leave room for a mission of a twentieth of the context.
        excess = min(mission_tokens(settings.org.mission), mission) - context // 20
        beside_mission = context - max(excess, 0)
        return cls(
            context=context,
            mission=mission,
            beside_mission=beside_mission,
            memory=memory,
            keep_recent=keep_recent if keep_recent < memory else memory * 3 // 8,
            recall=min(settings.memory.recall, context // 24),
            meeting=min(settings.meetings.compact_above, beside_mission // 6),
            session=min(settings.work.compact_above, beside_mission * 2 // 5),
            excerpt=min(4000, context // 10, max(settings.work.compact_above // 2, 400)),
            reply=min(max_tokens, context // tier.reply_divisor),
            tier=tier,
            most_tools=most_tools,
        )
