"""What is needed wherever an agent speaks: in a task, a chat, a plan, a review or a meeting."""

from dataclasses import dataclass, replace

from quorum.agents.system_prompt import PromptBuilder
from quorum.memory import Memories
from quorum.memory.compaction import Compactor
from quorum.memory.recall import Recall
from quorum.memory.summariser import Summariser
from quorum.models.gate import Gate
from quorum.models.limits import Limits
from quorum.settings import Config
from quorum.store import Store


@dataclass(frozen=True)
class AgentServices:
    """The parts that build an agent's prompt and call its model."""

    store: Store
    config: Config
    gate: Gate
    prompt_builder: PromptBuilder
    memories: Memories
    compactor: Compactor
    summariser: Summariser
    recall: Recall

    def limits(self, alias: str) -> Limits:
        """A model's limits for a meeting, a plan or a review, where its tier also depends on its provider."""
        route = self.gate.providers.route(alias)
        return replace(route.limits, tier=route.limits.tier.on(route.provider))
