"""A scripted model and a clock, for testing an org without a real model or real waiting.

with Org.open(folder, model=Scripted(calls("remember", text="Launch is Friday"), says("Noted."))) as org:
    org.tasks.add("Note the launch date.")
    org.run(until_idle=True)
"""

import asyncio
import inspect
import json
import os
import re
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, cast

from quorum.clock import SystemClock
from quorum.models.contract import LastingFault, ModelFault, PassingFault, Reply, Request, ToolCall, Usage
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


_WAITING = re.compile(r"(?i)\ba?wait(ing)?\b|^(I |I've |I have )?(asked|delegated|requested)( \w+){0,4}\.?$")


class Scripted:
    """A model that replies with its steps in order. Pass it to `Org.open` as `model`.

    A step is a reply, an exception to raise, or a function, plain or async, from the request to a reply. Other keywords
    answer one purpose each (`task`, `plan`, `review`, `speech`, `ballot`, `summary`...), with a list of steps, or one
    step to repeat. `otherwise` answers once the steps have run out. The attribute `requests` lists every request so
    far.

    A script needs no reply for a goal's closing check (`outcome`), which is then `met`. It may have a text reply after
    a call that makes the task wait, such as `says("Waiting.")`, which is skipped. From a function, that reply is known
    by its wording: "waiting", or a few words that open with "Asked", "Requested" or "Delegated".

    Speakers who agree need no replies for `options` and `ballot`, and only one `extraction`. Unless the speeches close
    with a `More:` line, a script may still have those replies, and speeches for rounds that are not held. They are
    used up without a request, and its ballots decide the meeting.
    """

    name = "scripted"

    def __init__(
        self, *steps: Step, context: int = 200_000, otherwise: Step | None = None, **purposes: Step | Iterable[Step]
    ) -> None:
        self.context = context
        self._steps = deque(steps)
        self._otherwise = otherwise
        self._purposes = {name: deque(s) if isinstance(s, Iterable) else s for name, s in purposes.items()}
        self._waited = False
        self._previewed: dict[tuple[str, str], Reply | BaseException] = {}  # by purpose and agent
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
        if request.purpose == "outcome" and "outcome" not in self._purposes:
            reply = await self._closing_check(request)
        else:
            reply = await self._play(request)
            if self._waited and request.purpose == "task" and _only_waits(reply):
                reply = await self._play(request)  # a function that keeps count is one call behind
        if request.on_text and reply.text:
            request.on_text(reply.text)
        if reply.usage != Usage():
            return reply
        arguments = "".join(json.dumps(call.arguments) for call in reply.calls)
        output_tokens = min(tokens(reply.text + arguments), request.max_tokens)
        return replace(reply, usage=Usage(tokens(prompt_of(request)), output_tokens))

    async def close(self) -> None:
        """Do nothing: a script has nothing to release."""

    def works_on_before_waiting(self, replies_needed: int) -> bool:
        """For Quorum's own use: skip the reply that only ends a waiting task's turn, or say that more steps follow."""
        steps = self._purposes.get("task", self._steps)
        if not isinstance(steps, deque) or not steps:
            self._waited |= callable(self._otherwise if isinstance(steps, deque) else steps)
            return False
        if not _is_text(steps[0]):
            return True
        final_replies = sum(not (isinstance(step, Reply) and step.calls) for step in steps)
        if self._otherwise or final_replies > replies_needed or _only_waits(steps[0]):
            steps.popleft()
        return False

    def may_review(self) -> bool:
        """For Quorum's own use: whether any step could be a review's verdict."""
        steps = [*self._steps, self._otherwise]
        verdicts = (callable(step) or (isinstance(step, Reply) and '"verdict"' in step.text) for step in steps)
        return "review" in self._purposes or bool(self.asked("review")) or any(verdicts)

    async def preview(self, request: Request) -> Reply | BaseException | None:
        """For Quorum's own use: play the step that was written for a call that may not be made, and hold the result."""
        in_order = request.purpose not in self._purposes and bool(self._steps)
        step = self._next_step(request.purpose)
        if step is None:
            return None
        result = await _result_of(step, request)
        if result is None or (in_order and _is_for_later(result, request.purpose)):
            if in_order:
                self._steps.appendleft(step)
            return None
        self._previewed[request.purpose, request.agent] = result
        return result

    def skip(self, request: Request) -> None:
        """For Quorum's own use: drop the result that `preview` holds for a call that is not made."""
        self._previewed.pop((request.purpose, request.agent), None)

    async def _play(self, request: Request) -> Reply:
        step = self._previewed.pop((request.purpose, request.agent), None) or self._next_step(request.purpose)
        if step is None:
            raise LastingFault(f"The script has no reply left for {request.agent}'s {request.purpose}.")
        return await _reply_of(step, request)

    async def _closing_check(self, request: Request) -> Reply:
        """A step that was written for another call is left for that call."""
        if self._steps and _gives_an_outcome(self._steps[0]):
            return await self._play(request)
        with suppress(Exception):  # a function may know only the calls that it was written for
            watched = _Watched(request)
            reply = await _reply_of(self._otherwise, cast(Request, watched)) if self._otherwise else None
            if reply and _gives_an_outcome(reply):
                return reply
            if reply and callable(self._otherwise) and not watched.was_read:
                self._steps.append(reply)  # it gives its replies in order, whatever is asked
        return answers(outcome="met", reasons="The script has no reply for this check.")

    def _next_step(self, purpose: str) -> Step | None:
        source = self._purposes.get(purpose, self._steps)
        if not isinstance(source, deque):
            return source  # one step, which repeats
        return source.popleft() if source else self._otherwise


class _Watched:
    """Stands in for a request, and notes whether a function has looked at it."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.was_read = False

    def __getattr__(self, name: str) -> object:
        self.was_read = True
        return getattr(self._request, name)


async def _reply_of(step: Step, request: Request) -> Reply:
    if isinstance(step, BaseException):
        raise step
    answer = step(request) if callable(step) else step
    return await answer if inspect.isawaitable(answer) else answer


async def _result_of(step: Step, request: Request) -> Reply | BaseException | None:
    """A step's reply or failure. None if it is a function that does not know this call."""
    if isinstance(step, BaseException):
        return step
    try:
        return await _reply_of(step, request)
    except ModelFault as fault:
        return fault
    except Exception:
        return None


def _is_text(step: Step) -> bool:
    return isinstance(step, Reply) and not step.calls


def _only_waits(step: Step) -> bool:
    return isinstance(step, Reply) and not step.calls and bool(_WAITING.search(step.text))


def _is_for_later(step: Step, purpose: str) -> bool:
    """Whether a step in order is plainly meant for a call that comes after the meeting's calls with this purpose."""
    if not isinstance(step, Reply):
        return False
    if purpose == "extraction":
        return '"claims"' not in step.text
    later = "rationale|action_items|open_questions" + ("|options|choice" if purpose == "speech" else "")
    return bool(re.search(rf'"({later})"\s*:', step.text))


def _gives_an_outcome(step: Step) -> bool:
    return isinstance(step, Reply) and bool(re.search(r'"outcome"\s*:', step.text))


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
