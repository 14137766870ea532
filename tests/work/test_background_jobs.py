import asyncio
import json
import shutil

import pytest

from quorum.scheduler import scheduler
from quorum.testing import calls, prompt_of, says
from quorum.tools import background
from quorum.tools.context import ToolContext
from quorum.tools.tool import JobResult, Tool
from quorum.work.background_jobs import MOST_PER_TASK, MOST_STARTS
from tests.orgs import obliging
from tests.work.scenes import results

pytestmark = pytest.mark.usefixtures("uncommitted")


def inbox_messages(home):
    return [path.read_text() for path in home.root.glob("agents/cto/inbox/job-*.md")]


class Fetch:
    """A background tool whose work a test chooses."""

    def __init__(self):
        self.tries, self.work, self.timeout = [], lambda: asyncio.sleep(0), 60

    def tools(self):
        def fetch(context: ToolContext) -> str:
            """Fetch it."""
            return "Started."

        async def job(context):
            self.tries.append((context.key, context.began))
            await self.work()
            return JobResult("It is 42.", source="oracle")

        return [Tool(fetch, background=job, timeout=self.timeout)]


@pytest.fixture
def fetch(monkeypatch):
    fetch = Fetch()
    monkeypatch.setattr(background, "tools", fetch.tools)
    monkeypatch.setattr(scheduler, "GRACE", 0)
    return fetch


def left_waiting(home):
    """A task whose turn has ended, and whose job has not begun."""
    with home.open(obliging(calls("fetch"), says("Waiting."))) as org:
        task = org.tell("cto", "Fetch it.")["id"]  # this runs the one task, and nothing else
    assert home.show(task)["status"] == "blocked"
    return task


def job_file(home):
    (file,) = (home.root / ".quorum/jobs").iterdir()
    return file


def test_after_a_restart_the_next_turn_starts_with_the_result(home, fetch):
    task = left_waiting(home)
    (request,) = home.run().asked("task")
    assert '<message from="oracle">\nIt is 42.' in request.messages[-1].text
    assert "It is 42." in home.read("agents/cto/MEMORY.md") and home.show(task)["status"] == "done"
    home.run()
    assert len(fetch.tries) == len(inbox_messages(home)) == 1


def test_orderly_stops_never_use_up_a_job(home, fetch):
    left_waiting(home)
    for _ in range(MOST_STARTS + 1):
        with home.open() as org:
            fetch.work = lambda: (org.stop(), asyncio.Event().wait())[1]
            org.run(until_idle=True)
        home.clock.advance(minutes=1)
    fetch.work = lambda: asyncio.sleep(0)
    home.run()
    assert len(fetch.tries) == MOST_STARTS + 2 and len(set(fetch.tries)) == 1 and "It is 42." in inbox_messages(home)[0]


def test_a_job_that_keeps_killing_the_process_is_given_up(home, fetch):
    left_waiting(home)
    job_file(home).write_text(json.dumps(json.loads(job_file(home).read_text()) | {"starts": MOST_STARTS}))
    home.run()
    assert "outcome is unknown" in inbox_messages(home)[0] and not fetch.tries


def test_a_crash_and_a_timeout_arrive_as_failures(home, fetch):
    left_waiting(home)
    fetch.work = lambda: 1 / 0
    assert "fetch failed: ZeroDivisionError" in prompt_of(home.run().requests[-1])
    left_waiting(home)
    fetch.work, fetch.timeout = asyncio.Event().wait, 0
    assert "took longer than 0 seconds" in prompt_of(home.run().requests[-1])


def test_cancelling_the_task_drops_a_job_that_has_not_begun(home, fetch):
    home.cli("task", "cancel", left_waiting(home))
    home.run()
    assert home.events("job.dropped") and not fetch.tries


def test_a_withdrawn_tool_does_not_run(home, fetch):
    left_waiting(home)
    home.write("agents/cto/agent.yaml", "role: Engineer\ntools: {fetch: deny}\n")
    home.run()
    assert "no longer yours" in inbox_messages(home)[0] and not fetch.tries


@pytest.mark.parametrize("name", ["agent.yaml", "MEMORY.md"])
def test_a_job_waits_while_its_agents_file_is_damaged(home, fetch, name):
    left_waiting(home)
    home.write(f"agents/cto/{name}", "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n")
    home.run()
    assert not fetch.tries and not inbox_messages(home)
    home.write(f"agents/cto/{name}", "role: Engineer\n")
    home.run()
    assert "It is 42." in inbox_messages(home)[0]


def test_a_task_does_not_wait_for_ever_for_a_lost_job(home, fetch):
    task = left_waiting(home)
    shutil.rmtree(job_file(home).parent)
    assert "was lost" in prompt_of(home.run().requests[-1]) and home.show(task)["status"] == "done"


def test_a_task_has_only_so_many_jobs(home, fetch):
    with home.open(model := obliging(*(calls("fetch") for _ in range(MOST_PER_TASK + 1)))) as org:
        org.tell("cto", "Fetch it all.")
    assert results(model).count("Started.") == MOST_PER_TASK and "jobs under way" in results(model)[-1]
