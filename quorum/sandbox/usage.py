"""Measures the memory that a process and its descendants use: from /proc on Linux, and with `ps` elsewhere."""

import asyncio
import os
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from quorum.store.files import MB

MOST_PROCESSES = 512
PS_SECONDS = 5


def measurable() -> bool:
    return _has_proc() or bool(_ps())


async def resident_bytes(pid: int) -> list[int]:
    """A figure for each process of the tree. Counting stops soon after `MOST_PROCESSES`."""
    if _has_proc():
        return [_bytes_in_proc(each) for each in _tree(pid, _children_in_proc)]
    return await asyncio.to_thread(_bytes_by_ps, pid)


async def limit_passed(pid: int, memory_mb: int) -> str:
    """The limit that a process and its descendants have passed, or ""."""
    sizes = await resident_bytes(pid)
    if len(sizes) > MOST_PROCESSES:
        return f"it started more than {MOST_PROCESSES} processes"
    return f"it used more than its {memory_mb} MB of memory" if sum(sizes) > memory_mb * MB else ""


def _tree(pid: int, children: Callable[[int], list[int]]) -> list[int]:
    found = [pid]
    for parent in found:
        found += children(parent)
        if len(found) > MOST_PROCESSES:
            break
    return found


def _has_proc() -> bool:
    return os.path.exists("/proc/self/task")


def _children_in_proc(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            children += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return children


def _bytes_in_proc(pid: int) -> int:
    try:
        lines = Path(f"/proc/{pid}/status").read_bytes().split(b"\n")
    except OSError:
        return 0
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith((b"RssAnon:", b"RssShmem:")))


def _ps() -> str | None:
    """Only the system's own: PATH may name a folder that an agent can write."""
    return shutil.which("ps", path="/bin:/usr/bin")


def _bytes_by_ps(pid: int) -> list[int]:
    children = defaultdict(list)
    sizes = {}
    for row in _ps_table().splitlines():
        with suppress(ValueError):
            process, parent, kilobytes = map(int, row.split())
            children[parent].append(process)
            sizes[process] = kilobytes * 1024
    return [sizes.get(each, 0) for each in _tree(pid, children.__getitem__)]


def _ps_table() -> bytes:
    if not (ps := _ps()):
        return b""
    command = [ps, "-A", "-o", "pid=", "-o", "ppid=", "-o", "rss="]
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=PS_SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired):
        return b""
