"""Child processes, and what they use."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.kit.figures import Skipped
from benchmarks.kit.orgs import require

ROOT = Path(__file__).parents[2]
QUORUM = (sys.executable, "-m", "quorum")


def environment() -> dict[str, str]:
    """A child's environment: no API key, proxy or tracing account, and bytecode cached as in a normal install."""
    ours = ("ANTHROPIC_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_", "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    kept = {name: value for name, value in kept.items() if "proxy" not in name.lower()}
    return kept | {"PYTHONPATH": str(ROOT)}


def median_seconds(rounds: int, *commands: list[str]) -> list[float]:
    """Each command's median time from launch to exit.

    The commands take turns, so that a busy machine slows all alike. The first round is not counted.
    """
    turns = [[_seconds(command) for command in commands] for _ in range(rounds + 1)]
    return [median(taken) for taken in zip(*turns[1:], strict=True)]


def _seconds(command: list[str]) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    require(not done.returncode, f"a command failed: {done.stderr[-300:]}")
    return time.perf_counter() - start


@contextmanager
def quorum_run(folder: Path, *options: str) -> Iterator["subprocess.Popen[str]"]:
    """`quorum run`, with its feed on `stderr`. It is stopped as a service manager would stop it."""
    command = [*QUORUM, "-C", str(folder), "run", *options]
    with subprocess.Popen(command, env=environment(), text=True, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate()


def _proc(*parts: int | str) -> Path:
    if not Path("/proc/self/stat").exists():
        raise Skipped("it reads /proc, so it needs Linux.")
    return Path("/proc", *map(str, parts))


def processor_seconds(pid: int) -> float:
    """The processor time of a process's threads, and of its children that have ended."""
    ticks = _proc(pid, "stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def machine_seconds() -> float:
    """The processor time that all processes have used since the machine started."""
    user, nice, system = map(int, _proc("stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int, *, peak: bool = False) -> float:
    """A process's resident memory, now or at its peak."""
    rows = dict(line.split(":", 1) for line in _proc(pid, "status").read_text().splitlines())
    return int(rows["VmHWM" if peak else "VmRSS"].split()[0]) * 1024 / 10**6


def open_files(pid: int) -> int:
    return len(list(_proc(pid, "fd").iterdir()))
