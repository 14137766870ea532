"""What is needed wherever an agent speaks: in a task, a chat, a plan, a review or a meeting."""

from dataclasses import dataclass

from quorum.agents.system_prompt import PromptBuilder
from quorum.memory import Memories
from quorum.memory.compaction import Compactor
from quorum.memory.recall import Recall
from quorum.memory.summariser import Summariser
from quorum.models.gate import Gate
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
