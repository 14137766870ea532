"""What the benchmarks of brains share: their needs, their processes, and a repository to work on."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.kit.figures import Skipped
from benchmarks.kit.orgs import require
from benchmarks.kit.processes import QUORUM, ROOT, environment, working_in
from quorum.extras import is_installed
from quorum.sandbox import bubblewrap

SMALL_AGENT = (sys.executable, "-IS", str(ROOT / "tests/standins/coding_agent.py"))


def require_brains() -> None:
    if not is_installed("acp"):
        raise Skipped("it needs the `brains` extra.")
    if reason := bubblewrap.why_not():
        raise Skipped(f"it needs the sandbox, and {reason}.")


def brain_table(name: str, command: Sequence[str]) -> str:
    program, *arguments = command
    return f"[brains.{name}]\ncommand = {json.dumps(program)}\nargs = {json.dumps(arguments)}\n"


@contextmanager
def running_org(root: Path, *options: str) -> Iterator["subprocess.Popen[bytes]"]:
    """`quorum run`, with its feed in a file, so that a long feed cannot hold it up."""
    command = [*QUORUM, "-C", str(root), "run", *options]
    with feed_file(root).open("a") as feed, subprocess.Popen(command, env=environment(), stderr=feed) as process:
        try:
            yield process
        finally:
            process.terminate()


def feed_file(root: Path) -> Path:
    return root.with_suffix(".log")


def wait_until(holds: Callable[[], object], root: Path, seconds: float = 180) -> None:
    """Void the benchmark if the org in `root` does not get that far."""
    deadline = time.monotonic() + seconds
    while not holds():
        require(time.monotonic() < deadline, f"the org got no further than: {feed_file(root).read_text()[-600:]}")
        time.sleep(0.02)


def brain_sandboxes(root: Path) -> list[int]:
    """The processes that hold a brain's sandbox. They mount its home."""
    found = []
    for pid in working_in(root):
        with suppress(OSError):
            line = Path(f"/proc/{pid}/cmdline").read_bytes()
            if b"bwrap" in line and b"/.quorum/brains/" in line:
                found.append(pid)
    return found


def new_repository(folder: Path) -> None:
    """A project whose test is `sh check.sh`."""
    folder.mkdir(parents=True)
    (folder / "check.sh").write_text("true\n")
    git(folder, "init", "-q", "-b", "main", "--template=")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Begin")


def git(folder: Path, *arguments: str) -> str:
    command = ["git", "-c", "user.name=Founder", "-c", "user.email=founder@example.com", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
