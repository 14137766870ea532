"""The provider behind the brain, which keeps its own bill."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

from benchmarks.simulation.brain import job
from benchmarks.simulation.world import Refused, standins

_ROOM_FOR_THE_CALL = 200  # tokens


@dataclass(frozen=True)
class Billed:
    """A reply that the provider gave, and the org's cap at that moment."""

    usd: float
    cap: float


@dataclass(frozen=True)
class Redone:
    """The model asked again for an edit that needs an approval, because nothing showed it that the edit was made."""

    file: str


class Provider:
    """Keeps all that a crash cannot undo, as a list of facts. A prefix of the list is an earlier state."""

    def __init__(self, root: Path) -> None:
        self.facts: list[object] = []
        self.url = ""
        self._root = root
        self._lock = Lock()

    @contextmanager
    def serving(self) -> Iterator[None]:
        with standins.AnthropicStandIn(self._reply, record=False, cache_minimum=10**9) as server:
            self.url = server.url
            respond = server.respond
            server.respond = lambda *request: self._respond(server, respond, request)
            yield

    def _respond(self, server: Any, respond: Any, request: tuple[Any, ...]) -> Any:
        with self._lock:
            response = respond(*request)
            if server.rejections:
                self.facts.append(Refused(server.rejections.pop()))
            else:
                usage = json.loads(response.body)["usage"]
                usd = sum(usage[f"{side}_tokens"] * price for side, price in job.PRICES.items()) / 1e6
                self.facts.append(Billed(usd, job.cap(self._root)))
            return response

    def _reply(self, body: dict[str, Any]) -> Any:
        """Near the cap, a reply uses nearly all that it is allowed."""
        thinking = max(min(body["max_tokens"], job.REPLY_TOKENS) - _ROOM_FOR_THE_CALL, 0)
        move = job.next_move(self._root, body["messages"])
        if move is None:
            return standins.Answer("The cart is mended.", thinking=thinking)
        if move.tool == "Write" and any(self._root.glob(f"workspace/projects/*/{move.file}")):
            self.facts.append(Redone(move.file))
        name = f"mcp__quorum__{move.tool}" if move.is_quorums else move.tool
        return standins.Answer(calls=(standins.Call(name, move.arguments),), thinking=thinking)
