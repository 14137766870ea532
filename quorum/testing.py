"""A scripted model and a clock, for testing an org without a real model or real waiting.

with Org.open(folder, model=Scripted(calls("remember", text="Launch is Friday"), says("Noted."))) as org:
    org.tasks.add("Note the launch date.")
    org.run(until_idle=True)
"""

import asyncio
import inspect
import json
import os
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from quorum.clock import SystemClock
from quorum.models.contract import LastingFault, PassingFault, Reply, Request, ToolCall, Usage
from quorum.text import tokens

__all__ = [
    "Clock",
    "LastingFault",
    "PassingFault",
    "Reply",
    "Request",
    "Scripted",
    "answers",
    "calls",
    "prompt_of",
    "says",
]

Step = Reply | BaseException | Callable[[Request], Reply | Awaitable[Reply]]


def says(text: str) -> Reply:
    """A reply that is only text."""
    return Reply(text)


def calls(tool: str, /, **arguments: Any) -> Reply:
    """A reply that calls one tool with these arguments."""
    call = ToolCall(f"call_{os.urandom(6).hex()}", tool, arguments)
    return Reply(calls=(call,), stop="tools")


def answers(**fields: Any) -> Reply:
    """A structured reply, such as a plan or a ballot: `fields` as a JSON object."""
    return Reply(json.dumps(fields))


def prompt_of(request: Request) -> str:
    """All the text in a request: the system prompt, the messages, and tool calls' arguments and results."""
    parts = list(request.system)
    for message in request.messages:
        parts += [result.text for result in message.results]
        parts.append(message.text)
        parts += [json.dumps(call.arguments, ensure_ascii=False) for call in message.calls]
    return "\n".join(filter(None, parts))


class Scripted:
    """A model that replies with its steps in order. Pass it to `Org.open` as `model`.

    A step is a reply, an exception to raise, or a function, plain or async, from the request to a reply. Other keywords
    answer one purpose each (`task`, `plan`, `review`, `speech`, `ballot`, `summary`...), with a list of steps, or one
    step to repeat. `otherwise` answers once the steps have run out. The attribute `requests` lists every request so
    far.
    """

    name = "scripted"

    def __init__(
        self, *steps: Step, context: int = 200_000, otherwise: Step | None = None, **purposes: Step | Iterable[Step]
    ) -> None:
        self.context = context
        self._steps = deque(steps)
        self._otherwise = otherwise
        self._purposes = {name: deque(s) if isinstance(s, Iterable) else s for name, s in purposes.items()}
        self.requests: list[Request] = []

    def asked(self, purpose: str) -> list[Request]:
        """The requests so far that had this purpose, oldest first."""
        return [request for request in self.requests if request.purpose == purpose]

    async def reply(self, request: Request) -> Reply:
        """Record the request, and play the next step. Raises `LastingFault` if no step is left.

        A reply that has no `usage` is given an estimate.
        """
        self.requests.append(request)
        await asyncio.sleep(0)  # a real call lets other turns run
        step = self._next_step(request.purpose)
        if step is None:
            raise LastingFault(f"The script has no reply left for {request.agent}'s {request.purpose}.")
        if isinstance(step, BaseException):
            raise step
        answer = step(request) if callable(step) else step
        reply = await answer if inspect.isawaitable(answer) else answer
        if request.on_text and reply.text:
            request.on_text(reply.text)
        if reply.usage != Usage():
            return reply
        arguments = "".join(json.dumps(call.arguments) for call in reply.calls)
        output_tokens = min(tokens(reply.text + arguments), request.max_tokens)
        return replace(reply, usage=Usage(tokens(prompt_of(request)), output_tokens))

    async def close(self) -> None:
        """Do nothing: a script has nothing to release."""

    def _next_step(self, purpose: str) -> Step | None:
        source = self._purposes.get(purpose, self._steps)
        if not isinstance(source, deque):
            return source  # one step, which repeats
        return source.popleft() if source else self._otherwise


class Clock(SystemClock):
    """A clock that stands still until it is advanced. Pass it to `Org.open` as `clock`.

    Sleeping and idle waiting advance it at once. A `start` with no time zone is taken as UTC.
    """

    def __init__(self, start: datetime | str = "2026-01-05T09:00:00+00:00") -> None:
        moment = datetime.fromisoformat(start) if isinstance(start, str) else start
        self._now = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)

    def now(self) -> datetime:
        """The clock's time, in UTC."""
        return self._now

    def advance(self, **span: float) -> None:
        """Move the time on. Takes the keywords of `timedelta`, as in `advance(days=1)`."""
        self._now += timedelta(**span)

    async def sleep(self, seconds: float) -> None:
        """Advance by `seconds`, with no real wait."""
        self.advance(seconds=seconds)
        await asyncio.sleep(0)

    async def wait(self, event: asyncio.Event, seconds: float) -> None:
        """Advance by `seconds`, unless `event` is set already."""
        await self.sleep(0 if event.is_set() else seconds)
