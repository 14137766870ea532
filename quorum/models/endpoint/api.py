"""What the three APIs have in common: how a request is made safe to price, and how a reply is read for its bill."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any

from quorum.json_types import Json
from quorum.models.budget import LEAST_OUTPUT
from quorum.models.contract import RequestRejected, Stop, Usage
from quorum.models.route import Route


class Meter(ABC):
    """Reads one reply for what it cost and how it ended."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.stop: Stop | None = None  # set once the reply is whole
        self.began = False  # whether the model has begun to work, so that an error is no longer free
        self.ended = False  # whether the stream's last event, or an error, has come
        self.error: Json | None = None
        self.billed_usd: float | None = None
        self.cleared = 0  # tokens that the provider left out of the prompt this time

    @abstractmethod
    def read_event(self, event: Json) -> None:
        """Take in one event of a stream."""

    @abstractmethod
    def read_whole(self, reply: Json) -> None:
        """Take in a reply that was not streamed."""

    def fail(self, error: Json) -> None:
        self.error = self.error or error
        self.ended = True


class Api(ABC):
    """One of the APIs that the endpoint serves."""

    protocol: str
    path: str  # after the provider's address
    passed: Collection[str]  # a field that is not known to be covered by the reservation is left out
    refused: Collection[str]  # leaving these out would change what the request means
    limit_names: tuple[str, ...]
    instructions = ""  # the field that holds them, if they are not among the messages
    conversation = "messages"  # the field that holds it
    image_tokens: int  # the most that one image is billed as
    free = False

    def prepare(self, body: Json) -> list[str]:
        """Take out what could cost more than the reservation, and return the names of what was taken."""
        for name in self.refused:
            if body.get(name):
                raise not_passed(f"`{name}`", "Send the whole conversation with each call.")
        removed = [name for name in body if name not in self.passed]
        for name in removed:
            del body[name]
        return removed + self._remove_server_tools(body)

    def asked_limit(self, body: Json) -> int | None:
        limits = [body[name] for name in self.limit_names if body.get(name) is not None]
        if not all(type(limit) is int and limit > 0 for limit in limits):
            raise RequestRejected(f"`{self.limit_names[0]}` must be a whole number above 0.")
        return min(limits, default=None)

    def least_limit(self, body: Json) -> int:
        return LEAST_OUTPUT

    def set_limit(self, body: Json, limit: int, route: Route) -> None:
        body[self.limit_names[0]] = limit

    def asked_for(self, event: Json, stream_options: Json) -> bool:
        """False for an event that only the gate has asked the provider for."""
        return True

    @abstractmethod
    def runs_in_brain(self, tool: Json) -> bool:
        """False for a tool that the provider runs. Such a tool has its own fees, and can reach the network."""

    @abstractmethod
    def meter(self) -> Meter:
        """A meter for one reply."""

    @abstractmethod
    def error_event(self, message: str) -> bytes:
        """The event that ends a stream which broke off."""

    def _remove_server_tools(self, body: Json) -> list[str]:
        tools = body.get("tools") or []
        removed = [str(tool.get("type")) for tool in tools if not self.runs_in_brain(tool)]
        if not removed:
            return []
        body["tools"] = [tool for tool in tools if self.runs_in_brain(tool)]
        if not body["tools"]:  # the call was made for that tool, and the model would make up its result
            raise not_passed(f"the provider's tool {removed[0][:60]}", "Use a tool that runs on this machine.")
        return removed


def not_passed(what: str, remedy: str) -> RequestRejected:
    return RequestRejected(f"Quorum does not pass on {what}, because it cannot bound the cost. {remedy}")


def error_body(protocol: str, status: int, message: str) -> Json:
    """An error in the protocol's own shape."""
    if protocol == "anthropic":
        kinds = {400: "invalid_request_error", 404: "not_found_error", 413: "request_too_large"}
        return {"type": "error", "error": {"type": kinds.get(status, "api_error"), "message": message}}
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def frame(name: str, data: str | Json) -> bytes:
    """One server-sent event. "message" is the name of an event that has none."""
    text = data if isinstance(data, str) else json.dumps(data)
    heading = "" if name == "message" else f"event: {name}\n"
    lines = text.replace("\n", "\ndata: ")
    return f"{heading}data: {lines}\n\n".encode()


def count(reported: Any, name: str, default: int = 0) -> int:
    """A figure from a provider's usage, which may be absent or null."""
    figure = (reported or {}).get(name)
    return default if figure is None else max(int(figure), 0)
