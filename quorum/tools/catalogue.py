"""Which tools there are, and which of them an agent is offered."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from quorum.json_types import Json
from quorum.models.limits import Limits
from quorum.settings import Agent
from quorum.store import RUNTIME
from quorum.text import digest
from quorum.tools.context import ToolContext
from quorum.tools.left_out import LeftOut, left_out
from quorum.tools.names import BUILT_IN_TOOLS
from quorum.tools.outside import OutsideTool
from quorum.tools.tool import Tool


class ToolSource(Protocol):
    """Where tools come from: Quorum itself, the user's code, or MCP servers."""

    def tools(self) -> Iterable[Tool]:
        """The tools as they are now. This is called at every step, so it must be quick."""

    async def prepare(self, context: ToolContext) -> None:
        """Do anything slow that `tools` depends on, before an agent is told which tools it has."""

    async def close(self) -> None:
        """Release connections, before the event loop ends."""


class FixedTools:
    """A `ToolSource` whose tools never change."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools = list(tools)

    def tools(self) -> list[Tool]:
        return self._tools

    async def prepare(self, context: ToolContext) -> None:
        """There is nothing to prepare."""

    async def close(self) -> None:
        """There is nothing to release."""


class ToolCatalogue:
    """The tools of all sources, in the order in which a model is shown them."""

    def __init__(self, sources: Sequence[ToolSource]) -> None:
        self._sources = sources

    def by_name(self) -> dict[str, Tool]:
        return {tool.name: tool for source in self._sources for tool in source.tools()}

    def offered(self, agent: Agent, limits: Limits) -> list[Tool]:
        granted = self._granted(agent, limits)
        missing = {name for group in left_out(granted, agent, limits.most_tools) for name in group.tools}
        return [tool for tool in granted if tool.name not in missing]

    def left_out(self, agent: Agent, limits: Limits) -> list[LeftOut]:
        """The tools that the agent is granted, and cannot be offered."""
        return left_out(self._granted(agent, limits), agent, limits.most_tools) if self._any_outside(agent) else []

    def outside_schemas(self, agent: Agent, limits: Limits) -> Json:
        """The schemas of the offered tools that are not Quorum's own, by name."""
        offered = self.offered(agent, limits) if self._any_outside(agent) else []
        return {tool.name: tool.spec.schema for tool in offered if isinstance(tool, OutsideTool)}

    async def prepare(self, context: ToolContext) -> None:
        for source in self._sources:
            await source.prepare(context)
        for group in self.left_out(context.agent, context.limits):
            facts = {"agent": group.agent, "tools": group.tools}
            context.store.event_once("tool.skipped", RUNTIME, str(group), digest=digest(repr(group)), **facts)

    async def close(self) -> None:
        for source in self._sources:
            await source.close()

    def _any_outside(self, agent: Agent) -> bool:
        """Spares most agents' steps the cost of working out every permission again."""
        return not agent.tools.keys() <= BUILT_IN_TOOLS

    def _granted(self, agent: Agent, limits: Limits) -> list[Tool]:
        tools = list(self.by_name().values())
        if limits.tier.basic_tools_only:
            # A tool that is denied by default is there only if agent.yaml asks for it.
            tools = [tool for tool in tools if tool.basic or tool.name in agent.tools or tool.default == "deny"]
        return [tool for tool in tools if tool.permission(agent) != "deny"]
