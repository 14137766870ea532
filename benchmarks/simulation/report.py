"""What both crash benchmarks need and print."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec

import click

from benchmarks.kit.figures import Figure, Skipped
from benchmarks.simulation.checks import KINDS, Problem

MOST_SHOWN = 10  # of each kind


def require_extras() -> None:
    if not find_spec("stripe"):
        raise Skipped("it needs the `stripe` extra.")


def figures(problems: Sequence[tuple[str, Problem]]) -> Iterator[Figure]:
    """A count for each kind of problem. The first few problems of each kind are also printed on stderr."""
    for kind, name in KINDS.items():
        found = [f"    {when}: {text}" for when, (each, text) in problems if each == kind]
        yield Figure(name, len(found), at_most=0)
        for line in found[:MOST_SHOWN]:
            click.echo(line, err=True)
