"""Moving to the model that `fallback` names while another is down, and back."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from quorum.models.attempt import Recorder
from quorum.models.budget import Account, BudgetReached
from quorum.models.contract import ModelFault, PassingFault, Reply, Request, Usage
from quorum.models.prompt_size import likely_prompt_tokens
from quorum.models.providers import Providers
from quorum.models.retries import Retries
from quorum.models.route import Route
from quorum.store import RUNTIME, Store
from quorum.text import digest

LEAVE_ALONE = 300  # seconds before a model that was down is tried again, unless it asked for longer
LONGEST_LEAVE = 3600


@dataclass(frozen=True)
class _Outage:
    fault: PassingFault
    until: datetime


class Fallbacks:
    """Tries an alias's model, and then its fallbacks in order. It remembers which models are down."""

    def __init__(self, store: Store, providers: Providers, retries: Retries) -> None:
        self._store = store
        self._providers = providers
        self._retries = retries
        self._outages: dict[int, _Outage] = {}  # by the model's id
        self._announced: set[tuple[int, int]] = set()  # each model that is down, with one that stands in for it

    async def reply(self, request: Request, account: Account, record: Recorder | None) -> Reply:
        usual = self._providers.route(account.model)
        spares = self._providers.fallbacks(account.model, usual.model) if account.falls_back else []
        if not spares:
            return await self._retries.reply(request, account, usual, record)
        spares = [spare for spare in spares if _can_take(spare, request) and not self._is_down(spare)]
        if not (spares and self._is_down(usual)):
            try:
                return await self._ask(request, account, usual, record)
            except PassingFault:
                pass
        outage = self._outages[id(usual.model)]
        for spare in spares:
            self._announce(usual, spare, outage)
            try:
                return await self._ask_spare(request, account, spare, record)
            except (ModelFault, BudgetReached) as fault:
                # Whatever is wrong with a spare, the work only waits for the usual model.
                text = f"The fallback {spare.model.name} could not stand in for {usual.model.name}. {fault}"
                self._store.warn_once("model.fallback_failed", text, digest=digest(f"{text} {outage.until}"))
        self._outages[id(usual.model)] = replace(outage, until=self._store.clock.now())
        raise outage.fault

    async def _ask_spare(self, request: Request, account: Account, spare: Route, record: Recorder | None) -> Reply:
        """One model's count of tokens bounds nothing for another, so no count goes to the spare or comes from it."""

        def record_uncounted(reply: Reply) -> None:
            if record:
                record(replace(reply, usage=Usage()))

        uncounted = replace(request, messages=tuple(replace(message, tokens=0) for message in request.messages))
        return replace(await self._ask(uncounted, account, spare, record_uncounted), usage=Usage())

    async def _ask(self, request: Request, account: Account, route: Route, record: Recorder | None) -> Reply:
        try:
            reply = await self._retries.reply(request, account, route, record)
        except PassingFault as fault:
            wait = timedelta(seconds=min(max(fault.retry_after, LEAVE_ALONE), LONGEST_LEAVE))
            self._outages[id(route.model)] = _Outage(fault, self._store.clock.now() + wait)
            raise
        self._recovered(route)
        return reply

    def _is_down(self, route: Route) -> bool:
        outage = self._outages.get(id(route.model))
        return outage is not None and self._store.clock.now() < outage.until

    def _announce(self, usual: Route, spare: Route, outage: _Outage) -> None:
        pair = (id(usual.model), id(spare.model))
        if pair not in self._announced:
            self._announced.add(pair)
            text = f"Using {spare.model.name} until {usual.model.name} is back. {outage.fault}"
            self._store.event("model.fallback", RUNTIME, text, model=usual.model.name, to=spare.model.name)

    def _recovered(self, route: Route) -> None:
        self._outages.pop(id(route.model), None)
        if ended := {pair for pair in self._announced if pair[0] == id(route.model)}:
            self._announced -= ended
            self._store.event("model.recovered", RUNTIME, f"{route.model.name} is back.", model=route.model.name)


def _can_take(spare: Route, request: Request) -> bool:
    """The request was made for the usual model, whose context may be longer and whose tools may be more."""
    if request.server_tool and not spare.has_web_tools:
        return False
    if spare.limits.most_tools and len(request.tools) > spare.limits.most_tools:
        return False
    return likely_prompt_tokens(request) + spare.limits.reply <= spare.limits.context
