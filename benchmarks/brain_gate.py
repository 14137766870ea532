"""The gate's endpoint for brains: the time that it adds to a call, and a cap with eight callers. No brain runs."""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import IO, Any

import httpx2
import uvicorn

from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.orgs import AGENT, KEYWORDS_ONLY, new_org, require
from benchmarks.kit.processes import ROOT, environment
from benchmarks.kit.timing import MILLISECONDS
from quorum import Org
from quorum.json_types import Json
from quorum.models.budget import Account, BudgetReached
from quorum.text import digest

MODEL = "claude-sonnet-5-6"
PRICES = {"input": 2, "output": 10, "cache_read": 0.2, "cache_write": 2.5}
KILOBYTES = (5, 50, 500)
SECRETS = 10
CALLERS = 8
HEADERS = {"content-type": "application/json", "anthropic-version": "2023-06-01"}
# What a coding agent's prompt mostly holds: source code, with quotes and line breaks to escape.
CODE = "".join(path.read_text() for path in sorted((ROOT / "quorum" / "models").glob("*.py")))


@dataclass
class Caller:
    """Stands where a brain would."""

    task: str
    agent: str = AGENT
    brain: str = "benchmark"
    faults: list[Exception] = field(default_factory=list)

    def account(self) -> Account:
        return Account(task=self.task)

    def report(self, fault: Exception) -> None:
        self.faults.append(fault)


@dataclass(frozen=True)
class Outside:
    """A second process, which holds the provider's stand-in and the client that is timed."""

    address: str  # the stand-in's
    orders: IO[str]
    results: IO[str]

    def time_calls(self, gate: str, kilobytes: int, rounds: int) -> list[list[float]]:
        """Milliseconds to each first token with no gate, and what the gate added to each."""
        print(json.dumps([gate, kilobytes, rounds]), file=self.orders, flush=True)
        result = self.results.readline()
        require(result, "the client stopped")
        return list(json.loads(result))


