"""Running one process tree to its end, within limits on time, memory and output."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from quorum.sandbox.usage import limit_passed
from quorum.store.files import MB

MOST_OUTPUT = 2 * MB
CHECK_SECONDS = 0.1
# A helper waits on a pipe that only Quorum holds open, so the group dies even if Quorum is killed.
_DIE_WITH_PARENT = 'exec 3<&0; (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


@dataclass(frozen=True)
class Finished:
    """How a command ended, and what it printed."""

    status: int
    output: str  # stdout and stderr, as they came
    stopped: str = ""  # the limit that ended the command, if any did

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.stopped

    def report(self) -> str:
        ending = f"Stopped: {self.stopped}." if self.stopped else f"Exit status {self.status}."
        return f"{ending}\n{self.output}".rstrip()


class _Output(asyncio.SubprocessProtocol):
    """Keeps the start and the end of what is printed."""

    def __init__(self) -> None:
        self._start = bytearray()
        self._end = bytearray()
        self._count = 0
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._count += len(data)
        if len(self._start) < MOST_OUTPUT:
            self._start.extend(data)
        else:
            self._end.extend(data)
        del self._end[: -MOST_OUTPUT // 4]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def text(self) -> str:
        dropped = self._count - len(self._start) - len(self._end)
        if not dropped:
            return (self._start + self._end).decode(errors="replace")
        # Whole lines only, so that no secret is cut in two and escapes scrubbing.
        start = self._start.rpartition(b"\n")[0] or self._start[:-70_000]
        end = self._end.partition(b"\n")[2]
        notice = b"\n[About %d bytes of output were dropped here.]\n" % dropped
        return (start + notice + end).decode(errors="replace")


async def run(arguments: Sequence[str], cwd: Path, env: Mapping[str, str], seconds: float, memory_mb: int) -> Finished:
    transport, output = await asyncio.get_running_loop().subprocess_exec(
        _Output,
        "/bin/sh",
        "-c",
        _DIE_WITH_PARENT,
        "sh",
        *arguments,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=cwd,
        env=env,
        start_new_session=True,
    )
    try:
        async with asyncio.timeout(seconds):
            stopped = await _watch_limits(transport.get_pid(), output.exited, memory_mb)
    except TimeoutError:
        stopped = f"it ran for its limit of {seconds:g} seconds"
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(transport.get_pid(), signal.SIGKILL)
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.gather(output.exited.wait(), output.drained.wait()), 2)
        finally:
            transport.close()
    return Finished(transport.get_returncode() or 0, output.text(), stopped)


async def _watch_limits(pid: int, exited: asyncio.Event, memory_mb: int) -> str:
    while not exited.is_set():
        with suppress(TimeoutError):
            await asyncio.wait_for(exited.wait(), CHECK_SECONDS)
        if limit := await limit_passed(pid, memory_mb):
            return limit
    return ""
