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
    return Reply(text)


def calls(tool: str, /, **arguments: Any) -> Reply:
    return Reply(calls=(ToolCall(f"call_{os.urandom(6).hex()}", tool, arguments),), stop="tools")


def answers(**fields: Any) -> Reply:
    """A structured reply, such as a plan or a ballot."""
    return Reply(json.dumps(fields))


def prompt_of(request: Request) -> str:
    """All the text that a request puts before the model."""
    parts = list(request.system)
    for message in request.messages:
        parts += [*(result.text for result in message.results), message.text]
        parts += [json.dumps(call.arguments, ensure_ascii=False) for call in message.calls]
    return "\n".join(filter(None, parts))


class Scripted:
    """Gives its steps in order. A step is a reply, an exception to raise, or a function of the request.

    Keywords answer one purpose each (`task`, `plan`, `review`, `speech`, `ballot`, `summary`...), with
    a list of steps, or one step to repeat. `otherwise` answers whatever is left.
    """

    name = "scripted"

    def __init__(
        self, *steps: Step, context: int = 200_000, otherwise: Step | None = None, **purposes: Step | Iterable[Step]
    ) -> None:
        self.context, self._steps, self._otherwise = context, deque(steps), otherwise
        self._purposes = {name: deque(s) if isinstance(s, Iterable) else s for name, s in purposes.items()}
        self.requests: list[Request] = []

    def asked(self, purpose: str) -> list[Request]:
        return [request for request in self.requests if request.purpose == purpose]

    async def reply(self, request: Request) -> Reply:
        self.requests.append(request)
        await asyncio.sleep(0)  # a real call lets other turns run
        source = self._purposes.get(request.purpose, self._steps)
        step = (source.popleft() if source else self._otherwise) if isinstance(source, deque) else source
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
        said = tokens(reply.text + "".join(json.dumps(call.arguments) for call in reply.calls))
        return replace(reply, usage=Usage(tokens(prompt_of(request)), min(said, request.max_tokens)))

    async def close(self) -> None:
        """There is nothing to release."""


class Clock(SystemClock):
    """Stands still until it is advanced. Sleeping and idle waiting advance it at once."""

    def __init__(self, start: datetime | str = "2026-01-05T09:00:00+00:00") -> None:
        moment = datetime.fromisoformat(start) if isinstance(start, str) else start
        self._now = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)

    def now(self) -> datetime:
        return self._now

    def advance(self, **span: float) -> None:
        """Takes what `timedelta` does: `advance(days=1)`."""
        self._now += timedelta(**span)

    async def sleep(self, seconds: float) -> None:
        self.advance(seconds=seconds)
        await asyncio.sleep(0)

    async def wait(self, event: asyncio.Event, seconds: float) -> None:
        await self.sleep(0 if event.is_set() else seconds)
