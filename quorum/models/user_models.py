"""A model from a user's provider, wrapped so that its mistakes are named as its own and fail no task."""

import asyncio
import inspect
import json
from dataclasses import astuple, replace
from typing import get_args

from quorum.models.contract import (
    Model,
    ModelFault,
    PassingFault,
    ProviderUnavailable,
    Reply,
    Request,
    Stop,
    ToolCall,
    Usage,
)
from quorum.plugins import LONGEST_CAUSE, BrokenPlugin, described
from quorum.store import Store
from quorum.store.crash_log import log_crash
from quorum.text import one_line

LEAST_CONTEXT = 2048
CLOSE_TIMEOUT = 10  # seconds
RETRY_AFTER = 60  # seconds; each try is charged its worst case, so there are no quick ones


class UserModel:
    """The `Model` that the gate calls in place of a user's. `label` names the provider in messages."""

    def __init__(self, store: Store, label: str, model: Model) -> None:
        if problem := _model_problem(model):
            raise BrokenPlugin(f"{label} did not make a model: {problem}.")
        self.name = model.name
        self.context = model.context
        self.most_tools = getattr(model, "most_tools", None)
        self._store = store
        self._label = label
        self._model = model

    async def reply(self, request: Request) -> Reply:
        try:
            reply = await self._model.reply(request)
        except ModelFault:
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if _being_cancelled():  # otherwise the model cancelled a task of its own
                raise
            log_crash(self._store, "model.failed", model=self.name)
            raise self._fault(f"raised {described(error)}") from None
        if problem := _reply_problem(reply):
            raise self._fault(f"gave an unusable reply: {problem}")
        if reply.calls and reply.stop == "end":
            return replace(reply, stop="tools")
        # The calls of a reply that was cut off or refused may be unfinished, so they never run.
        return reply if reply.stop == "tools" else replace(reply, calls=())

    async def close(self) -> None:
        try:
            if hasattr(self._model, "close"):
                await asyncio.wait_for(self._model.close(), CLOSE_TIMEOUT)
        except Exception:  # the other models must still be closed
            log_crash(self._store, "model.failed", model=self.name)

    def _fault(self, what: str) -> PassingFault:
        """What such a call was billed cannot be known."""
        message = self._store.secrets.scrub(f"{self._label} {what.rstrip('.')}.")
        return PassingFault(one_line(message, LONGEST_CAUSE), usage=None, retry_after=RETRY_AFTER)


class MissingModel:
    """Stands in where a provider made no model, so that `status` and the other agents go on."""

    def __init__(self, name: str, context: int | None, problem: str) -> None:
        self.name = name
        self.context = context or 200_000  # large, so that no memory is compacted to fit a guess
        self.problem = problem

    async def reply(self, request: Request) -> Reply:
        raise ProviderUnavailable(self.problem)

    async def close(self) -> None:
        """There is nothing to release."""


def _being_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())


def _model_problem(model: object) -> str:
    if not inspect.iscoroutinefunction(getattr(model, "reply", None)):
        return f"{type(model).__name__} has no `async def reply(self, request)`"
    if not isinstance(getattr(model, "name", None), str):
        return f"{type(model).__name__} has no `name`"
    context = getattr(model, "context", None)
    if not isinstance(context, int) or context < LEAST_CONTEXT:
        return f"its `context` must be a number of tokens, {LEAST_CONTEXT} or more"
    return ""


def _reply_problem(reply: object) -> str:
    if not isinstance(reply, Reply):
        return f"it is a {type(reply).__name__}, not a quorum.Reply"
    if not isinstance(reply.text, str):
        return "`text` is not a string"
    if reply.stop not in get_args(Stop):
        return f"`stop` is not one of {', '.join(get_args(Stop))}"
    if not isinstance(reply.calls, tuple | list) or not all(map(_is_tool_call, reply.calls)):
        return "`calls` must hold quorum.ToolCall(id, name, arguments), with the arguments as a dict of JSON values"
    if not isinstance(reply.usage, Usage) or not all(isinstance(n, int) and n >= 0 for n in astuple(reply.usage)):
        return "`usage` must be a quorum.Usage of whole numbers, none below zero"
    return ""


def _is_tool_call(call: object) -> bool:
    if not isinstance(call, ToolCall):
        return False
    try:
        json.dumps(call.arguments)
    except (TypeError, ValueError):
        return False
    return isinstance(call.id, str) and isinstance(call.name, str) and isinstance(call.arguments, dict)
