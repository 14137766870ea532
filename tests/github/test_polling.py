import asyncio
import socket
from datetime import timedelta
from itertools import pairwise

import pytest

from quorum.github import connection
from quorum.scheduler.notifications import notification_text
from tests.github.scenes import poll, propose
from tests.orgs import obliging
from tests.standins.github_api import Reply
from tests.tools.test_shell import sandboxed

pytestmark = sandboxed


@pytest.fixture
def task(home, github):
    task = propose(home)
    github.calls.clear()
    return task


def keep_running(home, github, polls, each=lambda number: None):
    """Run until GitHub has been asked for the pull request so many times. Returns when it was, and the events."""
    times = []
    events = []

    async def run():
        loop = asyncio.get_running_loop()
        enough = asyncio.Event()

        def after(call):
            if call.path == "/pulls/1":
                times.append(home.clock.now())
                each(len(times))
                if len(times) == polls:
                    loop.call_soon_threadsafe(enough.set)

        github.after = after
        with home.open() as org:
            running = asyncio.create_task(org.run_async(on_event=events.append))
            await asyncio.wait_for(enough.wait(), 60)
            org.stop()
            await running

    asyncio.run(run())
    return times[:polls], events


def gaps(times):
    return [round((later - earlier) / timedelta(seconds=1)) for earlier, later in pairwise(times)]


def test_a_run_until_idle_polls_once_and_logs_nothing(home, github, task):
    before = len(home.events())
    assert poll(home) == ""
    assert len(github.calls) == len({call.path for call in github.calls}) == 6
    assert len(home.events()) == before


def test_a_long_run_polls_on_time_quietly_and_for_free(home, github, task):
    github.set_up(home, 'poll_every = "5m"')
    times, events = keep_running(home, github, 4)
    assert gaps(times) == [300, 300, 300]
    assert {call.status for call in github.calls[6:]} == {304}
    assert [event.type for event in events].count("org.idle") == 1


def test_every_page_is_read(home, github, task):
    for number in range(230):
        github.comment(f"Noise {number}.", by="stranger")
    github.comment("Sign it.")
    assert "Sign it." in poll(home)


def test_a_page_after_an_unchanged_full_one_is_found(home, github, task):
    for _ in range(100):
        github.comment("+1")
    keep_running(home, github, 3, lambda number: number == 2 and github.comment("Sign it."))
    assert len(home.events("pull_request.feedback")) == 1


@pytest.mark.parametrize("left", [0, 3])
def test_the_primary_rate_limit_is_waited_out_across_restarts(home, github, task, left):
    github.comment("Sign it.")
    github.remaining = left
    started = home.clock.now()
    assert poll(home) == ""
    assert home.clock.now() - started < timedelta(minutes=2)
    home.clock.advance(minutes=50)
    assert poll(home) == ""
    assert len(github.calls) == max(left, 1)
    home.clock.advance(minutes=11)
    assert "Sign it." in poll(home)


@pytest.mark.parametrize(
    ("status", "headers", "expected"),
    [(429, {"retry-after": "700"}, [700, 700, 700]), (403, {}, [60, 120, 240])],
)
def test_a_secondary_rate_limit_is_waited_out(home, github, task, status, headers, expected):
    github.set_up(home, 'poll_every = "10s"')
    github.faults += [Reply({"message": "You have exceeded a secondary rate limit."}, status, headers)] * 3
    times, _ = keep_running(home, github, 4)
    assert gaps(times) == expected
    assert len(home.events("github.failed")) == 1


def test_an_outage_is_one_message_and_ever_longer_waits(home, github, task):
    odd = [Reply(b"<h1>Unicorn</h1>", 503), Reply(b"", 500), Reply(b"<h1>Log in</h1>"), Reply({"number": "one"})]
    github.faults += [*odd, Reply([]), Reply(b"", 502)]
    times, events = keep_running(home, github, 8)
    assert gaps(times) == [60, 120, 240, 480, 900, 900, 60]
    failed, recovered = [event for event in events if event.type.startswith("github")]
    assert "out of order (HTTP 503)" in notification_text(failed)
    assert recovered.type == "github.recovered"


def test_a_bad_token_is_logged_once_and_other_work_goes_on(home, github, task):
    home.cli("secret", "set", "GITHUB_TOKEN", input="an-expired-dummy")
    other = home.task("Think.")
    home.run()
    assert home.show(other)["status"] == "done"
    heard = []
    home.run(until_idle=True, on_event=heard.append)
    (failed,) = home.events("github.failed")
    assert "quorum secret set GITHUB_TOKEN" in failed["data"]["text"]
    assert [event.text for event in heard if event.type == "github.degraded"] == [failed["data"]["text"]]
    assert "does not accept the token" in " ".join(home.cli("doctor").output.split())
    github.set_up(home)
    home.run()
    assert len(home.events("github.recovered")) == 1


def test_a_server_that_never_answers_is_given_up_on(home, github, task, monkeypatch):
    monkeypatch.setattr(connection, "TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        home.configure(github.settings().replace(github.url, address))
        home.run()
    home.run()
    slow, gone = home.events("github.failed")
    assert f"{address} did not answer" in slow["data"]["text"]
    assert f"{address} cannot be reached" in gone["data"]["text"]


def test_a_repository_that_the_token_cannot_see_is_named(home, github):
    home.configure(github.settings().replace(github.name, "acme/other"))
    propose(home)
    propose(home, "Add another.")
    (failed,) = home.events("github.failed")
    assert "404: Not Found. Check that the token has access to acme/other" in failed["data"]["text"]


def test_one_refused_pull_request_holds_up_no_other(home, github, task):
    refusal = Reply({"message": "Validation Failed", "errors": [{"field": "base", "code": "invalid"}]}, 422)

    def refuse(call):
        if call.method == "POST":
            github.pulls.pop()
            return refusal
        return None

    github.after = refuse
    branch = home.show(propose(home, "Add another."))["branch"]
    github.comment("Sign it.")
    assert "Sign it." in poll(home)
    (failed,) = home.events("github.failed")
    assert f"{branch}: GitHub answered 422: Validation Failed: base is invalid." in failed["data"]["text"]


def test_a_task_that_is_reopened_during_a_poll_keeps_its_feedback_for_later(home, github, task):
    def reopen(call):
        if call.path.endswith("/status"):
            github.after = lambda call: None
            with home.open() as org:
                org.tasks.revise(task, "Date it.")

    github.comment("Sign it.")
    github.after = reopen
    first, second = home.run(obliging()).asked("task")
    assert "Sign it." not in first.messages[-1].text
    assert "Sign it." in second.messages[-1].text


def problems(home):
    with home.open() as org:
        return org.status()["problems"]


def test_status_names_a_missing_token_before_any_poll(home, github):
    assert problems(home) == []
    with home.open() as org:
        org.secrets.remove("GITHUB_TOKEN")
    (problem,) = problems(home)
    assert "quorum secret set GITHUB_TOKEN" in problem


def test_a_refused_token_is_a_problem_for_as_long_as_a_branch_waits(home, github, task):
    home.cli("secret", "set", "GITHUB_TOKEN", input="an-expired-dummy")
    home.run()
    (problem,) = problems(home)
    assert "does not accept the token" in problem
    home.cli("branches", "dismiss", task)
    assert problems(home) == []
    assert "does not accept the token" not in " ".join(home.cli("doctor").output.split())
