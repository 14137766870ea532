"""Throughput and memory with 500 agents and a model that takes two seconds, and where one machine saturates."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from benchmarks.kit import reports
from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.orgs import require
from benchmarks.kit.processes import megabytes, processor_seconds, quorum_run
from benchmarks.kit.standin import standin
from benchmarks.peers.job import task
from quorum import Org

AGENTS, MODEL_SECONDS, CALLS = 500, 2, 2
WAVES = {100: 25, 200: 8, 400: 5}  # turns at once, and how many times each place is filled


@dataclass(frozen=True)
class Load:
    rate: float  # tasks a second, once it is under way
    whole_rate: float  # with the first turns' start, which also imports the SDK, and the last turns' end
    cores: float
    megabytes: float


def run(options: Options) -> Iterator[Figure]:
    agents, seconds, waves = (3, 0.01, {2: 3}) if options.quick else (AGENTS, MODEL_SECONDS, WAVES)
    with standin(seconds) as url:
        for number, (turns, count) in enumerate(waves.items()):
            load = _load(options.folder / str(turns), url, agents, turns, turns * count)
            floor, ceiling = (None, None) if number else (0.9, 300)
            name, ideal = f"{turns} turns at once: {load.rate:.1f} tasks a second", turns / (CALLS * seconds)
            yield Figure(f"{name}, of the ideal", load.rate / ideal, "{:.1%}", at_least=floor)
            yield Figure("  from the first task's start to the last one's end", load.whole_rate / ideal, "{:.1%}")
            yield Figure("  peak memory", load.megabytes, "{:.0f} MB", under=ceiling)
            yield Figure("  cores in use", load.cores, "{:.2f}")


def _load(folder: Path, url: str, agents: int, turns: int, tasks: int) -> Load:
    reports.make(folder, url, tuple(f"analyst-{number}" for number in range(agents)), turns)
    with Org.open(folder) as org:
        for number in range(tasks):
            org.tasks.add(task(number), f"analyst-{number % agents}")
    with quorum_run(folder, "--port", "0") as process:
        assert process.stderr
        moments: dict[str, list[datetime]] = {"task.started": [], "task.done": []}
        began = None
        for event in map(json.loads, process.stderr):
            began = began or (event["event"] == "task.started" and (time.monotonic(), processor_seconds(process.pid)))
            moments.get(event["event"], []).append(datetime.fromisoformat(event["at"]))
            if event["event"] == "org.idle":
                break
        require(began and len(moments["task.done"]) == tasks, "not every task was done")
        assert began
        cores = (processor_seconds(process.pid) - began[1]) / (time.monotonic() - began[0])
        peak = megabytes(process.pid, peak=True)
    reports.check(folder, range(tasks))
    done = moments["task.done"]
    steady = (tasks - 2 * turns) / (done[-turns - 1] - done[turns - 1]).total_seconds()
    return Load(steady, tasks / (done[-1] - moments["task.started"][0]).total_seconds(), cores, peak)
