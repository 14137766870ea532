"""The parent's handle on the worker process."""

import asyncio
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable

from quorum.models.contract import LastingFault
from quorum.models.local.weights import cached
from quorum.text import one_line

_QUIET_HUB = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
# By default llama.cpp's threads spin while they wait for each other, and one busy process beside them
# makes generation several times slower than it need be.
_SHORT_SPIN = {"GOMP_SPINCOUNT": "2000"}


class WorkerProcess:
    """One run of the worker. A process can be killed mid-download or mid-load, and a thread cannot."""

    def __init__(self, name: str, context: int) -> None:
        self.name = name
        self.context = context
        self.url = ""
        self.key = secrets.token_urlsafe(24)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `stop`
        self._process = subprocess.Popen(
            # -P: a file in the org's folder, which agents write to, must never be imported.
            [sys.executable, "-P", "-m", "quorum.models.local.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            env={**_SHORT_SPIN, **os.environ, **_QUIET_HUB},
            start_new_session=True,  # out of reach of the terminal's Ctrl-C
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    async def start(self, progress: Callable[[str], None]) -> None:
        """Relay the worker's progress until it listens."""
        assert self._process.stdin
        # The key goes by pipe because any user can read a command line.
        settings = {"name": self.name, "context": self.context, "key": self.key}
        self._process.stdin.write(json.dumps(settings).encode() + b"\n")
        reports = asyncio.StreamReader()
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reports), self._process.stdout
        )
        try:
            async for line in reports:
                kind, text = json.loads(line)
                if kind == "ready":
                    self.url = f"{text}/v1"
                    return
                if kind == "failed":
                    raise LastingFault(text)
                progress(text)
        finally:
            pipe.close()
        raise LastingFault(self._why_it_stopped())

    def stop(self) -> None:
        with self._process:  # leaving this closes the pipes and waits for the process
            self._process.kill()
        self._log.close()

    def _why_it_stopped(self) -> str:
        if self._log.closed:
            return f"{self.name} was closed while it was starting. Ask again to start it."
        self._log.seek(0)
        log = self._log.read(100_000).decode(errors="replace")
        lines = log.strip().splitlines() or ["it was killed"]
        cause = next((line for line in lines if "error" in line.lower()), lines[-1])
        cause = re.sub(r"^[\d.]+ E ", "", cause)  # llama.cpp's timestamp
        if "libgomp" in cause:
            return "llama.cpp needs the OpenMP library. Install it: libgomp1 on Debian, libgomp on Fedora."
        return (
            f"llama.cpp could not load {cached(self.name) or self.name} ({one_line(cause, 240)}). "
            "If the file is damaged, delete or replace it. "
            "If memory ran out, choose a smaller model or context."
        )
