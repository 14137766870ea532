"""Every call knows the time, and a follow-up can be set by it."""

import pytest

from quorum.testing import Clock, calls, says
from tests.orgs import obliging
from tests.work.scenes import add_goal, asked, results, tasks

pytestmark = pytest.mark.usefixtures("uncommitted")

BERLIN = '[org]\nlead = "ceo"\ntimezone = "Europe/Berlin"\n'


def test_every_call_is_told_the_date_time_and_zone_outside_its_system_prompt(home):
    home.configure(f"{BERLIN}[work]")
    add_goal(home, debate=True)
    model = home.run()
    with home.open(model) as org:
        org.agent("cto").chat("Hello.")
    assert {"speech", "minutes", "plan", "task", "review", "outcome", "chat"} <= {r.purpose for r in model.requests}
    for request in model.requests:
        assert request.messages[0].text.count("Today is Monday 2026-01-05, and the time is 10:00 (Europe/Berlin).") == 1
        assert "Today is" not in "".join(request.system)


def test_a_resumed_task_is_told_the_new_date_and_how_long_it_waited(home):
    _, request = asked(home)
    home.clock.advance(days=9, hours=2)
    home.cli("requests", "answer", request, "Blue, please.")
    (resumed,) = home.run().requests
    told = "Today is Wednesday 2026-01-14, and the time is 11:00 (UTC). Your last step was 9 days ago."
    assert resumed.messages[-1].text.startswith(told)


def test_the_time_is_told_again_after_a_slow_step_and_the_history_is_left_as_it_was(home):
    home.task()

    def slow(request):
        home.clock.advance(hours=3)
        return calls("list_files")

    _, quick, late = home.run(obliging(calls("list_files"), slow, says("Done."))).requests
    assert late.messages[: len(quick.messages)] == quick.messages
    assert (quick.messages[-1].text, "the time is 12:00" in late.messages[-1].text) == ("", True)


@pytest.mark.parametrize(
    ("when", "due"),
    [
        ({"at": "2026-03-28 17:00"}, "2026-03-28T17:00:00+01:00"),
        ({"at": "2026-03-29T17:00"}, "2026-03-29T17:00:00+02:00"),
        ({"at": "March 30, 2026 at 5 pm"}, "2026-03-30T17:00:00+02:00"),
        ({"at": "2026-03-28T17:00Z"}, "2026-03-28T18:00:00+01:00"),
        ({"at": "5pm"}, "2026-03-28T17:00:00+01:00"),
        ({"at": "08:00"}, "2026-03-29T08:00:00+02:00"),
        ({"at": "2026-03-30"}, "2026-03-30T09:00:00+02:00"),
        ({"in_minutes": 24 * 60}, "2026-03-29T11:00:00+02:00"),
    ],
)
def test_a_follow_up_takes_a_local_time_across_a_change_of_the_clocks(home, when, due):
    home.clock = Clock("2026-03-28T09:00Z")
    home.configure(BERLIN)
    home.task()
    home.run(obliging(calls("schedule", text="Follow up.", **when)))
    assert [task["not_before"] for task in tasks(home) if task["not_before"]] == [due]


@pytest.mark.parametrize(
    ("when", "problem"),
    [
        ({}, "either"),
        ({"at": "17:00", "in_minutes": 10}, "either"),
        ({"at": "teatime"}, "Write it like"),
        ({"at": "25:00"}, "Write it like"),
        ({"at": "2026-01-04 17:00"}, "It is now 2026-01-05 09:00 UTC"),
        ({"at": "2031-01-04 17:00"}, "366 days"),
    ],
)
def test_a_time_that_is_unclear_or_out_of_range_schedules_nothing(home, when, problem):
    home.task()
    (told,) = results(home.run(obliging(calls("schedule", text="Follow up.", **when))))
    assert (problem in told, len(tasks(home))) == (True, 1)
