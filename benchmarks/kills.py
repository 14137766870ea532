"""A busy org under real `kill -9`s of `quorum run`, through the Anthropic SDK and a stand-in on loopback."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from random import Random

import quorum
from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.orgs import require
from benchmarks.simulation import scene
from benchmarks.simulation.checks import Evidence, Problem
from benchmarks.simulation.person import Person
from benchmarks.simulation.report import figures, require_extras
from benchmarks.simulation.world import Asked, Did, World
from quorum import Org

KILLS = 200
MOST_CALLS = 8  # a kill comes after at most this many model calls of the process,
MOST_DELAY = 0.06  # and then at most this many seconds
TIMEOUT = 120


@dataclass
class Killer:
    """Runs orgs as child processes, kills them at random moments, and collects the problems that follow."""

    left: int  # kills still to make
    random: Random
    quick: bool = False  # after the last kill, go on in this process, which has loaded the SDKs already
    landed: Counter[str] = field(default_factory=Counter)  # by the purpose of the last model call
    problems: list[tuple[str, Problem]] = field(default_factory=list)

    def see_through(self, root: Path, world: World) -> None:
        """Start the org again and again, until it has done all its work."""
        scene.found(root, world.provider_url, world.stripe_url, timed=False)
        person = Person(root, world)
        found = list[Problem]()
        with Org.open(root) as org:
            person.begin(org)
        person.come_back()
        while True:
            done = len(world.all(Did))
            status = self._run(root, world, person, found)
            if status == -signal.SIGKILL:
                found += Evidence(root, world).before_recovery()
            elif status:
                found.append(("unfinished", f"exit status {status}: {_log(root).read_text()[-300:]}"))
                break
            else:
                with Org.open(root) as org:
                    found += Evidence(root, world).after_recovery()
                    person.attend(org)
                # If the operator acted after the run's last model call, the run may have missed that, so run again.
                if len(world.all(Did)) == done or not isinstance(world.facts[-1], Did):
                    break
        with Org.open(root) as org:
            found += Evidence(root, world).at_the_end(org)
        output = _log(root).read_text()
        if "Traceback" in output:
            found.append(("stop", output[output.index("Traceback") :][:600]))
        self.problems += [(f"org {world.seed}", problem) for problem in found]

    def _run(self, root: Path, world: World, person: Person, found: list[Problem]) -> int:
        """Run the org once, and return the exit status.

        Nothing else opens the org until the child has called the model, so the child does the recovery itself.
        """
        if self.quick and not self.left:
            with Org.open(root) as org:
                org.run(until_idle=True)
            return 0
        calls = self.random.randint(1, MOST_CALLS)
        earlier = len(world.all(Asked))
        delay = self.random.uniform(0, MOST_DELAY)
        deadline = time.time() + TIMEOUT
        attended = 0
        command = [sys.executable, "-m", "quorum", "-C", str(root), "run", "--until-idle"]
        environment = os.environ | {"PYTHONPATH": str(Path(quorum.__file__).parents[1])}
        with _log(root).open("a") as log, subprocess.Popen(command, stderr=log, env=environment) as process:
            try:
                while process.poll() is None and time.time() < deadline:
                    made = len(world.all(Asked)) - earlier
                    if self.left and made >= calls:
                        time.sleep(delay)
                        break
                    if made:
                        asked = len(list(root.glob("workspace/requests/*.md")))
                        if attended < asked:
                            with Org.open(root) as org:
                                person.attend(org)
                            attended = asked
                    time.sleep(0.002)
            finally:
                process.kill()
        if time.time() >= deadline:
            found.append(("unfinished", f"a run hung for {TIMEOUT} seconds"))
            return 1
        if process.returncode == -signal.SIGKILL:
            self.left -= 1
            purpose = world.all(Asked)[-1].question.split()[0]
            self.landed[purpose] += 1
        return process.returncode


def _log(root: Path) -> Path:
    return root.with_suffix(".log")


def run(options: Options) -> Iterator[Figure]:
    require_extras()
    killer = Killer(1 if options.quick else KILLS, Random(0), options.quick)
    calls = 0
    orphans = 0
    for orgs in count(1):
        root = options.folder.resolve() / f"org-{orgs}"
        world = World(orgs, None, fault_rate=0) if options.quick else World(orgs, None)
        with world.serving():
            killer.see_through(root, world)
        calls += len(world.all(Asked))
        orphans += sum(event["type"] == "budget.orphaned" for event in Evidence(root, world).events)
        if not killer.left or orgs > KILLS:
            break
    require(not killer.left, "the org finished before it could be killed")
    spread = orphans and {"task", "speech", "summary"} <= killer.landed.keys()
    require(spread or options.quick, f"the kills missed some kinds of work: {dict(killer.landed)}")
    yield Figure("Kills, each after a model call of that run", killer.landed.total())
    yield Figure("  after a call in a task", killer.landed["task"])
    yield Figure("  after a call for a meeting, plan, review or summary", killer.landed.total() - killer.landed["task"])
    yield Figure("Orgs, each run to the end", orgs)
    yield Figure("Model calls", calls)
    yield Figure("  cut off by a kill, and counted in full", orphans)
    yield from figures(killer.problems)
