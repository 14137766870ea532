"""The declared servers. Each one's tools are remembered, so an outage changes no agent's prompt."""

import asyncio
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from quorum.errors import DamagedFile, ToolError
from quorum.json_types import Json
from quorum.settings import Config
from quorum.settings.outside_tools import McpServer
from quorum.store import RUNTIME, Store, files
from quorum.store.secrets import each_text
from quorum.text import digest
from quorum.tools.context import ToolContext
from quorum.tools.mcp.remote import PREFIX, RemoteTool, local_names, servers_of
from quorum.tools.tool import Tool

if TYPE_CHECKING:
    from quorum.tools.mcp.connection import Connection

_Remote = partial(RemoteTool, default="deny", timeout=None, outside_text=True)


@dataclass
class _Server:
    settings: McpServer
    tools: list[Tool] | None = None  # None until it has answered once
    connection: "Connection | None" = None
    listed: bool = False  # whether `tools` was listed on the current connection
    tried_for: set[str] = field(default_factory=set)  # the tasks for which `prepare` tried to connect


class McpServers:
    """Connects to the MCP servers in quorum.toml, and offers their tools."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config
        self._servers: dict[str, _Server] = {}
        self._connections: list[Connection] = []  # also those that are still closing

    def tools(self) -> list[Tool]:
        tools: list[Tool] = []
        for name, server in self._current().items():
            if server.tools is None:
                tools.append(self._placeholder(name))
            else:
                tools += server.tools
        return tools

    def answered(self, name: str) -> bool:
        return self._current()[name].tools is not None

    async def prepare(self, context: ToolContext) -> None:
        """Ask the agent's servers for their tools: once, or once for each task until a server has answered."""

        async def ask(name: str, server: _Server) -> None:
            if not server.tried_for or (server.tools is None and context.task not in server.tried_for):
                server.tried_for.add(context.task)
                try:
                    await self._connect(name)
                except ToolError as error:
                    self._store.event("mcp.failed", RUNTIME, str(error), server=name)

        wanted = servers_of(context.agent)
        await asyncio.gather(*(ask(name, server) for name, server in self._current().items() if name in wanted))

    def with_secrets(self, name: str) -> McpServer:
        """The server's settings, with each `secret:NAME` replaced by its value."""

        def value(match: re.Match[str]) -> str:
            if (found := self._store.secrets.get(match[1])) is None:
                raise ToolError(f"MCP server {name} needs a secret. Store it with `quorum secret set {match[1]}`.")
            return found

        server = self._config.settings.mcp[name]
        fill = partial(re.sub, r"\bsecret:([A-Za-z_][A-Za-z0-9_]{0,63})", value)
        filled = {key: each_text(getattr(server, key), fill) for key in ("url", "env", "headers")}
        return server.model_copy(update=filled)

    async def close(self) -> None:
        connections = self._connections
        self._connections = []
        for connection in connections:
            connection.retire()
        if connections:
            await asyncio.wait([connection.holder for connection in connections], timeout=15)

    def _current(self) -> dict[str, _Server]:
        """The servers that quorum.toml declares now. One whose settings changed or were removed is disconnected."""
        declared = self._config.settings.mcp
        for name, server in list(self._servers.items()):
            if declared.get(name) != server.settings:
                self._servers.pop(name, None)
                if server.connection:
                    server.connection.retire()
        for name in declared.keys() - self._servers.keys():
            self._servers.setdefault(name, _Server(declared[name], self._cached_tools(name)))
        return {name: self._servers[name] for name in declared}

    async def _connect(self, name: str) -> "Connection":
        await asyncio.to_thread(import_module, "quorum.tools.mcp.connection")
        from quorum.tools.mcp.connection import Broken, Connection

        if not (server := self._current().get(name)):
            raise ToolError(f"MCP server {name} is no longer in quorum.toml.")
        settings = self.with_secrets(name)
        connection = server.connection
        if not (connection and connection.usable and connection.server == settings):
            if connection:
                connection.retire()
            connection = Connection(settings, self._store.root)
            server.connection = connection
            server.listed = False
            unfinished = [other for other in self._connections if not other.holder.done()]
            self._connections = [*unfinished, connection]
        try:
            await connection.opened()
        except Broken as error:
            raise ToolError(self._store.secrets.scrub(f"MCP server {name} cannot be reached: {error}")) from None
        if not server.listed:
            listing = each_text(connection.listing, self._store.secrets.scrub)
            server.tools = self._declare(name, listing)
            server.listed = True
            files.write(self._cache_file(name, server.settings), json.dumps(listing).encode())
            said = f"Connected to MCP server {name}, which has {len(server.tools)} tools"
            self._store.event("mcp.connected", RUNTIME, said, server=name, tools=[tool.name for tool in server.tools])
        return connection

    async def _call(self, name: str, tool: str, context: ToolContext, arguments: Json) -> str:
        connection = await self._connect(name)
        from quorum.tools.mcp.connection import Broken

        try:
            return await connection.call(tool, arguments)
        except Broken as error:
            raise ToolError(
                f"MCP server {name} failed: {error}\nThe call may have taken effect. The next one reconnects."
            ) from None

    async def _retry(self, name: str, context: ToolContext, arguments: Json) -> str:
        await self._connect(name)
        return f"{name} is connected. You have its tools from your next step on."

    def _placeholder(self, name: str) -> Tool:
        description = f"The {name} server has not answered, so its tools are missing. Call this to try it again."
        return _Remote(partial(self._retry, name), repeatable=True, called=PREFIX + name, description=description)

    def _declare(self, name: str, listing: list[Json]) -> list[Tool]:
        tools = {tool["name"]: tool for tool in listing}
        return [
            _Remote(
                partial(self._call, name, tool),
                called=local,
                description=tools[tool]["description"],
                schema=tools[tool]["schema"],
            )
            for tool, local in local_names(name, sorted(tools)).items()
        ]

    def _cached_tools(self, name: str) -> list[Tool] | None:
        with suppress(ValueError, KeyError, TypeError, DamagedFile):  # the file is only a cache
            data = files.read(self._cache_file(name, self._config.settings.mcp[name])) or b""
            return self._declare(name, json.loads(data))
        return None

    def _cache_file(self, name: str, settings: McpServer) -> Path:
        address = digest(repr((settings.command, settings.args, settings.url)))
        return self._store.cache / "mcp" / f"{name}-{address}.json"
