"""A server's tool as one of Quorum's: its name, its grant and its schema."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from quorum.json_types import Json
from quorum.models.contract import ToolSpec
from quorum.settings import Agent
from quorum.settings.agent import Permission
from quorum.text import digest, tidy
from quorum.tools.tool import Tool

PREFIX = "mcp__"
LONGEST_NAME = 64
LONGEST_DESCRIPTION = 2000


def server_in(name: str) -> str:
    """The server that a grant or a tool's name refers to. Empty for any other tool."""
    return name.removeprefix(PREFIX).partition("__")[0] if name.startswith(PREFIX) else ""


def servers_of(agent: Agent) -> set[str]:
    return {server_in(name) for name, permission in agent.tools.items() if permission != "deny"} - {""}


def local_names(server: str, tools: Iterable[str]) -> dict[str, str]:
    """Map a server's tool names to unique names that every provider accepts, in lower case as grants are."""
    plain = {tool: f"{PREFIX}{server}__{re.sub('[^a-z0-9_-]', '_', tool.lower())}" for tool in tools}
    names = list(plain.values())
    local = {}
    for tool, name in plain.items():
        usable = len(name) <= LONGEST_NAME and names.count(name) == 1
        local[tool] = name if usable else f"{name[:57]}_{digest(tool, 6)}"
    return local


@dataclass(frozen=True)
class RemoteTool(Tool):
    """A tool of an MCP server. `called` is its name in Quorum."""

    called: str = ""
    description: str = ""
    schema: Json = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.called

    @cached_property
    def spec(self) -> ToolSpec:
        # Providers refuse these keys at the top of a schema. The server checks the arguments in any case.
        kept = {key: value for key, value in self.schema.items() if key not in ("anyOf", "oneOf", "allOf", "$schema")}
        description = tidy(self.description)[:LONGEST_DESCRIPTION]
        return ToolSpec(self.name, description, {"properties": {}, **kept, "type": "object"})

    def permission(self, agent: Agent) -> Permission:
        server = server_in(self.name)
        if self.name == PREFIX + server:  # the placeholder for the tools of a server that has never answered
            return "allow" if server in servers_of(agent) else "deny"
        return agent.tools.get(self.name, agent.tools.get(PREFIX + server, "deny"))

    def checked(self, arguments: Json) -> Json:
        return {"arguments": arguments}
