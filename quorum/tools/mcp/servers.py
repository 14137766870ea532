"""The declared servers. Each one's tools are remembered, so an outage changes no agent's prompt."""

import asyncio
import json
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
from quorum.store.secrets import REFERENCE, MissingSecret, each_text
from quorum.text import digest, tidy
from quorum.tools.context import ToolContext
from quorum.tools.mcp.listing import checked
from quorum.tools.mcp.remote import PREFIX, RemoteTool, local_names, servers_of
from quorum.tools.tool import Tool

if TYPE_CHECKING:
    from quorum.tools.mcp.connection import Connection

LONGEST_DESCRIPTION = 2000
_Remote = partial(RemoteTool, default="deny", timeout=None, outside_text=True)


@dataclass
class _Server:
    settings: McpServer
    tools: list[RemoteTool] | None = None  # None until it has answered once
    connection: "Connection | None" = None
    listing: list[Json] | None = None  # what `tools` was made from, if that was listed on the current connection
    tried_for: set[str] = field(default_factory=set)  # the tasks for which `prepare` tried to connect

    def should_be_asked(self, task: str) -> bool:
        """Once, or once for each task until it has answered, and whenever it says that its tools have changed."""
        if self.connection and self.connection.usable and self.connection.tools_changed:
            return True
        return not self.tried_for or (self.tools is None and task not in self.tried_for)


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
        """Ask the agent's servers for their tools, where those may be out of date."""

        async def ask(name: str, server: _Server) -> None:
            if server.should_be_asked(context.task):
                server.tried_for.add(context.task)
                try:
                    await self._connect(name)
                except ToolError as error:
                    self._store.event("mcp.failed", RUNTIME, str(error), server=name)

        wanted = servers_of(context.agent)
        await asyncio.gather(*(ask(name, server) for name, server in self._current().items() if name in wanted))

    def with_secrets(self, name: str) -> McpServer:
        """The server's settings, with each `secret:NAME` replaced by its value."""
        server = self._config.settings.mcp[name]
        fill = self._store.secrets.filled
        try:
            filled = {key: each_text(getattr(server, key), fill) for key in ("url", "env", "headers")}
        except MissingSecret as missing:
            raise ToolError(f"MCP server {name} needs a secret. {missing}") from None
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
        from quorum.tools.mcp.connection import Broken, Connection, Refused

        if not (server := self._current().get(name)):
            raise ToolError(f"MCP server {name} is no longer in quorum.toml.")
        settings = self.with_secrets(name)
        connection = server.connection
        if not (connection and connection.usable and connection.server == settings):
            if connection:
                connection.retire()
            connection = Connection(settings, self._store.root)
            server.connection = connection
            server.listing = None
            unfinished = [other for other in self._connections if not other.holder.done()]
            self._connections = [*unfinished, connection]
        try:
            listing = await connection.tools()
        except Refused as status:
            raise ToolError(self._refusal(name, status)) from None
        except Broken as error:
            raise ToolError(self._store.secrets.scrub(f"MCP server {name} cannot be reached: {error}")) from None
        if listing is not server.listing:
            self._adopt(name, server, listing)
        return connection

    def _adopt(self, name: str, server: _Server, listing: list[Json]) -> None:
        changed = server.listing is not None
        scrubbed = each_text(listing, self._store.secrets.scrub)
        tools = self._declare(name, scrubbed)
        server.listing = listing
        server.tools = tools
        files.write(self._cache_file(name, server.settings), json.dumps(scrubbed).encode())
        names = [tool.name for tool in tools if not tool.problem]
        if changed:
            said = f"MCP server {name} changed its tools, and now has {len(names)}"
        else:
            said = f"Connected to MCP server {name}, which has {len(names)} tools"
        self._store.event("mcp.changed" if changed else "mcp.connected", RUNTIME, said, server=name, tools=names)

    async def _call(self, name: str, tool: str, context: ToolContext, arguments: Json) -> str:
        connection = await self._connect(name)
        from quorum.tools.mcp.connection import Broken, Refused

        try:
            return await connection.call(tool, arguments)
        except Refused as status:
            refusal = self._refusal(name, status)
            self._store.event("mcp.failed", RUNTIME, refusal, server=name)
            raise ToolError(refusal) from None
        except Broken as error:
            raise ToolError(
                f"MCP server {name} failed: {error}\nThe call may have taken effect. The next one reconnects."
            ) from None

    async def _retry(self, name: str, context: ToolContext, arguments: Json) -> str:
        await self._connect(name)
        return f"{name} is connected. You have its tools from your next step on."

    def _refusal(self, name: str, status: Exception) -> str:
        settings = self._config.settings.mcp.get(name)
        secrets = REFERENCE.findall(repr((settings.url, settings.headers))) if settings else []
        if secrets:
            remedy = f"store a token that is valid and permits this, with `quorum secret set {secrets[-1]}`"
        else:
            remedy = f'give it a token under [mcp.{name}] in quorum.toml: headers.Authorization = "Bearer secret:NAME"'
        return f"MCP server {name} cannot be reached: it answered {status}. The operator must {remedy}."

    def _placeholder(self, name: str) -> RemoteTool:
        description = f"The {name} server has not answered, so its tools are missing. Call this to try it again."
        return _Remote(partial(self._retry, name), repeatable=True, called=PREFIX + name, description=description)

    def _declare(self, name: str, listing: list[Json]) -> list[RemoteTool]:
        tools = {entry["name"]: checked(entry) for entry in listing}
        return [
            _Remote(
                partial(self._call, name, tool),
                called=local,
                description=tidy(tools[tool]["description"])[:LONGEST_DESCRIPTION],
                schema=tools[tool]["schema"],
                problem=tools[tool]["problem"],
            )
            for tool, local in local_names(name, sorted(tools)).items()
        ]

    def _cached_tools(self, name: str) -> list[RemoteTool] | None:
        with suppress(ValueError, KeyError, TypeError, DamagedFile):  # the file is only a cache
            data = files.read(self._cache_file(name, self._config.settings.mcp[name])) or b""
            return self._declare(name, json.loads(data))
        return None

    def _cache_file(self, name: str, settings: McpServer) -> Path:
        address = digest(repr((settings.command, settings.args, settings.url)))
        return self._store.cache / "mcp" / f"{name}-{address}.json"
