"""What the crash benchmarks need and print."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec

import click

from benchmarks.kit.figures import Figure, Skipped
from benchmarks.simulation.checks import KINDS, Problem

MOST_SHOWN = 10  # of each kind
CRASHES = {
    "kill": "Kills after a step",
    "torn": "Kills in the middle of a step",
    "power": "Power cuts",
    "hole": "Power cuts that keep the end of a write and lose its start",
    "full": "Full disks",
}


def require_extras() -> None:
    if not find_spec("stripe"):
        raise Skipped("it needs the `stripe` extra.")


def figures(problems: Sequence[tuple[str, Problem]], kinds: Mapping[str, str] = KINDS) -> Iterator[Figure]:
    """A count for each kind of problem. The first few problems of each kind are also printed on stderr."""
    for kind, name in kinds.items():
        found = [f"    {when}: {text}" for when, (each, text) in problems if each == kind]
        yield Figure(name, len(found), at_most=0)
        for line in found[:MOST_SHOWN]:
            click.echo(line, err=True)
