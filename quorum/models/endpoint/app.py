"""The ASGI app that one run of a brain sends its model calls to."""

import asyncio

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from quorum.errors import Interrupted
from quorum.models.charges import Charges
from quorum.models.contract import ModelFault
from quorum.models.deadline import deadline
from quorum.models.endpoint.admission import Admission
from quorum.models.endpoint.api import Api
from quorum.models.endpoint.caller import Caller
from quorum.models.endpoint.chat import Chat
from quorum.models.endpoint.messages import CountTokens, Messages
from quorum.models.endpoint.outbox import Outbox
from quorum.models.endpoint.prompt_bound import MeasuredPrompts
from quorum.models.endpoint.relay import Relay
from quorum.models.endpoint.request import BrainRequest, RequestReader
from quorum.models.endpoint.responses import Responses
from quorum.models.providers import Providers
from quorum.run_state import RunState
from quorum.store import Store

APIS: dict[str, Api] = {
    "/v1/messages": Messages(),
    "/v1/messages/count_tokens": CountTokens(),
    "/v1/chat/completions": Chat(),
    "/v1/responses": Responses(),
}


class Endpoint:
    """Makes a brain's model calls for it, so that none is made unrecorded, over a cap or with a secret in it.

    It does not check who is calling. Whoever serves it does.
    """

    def __init__(
        self, caller: Caller, store: Store, providers: Providers, charges: Charges, run_state: RunState
    ) -> None:
        self._caller = caller
        self._reader = RequestReader(store.secrets)
        self._charges = charges
        self._measured = MeasuredPrompts(store.cache / "prompt-sizes")
        self._admission = Admission(caller, providers, charges, run_state, self._measured, store.secrets)
        self._calls: set[asyncio.Task[None]] = set()
        self._sent: set[asyncio.Task[object] | None] = set()  # the calls that have money reserved
        self._closed = False

    @property
    def in_flight(self) -> int:
        """The calls that have arrived and are not settled, also those that wait for money."""
        return sum(not call.done() for call in self._calls)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":  # a client that tries one first falls back to HTTP
            await send({"type": "websocket.close"})
        if scope["type"] != "http":
            return
        request = Request(scope, receive)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        api = APIS.get(path) if request.method == "POST" else None
        outbox = Outbox()
        if api is None:
            protocol = "anthropic" if "anthropic-version" in request.headers or "/messages" in path else "openai"
            outbox.error(protocol, 404, f"Quorum passes on only POST to {', '.join(APIS)}.")
        elif self._closed:
            outbox.fail(api, Interrupted("The brain's run has ended."))
        else:
            self._start(api, request, outbox)
        await outbox.deliver(send)

    async def close(self, seconds: float) -> None:
        """Refuse new calls, give those at the provider `seconds` to end, and cut off the rest. All are then settled."""
        self._closed = True
        for call in self._calls - self._sent:
            call.cancel()
        try:
            if self._calls:
                await asyncio.wait(self._calls, timeout=seconds)
        finally:
            for call in self._calls:
                call.cancel()
            if self._calls:
                await asyncio.wait(self._calls)
            self._measured.save()

    def _start(self, api: Api, request: Request, outbox: Outbox) -> None:
        """A call has a task of its own, so that it is read to its end and settled whatever becomes of the request."""

        def finished(call: asyncio.Task[None]) -> None:
            self._calls.discard(call)
            self._sent.discard(call)
            outbox.fail(api, asyncio.CancelledError())  # the reply has not ended if the call was cut off

        call = asyncio.create_task(self._call(api, request, outbox))
        self._calls.add(call)
        call.add_done_callback(finished)

    async def _call(self, api: Api, http_request: Request, outbox: Outbox) -> None:
        try:
            request = await self._reader.read(api, http_request)
            if api.free:
                await self._pass_free(request, outbox)
                return
            admitted = await self._admission.admit(request, http_request.is_disconnected)
            self._sent.add(asyncio.current_task())
            await Relay(admitted, outbox, self._charges, self._measured).run(self._caller.report)
        except ClientDisconnect:
            pass  # before anything was reserved or sent
        except Exception as fault:
            outbox.fail(api, fault)
            self._caller.report(fault)

    async def _pass_free(self, request: BrainRequest, outbox: Outbox) -> None:
        """Its faults are not reported: many servers cannot count tokens, and a brain then does without."""
        _, route = self._admission.route(request)
        upstream = self._admission.upstream(route)
        try:
            async with deadline(request.model, route.choice.timeout), upstream.post(request) as response:
                await response.aread()
        except (httpx2.HTTPError, OSError, ModelFault) as error:
            outbox.fail(request.api, upstream.broken(error))
            return
        outbox.begin(response.status_code, response.headers)
        outbox.end(upstream.redact(response.text).encode())
