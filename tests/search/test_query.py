from datetime import date

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from quorum.search.dates import find_dates


@pytest.mark.parametrize(
    "noise", ['"', "AND OR NOT", "NEAR(a b)", "terms: ^x* -y", "\0", "\ud800", "31 February 2026", "x" * 100_000],
    ids=range(8),
)  # fmt: skip
def test_any_text_is_a_query(library, noise):
    library.write("otter", "heron")
    assert library.find(f"{noise} otter") == ["otter"]
    assert library.find(noise) == []


def test_an_empty_query_finds_nothing(library):
    library.write("otter")
    assert library.find("") == library.find(" \n") == library.find("otter", limit=0) == []


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text(st.characters(codec=None), max_size=30))
def test_a_note_is_found_by_its_own_text(library, text):
    library.write({"text": f"{text} otter", "source": text, "thread": text})
    assert len(library.find(f"{text} otter")) == 1


def test_the_telling_word_of_a_very_long_query_counts(library):
    library.write("The Zanzibar contract ends soon", "Lunch is at noon")
    filler = " ".join(f"w{number}" for number in range(8_000))
    assert library.find(f"{filler} about Zanzibar {filler}") == ["The Zanzibar contract ends soon"]


@pytest.mark.parametrize(
    ("note", "query"),
    [
        ("我们决定定价为每月九十九元", "定价"),
        ("我的猫很可爱", "猫"),
        ("部署到Kubernetes集群", "kubernetes"),
        ("東京でサーバーを移行した", "ｻｰﾊﾞｰ"),
        ("ลูกค้าต้องการส่วนลด", "ส่วนลด"),
        ("가격을 결정했다", "가격"),
        ("कीमत तय हुई", "कीमत"),
        ("Café in Łódź", "lodz"),
        ("Zurich office", "ZÜRICH"),
        ("Hauptstraße", "hauptstrasse"),
        ("Новая ЦЕНА", "цена"),
        ("She bought it", "buying"),
        ("The adoption agency", "adopted"),
        ("to be or not to be", "to be"),
        ("set max_steps", "steps"),
    ],
)
def test_spellings_and_scripts(library, note, query):
    library.write(note, "天气晴朗", "Lunch")
    assert library.find(query) == [note]


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("in May 2023", "2023-05-01", "2023-05-31"),
        ("on 3rd of May, 2023", "2023-05-03", "2023-05-03"),
        ("Feb 29, 2024", "2024-02-29", "2024-02-29"),
        ("2025-12-24", "2025-12-24", "2025-12-24"),
        ("last March", "2025-03-01", "2025-03-31"),
        ("last January", "2026-01-01", "2026-01-31"),
        ("during June", "2026-06-01", "2026-06-30"),
        ("in 2024", "2024-01-01", "2024-12-31"),
        ("last month", "2026-02-01", "2026-02-28"),
        ("last week", "2026-03-02", "2026-03-08"),
        ("last Friday", "2026-03-06", "2026-03-06"),
        ("yesterday", "2026-03-10", "2026-03-10"),
        ("two weeks ago", "2026-02-22", "2026-02-28"),
        ("the past 3 days", "2026-03-08", "2026-03-11"),
    ],
)
def test_date_expressions(text, first, last):
    spans, _ = find_dates(text, date(2026, 3, 11))
    assert [date.fromordinal(day).isoformat() for day in spans[-1]] == [first, last]


@pytest.mark.parametrize("text", ["we may march on", "port 2024", "2023-13-45", "30 February"])
def test_what_is_not_a_date(text):
    assert find_dates(text, date(2026, 3, 11)) == ([], text)
