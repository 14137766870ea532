from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quorum.errors import DamagedFile
from quorum.settings.triggers import Trigger
from quorum.triggers.timetable import due, upcoming

BERLIN = ZoneInfo("Europe/Berlin")


def times(start, count, **when):
    trigger, found = Trigger(task="Go.", **when), []
    after = start = datetime.fromisoformat(start)
    for _ in range(count):
        after = upcoming(trigger, BERLIN, start, after)
        found.append(f"{after.astimezone(BERLIN):%d %H:%M%z}")
    return found


def test_nine_on_weekdays_stays_at_nine_when_the_clocks_change():
    assert times("2026-03-27T00:00Z", 2, cron="0 9 * * 1-5") == ["27 09:00+0100", "30 09:00+0200"]
    assert times("2026-10-23T00:00Z", 2, cron="0 9 * * mon-fri") == ["23 09:00+0200", "26 09:00+0100"]


def test_a_time_in_the_missing_hour_runs_when_it_ends_and_one_in_the_repeated_hour_runs_once():
    assert times("2026-03-28T12:00Z", 2, cron="15,30 2 * * *") == ["29 03:00+0200", "30 02:15+0200"]
    assert times("2026-10-24T12:00Z", 2, cron="30 2 * * *") == ["25 02:30+0200", "26 02:30+0100"]
    assert times("2026-10-25T02:10+01:00", 1, cron="30 2 * * *") == ["26 02:30+0100"]


def test_an_hourly_trigger_runs_in_both_passes_of_the_repeated_hour():
    expected = ["25 02:00+0200", "25 02:00+0100", "25 03:00+0100"]
    assert times("2026-10-25T01:00+02:00", 3, cron="@hourly") == expected
    assert times("2026-10-25T01:00+02:00", 3, every="1h") == expected


def test_every_day_keeps_its_time_of_day():
    assert times("2026-03-27T09:00+01:00", 2, every="day") == ["28 09:00+0100", "29 09:00+0200"]


@settings(derandomize=True, max_examples=80, deadline=None)
@given(
    when=st.sampled_from(
        [{"cron": c} for c in ("*/20 * * * *", "30 2 * * *", "0,30 1-3 * * *", "0 9 * * 1-5")]
        + [{"every": span} for span in ("50m", "1d")]
    ),
    eve=st.sampled_from(["2026-03-28T00:00Z", "2026-10-24T00:00Z"]),
    began=st.integers(0, 2000),
    slept=st.integers(0, 4000),
)
def test_what_is_due_is_the_last_of_the_times_that_were_missed(when, eve, began, slept):
    trigger, start = Trigger(task="Go.", **when), datetime.fromisoformat(eve) + timedelta(minutes=began)
    now, last = start + timedelta(minutes=slept), None
    while (following := upcoming(trigger, BERLIN, start, last or start)) <= now:
        last = following
    assert due(trigger, BERLIN, start, start, now) == last


def test_years_of_missed_minutes_are_one_run():
    start, now = datetime(2016, 1, 1, tzinfo=UTC), datetime(2026, 1, 1, 8, 5, 30, tzinfo=UTC)
    assert due(Trigger(task="Go.", cron="* * * * *"), BERLIN, start, start, now) == now.replace(second=0)


@pytest.mark.parametrize(
    "at", ["2026-03-02T09:30:00", "2026-03-02 08:30:00Z", '"2 March 2026 9:30 am"', '"02.03.2026 09:30"']
)
def test_at_takes_toml_dates_and_written_ones(home, at):
    home.configure(f'[org]\ntimezone = "Europe/Berlin"\n[triggers.launch]\nat = {at}\ntask = "Go."')
    with home.open() as org:
        assert org.triggers.list()[0]["next"] == "2026-03-02T09:30:00+01:00"


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ('task = "Go."', 'cron = "61 9 * * *"', "bad minute. Write minute, hour"),
        ('task = "Go."', 'cron = "0 0 9 * * *"', "wrong number of fields"),
        ('task = "Go."', 'cron = "0 9 30 2 *"', "bad day-of-month"),
        ('task = "Go."', 'every = "often"', "Write it like 30m"),
        ('task = "Go."', "every = 30", "Write it like 30m"),
        ('task = "Go."', 'every = "0s"', "out of range"),
        ('task = "Go."', 'at = "01/02/2026"', "not clearly a date"),
        ('task = "Go."', "at = 09:00:00", "has no date"),
        ('task = "Go."', 'watch = "in/**.pdf"', "inbox/**/*.pdf"),
        ('cron = "@daily"', 'every = "1h"', "cron and every both say when it fires. Keep one"),
        ('goal = "Go."\nevery = "1h"', 'task = "Go."', "goal and task both say"),
        ('goal = "Go."\nevery = "1h"', 'agent = "cto"', "planned by the lead"),
        ('task = "Go."\nevery = "1h"', 'panel = "board"', "only a meeting"),
        ("", "[triggers.other]", None),
    ],
)
def test_a_bad_trigger_names_its_file_line_and_remedy(home, first, second, words):
    home.configure(f"[triggers.bad]\n{first}\n{second}")
    with pytest.raises(DamagedFile) as raised:
        home.open()
    at_fault = home.read("quorum.toml").split("\n")[raised.value.line - 1]
    assert (raised.value.path.name, at_fault) == ("quorum.toml", second if words else "[triggers.bad]")
    assert (words or "nothing says when it fires. Add one of: cron") in raised.value.problem
