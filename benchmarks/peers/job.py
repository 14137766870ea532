"""What the peers share: the task, its one tool, and the line protocol by which they are timed."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

MODEL = "claude-sonnet-5-6"
KEY = "dummy-key-for-tests"
SYSTEM = "You are an operations analyst."


def task(number: int) -> str:
    return f"Write report number {number}."


def write_file(path: str, content: str) -> str:
    """Create or replace a file."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content)
    return f"Wrote {path}."


def serve(do: Callable[[int], object]) -> None:
    """For each line `FIRST COUNT` on standard input, do those tasks in turn and print the seconds they took."""
    for line in sys.stdin:
        first, count = map(int, line.split())
        start = time.perf_counter()
        for number in range(first, first + count):
            do(number)
        print(time.perf_counter() - start, flush=True)
