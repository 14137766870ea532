"""One attempt at a model call: scrub, reserve, call, settle."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace

from quorum.errors import QuorumError
from quorum.event_types import LoggedType
from quorum.json_types import Json
from quorum.models.budget import Account, Budget, Reservation, dollars
from quorum.models.contract import Message, ModelFault, Reply, Request, RequestRejected, Script, Usage
from quorum.models.deadline import deadline
from quorum.models.prices import FREE, Rates
from quorum.models.prompt_size import most_prompt_tokens
from quorum.models.providers import Providers, refuse_unpriced
from quorum.models.route import Route
from quorum.models.thinking_aloud import ThinkingAloud
from quorum.run_state import RunState
from quorum.store import Store, saves
from quorum.store.secrets import each_text
from quorum.text import tidy

Recorder = Callable[[Reply], None]


class Attempts:
    """Sends a request once, so that it is recorded, within the caps and without secrets."""

    def __init__(self, store: Store, budget: Budget, providers: Providers, run_state: RunState) -> None:
        self._store = store
        self._budget = budget
        self._providers = providers
        self._run_state = run_state
        self._thinking_aloud = defaultdict[str, ThinkingAloud](ThinkingAloud)  # by model
        self._waiting: list[asyncio.Event] = []  # calls that wait for another call to give back reserved money

    async def make(
        self, request: Request, room: int, account: Account, route: Route, record: Recorder | None, least: int
    ) -> Reply:
        """Ask for a reply of up to `room` tokens. A cap may lower that, down to `least`.

        `record` runs in the change that settles the call.
        """
        self._run_state.raise_if_interrupted()
        route.require_usable()
        asked_for = request.max_tokens
        request = self._scrubbed(replace(request, max_tokens=room))
        rates = self._providers.rates(route)
        rates = rates and rates.for_request(request)
        about = {"purpose": request.purpose, "model": route.model.name, "provider": route.provider}
        about |= account.subjects()
        reservation = await self._reserve(request, account, route, rates, least, about)
        try:
            reply = await self._answer(replace(request, max_tokens=reservation.max_tokens), route, asked_for)
        except BaseException as fault:
            # When the bill cannot be known, as for a call cut off midway, the worst case stands.
            bill = _bill(rates, reservation, fault.usage if isinstance(fault, ModelFault) else None)
            text = f"A call for {request.agent} failed: {str(fault) or 'it was stopped'}"
            self._settle("model.failed", request.agent, text, reservation, bill | about)
            if _predates_the_closing_check(route, request, fault):
                raise RequestRejected(f"the test model has no reply for this check: {fault!r}") from fault
            raise
        # The cap, if any, that left so little room that the reply was cut off.
        limiting_cap = reservation.tightest if reply.stop == "length" else None
        with self._store.change(request.agent):
            # A server that reports no usage has not thereby made the call free.
            bill = _bill(rates, reservation, reply.usage if reply.usage != Usage() else None)
            if reply.billed_usd and rates != FREE:  # a router may have chosen a dearer seller than the list's
                bill["usd"] = max(bill["usd"] or 0, reply.billed_usd)
            text = f"{request.agent} asked {route.model.name} ({request.purpose})"
            self._settle("model.called", request.agent, text, reservation, bill | about | {"stop": reply.stop})
            if record and not limiting_cap:
                record(reply)
        if limiting_cap and rates:
            needed = rates.worst(most_prompt_tokens(request), request.max_tokens)
            raise self._budget.reached(request.agent, limiting_cap, needed, about)
        return reply

    async def _reserve(
        self, request: Request, account: Account, route: Route, rates: Rates | None, least: int, about: Json
    ) -> Reservation:
        """Reserve the call's worst-case cost against the caps, waiting while other calls have the money reserved."""
        if rates == FREE:
            return Reservation("", 0, request.max_tokens)
        prompt = most_prompt_tokens(request)
        while True:
            caps = self._budget.caps(request.agent, account)
            if rates is None:
                if caps:
                    raise refuse_unpriced(route, caps[0].setting)
                return Reservation("", 0, request.max_tokens)
            if reservation := self._budget.reserve(
                request.agent, caps, rates, prompt, request.max_tokens, least, about
            ):
                return reservation
            settled = asyncio.Event()
            self._waiting.append(settled)
            with suppress(TimeoutError):  # another process's settlement sets no event here
                await asyncio.wait_for(settled.wait(), 0.25)
            self._run_state.raise_if_interrupted()

    def _settle(self, type: LoggedType, agent: str, text: str, reservation: Reservation, facts: Json) -> None:
        """Log the call and its cost, which ends its reservation, and wake the calls that wait for money."""
        if facts["usd"]:
            text += f", {dollars(facts['usd'])}"
        self._store.event(type, agent, text, **facts, call=reservation.id or None)
        while self._waiting:
            self._waiting.pop().set()

    def _scrubbed(self, request: Request) -> Request:
        if not self._store.secrets.any():
            return request
        scrub = self._store.secrets.scrubber()
        messages = tuple(_without_secrets(message, scrub) for message in request.messages)
        return replace(request, system=tuple(map(scrub, request.system)), messages=messages)

    async def _answer(self, request: Request, route: Route, asked_for: int) -> Reply:
        """The model's reply, fit to store."""
        if route.may_think_aloud:
            thinking = self._thinking_aloud[route.model.name]
            listener = request.on_text and thinking.listener(request.on_text)
            reply = thinking.cleaned(await _ask(route, replace(request, on_text=listener)), asked_for)
        else:
            reply = await _ask(route, request)
        message = _without_secrets(reply.message(), self._store.secrets.scrubber())
        return replace(reply, text=tidy(message.text), calls=message.calls, raw=message.raw)


async def _ask(route: Route, request: Request) -> Reply:
    # The local model's calls wait in line, and for its download, so it keeps the deadline itself.
    seconds = None if route.provider == "local" else route.choice.timeout
    async with deadline(route.model.name, seconds):
        with saves.waiting(True):  # a model may be a person's own code, which uses the org
            return await route.model.reply(request)


def _bill(rates: Rates | None, reservation: Reservation, usage: Usage | None) -> Json:
    """A call's cost and usage as event data."""
    facts: Json = {"usd": None}
    if usage:
        counts = asdict(usage)
        searches = counts.pop("searches")
        facts |= {f"{name}_tokens": count for name, count in counts.items()}
        if searches:
            facts["searches"] = searches
    if rates:
        facts["usd"] = rates.cost(usage) if usage else reservation.usd
        facts["saved_usd"] = rates.saving(usage) if usage else 0
    return facts


def _without_secrets(message: Message, scrub: Callable[[str], str]) -> Message:
    return replace(
        message,
        text=scrub(message.text),
        calls=tuple(replace(call, arguments=each_text(call.arguments, scrub)) for call in message.calls),
        results=tuple(replace(result, text=scrub(result.text)) for result in message.results),
        raw=tuple(each_text(message.raw, scrub)),
    )


def _predates_the_closing_check(route: Route, request: Request, fault: BaseException) -> bool:
    """Whether a user's own test model broke on a goal's closing check, which Quorum 0.1 did not make."""
    own_test_model = route.provider == "given" and not isinstance(route.model, Script)
    broke = isinstance(fault, Exception) and not isinstance(fault, QuorumError)
    return own_test_model and broke and request.purpose == "outcome"
