"""A brain's job, crashed at every write and sync of the org, and then under real `kill -9`s."""

import os
from collections.abc import Iterator
from random import Random

from benchmarks.kit.brains import require_brains
from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.orgs import require
from benchmarks.simulation.brain.checks import KINDS
from benchmarks.simulation.brain.killer import Killer
from benchmarks.simulation.brain.trials import simulation, slow_brain_wrecks
from benchmarks.simulation.report import CRASHES, figures
from benchmarks.simulation.trials import Tally
from benchmarks.simulation.wrecks import wrecks

SEED = 1  # the environment variable CRASH_SEED overrides this,
KILLS = 40  # and CRASH_KILLS this


def run(options: Options) -> Iterator[Figure]:
    require_brains()
    seed = int(os.environ.get("CRASH_SEED", SEED))
    tally = _simulate(options, seed)
    yield Figure("Steps: writes, syncs and other changes to the disk", tally.steps)
    for kind, count in tally.crashes.items():
        yield Figure(CRASHES[kind], count)
    yield Figure("Different recovered orgs, each run to the end", tally.finished)
    killer = Killer(1 if options.quick else int(os.environ.get("CRASH_KILLS", KILLS)), Random(seed))
    while killer.left and not killer.problems:
        killer.see_through(options.folder)
    spread = killer.landed["brain"] and killer.landed["no brain"]
    require(spread or killer.problems or killer.landed.total() < KILLS, f"the kills were all alike: {killer.landed}")
    yield Figure("Real kills", killer.landed.total())
    yield Figure("  while the brain ran", killer.landed["brain"])
    yield Figure("  that cut off a model call", killer.cut_off)
    yield Figure("  orgs, each run to the end", killer.orgs)
    yield from figures([*tally.problems, *killer.problems], KINDS)


def _simulate(options: Options, seed: int) -> Tally:
    """The environment variable CRASH_STEPS limits the crashes to that many steps."""
    with simulation(options.folder) as trial:
        trial.record()
        sample = int(os.environ.get("CRASH_STEPS", 0))
        wanted_steps = Random(seed).sample(range(1, len(trial.steps)), sample) if sample else None
        if options.quick:
            wanted_steps = [len(trial.steps) * 9 // 10]
        for wreck in wrecks(trial.steps, seed, wanted_steps):
            trial.survive(wreck)
        if not options.quick:
            for wreck in slow_brain_wrecks(trial.steps).values():
                trial.survive(wreck)
        return trial.tally
