"""Read-only search and reading of a repository, for the opening round."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import Field

from quorum.agents.loop import Conversation, Ending, ModelCall, converse
from quorum.agents.services import AgentServices
from quorum.errors import DamagedFile, ToolError
from quorum.models.contract import Message, Reply, ToolCall, ToolResult
from quorum.models.limits import Limits
from quorum.prompts import render
from quorum.store import Store, encoding, files
from quorum.store.git.repository import files_of_checkout
from quorum.text import clip, one_line, tidy, tokens
from quorum.tools import Tool, access

MOST_REPLIES = 12  # a speaker who is still calling tools by then has said nothing
MOST_MATCHES = 50
LARGEST = 2 * files.MB
_NOT_RUN = ("Not run: your time is up.", True)
_NOT_SOURCE = {"node_modules", "__pycache__", "venv"}


class Repo:
    """The files of a repository that a speaker may read."""

    def __init__(self, store: Store, root: Path, withheld: Sequence[Path] = ()) -> None:
        self._store = store
        self._root = root.resolve()
        self._private = [store.private, store.root / "agents", *(folder.resolve() for folder in withheld)]

    @cached_property
    def names(self) -> list[str]:
        """The files that git does not ignore or, outside git, that are not hidden. Never the org's private folders."""
        names = files_of_checkout(self._root) or self._walk()
        return sorted({name for name in names if self._readable(self._root / name)})

    def lines(self, name: str) -> list[str]:
        text = encoding.decode(files.read(self._root / name, LARGEST) or b"", name)
        return self._store.secrets.scrub(text).removesuffix("\n").split("\n")

    def _readable(self, path: Path) -> bool:
        root = self._store.root
        workspace = self._store.workspace
        if path.name.startswith(".env") or any(map(path.is_relative_to, self._private)):
            return False
        if path.is_relative_to(workspace) and not any(path.is_relative_to(root / name) for name in access.SHARED):
            return False
        return os.path.realpath(path) == str(path) and os.path.isfile(path)  # no link is followed

    def _walk(self) -> Iterator[str]:
        for folder, folders, names in os.walk(self._root):
            folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_SOURCE]
            yield from (os.path.relpath(Path(folder, name), self._root) for name in names if not name.startswith("."))


def search_repo(repo: Repo, query: Annotated[str, Field(min_length=1)]) -> str:
    """Find the lines of the repository that contain this text, in any letter case. Gives file:line."""
    wanted = query.casefold()
    found: list[str] = []
    for name in repo.names:
        with suppress(DamagedFile):  # binary, or too large to be source
            for number, line in enumerate(repo.lines(name), 1):
                if wanted in line.casefold():
                    found.append(f"{name}:{number}: {one_line(line, 200)}")
        if len(found) > MOST_MATCHES:
            return "\n".join([*found[:MOST_MATCHES], "[There are more. Narrow the query.]"])
    return "\n".join(found) or "No line matches."


def read_repo(repo: Repo, path: str, line: Annotated[int, Field(ge=1)] = 1) -> str:
    """Read up to 200 numbered lines of one of the repository's files, from `line` on."""
    name = os.path.normpath(path)
    if name not in repo.names:
        raise ToolError(f"The repository has no readable file {path}. Paths are relative to its root.")
    lines = repo.lines(name)
    shown = (f"{number}: {text[:300]}" for number, text in enumerate(lines[line - 1 : line + 199], line))
    return "\n".join([f"{name} has {len(lines)} lines.", *shown])


def list_repo(repo: Repo, folder: str = "") -> str:
    """List the repository's files, or those under one folder."""
    prefix = "" if os.path.normpath(folder) == "." else os.path.normpath(folder) + "/"
    return "\n".join(name for name in repo.names if name.startswith(prefix)) or "There are no files there."


_TOOLS = {tool.name: tool for tool in (Tool(search_repo), Tool(read_repo), Tool(list_repo))}


async def research(services: AgentServices, repo: Repo, call: ModelCall) -> Reply:
    """Make `call` with the repository's tools, until the speaker speaks or has used up its steps or its tokens."""
    conversation = _Research(services.store, repo, call, services.gate.limits(call.account.model))
    await converse(services.gate, conversation)
    return conversation.reply


class _Research(Conversation):
    """A speaker's look-ups. They change nothing, so after a crash they are run again from the gate's kept replies."""

    def __init__(self, store: Store, repo: Repo, call: ModelCall, limits: Limits) -> None:
        self.reply = Reply()
        self._store = store
        self._repo = repo
        self._call = call
        self._limits = limits
        self._request = replace(call.request, tools=tuple(tool.spec for tool in _TOOLS.values()))
        self._results: list[ToolResult] = []  # for the calls of `reply`
        self._replies = 0
        self._room = limits.session
        self._time_up = False

    def pending_calls(self) -> tuple[ToolCall, ...]:
        return self.reply.calls[len(self._results) :]

    async def run_tool(self, call: ToolCall) -> bool:
        if self._time_up or self._room <= 0:
            text, failed = _NOT_RUN
        else:
            text, failed = await _look_up(self._repo, call)
        result = ToolResult(call.id, clip(tidy(text), self._limits.excerpt) or "(nothing)", failed)
        self._results.append(result)
        self._room -= tokens(result.text)
        speaker = self._request.agent
        said = f"{speaker}: {one_line(call.name, 40)}({one_line(str(call.arguments), 80)})"
        self._store.event("tool.called", speaker, said, tool=call.name, failed=failed, **self._call.account.subjects())
        return True

    def ending(self) -> Ending | None:
        spoke = self._replies > 0 and not self.reply.calls
        return Ending("answered", self.reply.text) if spoke or self._replies >= MOST_REPLIES else None

    async def next_call(self) -> ModelCall:
        if self._results:
            reminder = render("meeting/time_up") if self._time_up else ""
            results = Message("user", reminder, results=tuple(self._results))
            messages = (*self._request.messages, self.reply.message(), results)
            self._request = replace(self._request, messages=messages, next_tools=() if self._time_up else None)
        return replace(self._call, request=self._request)

    def receive(self, reply: Reply) -> None:
        self._time_up = self._replies >= self._limits.tier.research_steps or self._room <= 0
        self._replies += 1
        self._results = []
        self.reply = reply


async def _look_up(repo: Repo, call: ToolCall) -> tuple[str, bool]:
    """The call's text, and whether it failed."""
    try:
        if call.name not in _TOOLS:
            raise ToolError(f"There is no such tool here. Choose from: {', '.join(_TOOLS)}.")
        tool = _TOOLS[call.name]
        text = await asyncio.to_thread(tool.function, repo, **tool.checked(call.arguments))
        return text, False
    except (ToolError, DamagedFile) as error:
        return str(error), True
