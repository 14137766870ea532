"""The user's tools of one org: those given to `Org.open`, and those of installed packages that an agent is granted."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from quorum.errors import QuorumError
from quorum.plugins import TOOLS, BrokenPlugin, Registry
from quorum.settings import Agent, Config
from quorum.tools.context import ToolContext
from quorum.tools.mcp.remote import PREFIX
from quorum.tools.names import BUILT_IN_TOOLS
from quorum.tools.user.calling import UserTool, user_tool
from quorum.tools.user.declaring import options_of
from quorum.tools.user.signature import UnusableFunction, plain_function

_NAME = re.compile(r"[a-z_][a-z0-9_-]{0,63}")  # what every provider accepts, in lower case as grants are


class UserTools:
    """The `ToolSource` of users' tools. A mistake in a given tool is raised at once; in an installed one, reported."""

    def __init__(self, config: Config, given: Iterable[Callable[..., Any]]) -> None:
        functions = _by_name(given)
        self.registry = Registry(TOOLS, {}, functions, config.root)
        self._config = config
        self._given = functions.keys()
        self._loaded: dict[str, UserTool] = {}
        self._in_use: tuple[object, list[UserTool]] = (None, [])  # with the agents that the list was made for
        for name in functions:
            self.load(name)

    def tools(self) -> list[UserTool]:
        agents = self._config.agents  # replaced whenever an agent changes
        if self._in_use[0] is not agents:
            wanted = {*self._given, *(name for agent in agents.values() for name in self.granted(agent))}
            tools = []
            for name in sorted(wanted):
                with suppress(BrokenPlugin):  # `problem` tells of it
                    tools.append(self.load(name))
            self._in_use = agents, tools
        return self._in_use[1]

    async def prepare(self, context: ToolContext) -> None:
        """There is nothing to prepare."""

    async def close(self) -> None:
        """There is nothing to release."""

    def granted(self, agent: Agent) -> list[str]:
        """The names of the users' tools that an agent has."""
        others = (name for name in agent.tools if not _is_quorums(name) and agent.is_granted(name))
        return [name for name in others if name in self.registry]

    def problem(self, agent: Agent) -> str:
        """Why one of the agent's tools cannot be loaded, or ""."""
        try:
            for name in self.granted(agent):
                self.load(name)
        except BrokenPlugin as error:
            return str(error)
        return ""

    def load(self, name: str) -> UserTool:
        """Raises `BrokenPlugin`."""
        if name not in self._loaded:
            try:
                self._check_name(name)
                self._loaded[name] = user_tool(name, self.registry.load(name))
            except UnusableFunction as error:
                raise BrokenPlugin(f"{self.registry.label(name)} cannot be used: {error}.") from None
        return self._loaded[name]

    def _check_name(self, name: str) -> None:
        if _is_quorums(name):
            raise UnusableFunction("that name belongs to one of Quorum's own tools")
        if not _NAME.fullmatch(name):
            raise UnusableFunction("a name has up to 64 of the letters a to z, digits, _ and -")


def _is_quorums(name: str) -> bool:
    return name in BUILT_IN_TOOLS or name.startswith(PREFIX)


def _by_name(functions: Iterable[Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    named: dict[str, Callable[..., Any]] = {}
    for function in functions:
        name = options_of(function).name or getattr(plain_function(function), "__name__", repr(function)[:80])
        if named.setdefault(name.lower(), function) != function:
            raise QuorumError(f"Two tools are called {name}. Give one another name, with @tool(name=...).")
    return named
