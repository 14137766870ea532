"""A program that stays running while Quorum talks to it: over its standard streams, and on one port."""

import asyncio
import json
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path

from quorum.sandbox import installed
from quorum.sandbox.installed import Installed
from quorum.store.files import MB

LONGEST_LINE = 32 * MB
KEPT_ERRORS = 100_000  # bytes, from the end of its standard error
EXIT_SECONDS = 1  # for it to save its state and leave, once its input is closed


@cache
def python_running(script: Path) -> Installed:
    """The command line that runs one of Quorum's self-contained scripts in a sandbox."""
    return installed.find([os.path.realpath(sys.executable), "-I", "-S", "-c", script.read_text("utf-8")], "")


def launcher() -> Installed:
    """The command line of launcher.py, less its one argument."""
    return python_running(Path(__file__).with_name("launcher.py"))


class LongLived:
    """A started launcher. Call `listener`, and then `run`."""

    def __init__(self, process: asyncio.subprocess.Process, control: socket.socket) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.pid = process.pid
        self.input = process.stdin
        self.output = process.stdout
        self._process = process
        self._control = control
        self._errors = bytearray()
        self._reading_errors = asyncio.create_task(self._read_errors(process.stderr))

    async def listener(self) -> socket.socket:
        """The socket that takes the program's connections. Raises `ConnectionError` if the launcher has died."""
        loop = asyncio.get_running_loop()
        readable = asyncio.Event()
        loop.add_reader(self._control, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(self._control)
        _, descriptors, _, _ = socket.recv_fds(self._control, 1, 1)
        if not descriptors:
            raise ConnectionError("the sandbox did not start")
        listener = socket.socket(fileno=descriptors[0])
        listener.set_inheritable(False)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    async def run(self, words: Sequence[str], environment: Mapping[str, str]) -> None:
        line = json.dumps([list(words), dict(environment)]).encode() + b"\n"
        await asyncio.get_running_loop().sock_sendall(self._control, line)

    @property
    def status(self) -> int | None:
        """Its exit status, or None while it runs."""
        return self._process.returncode

    def errors(self) -> str:
        """The end of its standard error, from the start of a line, so that no secret is cut in two."""
        whole_lines = self._errors.partition(b"\n")[2] if len(self._errors) == KEPT_ERRORS else self._errors
        return whole_lines.decode(errors="replace")

    async def stop(self) -> None:
        """End the program and all that it started."""
        try:
            self.input.close()
            await self._wait(EXIT_SECONDS)
        finally:
            self._control.close()  # at which the launcher kills them
        await self._wait(EXIT_SECONDS)
        if self.status is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        with suppress(TimeoutError):
            async with asyncio.timeout(EXIT_SECONDS):
                while await self.output.read(MB):  # its pipes are released once they are read to the end
                    pass
                await self._reading_errors
                await self._process.wait()
        self._reading_errors.cancel()

    async def _wait(self, seconds: float) -> None:
        """`Process.wait` also waits until the pipes have been read to their end."""
        for _ in range(int(seconds / 0.02)):
            if self.status is not None:
                return
            await asyncio.sleep(0.02)

    async def _read_errors(self, stream: asyncio.StreamReader) -> None:
        while data := await stream.read(MB):
            self._errors += data
            del self._errors[:-KEPT_ERRORS]


@asynccontextmanager
async def started(sandbox: Sequence[str], cwd: Path) -> AsyncIterator[LongLived]:
    """Start the launcher behind the command line `sandbox`, which may be empty."""
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    with ours:
        with theirs:
            process = await asyncio.create_subprocess_exec(
                *sandbox,
                *launcher().words,
                str(theirs.fileno()),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                cwd=cwd,
                env={},
                start_new_session=True,
                limit=LONGEST_LINE,
            )
        program = LongLived(process, ours)
        try:
            yield program
        finally:
            await program.stop()
