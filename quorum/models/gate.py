"""The one gate that every model call passes: scrub, reserve, call, settle."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from quorum.errors import DamagedFile, QuorumError
from quorum.event_types import LoggedType
from quorum.json_types import Json
from quorum.models.budget import Account, Budget, Reservation, dollars
from quorum.models.contract import (
    HistoryRejected,
    Message,
    ModelFault,
    PassingFault,
    Reply,
    Request,
    RequestRejected,
    ToolCall,
    Usage,
)
from quorum.models.limits import Limits
from quorum.models.prices import FREE, most_prompt_tokens
from quorum.models.providers import Providers, Route, refuse_unpriced
from quorum.prompts import render
from quorum.run_state import RunState
from quorum.store import Store
from quorum.store.secrets import each_text
from quorum.text import digest, tidy

M = TypeVar("M", bound=BaseModel)
QUICK_RETRIES = (0.5, 1.0, 2.0)
LONGEST_QUICK_WAIT = 5  # a longer wait goes to the caller, which frees its place for others


class UnusableReply(QuorumError):
    """A structured reply was still wrong after one repair."""


# After these, asking the same again is of no use, though other requests may work.
NO_ANSWER = (UnusableReply, RequestRejected, HistoryRejected)


class Gate:
    """Makes every model call, so that none is made unrecorded, over a cap or with a secret in it."""

    def __init__(self, store: Store, budget: Budget, providers: Providers, run_state: RunState) -> None:
        self._store = store
        self._run_state = run_state
        self._waiting: list[asyncio.Event] = []  # calls that wait for another call to give back reserved money
        self.budget = budget
        self.providers = providers

    def limits(self, alias: str = "") -> Limits:
        return self.providers.route(alias).limits

    async def reply(
        self, request: Request, account: Account, *, keep: str = "", record: Callable[[Reply], None] | None = None
    ) -> Reply:
        """Make one call, charged to `request.agent` and `account`.

        `record` runs in the same change that settles the call. With `keep`, the reply is stored under
        that name and given again for the same request, until `forget`: a crash does not buy it twice.
        """
        if not keep:
            return await self._persist(request, account, record)
        said = (request.gist, request.messages[1:]) if request.gist else (request.system, request.messages)
        asked = digest(repr((*said, request.schema)))
        kept = self._kept(keep)
        if asked in kept:
            return _restored(kept[asked])

        def store_it(reply: Reply) -> None:
            latest = dict(list(self._kept(keep).items())[-15:])
            self._store.write_json(self._kept_file(keep), latest | {asked: asdict(reply)})
            if record:
                record(reply)

        return await self._persist(request, account, store_it)

    def forget(self, keep: str) -> None:
        """Drop kept replies. Call it in the change that acts on them."""
        if self._kept_file(keep).exists():
            self._store.remove(self._kept_file(keep))

    async def structured(
        self,
        request: Request,
        account: Account,
        shape: type[M],
        *,
        check: Callable[[M], None] | None = None,
        keep: str = "",
    ) -> M:
        """Ask for JSON (`request.schema`, or else `shape`'s). `check` raises ValueError to reject a value."""
        request = replace(request, schema=request.schema or shape.model_json_schema())
        for _ in range(2):
            reply = await self.reply(request, account, keep=keep)
            try:
                value = shape.model_validate(_json_in(reply))
                if check:
                    check(value)
                return value
            except ValueError as error:
                problem = _problem(error)
            text = f"{request.agent}'s {request.purpose} could not be used: {problem}"
            self._store.event("model.rejected", request.agent, text, purpose=request.purpose, **account.subjects())
            answer = Message("assistant", reply.text[:4000].strip() or "(nothing)")
            repair = Message("user", render("repair", problem=problem))
            request = replace(request, messages=(*request.messages, answer, repair))
        with self._store.change(request.agent):
            self.forget(keep)
        raise UnusableReply(f"The model's {request.purpose} could not be used, also after one repair: {problem}")

    def _kept_file(self, keep: str) -> Path:
        return self._store.private / "replies" / f"{digest(keep)}.json"

    def _kept(self, keep: str) -> Json:
        try:
            return self._store.read_json(self._kept_file(keep))
        except DamagedFile:
            return {}

    async def _persist(self, request: Request, account: Account, record: Callable[[Reply], None] | None) -> Reply:
        for pause in QUICK_RETRIES:
            try:
                return await self._call(request, account, record)
            except PassingFault as fault:
                if fault.retry_after > LONGEST_QUICK_WAIT:
                    raise
                await self._store.clock.sleep(fault.retry_after or pause)
        return await self._call(request, account, record)

    async def _call(self, request: Request, account: Account, record: Callable[[Reply], None] | None) -> Reply:
        self._run_state.raise_if_interrupted()
        route = self.providers.route(account.model)
        route.require_usable()
        request = self._scrubbed(replace(request, max_tokens=min(request.max_tokens, route.limits.reply)))
        route = replace(route, rates=route.rates and route.rates.for_request(request))
        about = {"purpose": request.purpose, "model": route.model.name, "provider": route.provider}
        about |= account.subjects()
        reservation = await self._reserve(request, account, route, about)
        try:
            reply = self._cleaned(await route.model.reply(replace(request, max_tokens=reservation.max_tokens)))
        except BaseException as fault:
            # When the bill cannot be known, as for a call cut off midway, the worst case stands.
            usage = fault.usage if isinstance(fault, ModelFault) else None
            text = f"A call for {request.agent} failed: {str(fault) or 'it was stopped'}"
            self._settle("model.failed", request.agent, text, route, reservation, usage, about)
            raise
        starved = reply.stop == "length" and reservation.tightest
        with self._store.change(request.agent):
            # A server that reports no usage has not thereby made the call free.
            usage = reply.usage if reply.usage != Usage() else None
            text = f"{request.agent} asked {route.model.name} ({request.purpose})"
            self._settle("model.called", request.agent, text, route, reservation, usage, about | {"stop": reply.stop})
            if record and not starved:
                record(reply)
        if starved and route.rates:
            needed = route.rates.worst(most_prompt_tokens(request), request.max_tokens)
            raise self.budget.reached(request.agent, starved, needed, about)
        return reply

    async def _reserve(self, request: Request, account: Account, route: Route, about: Json) -> Reservation:
        if route.rates == FREE:
            return Reservation("", 0, request.max_tokens)
        prompt = most_prompt_tokens(request)
        while True:
            caps = self.budget.caps(request.agent, account)
            if route.rates is None:
                if caps:
                    raise refuse_unpriced(route, caps[0].setting)
                return Reservation("", 0, request.max_tokens)
            if reservation := self.budget.reserve(request.agent, caps, route.rates, prompt, request.max_tokens, about):
                return reservation
            self._waiting.append(settled := asyncio.Event())
            with suppress(TimeoutError):  # another process's settlement sets no event here
                await asyncio.wait_for(settled.wait(), 0.25)
            self._run_state.raise_if_interrupted()

    def _settle(
        self,
        type: LoggedType,
        agent: str,
        text: str,
        route: Route,
        reservation: Reservation,
        usage: Usage | None,
        about: Json,
    ) -> None:
        facts: Json = {f"{name}_tokens": count for name, count in asdict(usage).items()} if usage else {}
        if searches := facts.pop("searches_tokens", 0):
            facts["searches"] = searches
        if route.rates:
            facts["usd"] = route.rates.cost(usage) if usage else reservation.usd
            facts["saved_usd"] = route.rates.saving(usage) if usage else 0
            text += f", {dollars(facts['usd'])}" if facts["usd"] else ""
        self._store.event(type, agent, text, **{"usd": None, **facts, **about}, call=reservation.id or None)
        while self._waiting:
            self._waiting.pop().set()

    def _scrubbed(self, request: Request) -> Request:
        if not self._store.secrets.any():
            return request
        scrub = self._store.secrets.scrubber()
        messages = tuple(_without_secrets(message, scrub) for message in request.messages)
        return replace(request, system=tuple(map(scrub, request.system)), messages=messages)

    def _cleaned(self, reply: Reply) -> Reply:
        message = _without_secrets(reply.message(), self._store.secrets.scrubber())
        return replace(reply, text=tidy(message.text), calls=message.calls, raw=message.raw)


def _without_secrets(message: Message, scrub: Callable[[str], str]) -> Message:
    return replace(
        message,
        text=scrub(message.text),
        calls=tuple(replace(call, arguments=each_text(call.arguments, scrub)) for call in message.calls),
        results=tuple(replace(result, text=scrub(result.text)) for result in message.results),
        raw=tuple(each_text(message.raw, scrub)),
    )


def _restored(stored: Json) -> Reply:
    calls = tuple(ToolCall(**call) for call in stored["calls"])
    return Reply(stored["text"], calls, stored["stop"], Usage(**stored["usage"]), tuple(stored["raw"]))


def _json_in(reply: Reply) -> Any:
    if reply.stop != "end":
        raise ValueError(
            {"length": "it was cut off.", "refusal": "it was a refusal."}.get(reply.stop, "it was no JSON.")
        )
    # Servers that ignore the schema often wrap the object in a code fence or a sentence.
    if not (start := re.search(r"\{", reply.text)):
        raise ValueError("it held no JSON object.")
    try:
        return json.JSONDecoder(strict=False).raw_decode(reply.text, start.start())[0]
    except RecursionError:
        raise ValueError("it was nested too deeply.") from None


def _problem(error: ValueError) -> str:
    if isinstance(error, ValidationError):
        return "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:4])
    return str(error)