def run(options: Options) -> Iterator[Figure]:
    rounds = 2 if options.quick else 100
    with _outside() as outside, _org(options.folder / "time", outside.address, cap=1000) as org:
        sizes = KILOBYTES[:1] if options.quick else KILOBYTES
        times = asyncio.run(_time_calls(org, outside, sizes, rounds))
        for kilobytes, (direct, (first, *added)) in zip(sizes, times, strict=True):
            yield Figure(f"Added to the first token, {kilobytes} KB prompt", median(added), MILLISECONDS, under=10)
            yield Figure("  95th percentile", sorted(added)[len(added) * 95 // 100], MILLISECONDS)
            yield Figure("  a run's first call, in which every message is new", first, MILLISECONDS)
            yield Figure("  the first token with no gate", median(direct), MILLISECONDS)
    cap = 0.3 if options.quick else 5
    billed, counted, calls = _spend_to_the_cap(options.folder / "cap", cap)
    yield Figure(f"The provider's bill with {CALLERS} callers at once", billed, "${:.4f}", at_most=cap)
    yield Figure("  what the ledger counted", counted, "${:.4f}")
    yield Figure("  calls", calls)


def _org(folder: Path, address: str, cap: float) -> Org:
    model = f'[model]\nprovider = "anthropic"\nname = "{MODEL}"\nbase_url = "{address}"\nkey = "KEY"\n'
    prices = "".join(f"{name} = {usd}\n" for name, usd in PRICES.items())
    with new_org(folder, f'{KEYWORDS_ONLY}{model}[prices."{MODEL}"]\n{prices}[budget]\ntotal_usd = {cap}\n') as org:
        org.secrets.set("KEY", import_module("tests.standins").AnthropicStandIn.key)
        for number in range(1, SECRETS):
            org.secrets.set(f"SECRET_{number}", f"made-up-{digest(str(number), 32)}")
    return Org.open(folder)


@asynccontextmanager
async def _served(org: Org, caller: Caller) -> AsyncIterator[str]:
    endpoint = org._runtime.services.gate.endpoint(caller)
    server = uvicorn.Server(uvicorn.Config(endpoint, port=0, lifespan="off", ws="none", log_config=None))
    serving = asyncio.create_task(server.serve())
    while not (server.started or serving.done()):
        await asyncio.sleep(0.01)
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        await endpoint.close(10)
        server.should_exit = True
        await serving


def _request(steps: int, name: str) -> bytes:
    """A conversation in which each step has read a kilobyte or so of code."""
    messages: list[Json] = [{"role": "user", "content": [{"type": "text", "text": f"Fix the bug in {name}."}]}]
    for step in range(steps):
        start = step * 780 % (len(CODE) - 780)
        call = {"type": "tool_use", "id": f"call_{step}", "name": "read", "input": {"path": f"{step}.py"}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": CODE[start : start + 780]}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    messages[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    tools = [{"name": "read", "description": "Read a file.", "input_schema": {"type": "object"}}]
    body = {"model": MODEL, "max_tokens": 128_000, "stream": True, "tools": tools, "messages": messages}
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()  # as the brains write it


async def _time_calls(org: Org, outside: Outside, sizes: tuple[int, ...], rounds: int) -> list[list[list[float]]]:
    """One run for each size, after one that is not counted: a process's first call also loads certificates."""
    times = []
    for kilobytes, calls in [(1, 0), *((size, rounds) for size in sizes)]:
        caller = Caller(f"task-{kilobytes}")
        async with _served(org, caller) as gate:
            times.append(await asyncio.to_thread(outside.time_calls, gate, kilobytes, calls))
        require(not caller.faults, f"a call failed: {caller.faults}")
    await org._runtime.providers.close()
    return times[1:]


def _spend_to_the_cap(folder: Path, cap: float) -> tuple[float, float, int]:
    """The stand-in's bill, the ledger's total and the number of calls, once every caller has met the cap."""
    standins = import_module("tests.standins")

    def reply(body: Json) -> object:
        """Every third reply is as long as it is allowed to be."""
        return standins.Answer("Read on.", thinking=200_000 if len(body["messages"]) % 3 == 0 else 300)

    with standins.AnthropicStandIn(reply, record=False) as server, _org(folder, server.url, cap) as org:
        callers = [Caller(f"task-{number}") for number in range(CALLERS)]
        asyncio.run(_work_at_once(org, callers))
        stopped = all(isinstance(caller.faults[0], BudgetReached) for caller in callers)
        require(stopped, "a caller was stopped by something other than the cap")
        cost = org.cost()
    bill = server.billed
    tokens = {"input": bill.input, "output": bill.output, "cache_read": bill.cached, "cache_write": bill.cache_writes}
    billed = sum(tokens[name] * usd for name, usd in PRICES.items()) / 1_000_000
    return billed, cost["total_usd"], cost["calls"]


async def _work_at_once(org: Org, callers: list[Caller]) -> None:
    async def work(http: httpx2.AsyncClient, gate: str, caller: Caller) -> None:
        steps = 10
        while not caller.faults:
            await http.post(f"{gate}/v1/messages", content=_request(steps, caller.task))
            steps += 1

    async with AsyncExitStack() as stack:
        gates = [await stack.enter_async_context(_served(org, caller)) for caller in callers]
        http = await stack.enter_async_context(httpx2.AsyncClient(headers=HEADERS, trust_env=False, timeout=120))
        await asyncio.gather(*(work(http, gate, caller) for gate, caller in zip(gates, callers, strict=True)))
    await org._runtime.providers.close()


@contextmanager
def _outside() -> Iterator[Outside]:
    pipe = subprocess.PIPE
    command = [sys.executable, "-m", __name__]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment()) as process:
        assert process.stdin and process.stdout
        yield Outside(process.stdout.readline().strip(), process.stdin, process.stdout)


def _be_outside() -> None:
    """The stand-in answers one request in full and then repeats that answer, so that its own time blurs nothing."""
    server = import_module("tests.standins").AnthropicStandIn(lambda body: "Done.", thinking=False, record=False)
    respond = server.respond
    answers: list[Any] = []

    def repeat(path: str, headers: object, content: bytes) -> Any:
        if not answers:
            answers.append(respond(path, headers, content))
        return answers[0]

    server.respond = repeat
    headers = HEADERS | {"authorization": f"Bearer {server.key}"}
    with server, httpx2.Client(headers=headers, trust_env=False, timeout=60) as http:
        _first_token(http, server.url, _request(1, "warm-up"))
        print(server.url, flush=True)
        for order in sys.stdin:
            print(json.dumps(_first_tokens(http, server.url, *json.loads(order))), flush=True)


def _first_tokens(http: httpx2.Client, provider: str, gate: str, kilobytes: int, rounds: int) -> list[list[float]]:
    """The two take turns. Each request has a step more than the last, and every tenth goes ten steps back."""
    direct = []
    added = []
    for number in range(rounds + 1):
        content = _request(kilobytes + number % 10, "the shop")
        direct.append(_first_token(http, provider, content))
        added.append(_first_token(http, gate, content) - direct[-1])
    return [direct, added]


def _first_token(http: httpx2.Client, address: str, content: bytes) -> float:
    start = time.perf_counter()
    with http.stream("POST", f"{address}/v1/messages", content=content) as response:
        times = [time.perf_counter() for chunk in response.iter_raw() if b"text_delta" in chunk]
    require(times, "a reply had no text")
    return (times[0] - start) * 1000


if __name__ == "__main__":
    _be_outside()
