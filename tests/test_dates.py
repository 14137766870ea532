from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from quorum.dates import parse_moment, parse_span

DAYS = ["2026-03-14", "2026/3/14", "14.03.2026", "14/03/2026", "3/14/2026", "14 March 2026", "14-Mar-2026"]


@pytest.mark.parametrize("text", [*DAYS, "Sat, March 14th, 2026", "2026年3月14日", "20260314"])
def test_a_day_as_people_spell_it(text):
    assert parse_moment(text, UTC) == datetime(2026, 3, 14, tzinfo=UTC)


@pytest.mark.parametrize("time", [" 21:30", " at 9:30 pm", "T20:30:00Z", " 20:30 UTC", " 15:30 -05:00", "t20:30z"])
def test_a_time_is_local_unless_it_names_an_offset(time):
    assert parse_moment(f"2026-03-14{time}", ZoneInfo("Europe/Berlin")) == datetime(2026, 3, 14, 20, 30, tzinfo=UTC)


@pytest.mark.parametrize("text", ["01/02/2026", "2026-02-30", "2026-03-14 25:00", "0001-01-01", "soon", ""])
def test_an_unclear_or_impossible_date_is_not_guessed_at(text):
    with pytest.raises(ValueError):
        parse_moment(text, UTC)


@pytest.mark.parametrize(("text", "minutes"), [("90m", 90), ("1h30m", 90), ("1.5 Hours", 90), ("2 days", 2880)])
def test_a_length_of_time(text, minutes):
    assert parse_span(text) == timedelta(minutes=minutes)


@pytest.mark.parametrize("text", ["", "5", "-1h", "3 months", "9999999999d"])
def test_anything_else_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match="like 30m"):
        parse_span(text)
