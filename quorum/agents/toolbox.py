"""Running one tool call: permission, approval, a bounded result, and one event."""

import asyncio
import json
from collections.abc import Callable, Iterable
from dataclasses import replace

from quorum.agents.session import Session
from quorum.errors import CannotWrite, DamagedFile, QuorumError, ToolError, suggestion
from quorum.models.contract import Json, ToolCall
from quorum.settings import Agent, Limits
from quorum.store.crashes import log_crash
from quorum.text import digest, one_line, tidy
from quorum.tools import Tool, Turn, output

# Whether the operator has approved this exact call. It asks if need be, and raises ToolError on a denial.
Approver = Callable[[Turn, ToolCall], bool]
UNKNOWN_OUTCOME = (
    "Outcome unknown: Quorum was stopped while this call ran. It may or may not have taken effect. "
    "Check before you repeat it."
)


class Toolbox:
    def __init__(self, tools: Iterable[Tool], approver: Approver) -> None:
        self.tools, self._approver = {tool.name: tool for tool in tools}, approver

    def offered(self, agent: Agent, limits: Limits) -> list[Tool]:
        wanted = (t for t in self.tools.values() if t.basic or not limits.small or t.name in agent.tools)
        return [tool for tool in wanted if tool.permission(agent) != "deny"]

    async def run(self, turn: Turn, session: Session, call: ToolCall) -> bool:
        """Give the call its result. False if it must first wait for the operator."""
        key = digest(f"{session.opening['id']} {len(session.of_kind('result'))}", 24)
        turn = replace(turn, key=key, seen=session.files_seen())
        started = session.last["is"] == "start"
        try:
            tool = self._permitted(turn, call)
            arguments = tool.checked(call.arguments)
            if started and not tool.repeatable:
                raise ToolError(UNKNOWN_OUTCOME)
            asked = replace(call, arguments={"arguments": "private"}) if tool.private else call
            if not started and tool.permission(turn.agent) == "ask" and not self._approver(turn, asked):
                return False
            if tool.reaches_outside:
                self._finish(turn, session, call, await self._outside(turn, session, tool, arguments))
            else:
                with turn.store.change(turn.agent.id, unit=turn.task):
                    self._finish(turn, session, call, tool.function(turn, **arguments))
        except Exception as error:
            if isinstance(error, CannotWrite) or (isinstance(error, DamagedFile) and error.path == turn.memory.path):
                raise  # the operator's to mend; the call is made again afterwards
            if not isinstance(error, QuorumError):
                log_crash(turn.store, "tool.crashed", tool=call.name)
            problem = str(error) if isinstance(error, QuorumError) else f"{call.name} broke: {error!r}"
            with turn.store.change(turn.agent.id, unit=turn.task):
                self._finish(replace(turn, seen={}), session, call, problem, failed=True)
                if isinstance(error, ToolError) and error.event:
                    turn.store.event(error.event, turn.agent.id, f"{turn.agent.id}: {error}", **turn.account.subjects())
        return True

    def _permitted(self, turn: Turn, call: ToolCall) -> Tool:
        if call.name not in self.tools:
            known = [tool.name for tool in self.offered(turn.agent, turn.limits)]
            raise ToolError(f"There is no tool called {call.name!r}{suggestion(call.name, known)}")
        if self.tools[call.name].permission(turn.agent) == "deny":
            raise ToolError(f"You are not permitted to use {call.name}. Only the operator can grant it.")
        return self.tools[call.name]

    async def _outside(self, turn: Turn, session: Session, tool: Tool, arguments: Json) -> str:
        if not tool.repeatable:
            with turn.store.change(turn.agent.id):
                session.start()
        try:
            async with asyncio.timeout(tool.timeout):
                return str(await tool.function(turn, **arguments))
        except TimeoutError:
            raise ToolError(f"{tool.name} took longer than {tool.timeout:g} seconds, and was stopped.") from None

    def _finish(self, turn: Turn, session: Session, call: ToolCall, text: str, failed: bool = False) -> None:
        store, known = turn.store, session.files_seen()
        tool = self.tools.get(call.name)
        quiet = tool is None or tool.quotes_memory  # a misspelt name may be that of a private tool
        arguments = json.loads(store.secrets.scrub(json.dumps(call.arguments)))
        brief = {name: one_line(str(value), 200) for name, value in list(arguments.items())[:10] if not quiet}
        shown = f"{one_line(call.name, 64)}({one_line(next(iter(brief.values()), ''), 70)})"
        with store.change(turn.agent.id, unit=turn.task):
            text = output.bounded(turn, store.secrets.scrub(tidy(text))).strip() or "(no output)"
            outcome = f" failed: {one_line(text, 200)}" if failed else ""
            outcome = " failed" if failed and tool and tool.private else outcome
            seen = {name: version for name, version in turn.seen.items() if known.get(name) != version}
            session.finish(call, text, failed, seen=seen, quiet=quiet, log=shown + outcome)
            facts = {"tool": call.name[:64], "arguments": brief, "failed": failed, **turn.account.subjects()}
            store.event("tool.called", turn.agent.id, f"{turn.agent.id}: {shown}{outcome}", **facts)
