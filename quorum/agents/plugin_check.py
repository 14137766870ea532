"""Whether the plug-ins that an agent needs can be used. A broken one stops only the agents that need it."""

from collections.abc import Callable
from dataclasses import dataclass

from quorum.models.providers import Providers
from quorum.settings import Agent
from quorum.tools.user.source import UserTools


@dataclass(frozen=True)
class PluginCheck:
    """Each method gives the reason why an agent cannot work, or "". `model` overrides the agent's own."""

    providers: Providers
    user_tools: UserTools
    brain_problem: Callable[[Agent, str], str]

    def model_problem(self, agent: Agent, model: str = "") -> str:
        return self.providers.plugin_problem(model or agent.model)

    def problem(self, agent: Agent, model: str = "") -> str:
        """For a task, which needs the agent's tools and brain too."""
        return self.model_problem(agent, model) or self.user_tools.problem(agent) or self.brain_problem(agent, model)
