"""Running one tool call: permission, approval, a bounded result, and one event."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace

from quorum.agents.private_call_hash import key_file, with_hashed_arguments
from quorum.agents.redaction import GONE
from quorum.agents.session import Session
from quorum.errors import CannotWrite, DamagedFile, OtherCallApproved, QuorumError, ToolError, suggestion
from quorum.json_types import Json
from quorum.models.budget import BudgetReached
from quorum.models.contract import LastingFault, PassingFault, ToolCall
from quorum.models.gate import Interrupted
from quorum.models.limits import Limits
from quorum.prompts import render
from quorum.settings import Agent
from quorum.store.crash_log import log_crash
from quorum.store.secrets import each_text
from quorum.text import digest, one_line, tidy
from quorum.tools import Tool, ToolContext, output

# Whether the operator has approved this exact call. It asks if need be, and raises ToolError on a denial.
Approver = Callable[[ToolContext, ToolCall], bool]
LASTING_TOKENS = 25_000
UNKNOWN_OUTCOME = (
    "Outcome unknown: Quorum was stopped while this call ran. It may or may not have taken effect. "
    "Check before you repeat it."
)


class Toolbox:
    def __init__(self, tools: Iterable[Tool], approver: Approver) -> None:
        self.tools, self._approver = {tool.name: tool for tool in tools}, approver
        self.in_background: Callable[[ToolContext, Tool, Json], None] = lambda context, tool, arguments: None
        self.changing: Callable[[], Iterable[Tool]] = list  # tools that come and go
        self.preparations: list[Callable[[ToolContext], Awaitable[None]]] = []

    def _present(self) -> dict[str, Tool]:
        return self.tools | {tool.name: tool for tool in self.changing()}

    async def prepare(self, context: ToolContext) -> None:
        """Learn which tools there are, before the agent is told."""
        for preparation in self.preparations:
            await preparation(context)

    def add(self, tools: Iterable[Tool]) -> None:
        self.tools |= {tool.name: tool for tool in tools}

    def offered(self, agent: Agent, limits: Limits) -> list[Tool]:
        tools = self._present().values()
        wanted = (t for t in tools if t.basic or not limits.small or t.name in agent.tools or t.default == "deny")
        return [tool for tool in wanted if tool.permission(agent) != "deny"]

    async def run(self, context: ToolContext, session: Session, call: ToolCall) -> bool:
        """Give the call its result. False if it must first wait for the operator."""
        key = digest(f"{session.opening['id']} {len(session.of_kind('result'))}", 24)
        context = replace(context, key=key, seen=session.files_seen())
        started = session.last["is"] == "start"
        try:
            tool = self._permitted(context, call)
            arguments = tool.checked(call.arguments)
            if started and not tool.repeatable:
                raise ToolError(UNKNOWN_OUTCOME)
            tool.vet(context, arguments)
            asks = tool.permission(context.agent) == "ask" or tool.risky(arguments)
            if not started and asks and not self._approved(context, tool, call):
                return False
            _require_whole(tool, call)
            if tool.reaches_outside:
                self._finish(context, session, call, await self._outside(context, session, tool, arguments))
            else:
                with context.store.change(context.agent.id, unit=context.task):
                    result = tool.function(context, **arguments)
                    if tool.background:
                        self.in_background(context, tool, call.arguments)
                    self._finish(context, session, call, result)
        except (BudgetReached, Interrupted, LastingFault, PassingFault):
            raise  # a tool that asks a model waits, as any model call does
        except Exception as error:
            needed = context.memory.path, key_file(context.store)
            if isinstance(error, CannotWrite) or (isinstance(error, DamagedFile) and error.path in needed):
                raise  # the operator's to mend; the call is made again afterwards
            if not isinstance(error, QuorumError):
                log_crash(context.store, "tool.crashed", tool=call.name)
            problem = str(error) if isinstance(error, QuorumError) else f"{call.name} broke: {error!r}"
            with context.store.change(context.agent.id, unit=context.task):
                self._finish(replace(context, seen={}), session, call, problem, failed=True)
                if isinstance(error, ToolError) and error.event:
                    context.store.event(
                        error.event, context.agent.id, f"{context.agent.id}: {error}", **context.account.subjects()
                    )
        return True

    def _permitted(self, context: ToolContext, call: ToolCall) -> Tool:
        if not (tool := self._present().get(call.name)):
            known = [other.name for other in self.offered(context.agent, context.limits)]
            raise ToolError(f"There is no tool called {call.name!r}{suggestion(call.name, known)}")
        if tool.permission(context.agent) == "deny":
            raise ToolError(f"You are not permitted to use {call.name}. Only the operator can grant it.")
        return tool

    def _approved(self, context: ToolContext, tool: Tool, call: ToolCall) -> bool:
        if not tool.private:
            return self._approver(context, call)
        shown = with_hashed_arguments(context.store, context.agent.id, call)
        while True:
            try:
                return self._approver(context, shown)
            except OtherCallApproved:
                _require_whole(tool, call)
                # So the key was lost, and the seal is new. That undoes an approval, but no denial or open request.
                context = replace(context, key=digest(context.key, 24))

    async def _outside(self, context: ToolContext, session: Session, tool: Tool, arguments: Json) -> str:
        if not tool.repeatable:
            with context.store.change(context.agent.id):
                session.start()
        try:
            async with asyncio.timeout(tool.timeout):
                return str(await tool.function(context, **arguments))
        except TimeoutError:
            if tool.timeout is None:
                raise
            raise ToolError(f"{tool.name} took longer than {tool.timeout:g} seconds, and was stopped.") from None

    def _finish(self, context: ToolContext, session: Session, call: ToolCall, text: str, failed: bool = False) -> None:
        store, known = context.store, session.files_seen()
        tool = self._present().get(call.name)
        quiet = tool is None or tool.quotes_memory  # a misspelt name may be that of a private tool
        lasting = bool(tool and tool.lasting and not failed)
        if lasting:
            context = replace(
                context, limits=replace(context.limits, excerpt=min(context.limits.context // 8, LASTING_TOKENS))
            )
        arguments = each_text(call.arguments, store.secrets.scrub)
        brief = {name: one_line(str(value), 200) for name, value in list(arguments.items())[:10] if not quiet}
        shown = f"{one_line(call.name, 64)}({one_line(next(iter(brief.values()), ''), 70)})"
        with store.change(context.agent.id, unit=context.task):
            text = output.bounded(context, store.secrets.scrub(tidy(text))).strip() or "(no output)"
            outcome = f" failed: {one_line(text, 200)}" if failed else ""
            outcome = " failed" if failed and tool and tool.private else outcome
            if tool and tool.outside_text:
                text = render("outside", source=call.name, text=text)
            seen = {name: version for name, version in context.seen.items() if known.get(name) != version}
            session.finish(call, text, failed, seen=seen, quiet=quiet, lasting=lasting, log=shown + outcome)
            facts = {"tool": call.name[:64], "arguments": brief, "failed": failed, **context.account.subjects()}
            store.event("tool.called", context.agent.id, f"{context.agent.id}: {shown}{outcome}", **facts)


def _require_whole(tool: Tool, call: ToolCall) -> None:
    if tool.private and GONE in str(call.arguments):
        raise ToolError(f"This call was not made, because {GONE} stands in it for a statement that was deleted.")
