"""A busy org, crashed at every write and sync in turn: killed, torn, without power, and on a full disk."""

import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from random import Random

from benchmarks.kit.figures import Figure, Options
from benchmarks.simulation.report import CRASHES, figures, require_extras
from benchmarks.simulation.trials import Tally, simulation
from benchmarks.simulation.wrecks import wrecks

SEEDS = "1,2"  # the environment variable CRASH_SEEDS overrides these
FULL_DISKS = 40  # for each seed; every full disk needs a whole run of its own
SAMPLED_FULL_DISKS = 10  # if the environment variable CRASH_STEPS limits the crashes to that many steps


def run(options: Options) -> Iterator[Figure]:
    require_extras()
    if options.quick:
        tallies = [_one_seed(options.folder, True, 1)]
    else:
        seeds = [int(seed) for seed in os.environ.get("CRASH_SEEDS", SEEDS).split(",")]
        with ProcessPoolExecutor(min(len(seeds), os.cpu_count() or 1), get_context("spawn")) as pool:
            tallies = list(pool.map(partial(_one_seed, options.folder, False), seeds))
    crashes = sum((tally.crashes for tally in tallies), Counter[str]())
    yield Figure("Seeds", len(tallies))
    yield Figure("Steps: writes, syncs and other changes to the disk", sum(tally.steps for tally in tallies))
    for kind, name in CRASHES.items():
        yield Figure(name, crashes[kind])
    yield Figure("Different recovered orgs, each run to the end", sum(tally.finished for tally in tallies))
    yield from figures([problem for tally in tallies for problem in tally.problems])


def _one_seed(folder: Path, quick: bool, seed: int) -> Tally:
    with simulation(folder / str(seed), seed) as trial:
        trial.record()
        sample = int(os.environ.get("CRASH_STEPS", 0))
        wanted_steps = Random(seed).sample(range(1, len(trial.steps)), sample) if sample else None
        if quick:
            wanted_steps = [len(trial.steps) * 9 // 10]
        for wreck in wrecks(trial.steps, seed, wanted_steps):
            trial.survive(wreck)
        if not quick:
            full_disks = SAMPLED_FULL_DISKS if sample else FULL_DISKS
            for at in Random(seed).sample(range(1, trial.count_writes()), full_disks):
                trial.fill_the_disk(at, briefly=at % 2 == 0)
        trial.tally.problems = [(f"seed {seed}, {when}", problem) for when, problem in trial.tally.problems]
        return trial.tally
