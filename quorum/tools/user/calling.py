"""A user's function as one of an agent's tools: bounded in time and output, with its errors passed to the agent."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import NoneType
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import to_json

from quorum.errors import ToolError
from quorum.json_types import Json
from quorum.plugins import described
from quorum.store import Store
from quorum.store.crash_log import log_crash
from quorum.tools import output
from quorum.tools.context import ToolContext
from quorum.tools.outside import OutsideTool
from quorum.tools.schemas.portable import schema_problem
from quorum.tools.tool import without_titles
from quorum.tools.user import threads
from quorum.tools.user.declaring import CallContext, ToolOptions, options_of
from quorum.tools.user.signature import Signature, read_signature

MOST_OVERDUE = 8  # calls of one tool that ran out of time and have still not ended


@dataclass(frozen=True, kw_only=True)
class UserTool(OutsideTool):
    """A tool that takes its name and schema from a user's function. No agent has it until it is granted."""

    signature: Signature
    secrets: tuple[str, ...]

    def checked(self, arguments: Json) -> Json:
        """A null counts as an argument left out, unless the parameter takes None or must be given."""
        fields = self._arguments.model_fields
        keeps_null = {
            each.alias for each in fields.values() if each.is_required() or NoneType in get_args(each.annotation)
        }
        valid = self._validated({name: v for name, v in arguments.items() if v is not None or name in keeps_null})
        return {"arguments": {str(fields[key].alias): value for key, value in valid}}

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        return self.signature.arguments


def user_tool(name: str, function: Any) -> UserTool:
    """Raises `UnusableFunction`."""
    signature = read_signature(name, function)
    options = options_of(function)
    caller = _Caller(name, function, signature, options)
    schema = without_titles(signature.schema)
    problem = schema_problem(schema)
    return UserTool(
        caller.call,
        default="deny",
        repeatable=options.repeatable,
        timeout=None,  # `_Caller` keeps the time, because it cannot promise that the call was stopped
        outside_text=True,
        vet=caller.vet,
        called=name,
        description=signature.description,
        schema=schema,
        problem=problem and f"{problem}. Mend the type hints of its function.",
        signature=signature,
        secrets=options.secrets,
    )


@dataclass
class _Caller:
    name: str
    function: Callable[..., Any]
    signature: Signature
    options: ToolOptions
    overdue: list["Future[str]"] = field(default_factory=list)

    def vet(self, context: ToolContext, arguments: Json) -> None:
        """Refuse a call that cannot work, before the operator is asked to approve it."""
        self._secrets(context.store)
        self.overdue = [call for call in self.overdue if not call.done()]
        if len(self.overdue) >= MOST_OVERDUE:
            raise ToolError(f"{self.name} was not called: {MOST_OVERDUE} earlier calls are stuck. Tell the operator.")

    async def call(self, context: ToolContext, arguments: Json) -> str:
        given = CallContext(
            context.agent.id, context.task, context.account.goal, context.key, self._secrets(context.store)
        )
        arguments = arguments | dict.fromkeys(self.signature.context_parameters, given)
        running = threads.in_thread(partial(self._run, context.store, given, arguments), f"quorum-tool-{self.name}")
        try:
            async with asyncio.timeout(self.options.timeout):
                return await asyncio.wrap_future(running)
        except TimeoutError:
            self.overdue.append(running)
            raise ToolError(
                f"{self.name} took longer than {self.options.timeout:g} seconds, so its result is lost. "
                "It may have taken effect, or may yet. Check before you repeat it."
            ) from None
        finally:
            if not running.done():
                given.cancelled.set()

    def _run(self, store: Store, given: CallContext, arguments: Json) -> str:
        """On the call's own thread. Raises only `ToolError`, so that nothing in a tool can stop the org."""
        try:
            result = self.function(**arguments)
            if inspect.isawaitable(result):
                result = threads.await_on_tool_loop(result, given.cancelled)
            return output.capped(store.secrets.scrub(_as_text(result)))
        except ToolError as error:
            raise ToolError(str(error)) from None
        except BaseException as error:
            if not given.cancelled.is_set():
                log_crash(store, "tool.crashed", tool=self.name)
            raise ToolError(f"{self.name} raised {described(error)}") from None

    def _secrets(self, store: Store) -> dict[str, str]:
        values = {}
        for name in self.options.secrets:
            value = store.secrets.get(name)
            if value is None:
                raise ToolError(f"secret:{name} is not stored. Ask the operator to run `quorum secret set {name}`.")
            values[name] = value
        return values


def _as_text(result: object) -> str:
    if result is None:
        return ""
    if isinstance(result, str):
        return result
    return to_json(result, fallback=str).decode()
