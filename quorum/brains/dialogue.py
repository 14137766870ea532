"""The prompts of one run of a coding agent, and when to interrupt it.

News, and the need to wait, interrupt it between two steps, where no paid reply is lost.
A pause, a cancellation or a fault stops it at once.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import acp
from starlette.types import Receive, Scope, Send

from quorum.agents.brain import Assignment
from quorum.agents.loop import Ending
from quorum.agents.session_entries import BrainStop, BrainTold
from quorum.agents.task_session import TaskSessions
from quorum.brains.actions import Actions
from quorum.brains.briefing import Briefing
from quorum.brains.connection import Connection
from quorum.brains.programs import Program
from quorum.brains.server import refusal
from quorum.brains.steps import Step
from quorum.errors import BeingSaved
from quorum.json_types import Json
from quorum.models.budget import Account
from quorum.models.contract import HistoryRejected, Reply, RequestRejected, ToolResult
from quorum.models.gate import Gate
from quorum.prompts import render
from quorum.run_state import RunState
from quorum.store import saves
from quorum.text import tidy

CANCEL_SECONDS = 2  # for a coding agent to end its prompt when it is asked to
REPORT_SECONDS = 1  # the report that a step has ended can come after the next model call
_ANSWERED = Ending("answered")
_NOT_YET = "Not run yet: a call waits for the operator. Stop here. You will be told what came of it."
_FAILED_STOPS = {
    "refusal": "refused the task",
    "max_tokens": "ran out of room for its reply. Retry to go on",
    "max_turn_requests": "reached its own limit on steps. Retry to go on",
    "cancelled": "stopped, though it was not asked to. Retry to go on",
}


@dataclass
class Dialogue:
    """Prompts a coding agent until its turn ends. It is also the gate's `Caller`, and the connection's `Listener`."""

    program: Program
    work: Assignment  # as last read
    briefing: Briefing
    actions: Actions
    sessions: TaskSessions
    gate: Gate
    run_state: RunState
    footing: Callable[[Assignment], object]  # changes when the program must be started again

    def __post_init__(self) -> None:
        self.session = self.briefing.session
        self.agent = self.work.context.agent.id
        self.brain = self.program.name
        self._endpoint = self.gate.endpoint(self) if self.program.route else None
        self._connection: Connection | None = None
        self._opening = self.session.opening.id
        self._started_on: object = None
        self._entries_told = 0
        self._model_calls = 0
        self._has_history = False  # whether its session holds more than the first prompt
        self._tool_calls: set[asyncio.Task[ToolResult]] = set()
        self._prompt_is_over = asyncio.Event()
        self._prompt_is_over.set()
        self._interrupted = False  # this prompt
        self._marked = False  # whether the session says that the coding agent has this prompt
        self._rejection: Exception | None = None  # of its last model call
        self._model_answered = False  # since the last prompt or step
        self._waits = False  # a tool has set something going that the task waits for
        self._was_reminded_to_reply = False
        # Why the run ends
        self._fault: Exception | None = None
        self._ending: Ending | None = None
        self._restart = False
        self.must_stop = False
        self.rejected_history: Exception | None = None  # why it failed, if a new session of its own may work

    async def hold(self, connection: Connection, instructions: str) -> None:
        """Prompt until the turn ends. `instructions` open a new session, if the coding agent has no place for them."""
        self._connection = connection
        self._started_on = self.footing(self.work)
        text = await self._first_prompt(connection, instructions)
        while not (self.must_stop or self._restart):
            stop = await self._prompt(connection, text)
            unfinished = set(self._tool_calls)
            await self.look()
            if not (self._interrupted or unfinished or self._has_news()):
                self._conclude(stop, connection.reply)
            if self._ending != _ANSWERED:
                self._mark("held" if self._is_held() else "stopped")
            if unfinished:  # it gave up waiting for a call, and must hear the result before its reply counts
                await asyncio.wait(unfinished)
            if self._is_over():
                return
            text = self.briefing.continuation(self._entries_told)

    def outcome(self) -> Ending | None:
        if self._fault:
            raise self._fault
        return self._ending or (Ending("held") if self._is_held() else None)

    def fail(self, reason: str) -> None:
        if self._rejection and not self._ending:
            self.rejected_history = self._rejection if self._has_history else None
            reason += f" Its last model call was refused: {self._rejection}"
        self._ending = self._ending or Ending("failed", reason)
        self.must_stop = True

    async def look(self) -> None:
        """Read the task again, and add to the session what has arrived. A person's save is waited for."""
        with self._stopping_at_a_fault():
            while True:
                try:
                    return await self._take_in_changes()
                except BeingSaved as save:
                    if save.lasting:
                        raise
                    await asyncio.sleep(saves.POLL)

    async def interrupt(self) -> None:
        """Have the coding agent end its prompt, so that it stores its session. One that does not is stopped."""
        if self._prompt_is_over.is_set() or not self._connection:
            return
        try:
            async with asyncio.timeout(CANCEL_SECONDS):
                await self._cancel()
                await self._prompt_is_over.wait()
        except TimeoutError:
            self.must_stop = True

    @property
    def is_waiting_for_quorum(self) -> bool:
        return bool(self._tool_calls or (self._endpoint and self._endpoint.in_flight))

    async def close(self, seconds: float) -> None:
        """Settle the model calls. A tool call that is cut off is finished at the next turn, as after a crash."""
        for call in self._tool_calls:
            call.cancel()
        try:
            await asyncio.gather(*self._tool_calls, return_exceptions=True)
        finally:
            if self._endpoint:
                await self._endpoint.close(seconds)

    # What the coding agent asks for

    async def pass_model_call(self, scope: Scope, receive: Receive, send: Send) -> None:
        assert self._endpoint
        is_a_call = scope["method"] == "POST" and "count_tokens" not in scope["path"]
        self._model_calls += is_a_call
        await self.look()
        if self._has_news() and self._connection:
            await self._connection.steps_ended(REPORT_SECONDS)
        self._keep_to_max_turns()
        if self._is_over() or self._interrupted or self._should_hear_news():
            await self.interrupt()
            await refusal(400, "Quorum has interrupted this turn.")(scope, receive, send)
            return
        earlier = self._rejection
        await self._endpoint(scope, receive, send)
        if self._rejection is earlier and is_a_call:
            self._rejection = None
            self._model_answered = True

    async def call_tool(self, name: str, arguments: Json) -> ToolResult:
        """The call goes on if the coding agent hangs up, since it may have begun to take effect."""
        call = asyncio.create_task(self._call_tool(name, arguments))
        self._tool_calls.add(call)
        call.add_done_callback(self._tool_calls.discard)
        await asyncio.wait([call])
        return ToolResult("", _NOT_YET, True) if call.cancelled() else call.result()

    async def permits(self, step: Step) -> bool:
        await self.look()
        permission = "refused"
        with self._stopping_at_a_fault():
            if not self._is_halted():
                permission = await self.actions.permission(step)
        if permission == "held":
            self._ending = Ending("held")
        if permission != "granted" and self._is_halted():
            await self._cancel()
        return permission == "granted"

    def step_began(self, step: Step) -> None:
        with self._stopping_at_a_fault():
            if not self._marked:
                self._mark("")
            self.actions.log_start(self.work, step)

    async def step_ended(self, step: Step) -> None:
        with self._stopping_at_a_fault():
            self._has_history = True
            if not self._marked:
                self._mark("")
            self._model_answered = False
            self._log(step)
        if not self._endpoint:  # there is no model call to stop it at
            await self.look()
            self._keep_to_max_turns()
            if self._is_over() or self._should_hear_news():
                await self._cancel()

    # The gate's `Caller`

    def account(self) -> Account:
        account = self.work.context.account
        return replace(account, model=self.program.settings.model or account.model)

    def report(self, fault: Exception) -> None:
        if isinstance(fault, HistoryRejected | RequestRejected):
            self._rejection = fault  # the coding agent may get round it, as by shortening its history
        elif not (self.must_stop or self._ending):
            self._fault = fault
            self.must_stop = True

    async def _take_in_changes(self) -> None:
        self.run_state.raise_if_interrupted()
        self.work = self.actions.task.current()
        if self._ending or self._restart or self._started_on is None or self.session.pending_calls():
            return
        async with self.actions.lock:
            moved = self.footing(self.work) != self._started_on
            if not (moved or self.session.pending_calls()):
                self.sessions.resume(self.session, self.work)
                await self.sessions.update(self.session, self.work)
        self._restart = self._restart or moved or self.session.opening.id != self._opening

    async def _first_prompt(self, connection: Connection, instructions: str) -> str:
        told = self.briefing.told
        lost = await connection.resume(told.session) if told else ""
        resumed = bool(told and not lost)
        self._has_history = resumed
        if not resumed:
            await connection.new_session()
        context = self.work.context
        said = f"{self.agent}'s brain, {self.brain}, {'resumes its session' if resumed else 'starts'}"
        if lost:
            said += f" afresh from the steps so far, as it cannot resume: {lost}"
        facts = {"brain": self.brain, "resumed": resumed, "metered": bool(self._endpoint)}
        context.store.event("brain.started", self.agent, said, **facts, **context.account.subjects())
        async with self.actions.lock:
            if told and resumed:
                return self.briefing.continuation(told.entries)
            return f"{instructions}\n\n{self.briefing.opening()}".strip()

    async def _prompt(self, connection: Connection, text: str) -> str:
        self._entries_told = len(self.session.entries)
        self._interrupted = False
        self._marked = False
        self._model_answered = False
        self._prompt_is_over.clear()
        try:
            return await connection.prompt(text)
        except acp.RequestError:
            if self._interrupted or self.must_stop:
                return "cancelled"
            self._mark("stopped")
            raise
        finally:
            self._prompt_is_over.set()
            with self._stopping_at_a_fault():
                for step in connection.open_steps:
                    if step.begun:
                        self._log(step)

    def _conclude(self, stop: str, reply: str) -> None:
        """Act on a prompt that ended by itself."""
        context = self.work.context
        if self._is_over():
            return
        # A coding agent may give the provider's error as its reply. A refused side call does not spoil a true one.
        if self._rejection and (reply.startswith("{") or not self._model_answered):
            self.fail(f"The brain {self.brain} could not go on.")
        elif stop in _FAILED_STOPS:
            self.fail(f"The brain {self.brain} {_FAILED_STOPS[stop]}.")
        elif reply:
            with context.store.change(self.agent):
                self.session.record(Reply(tidy(reply)))
                self._mark("answered")
            self._ending = _ANSWERED
        elif self._was_reminded_to_reply:
            self.fail(f"The brain {self.brain} ended its turn with no reply. Retry to go on.")
        else:
            self._was_reminded_to_reply = True
            self.actions.tell(context, render("brain/unanswered"))

    def _mark(self, ended: BrainStop) -> None:
        """Note that the coding agent's own session holds this prompt. Until it has acted on it, that is not certain."""
        connection = self._connection
        if not (connection and connection.has_acted) or self.session.opening.id != self._opening:
            return
        self._marked = True
        where = {"brain": self.brain, "session": connection.session, "folder": self.briefing.folder}
        mark = BrainTold(**where, entries=self._entries_told, ended=ended)
        if mark != self.session.entries[-1]:
            with self.work.context.store.change(self.agent):
                self.session.add(mark)

    async def _call_tool(self, name: str, arguments: Json) -> ToolResult:
        with self._stopping_at_a_fault():
            if self.must_stop or self._ending:
                return ToolResult("", "Not run: the task has been interrupted.", True)
            if (result := await self.actions.call(name, arguments)) is None:
                self._ending = Ending("held")
                return ToolResult("", _NOT_YET, False)
            # As with the built-in brain, the agent gets to see a failure before it waits.
            self._waits = not result.failed and (self._waits or bool(result.ends_turn))
            self._ending = self._ending or self.actions.gave_up()
            await self.look()
            return ToolResult(result.id, result.text, result.failed)
        return ToolResult("", _NOT_YET, True)

    def _log(self, step: Step) -> None:
        """A step that waits for an approval or a restart has not been taken."""
        if not (step.refused and self._interrupted):
            self.actions.log(self.work, step)

    async def _cancel(self) -> None:
        if self._connection and not self._interrupted and not self._prompt_is_over.is_set():
            self._interrupted = True
            with suppress(ConnectionError):
                await self._connection.cancel()

    def _keep_to_max_turns(self) -> None:
        most = self.program.settings.max_turns
        if self.actions.steps >= most or self._model_calls > 2 * most:
            remedy = f"Retry it to go on, or raise `max_turns` under [brains.{self.brain}] in quorum.toml."
            self._ending = self._ending or Ending("failed", f"Out of steps after {most}. {remedy}")

    def _is_held(self) -> bool:
        return self._ending.kind == "held" if self._ending else self._waits and bool(self.work.waiting)

    def _is_halted(self) -> bool:
        """Whether no further step may be taken."""
        return bool(self.must_stop or self._ending or self._restart)

    def _is_over(self) -> bool:
        return self._is_halted() or self._is_held()

    def _has_news(self) -> bool:
        return self.briefing.has_news(self._entries_told)

    def _should_hear_news(self) -> bool:
        """Not in the middle of a step: a model call may come from a subagent, which an interruption would end."""
        return self._has_news() and not (self._connection and self._connection.is_in_a_step)

    @contextmanager
    def _stopping_at_a_fault(self) -> Iterator[None]:
        """What is raised in a call from the coding agent is raised from the turn, once the coding agent has stopped."""
        try:
            yield
        except Exception as fault:
            self._fault = self._fault or fault
            self.must_stop = True
