"""The knowledge tools as an agent gets them, and the knowledge that comes with its tasks."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from quorum.json_types import Json
from quorum.knowledge.knowledge_base import KnowledgeBase
from quorum.knowledge.members import Member
from quorum.knowledge.operations import OPERATIONS, Caller, Operation
from quorum.knowledge.schemas import tool_schema_of
from quorum.models.contract import ToolSpec
from quorum.models.limits import Limits
from quorum.prompts import render
from quorum.settings import Agent
from quorum.text import clip, tokens
from quorum.tools.context import ToolContext
from quorum.tools.tool import Tool

MOST_ATTACHED = 5


@dataclass(frozen=True)
class _OperationTool(Tool):
    """A tool that takes its name and schema from a knowledge operation, and not from a function."""

    operation: Operation = field(kw_only=True)

    @property
    def name(self) -> str:
        return self.operation.name

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.operation.description, tool_schema_of(self.operation.arguments))

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        return self.operation.arguments


def tools(caller: Callable[[Member], Caller]) -> list[Tool]:
    """A tool for each knowledge operation. Each must be granted.

    All can be repeated after a crash, because saving or proposing the same thing again adds nothing.
    """

    def declared(operation: Operation) -> Tool:
        async def call(context: ToolContext, **arguments: Any) -> str:
            given = operation.arguments.model_construct(**arguments)
            member = Member("agent", context.agent.id)
            result = await asyncio.to_thread(operation.run, caller(member), given)
            shown = result.model_dump(exclude={"id"}, exclude_none=True)
            if operation.private:
                return _fitted(shown, context.limits.excerpt)
            return json.dumps(shown, ensure_ascii=False)

        hidden = operation.private
        return _OperationTool(call, "deny", repeatable=True, quotes_memory=hidden, private=hidden, operation=operation)

    return [declared(operation) for operation in OPERATIONS.values()]


def _fitted(result: Json, room: int) -> str:
    """Cut a private result to fit. A long result would be stored whole in a file that `redact` does not clean."""
    lists = [value for value in result.values() if isinstance(value, list)]
    text = json.dumps(result, ensure_ascii=False)
    while tokens(text) > room and sum(map(len, lists)) > 1:
        max(lists, key=len).pop()
        result["not_shown"] = result.get("not_shown", 0) + 1
        text = json.dumps(result, ensure_ascii=False)
    return clip(text, room)


def attachment(knowledge_base: KnowledgeBase, agent: Agent, topic: str, limits: Limits) -> str:
    """Approved knowledge that bears on `topic` and that this agent may see. Often empty."""
    found = knowledge_base.search(Member("agent", agent.id), topic, MOST_ATTACHED, relevant_only=True)
    room = limits.excerpt // 4
    shown = []
    for match in found:
        title = "" if match.title in match.statement else f"{match.title}: "
        pointer = f" […see workspace/knowledge/{match.id}.md]"
        entry = f"[{match.kind} {match.id}] {title}{match.statement}"
        if match.truncated:
            entry += pointer
        share = room if match is found[-1] else room * 2 // 3
        if text := clip(entry, share, pointer):
            shown.append(text)
            room -= tokens(text)
    return render("knowledge", entries=shown)
