"""The reply on its way to the brain."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from pydantic_core import to_json
from starlette.types import Message, Send

from quorum.errors import Interrupted
from quorum.models.budget import BudgetReached
from quorum.models.contract import PassingFault, RequestRejected
from quorum.models.endpoint.api import Api, error_body
from quorum.models.endpoint.request import TooLarge

_PASSED_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-should-retry", "request-id", "x-request-id")


class Outbox:
    """Queues a reply, so that a brain which reads slowly, or has hung up, never holds up the provider's stream."""

    def __init__(self) -> None:
        self._queue = asyncio.Queue[Message]()
        self._begun = False
        self._ended = False

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        passed = [(name.encode(), headers[name].encode()) for name in _PASSED_HEADERS if name in headers]
        self._queue.put_nowait({"type": "http.response.start", "status": status, "headers": passed})
        self._begun = True

    def write(self, content: bytes) -> None:
        self._queue.put_nowait({"type": "http.response.body", "body": content, "more_body": True})

    def end(self, content: bytes = b"") -> None:
        self._queue.put_nowait({"type": "http.response.body", "body": content})
        self._ended = True

    def error(self, protocol: str, status: int, message: str) -> None:
        retry = "true" if status >= 500 else "false"
        self.begin(status, {"content-type": "application/json", "x-should-retry": retry})
        self.end(to_json(error_body(protocol, status, message)))

    def fail(self, api: Api, fault: BaseException) -> None:
        """End the reply with an error of the gate's own, unless it has ended."""
        if self._ended:
            return
        status, message = _answer_to(fault)
        if self._begun:
            self.end(api.error_event(message))
        else:
            self.error(api.protocol, status, message)

    async def deliver(self, send: Send) -> None:
        with suppress(OSError):  # the brain has hung up
            while True:
                message = await self._queue.get()
                await send(message)
                if message["type"] == "http.response.body" and not message.get("more_body"):
                    return


def _answer_to(fault: BaseException) -> tuple[int, str]:
    """No client retries a 400. Some go by words and figures in the message, so the details go only to the operator."""
    if isinstance(fault, TooLarge):
        return 413, str(fault)
    if isinstance(fault, RequestRejected):
        return 400, str(fault)
    if isinstance(fault, BudgetReached):
        return 400, "Quorum refused this call: the budget is reached."
    if isinstance(fault, Interrupted | asyncio.CancelledError):
        return 400, "Quorum refused this call: the work is paused or has ended."
    if isinstance(fault, PassingFault) and not fault.retry_after:
        return 502, str(fault)
    return 400, "Quorum could not make this call, and has given its operator the reason."
