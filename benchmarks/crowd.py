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

AGENTS = 500
MODEL_SECONDS = 2
CALLS = 2
WAVES = {100: 25, 200: 8, 400: 5}  # turns at once, and the number of tasks as a multiple of that


@dataclass(frozen=True)
class Load:
    """What one run at a given concurrency achieved and used."""

    rate: float  # tasks a second, without the ramp at each end
    whole_rate: float  # the same from first start to last end, which includes importing the SDK
    cores: float
    megabytes: float


def run(options: Options) -> Iterator[Figure]:
    agents = 3 if options.quick else AGENTS
    seconds = 0.01 if options.quick else MODEL_SECONDS
    waves = {2: 3} if options.quick else WAVES
    with standin(seconds) as url:
        for number, (turns, count) in enumerate(waves.items()):
            load = _load(options.folder / str(turns), url, agents, turns, turns * count)
            has_targets = number == 0
            floor = 0.9 if has_targets else None
            ceiling = 300 if has_targets else None
            name = f"{turns} turns at once: {load.rate:.1f} tasks a second"
            ideal = turns / (CALLS * seconds)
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
            if began is None and event["event"] == "task.started":
                began = (time.monotonic(), processor_seconds(process.pid))
            if event["event"] in moments:
                moments[event["event"]].append(datetime.fromisoformat(event["at"]))
            if event["event"] == "org.idle":
                break
        require(began and len(moments["task.done"]) == tasks, "not every task was done")
        assert began
        start_time, start_processor_time = began
        cores = (processor_seconds(process.pid) - start_processor_time) / (time.monotonic() - start_time)
        peak = megabytes(process.pid, peak=True)
    reports.check(folder, range(tasks))
    done = moments["task.done"]
    steady = (tasks - 2 * turns) / (done[-turns - 1] - done[turns - 1]).total_seconds()
    whole = tasks / (done[-1] - moments["task.started"][0]).total_seconds()
    return Load(steady, whole, cores, peak)
