"""Leaving out a tool whose definition a provider refuses, so that the rest of the request can go through."""

import re
from dataclasses import replace

from quorum.models.contract import Request, RequestRejected, ToolSpec
from quorum.store import RUNTIME, Store
from quorum.text import digest

_ABOUT_A_DEFINITION = re.compile(r"(?i)schema|function.?declarations|\btools[.\[]\d")
# Gemini puts every function in the first tool.
_POSITIONS = (re.compile(r"(?i)function.?declarations\[(\d+)\]"), re.compile(r"\btools[.\[](\d+)"))


class RefusedTools:
    """Remembers, for as long as the process lasts, which definitions each model has refused."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._refused: dict[str, list[ToolSpec]] = {}

    def without(self, request: Request, model: str) -> Request:
        if refused := self._refused.get(model):
            return replace(request, tools=tuple(tool for tool in request.tools if tool not in refused))
        return request

    def learn(self, request: Request, model: str, fault: RequestRejected) -> bool:
        """Whether the fault is about one of the request's tools, which `without` then leaves out."""
        tool = _tool_named(request.tools, str(fault))
        if tool is None:
            return False
        self._refused.setdefault(model, []).append(tool)
        text = f"{request.agent} works without {tool.name}, whose definition was refused. {fault}"
        known_as = digest(repr((request.agent, model, tool)))
        self._store.event_once("tool.skipped", RUNTIME, text, digest=known_as, agent=request.agent, tools=[tool.name])
        return True


def _tool_named(tools: tuple[ToolSpec, ...], said: str) -> ToolSpec | None:
    if not _ABOUT_A_DEFINITION.search(said):
        return None
    for tool in tools:
        if re.search(rf"(?i)(function|tool) ['\"`]{re.escape(tool.name)}['\"`]", said):
            return tool
    position = next((int(found[1]) for pattern in _POSITIONS if (found := pattern.search(said))), len(tools))
    return tools[position] if position < len(tools) else None
