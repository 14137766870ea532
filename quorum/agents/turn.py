"""The turn: an agent calls tools until it answers, has to wait, or is stopped."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal
from weakref import WeakValueDictionary

from quorum.agents.session import Session
from quorum.agents.task_session import Assignment, TaskSessions, call_digest
from quorum.agents.toolbox import Toolbox
from quorum.models.contract import HistoryRejected, Request, RequestRejected, ToolSpec
from quorum.models.gate import Gate
from quorum.prompts import render
from quorum.tools import ToolContext

SAME_FAILURES = 3
UNUSABLE_REPLIES = 3
SMALL_MODEL_STEPS = 6
SENDING_PASSES = 10  # of the event loop, which is about what an SDK needs to get a request out


@dataclass(frozen=True)
class Outcome:
    kind: Literal["answered", "held", "failed"]  # held: a call waits for approval
    text: str = ""


class TurnLoop:
    def __init__(self, gate: Gate, sessions: TaskSessions, toolbox: Toolbox) -> None:
        self._gate, self._sessions, self._toolbox = gate, sessions, toolbox
        self._turnstiles = WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Lock]()

    async def _one_at_a_time(self) -> None:
        """Let turns that are ahead send their requests before this one's work holds up the event loop.

        Otherwise a burst of replies is worked through side by side, and no model is asked again until all are.
        """
        async with self._turnstiles.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            for _ in range(SENDING_PASSES):
                await asyncio.sleep(0)

    async def run(self, session: Session, present: Callable[[], tuple[ToolContext, Assignment]]) -> Outcome:
        """`present` gives the agent and task as they now stand, so that an edit reaches the next step."""
        context, work = present()
        await self._toolbox.prepare(context)
        if not session.entries or session.opening["agent"] != context.agent.id:
            await self._sessions.open(context, session, work)
        while True:
            for call in session.pending():
                if not await self._toolbox.run(present()[0], session, call):
                    return Outcome("held")
            context, work = present()
            self._sessions.resume(context, session, work)
            if outcome := ending(session, context.config.settings.work.max_steps):
                return outcome
            if session.last["is"] == "reply" and not session.last["usable"]:
                with context.store.change(context.agent.id):
                    session.tell(render("nudge", stop=session.last["stop"], detail=session.last["detail"]))
            try:
                await self._step(context, session, work)
            except (HistoryRejected, RequestRejected) as error:
                return Outcome("failed", str(error))
            await self._one_at_a_time()

    async def _step(self, context: ToolContext, session: Session, work: Assignment) -> None:
        await self._toolbox.prepare(context)
        await self._sessions.prepare(context, session, work)
        try:
            await self._gate.reply(_request(context, session, work), context.account, record=session.record)
        except HistoryRejected as error:
            await self._sessions.open(context, session, work, f"the provider rejected its history: {error}")
            await self._gate.reply(_request(context, session, work), context.account, record=session.record)


def ending(session: Session, max_steps: int) -> Outcome | None:
    last = session.last
    if last["is"] == "reply" and last["stop"] == "end" and last["usable"]:
        return Outcome("answered", last["text"].strip())
    if last["is"] == "reply" and last["stop"] == "refusal":
        return Outcome("failed", f"The model refused the task. {last['detail']}".strip())
    replies = session.of_kind("reply", session.since("resumed"))[-UNUSABLE_REPLIES:]
    if len(replies) == UNUSABLE_REPLIES and not any(reply["usable"] for reply in replies):
        return Outcome(
            "failed", f"{UNUSABLE_REPLIES} replies in a row were empty or cut off. Raise [model] max_tokens."
        )
    failures = list(takewhile(lambda result: result["failed"], reversed(session.results())))
    repeats = Counter(map(call_digest, failures))
    if stuck := next((result for result in failures if repeats[call_digest(result)] >= SAME_FAILURES), None):
        return Outcome("failed", f"Stopped early: the same call failed {SAME_FAILURES} times. {stuck['log']}")
    if session.steps >= max_steps:
        return Outcome("failed", f"Out of steps after {max_steps}. Retry it to go on, or raise [work] max_steps.")
    return None


def _request(context: ToolContext, session: Session, work: Assignment) -> Request:
    tools = tuple(ToolSpec(**spec) for spec in session.opening["tools"])
    next_tools = _next_tools(session, work, tools) if context.limits.small else None
    return Request(
        tuple(session.opening["system"]),
        session.messages(),
        tools,
        max_tokens=context.limits.reply,
        next_tools=next_tools,
        outline=(render("small_opening", noting=bool(next_tools)),) if work.file and next_tools is not None else (),
        purpose="task",
        agent=context.agent.id,
    )


def _next_tools(session: Session, work: Assignment, tools: tuple[ToolSpec, ...]) -> tuple[ToolSpec, ...] | None:
    """A small model claims work that it has not done, so it is led: write the file, save a note, answer."""
    if session.steps >= SMALL_MODEL_STEPS:
        return ()
    specs, results = {spec.name: spec for spec in tools}, session.results()
    if not work.file or "write_file" not in specs or any(result["failed"] for result in results):
        return None
    done = {result["name"] for result in results}
    if "write_file" not in done:
        schema = specs["write_file"].schema
        pinned = schema["properties"] | {"path": {"type": "string", "const": work.file}}
        return (replace(specs["write_file"], schema=schema | {"properties": pinned}),)
    if "remember" in specs and "remember" not in done:
        return (replace(specs["remember"], description=render("small_note")),)
    return ()
