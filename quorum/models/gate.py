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
    Script,
    ToolCall,
    Usage,
)
from quorum.models.limits import Limits
from quorum.models.prices import FREE, most_prompt_tokens
from quorum.models.providers import Providers, Route, refuse_unpriced
from quorum.prompts import render, time_line
from quorum.run_state import RunState
from quorum.settings import Config
from quorum.store import Store, saves
from quorum.store.secrets import each_text
from quorum.text import digest, tidy

M = TypeVar("M", bound=BaseModel)
QUICK_RETRIES = (0.5, 1.0, 2.0)
LONGEST_QUICK_WAIT = 5  # seconds; a longer wait is raised to the caller, so that other work can run meanwhile
MOST_KEPT = 16  # replies under one `keep` name


class UnusableReply(QuorumError):
    """A structured reply was still wrong after one repair."""


# After these, asking the same again is of no use, though other requests may work.
NO_ANSWER = (UnusableReply, RequestRejected, HistoryRejected)


class Gate:
    """Makes every model call, so that none is made unrecorded, over a cap or with a secret in it."""

    def __init__(self, store: Store, config: Config, budget: Budget, providers: Providers, run_state: RunState) -> None:
        self._store = store
        self._config = config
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
            return await self._call_with_retries(request, account, record)
        fingerprint = _fingerprint(request)
        kept = self._kept(keep)
        if fingerprint in kept:
            return _reply_from_json(kept[fingerprint])

        def keep_and_record(reply: Reply) -> None:
            earlier = list(self._kept(keep).items())
            latest = dict(earlier[-(MOST_KEPT - 1) :])
            self._store.write_json(self._kept_file(keep), latest | {fingerprint: asdict(reply)})
            if record:
                record(reply)

        return await self._call_with_retries(request, account, keep_and_record)

    def with_time(self, request: Request) -> Request:
        """Open the first message with the time. A conversation does this once, since its history must not change."""
        if request.has_time:
            return request
        first, *rest = request.messages
        line = time_line(self._store.clock.now(), self._config.settings.org.zone)
        return replace(request, messages=(replace(first, text=f"{line}\n\n{first.text}"), *rest), has_time=True)

    def works_on_before_waiting(self, account: Account, replies_needed: int) -> bool:
        """See `Script`. False for every real model."""
        model = self.providers.route(account.model).model
        return isinstance(model, Script) and model.works_on_before_waiting(replies_needed)

    def forget(self, keep: str) -> None:
        """Drop the replies kept under the name `keep`. Call this in the store change that acts on those replies."""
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

    async def _call_with_retries(
        self, request: Request, account: Account, record: Callable[[Reply], None] | None
    ) -> Reply:
        """Make the call, and retry after a passing fault if the wait is short."""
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
        max_tokens = min(request.max_tokens, route.limits.reply)
        request = self._scrubbed(self.with_time(replace(request, max_tokens=max_tokens)))
        if route.rates:
            route = replace(route, rates=route.rates.for_request(request))
        about = {
            "purpose": request.purpose,
            "model": route.model.name,
            "provider": route.provider,
            **account.subjects(),
        }
        reservation = await self._reserve(request, account, route, about)
        try:
            with saves.waiting(True):  # a model may be a person's own code, which uses the org
                reply = await route.model.reply(replace(request, max_tokens=reservation.max_tokens))
            reply = self._cleaned(reply)
        except BaseException as fault:
            # When the bill cannot be known, as for a call cut off midway, the worst case stands.
            usage = fault.usage if isinstance(fault, ModelFault) else None
            text = f"A call for {request.agent} failed: {str(fault) or 'it was stopped'}"
            self._settle("model.failed", request.agent, text, route, reservation, usage, about)
            if _predates_the_closing_check(route, request, fault):
                raise RequestRejected(f"the test model has no reply for this check: {fault!r}") from fault
            raise
        # The cap, if any, that left so little room that the reply was cut off.
        limiting_cap = reservation.tightest if reply.stop == "length" else None
        with self._store.change(request.agent):
            # A server that reports no usage has not thereby made the call free.
            usage = reply.usage if reply.usage != Usage() else None
            text = f"{request.agent} asked {route.model.name} ({request.purpose})"
            self._settle("model.called", request.agent, text, route, reservation, usage, about | {"stop": reply.stop})
            if record and not limiting_cap:
                record(reply)
        if limiting_cap and route.rates:
            needed = route.rates.worst(most_prompt_tokens(request), request.max_tokens)
            raise self.budget.reached(request.agent, limiting_cap, needed, about)
        return reply

    async def _reserve(self, request: Request, account: Account, route: Route, about: Json) -> Reservation:
        """Reserve the call's worst-case cost against the caps, waiting while other calls have the money reserved."""
        if route.rates == FREE:
            return Reservation("", 0, request.max_tokens)
        prompt = most_prompt_tokens(request)
        while True:
            caps = self.budget.caps(request.agent, account)
            if route.rates is None:
                if caps:
                    raise refuse_unpriced(route, caps[0].setting)
                return Reservation("", 0, request.max_tokens)
            reservation = self.budget.reserve(request.agent, caps, route.rates, prompt, request.max_tokens, about)
            if reservation:
                return reservation
            settled = asyncio.Event()
            self._waiting.append(settled)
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
        """Log the call and its cost, which ends its reservation, and wake the calls that wait for money."""
        facts = _usage_facts(usage) if usage else {}
        if route.rates:
            facts["usd"] = route.rates.cost(usage) if usage else reservation.usd
            facts["saved_usd"] = route.rates.saving(usage) if usage else 0
            if facts["usd"]:
                text += f", {dollars(facts['usd'])}"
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


