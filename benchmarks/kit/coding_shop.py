"""An org whose agents have one kind of coding agent for a brain, and the scripted model behind them."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.kit.brains import brain_sandboxes, brain_table, new_repository
from benchmarks.kit.orgs import KEYWORDS_ONLY, NO_REVIEW, new_org
from benchmarks.kit.processes import with_descendants
from quorum import Org
from quorum.json_types import Json

PRICES = {"input": 2, "output": 10, "cache_read": 0.2, "cache_write": 2.5}  # dollars per million tokens
_ROOM_FOR_THE_CALL = 200  # tokens


@dataclass(frozen=True)
class Reply:
    """What the model says: a command to run, or with none, that the task is done."""

    command: str = ""
    tokens: int = 300  # it uses fewer only if the request allows fewer


class Shop:
    """The org and its provider. Set `decide` to what the model does at each of a task's calls."""

    def __init__(self, root: Path, coder: Any) -> None:
        self.root = root
        self.decide: Callable[[], Reply] = Reply
        self.server = coder.provider.serve(self._answer, record=False)
        self._kit = import_module("tests.brains.kit")

    def open(self) -> Org:
        return Org.open(self.root)

    def processes(self) -> set[int]:
        """Those of every running brain, with their sandboxes."""
        return with_descendants(brain_sandboxes(self.root))

    def bill(self) -> float:
        """The tokens that the provider counted, at `PRICES`. The ledger has no part in it."""
        bill = self.server.billed
        tokens = {
            "input": bill.input,
            "output": bill.output,
            "cache_read": bill.cached,
            "cache_write": bill.cache_writes,
        }
        return float(sum(tokens[name] * usd for name, usd in PRICES.items())) / 1_000_000

    def _answer(self, body: Json) -> object:
        if (body.get("output_config") or body.get("text") or {}).get("format"):  # a side call for a title
            return json.dumps({"title": "A title"})
        reply = self.decide()
        if not reply.command:
            return "Done."
        allowed = body.get("max_tokens") or body.get("max_output_tokens") or reply.tokens
        thinking = max(min(allowed, reply.tokens) - _ROOM_FOR_THE_CALL, 0)
        answer = self._kit.sh(reply.command)(body)
        if hasattr(answer, "thinking"):
            return replace(answer, thinking=thinking)
        return self._billed(answer, body, thinking)

    def _billed(self, stream: Any, body: Json, thinking: int) -> object:
        """A reply for Codex is a ready-made stream, which the stand-in does not bill by itself."""
        bill = self.server.charge_for(json.dumps(body["input"]), thinking + _ROOM_FOR_THE_CALL, thinking, writes=True)
        usage = {
            "input_tokens": bill.prompt,
            "input_tokens_details": {"cached_tokens": bill.cached, "cache_write_tokens": bill.cache_writes},
            "output_tokens": bill.output,
            "total_tokens": bill.prompt + bill.output,
        }
        return replace(stream, body=re.sub(r'"usage": \{.*?\}', f'"usage": {json.dumps(usage)}', stream.body))


@contextmanager
def coding_shop(folder: Path, coder: Any, *, agents: int = 1, cap: float = 1000) -> Iterator[Shop]:
    """`coder` is a `Coder` of the tests. The agents are engineer-0, engineer-1 and so on."""
    shop = Shop(folder.resolve() / "org", coder)
    new_repository(folder / "app")
    with shop.server:
        prices = "".join(f"{name} = {usd}\n" for name, usd in PRICES.items())
        # Codex asks a cheaper model for a title. The bill has one price, so every model is given that.
        models = dict.fromkeys([coder.provider.name, *(shop.server.models or ())])
        settings = [
            KEYWORDS_ONLY,
            f"{NO_REVIEW}concurrency = {agents}\n",
            coder.provider.table(shop.server),
            *(f'[prices."{model}"]\n{prices}' for model in models),
            f"[budget]\ntotal_usd = {cap}\n",
            brain_table(coder.name, coder.command),
            '[projects.app]\nrepo = "../app"\n',
        ]
        engineer = f"Engineer\nbrain: {coder.name}\nprojects: [app]"
        roles = {f"engineer-{number}": engineer for number in range(agents)}
        with new_org(shop.root, "".join(settings), roles=roles) as org:
            org.secrets.set("KEY", shop.server.key)
        yield shop
