"""Timing searches against each other."""

import time
from collections.abc import Callable
from statistics import median

MILLISECONDS = "{:.1f} ms"


def interleaved(queries: list[str], *searches: Callable[[str], object]) -> list[float]:
    """Each search's median in milliseconds. The searches take turns, so that a busy machine slows all alike."""
    times: list[list[float]] = [[] for _ in searches]
    for query in queries:
        for search, taken in zip(searches, times, strict=True):
            start = time.perf_counter()
            search(query)
            taken.append((time.perf_counter() - start) * 1000)
    return [median(taken) for taken in times]