def _fingerprint(request: Request) -> str:
    """The key of a request's kept reply. A `gist` stands in for the system prompt and the first message."""
    if request.gist:
        return digest(repr((request.gist, request.messages[1:], request.schema)))
    return digest(repr((request.system, request.messages, request.schema)))


def _usage_facts(usage: Usage) -> Json:
    """A call's usage as event data."""
    counts = asdict(usage)
    searches = counts.pop("searches")
    facts = {f"{name}_tokens": count for name, count in counts.items()}
    if searches:
        facts["searches"] = searches
    return facts


def _without_secrets(message: Message, scrub: Callable[[str], str]) -> Message:
    return replace(
        message,
        text=scrub(message.text),
        calls=tuple(replace(call, arguments=each_text(call.arguments, scrub)) for call in message.calls),
        results=tuple(replace(result, text=scrub(result.text)) for result in message.results),
        raw=tuple(each_text(message.raw, scrub)),
    )


def _reply_from_json(stored: Json) -> Reply:
    calls = tuple(ToolCall(**call) for call in stored["calls"])
    return Reply(stored["text"], calls, stored["stop"], Usage(**stored["usage"]), tuple(stored["raw"]))


def _json_in(reply: Reply) -> Any:
    if reply.stop != "end":
        problems = {"length": "it was cut off.", "refusal": "it was a refusal."}
        raise ValueError(problems.get(reply.stop, "it was no JSON."))
    # Servers that ignore the schema often wrap the object in a code fence or a sentence.
    start = re.search(r"\{", reply.text)
    if not start:
        raise ValueError("it held no JSON object.")
    try:
        return json.JSONDecoder(strict=False).raw_decode(reply.text, start.start())[0]
    except RecursionError:
        raise ValueError("it was nested too deeply.") from None


def _predates_the_closing_check(route: Route, request: Request, fault: BaseException) -> bool:
    """Whether a user's own test model broke on a goal's closing check, which Quorum 0.1 did not make."""
    own_test_model = route.provider == "given" and not isinstance(route.model, Script)
    broke = isinstance(fault, Exception) and not isinstance(fault, QuorumError)
    return own_test_model and broke and request.purpose == "outcome"


def _problem(error: ValueError) -> str:
    if isinstance(error, ValidationError):
        problems = []
        for detail in error.errors()[:4]:
            field = ".".join(map(str, detail["loc"]))
            problems.append(f"{field}: {detail['msg']}")
        return "; ".join(problems)
    return str(error)
