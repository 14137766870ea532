"""Scanning logs in a process of its own, so that a large log holds up neither the org nor its stop."""

import asyncio
import os
import pickle
import sys
import threading
from dataclasses import dataclass
from datetime import datetime, tzinfo
from pathlib import Path

from quorum.errors import ToolError
from quorum.sources import logfiles
from quorum.sources.groups import LogQuery, ScanResult
from quorum.sources.scan import scan
from quorum.sources.timestamps import Timestamps
from quorum.store.secrets import SecretStore
from quorum.text import one_line


@dataclass(frozen=True)
class ScanRequest:
    """Everything that the worker process needs for one scan of log files. The parent sends it pickled."""

    root: Path
    patterns: tuple[str, ...]
    question: LogQuery
    zone: tzinfo
    now: datetime
    secrets: SecretStore
    encoding: str = ""

    def run(self) -> ScanResult:
        try:
            paths = logfiles.find(self.root, self.patterns)
        except OSError as error:
            raise ToolError(f"{error.filename} cannot be read: {error.strerror}.") from None
        if not paths:
            raise ToolError(f"no file matches {', '.join(self.patterns)}. The operator sets this in quorum.toml.")
        return scan(paths, self.question, Timestamps(self.zone, self.now), self.secrets, self.encoding)


async def read_logs(order: ScanRequest) -> ScanResult:
    pipe = asyncio.subprocess.PIPE
    # -P keeps the current folder, where agents may have written, from supplying a module.
    command = (sys.executable, "-P", "-c", f"from {__name__} import serve; serve()")
    import_paths = [*sys.path, str(Path(__file__).parents[2])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, import_paths))}
    worker = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
    )
    assert worker.stdin and worker.stdout and worker.stderr
    try:
        worker.stdin.write(pickle.dumps(order))
        answer, stderr = await asyncio.gather(worker.stdout.read(), worker.stderr.read())
    finally:
        worker.stdin.close()
        status = await worker.wait()
    if status:
        scrubbed = order.secrets.withhold(stderr.decode(errors="replace"))
        last = scrubbed.strip().rpartition("\n")[2]
        raise ToolError(f"the log reader ended with status {status}. {one_line(last, 300)}")
    found: ScanResult | ToolError = pickle.loads(answer)
    if isinstance(found, ToolError):
        raise found
    return found


def serve() -> None:
    order: ScanRequest = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        sys.stdout.buffer.write(pickle.dumps(order.run()))
    except ToolError as error:
        sys.stdout.buffer.write(pickle.dumps(error))
    sys.stdout.buffer.flush()
    os._exit(0)


def _end_with_parent() -> None:
    """The pipe closes when the job is stopped, and also when the org is killed."""
    os.read(0, 1)
    os._exit(1)
