"""How much of an agent's next task the provider's prompt cache serves, after the agent has saved a note."""

from collections.abc import Iterator
from importlib import import_module
from random import Random
from types import SimpleNamespace
from typing import Any

from benchmarks.kit import reports
from benchmarks.kit.business import SUBJECTS, finding
from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.orgs import require
from benchmarks.peers.job import KEY
from quorum import Org

TASKS = 40
AGENT = "cto"
SHARE = "{:.1%}"
_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def run(options: Options) -> Iterator[Figure]:
    standins = import_module("tests.standins")
    random = Random(0)
    count = 2 if options.quick else TASKS

    def reply(body: dict[str, Any]) -> object:
        if len(body["messages"]) > 1:
            return "Noted."
        return standins.calls("remember", text=finding(random, random.choice(SUBJECTS)))

    with standins.AnthropicStandIn(reply) as server, Org.init(options.folder / "org") as org:
        (org.root / "quorum.toml").write_text(f"format = 1\n{reports.settings(server.url)}")
        org.secrets.set("STAND_IN", KEY)
        for number in range(count):
            org.tasks.add(f"Review {SUBJECTS[number % len(SUBJECTS)]}, and note what you find.", AGENT)
        org.run(until_idle=True)
        require(len(server.requests) == 2 * count, "the tasks did not take two calls each")
        memories = {body["system"][-1]["text"] for body in server.requests}
        require(len(memories) == count, "the memory did not change from task to task")
        stable = [_before_the_memory(server, body) for body in server.requests[2::2]]
    later = server.usages[2:]  # the first task's two calls only fill the cache
    first_calls = later[::2]
    served = min(usage["cache_read_input_tokens"] / size for usage, size in zip(first_calls, stable, strict=True))
    yield Figure("Tokens before the memory", stable[0])
    yield Figure("  served from the cache at a task's first call, at worst", served, SHARE, at_least=1)
    yield Figure("Input served from the cache, at a task's first call", _share(first_calls), SHARE)
    yield Figure("  over whole tasks", _share(later), SHARE)


def _before_the_memory(server: Any, body: dict[str, Any]) -> int:
    """The tokens of the tools and the system prompt, without its last part, as the stand-in counts them."""
    require("Memory" in body["system"][-1]["text"], "the memory is not the last part of the system prompt")
    prompt = server.check(SimpleNamespace(body=body, headers={"anthropic-version": "any"}))
    return int(prompt.prefixes[len(body["tools"]) + len(body["system"]) - 2][1])


def _share(usages: list[dict[str, int]]) -> float:
    cached = sum(usage["cache_read_input_tokens"] for usage in usages)
    total = sum(usage[name] for usage in usages for name in _INPUT)
    return cached / total
