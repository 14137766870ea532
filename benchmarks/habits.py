"""A busy org and a person's habits: paused saves, renames, copies, reverts, branch switches and clock jumps."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import get_args

from benchmarks.kit.figures import Figure, Options
from benchmarks.simulation.checks import Problem
from benchmarks.simulation.habits.stories import FAMILIES, HABITS, Story
from benchmarks.simulation.report import figures, require_extras
from benchmarks.simulation.scene import Capped
from benchmarks.simulation.trials import simulation

SEEDS = "1,2"  # the environment variable HABIT_SEEDS overrides these
CAPS: tuple[Capped, ...] = get_args(Capped)
Problems = list[tuple[str, Problem]]


def run(options: Options) -> Iterator[Figure]:
    require_extras()
    seeds = [1] if options.quick else [int(seed) for seed in os.environ.get("HABIT_SEEDS", SEEDS).split(",")]
    problems: Problems = []
    stories = [story for seed in seeds for story in _one_seed(options.folder, options.quick, seed, problems)]
    played = Counter(story.habit.name for story in stories if story.played)
    yield Figure("Seeds", len(seeds))
    yield Figure("Kills, each with one habit and run to the end", len(stories))
    for name, family in FAMILIES.items():
        yield Figure(name, sum(played[habit.name] for habit in family))
    yield Figure("Not played: git refused, or the moment had passed", len(stories) - played.total())
    yield from figures(problems)


def _one_seed(folder: Path, quick: bool, seed: int, problems: Problems) -> Iterator[Story]:
    """Play each habit once while the org is down and once while it runs. Each kind of cap needs its own recording."""
    random = Random(seed)
    plan = [(habit, down, habit.capped or random.choice(CAPS)) for habit in HABITS.values() for down in (True, False)]
    if quick:
        plan = plan[:1]
    for capped in dict.fromkeys(cap for _, _, cap in plan):
        with simulation(folder / f"{seed}-{capped}", seed, capped) as trial:
            trial.record()
            where = f"seed {seed}, cap on the {capped}"
            problems += [(f"{where}, {when}", problem) for when, problem in trial.tally.problems]
            for story in (Story(trial, habit, down) for habit, down, cap in plan if cap == capped):
                problems += [(f"{where}, {story}", problem) for problem in story.play()]
                yield story
