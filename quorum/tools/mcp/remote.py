"""A server's tool as one of Quorum's: its name, its grant and its schema."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from quorum.json_types import Json
from quorum.settings import Agent
from quorum.settings.agent import Permission
from quorum.text import digest
from quorum.tools.outside import OutsideTool

PREFIX = "mcp__"
LONGEST_NAME = 64
_SUFFIX = re.compile(r"_[0-9a-f]{6}$")


def server_in(name: str) -> str:
    """The server that a grant or a tool's name refers to. Empty for any other tool."""
    return name.removeprefix(PREFIX).partition("__")[0] if name.startswith(PREFIX) else ""


def servers_of(agent: Agent) -> set[str]:
    return {server_in(name) for name, permission in agent.tools.items() if permission != "deny"} - {""}


def local_names(server: str, tools: Iterable[str]) -> dict[str, str]:
    """Map a server's tool names to unique names that every provider accepts, in lower case as grants are."""
    plain = {tool: f"{PREFIX}{server}__{re.sub('[^a-z0-9_-]', '_', tool.lower())}" for tool in tools}
    uses = Counter(plain.values())
    local = {}
    for tool, name in plain.items():
        usable = len(name) <= LONGEST_NAME and uses[name] == 1
        local[tool] = name if usable else f"{name[:57]}_{digest(tool, 6)}"
    return local


@dataclass(frozen=True, kw_only=True)
class RemoteTool(OutsideTool):
    """A tool of an MCP server, which checks the arguments itself."""

    def permission(self, agent: Agent) -> Permission:
        server = server_in(self.name)
        if self.name == PREFIX + server:  # the placeholder for the tools of a server that has never answered
            return "allow" if server in servers_of(agent) else "deny"
        of_server = agent.tools.get(PREFIX + server, "deny")
        # A name gains a suffix when the server adds a tool that is spelt alike. That must not lift a restriction.
        of_namesake = agent.tools.get(_SUFFIX.sub("", self.name), "allow")
        return agent.tools.get(self.name) or max(of_server, of_namesake, key=("allow", "ask", "deny").index)

    def checked(self, arguments: Json) -> Json:
        return {"arguments": arguments}
