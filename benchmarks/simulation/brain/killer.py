"""A brain's job under real `kill -9`s of `quorum run`."""

import signal
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from benchmarks.kit.brains import brain_sandboxes, feed_file, running_org
from benchmarks.simulation.brain import job
from benchmarks.simulation.brain.checks import Evidence
from benchmarks.simulation.brain.provider import Provider
from benchmarks.simulation.brain.trials import finish
from benchmarks.simulation.checks import Problem
from benchmarks.simulation.trials import failing_into
from quorum import Org

MOST_EVENTS = 10  # a kill comes after the process has logged at most this many events,
MOST_DELAY = 0.15  # and then at most this many seconds
MOST_RUNS = 60  # of one org
TIMEOUT = 120


@dataclass
class Killer:
    """Runs orgs as child processes, kills them at random moments, and collects the problems that follow."""

    left: int  # kills still to make
    random: Random
    orgs: int = 0
    landed: Counter[str] = field(default_factory=Counter)  # by what was running
    cut_off: int = 0  # model calls
    problems: list[tuple[str, Problem]] = field(default_factory=list)

    def see_through(self, folder: Path) -> None:
        """Start a new org again and again, until its job is done. After the last kill, it goes on in this process."""
        self.orgs += 1
        root = folder.resolve() / f"killed-{self.orgs}" / "org"
        provider = Provider(root)
        found = list[Problem]()
        with provider.serving(), failing_into(found):
            job.found(root, provider.url)
            self._kill_until_idle(root, provider.facts, found)
            found += finish(root, provider.facts)
        self.cut_off += len(Evidence(root, []).events("budget.orphaned"))
        output = feed_file(root).read_text(errors="replace")
        if "Traceback" in output:
            found.append(("stop", output[output.index("Traceback") :][:1500]))
        self.problems += [(f"org {self.orgs}", problem) for problem in found]

    def _kill_until_idle(self, root: Path, facts: list[object], found: list[Problem]) -> None:
        """Nothing opens the org after a kill, so the next child does the recovery itself."""
        for _ in range(MOST_RUNS):
            if not self.left:
                return
            status = self._run(root)
            found += Evidence(root, facts).processes()
            if status == -signal.SIGKILL:
                continue
            if status:
                found.append(("unfinished", f"exit status {status}: {feed_file(root).read_text()[-300:]}"))
                return
            with Org.open(root) as org:
                found += Evidence(root, facts).money(org)
                if not job.attend(org, facts):
                    return
        found.append(("unfinished", f"the job was not done after {MOST_RUNS} runs"))

    def _run(self, root: Path) -> int:
        """Run the org once, and return the exit status."""
        events = _events(root) + self.random.randint(1, MOST_EVENTS)
        delay = self.random.uniform(0, MOST_DELAY)
        deadline = time.monotonic() + TIMEOUT
        with running_org(root, "--until-idle") as process:
            try:
                while process.poll() is None and _events(root) < events:
                    if time.monotonic() > deadline:
                        raise TimeoutError(f"a run hung for {TIMEOUT} seconds")
                    time.sleep(0.005)
                time.sleep(delay)
                running = "brain" if brain_sandboxes(root) else "no brain"
            finally:
                process.kill()
        if process.returncode == -signal.SIGKILL:
            self.left -= 1
            self.landed[running] += 1
        return process.returncode


def _events(root: Path) -> int:
    return sum(path.read_bytes().count(b"\n") for path in root.glob("workspace/audit/*.jsonl"))
