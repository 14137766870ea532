"""What people do to an org's folder, and an org with money to lose."""

import os
import queue
import threading
import time
from contextlib import contextmanager

from quorum import Org, tool
from quorum.models.contract import Usage
from quorum.testing import Reply, calls, prompt_of, says

# Only output costs, at a cent for 1,000 tokens, so a task's call reserves eight cents.
PRICE = "[prices.scripted]\ninput = 0\noutput = 10\n"


def dear(request):
    return Reply("Done.", usage=Usage(output=request.max_tokens))


def spent(home):
    with home.open() as org:
        return org.cost()["total_usd"]


def verdict(home):
    with home.open() as org:
        return {"rewinds": []} | org.audit.verify()


def story(home, since=""):
    return home.git("log", "--reverse", "--format=%an: %s", f"{since}..HEAD" if since else "HEAD").splitlines()


def head(home):
    return home.git("rev-parse", "HEAD").strip()


def commit_of(home, task):
    return home.git("log", "-1", "--format=%H", f"--grep=^Quorum-Task: {task}$", "--author=cto").strip()


def three_steps(request):
    """Each task writes a document and a note that are named after its last word."""
    word = prompt_of(request).rpartition("Write about ")[2].split(".")[0]
    step = sum(bool(message.results) for message in request.messages)
    steps = [
        calls("write_file", path=f"workspace/docs/{word}.md", content=f"All about {word}.\n"),
        calls("remember", text=f"The {word} page exists"),
        says(f"The page on {word} is written."),
    ]
    return steps[min(step, 2)]


def finish(path):
    """Make a save look as if it ended long ago."""
    then = time.time() - 3600
    os.utime(path if path.exists() else path.parent, (then, then))


class Till:
    """A tool whose effect cannot be taken back, and runs of an org that has it."""

    def __init__(self, home):
        self.payments = []
        self._home = home
        home.write("agents/cto/agent.yaml", "role: Chief engineer\nreports_to: ceo\ntools: [pay]\n")

    def open(self, model):
        @tool
        def pay(amount: int) -> str:
            """Pay a supplier."""
            self.payments.append(amount)
            return "Paid."

        return Org.open(self._home.root, model=model, clock=self._home.clock, tools=[pay])

    def run(self, model):
        with self.open(model) as org:
            org.run(until_idle=True)


def pays_and_asks(request):
    steps = [calls("pay", amount=40), calls("request", kind="question", text="Which shelf?"), says("Shelved.")]
    return steps[min(sum(bool(message.results) for message in request.messages), 2)]


class Running:
    """A long-lived run on the real clock. `until` waits for an event."""

    def __init__(self, org):
        self.org = org
        self.seen = []
        self.error = None
        self._events = queue.Queue()
        self.thread = threading.Thread(target=self._run)

    def _run(self):
        try:
            self.org.run(on_event=self._events.put)
        except Exception as error:
            self.error = error

    def until(self, type):
        while True:
            self.seen.append(self._events.get(timeout=30))
            if self.seen[-1].type == type:
                return self.seen[-1]

    def until_it_waits_for(self, path):
        """Return once the org has come upon this unfinished save."""
        eventually(lambda: any(save.path == path for save in self.org._runtime.store.saves.under_way()))


def eventually(condition):
    """Wait for another thread to make `condition` true."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        threading.Event().wait(0.01)


@contextmanager
def running(home, model, **options):
    with Org.open(home.root, model=model, **options) as org:
        run = Running(org)
        run.thread.start()
        try:
            run.until("org.running")
            yield run
        finally:
            org.stop()
            run.thread.join()
