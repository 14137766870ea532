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

from quorum.errors import DamagedFile, ToolError
from quorum.models.budget import Account
from quorum.models.contract import Message, Reply, Request, ToolCall, ToolResult
from quorum.models.gate import Gate
from quorum.prompts import render
from quorum.store import Store, encoding, files
from quorum.store.git.repository import files_of_checkout
from quorum.text import clip, one_line, tidy, tokens
from quorum.tools import Tool, access

MOST_STEPS, MOST_MATCHES, LARGEST = 10, 50, 2 * files.MB
_NOT_SOURCE = {"node_modules", "__pycache__", "venv"}


class Repo:
    def __init__(self, store: Store, root: Path, withheld: Sequence[Path] = ()) -> None:
        self._store, self._root = store, root.resolve()
        self._private = [store.private, store.root / "agents", *(folder.resolve() for folder in withheld)]
        self._tools = {tool.name: tool for tool in (Tool(search_repo), Tool(read_repo), Tool(list_repo))}

    @cached_property
    def names(self) -> list[str]:
        """What git does not ignore; outside git, what is not hidden. Never the org's private folders."""
        names = files_of_checkout(self._root) or self._walk()
        return sorted({name for name in names if self._readable(self._root / name)})

    def lines(self, name: str) -> list[str]:
        text = encoding.decode(files.read(self._root / name, LARGEST) or b"", name)
        return self._store.secrets.scrub(text).removesuffix("\n").split("\n")

    async def research(self, gate: Gate, request: Request, account: Account, keep: str) -> Reply:
        """Let a speaker look things up, until it speaks or has used its steps or its room."""
        limits = gate.limits(account.model)
        request, room = replace(request, tools=tuple(t.spec for t in self._tools.values())), limits.session
        for step in range(MOST_STEPS + 2):
            reply = await gate.reply(request, account, keep=keep)
            if not reply.calls:
                break
            spent = step >= (2 if limits.small else MOST_STEPS) or room <= 0
            results = []
            for call in reply.calls:
                text, failed = ("Not run: your time is up.", True) if spent or room <= 0 else await self._run(call)
                results.append(ToolResult(call.id, clip(tidy(text), limits.excerpt) or "(nothing)", failed))
                room -= tokens(results[-1].text)
                said = f"{request.agent}: {one_line(call.name, 40)}({one_line(str(call.arguments), 80)})"
                self._store.event(
                    "tool.called", request.agent, said, tool=call.name, failed=failed, **account.subjects()
                )
            answer = Message("user", render("meeting/time_up") if spent else "", results=tuple(results))
            messages = (*request.messages, reply.message(), answer)
            request = replace(request, messages=messages, next_tools=() if spent else None)
        return reply

    async def _run(self, call: ToolCall) -> tuple[str, bool]:
        try:
            if call.name not in self._tools:
                raise ToolError(f"There is no such tool here. Choose from: {', '.join(self._tools)}.")
            tool = self._tools[call.name]
            return await asyncio.to_thread(tool.function, self, **tool.checked(call.arguments)), False
        except (ToolError, DamagedFile) as error:
            return str(error), True

    def _readable(self, path: Path) -> bool:
        root, workspace = self._store.root, self._store.workspace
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
    wanted, found = query.casefold(), list[str]()
    for name in repo.names:
        with suppress(DamagedFile):  # binary, or too large to be source
            hits = ((n, line) for n, line in enumerate(repo.lines(name), 1) if wanted in line.casefold())
            found += (f"{name}:{number}: {one_line(line, 200)}" for number, line in hits)
        if len(found) > MOST_MATCHES:
            return "\n".join([*found[:MOST_MATCHES], "[There are more. Narrow the query.]"])
    return "\n".join(found) or "No line matches."


def read_repo(repo: Repo, path: str, line: Annotated[int, Field(ge=1)] = 1) -> str:
    """Read up to 200 numbered lines of one of the repository's files, from `line` on."""
    if (name := os.path.normpath(path)) not in repo.names:
        raise ToolError(f"The repository has no readable file {path}. Paths are relative to its root.")
    lines = repo.lines(name)
    shown = (f"{number}: {text[:300]}" for number, text in enumerate(lines[line - 1 : line + 199], line))
    return "\n".join([f"{name} has {len(lines)} lines.", *shown])


def list_repo(repo: Repo, folder: str = "") -> str:
    """List the repository's files, or those under one folder."""
    prefix = "" if os.path.normpath(folder) == "." else os.path.normpath(folder) + "/"
    return "\n".join(name for name in repo.names if name.startswith(prefix)) or "There are no files there."
