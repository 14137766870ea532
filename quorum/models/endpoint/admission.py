"""Decides whether a brain's call may be made, and reserves its worst case."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from starlette.requests import ClientDisconnect

from quorum.models.budget import Account, Reservation
from quorum.models.charges import Charge, Charges
from quorum.models.contract import LastingFault, RequestRejected
from quorum.models.endpoint.caller import Caller
from quorum.models.endpoint.prompt import UNKNOWN_SIZE
from quorum.models.endpoint.prompt_bound import Conversation, MeasuredPrompts
from quorum.models.endpoint.request import BrainRequest
from quorum.models.endpoint.upstream import Upstream
from quorum.models.price_list import listed
from quorum.models.providers import Providers
from quorum.models.route import Route, protocol_of
from quorum.run_state import RunState
from quorum.store.secrets import SecretStore

LONGEST_CONTEXT = 2_000_000  # of any model
_PROVIDERS_FOR = {"anthropic": "anthropic", "openai": "openai, openrouter, deepseek or ollama"}


@dataclass(frozen=True)
class Admitted:
    """A call whose money is reserved. It must be settled."""

    request: BrainRequest
    route: Route
    upstream: Upstream
    charge: Charge
    reservation: Reservation
    conversation: Conversation


@dataclass
class Admission:
    """Admits the calls of one run of a brain."""

    caller: Caller
    providers: Providers
    charges: Charges
    run_state: RunState
    measured: MeasuredPrompts
    secrets: SecretStore

    def upstream(self, route: Route) -> Upstream:
        return Upstream(route, self.providers.connection(route), self.secrets)

    def route(self, request: BrainRequest) -> tuple[Account, Route]:
        """Raises if no call may be made now."""
        self.run_state.raise_if_interrupted()
        account = self.caller.account()
        route = self.providers.route(account.model)
        protocol = request.api.protocol
        if protocol_of(route) != protocol:
            raise RequestRejected(
                f"The brain {self.caller.brain} made a call in the {protocol} protocol, which the provider "
                f"{route.provider} does not take. It needs a `model` whose provider is {_PROVIDERS_FOR[protocol]}."
            )
        route.require_usable()
        return account, route

    async def admit(self, request: BrainRequest, hung_up: Callable[[], Awaitable[bool]]) -> Admitted:
        """Waits while other calls hold the money."""
        while True:
            account, route = self.route(request)
            upstream = self.upstream(route)
            await upstream.connect()
            conversation = (self.caller.agent, account.task, route.provider, request.model)
            prompt = self.measured.most_tokens(conversation, request.prompt)
            charge = self._charge(request, account, route, prompt)
            try:
                reservation = self.charges.reserve(charge)
            except LastingFault as unpriced:
                if request.model == route.model.name:
                    raise
                raise RequestRejected(str(unpriced)) from None  # a model that only this call names stops no other
            if reservation:
                return Admitted(request, route, upstream, charge, reservation, conversation)
            await self.charges.wait()
            if await hung_up():
                raise ClientDisconnect

    def _charge(self, request: BrainRequest, account: Account, route: Route, prompt: int) -> Charge:
        return Charge(
            agent=self.caller.agent,
            account=account,
            purpose="task",
            provider=route.provider,
            model=request.model,
            rates=self.providers.rates(route, request.model),
            prompt=prompt if prompt < UNKNOWN_SIZE else _context(route, request),
            room=min(request.limit or route.most_reply, route.most_reply),
            least=request.least,
            more={"brain": self.caller.brain} | ({"removed": request.removed} if request.removed else {}),
        )


def _context(route: Route, request: BrainRequest) -> int:
    """The longest prompt that the provider would take. A beta may allow more than the price list says."""
    entry = listed(request.model, route.provider, route.address)
    if not (entry and entry.context_window) or "context-1m" in request.headers.get("anthropic-beta", ""):
        return LONGEST_CONTEXT
    return max(route.limits.context, entry.context_window)
