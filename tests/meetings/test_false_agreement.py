"""Speeches that look like agreement and are not. A doubt costs a ballot, and never a wrong decision."""

import pytest

from quorum.meetings.closing_lines import backs, says_more
from quorum.testing import answers
from tests.meetings.panels import SPEAKERS, Unscripted, each, meet, purposes, votes

OPTIONS = ["approve", "revise", "reject"]


def reply(position, backed="ceo"):
    return f"Position: {position}\nBacks: {backed}\nMore: no"


def opening(position):
    return f"Position: {position}\nMore: yes"


@pytest.mark.parametrize(
    "lines",
    [
        "- Backs: reject\n- More: no",
        '"Backs: reject"\n"More: no"',
        "```\nBacks: reject\nMore: no\n```",
        "Backs: reject. More: no",
        "  **Backs:** reject\r\n  **More:** No.\r\n",
        "### Backs\u00a0: reject\n### More\u00a0: no",
    ],
)
def test_closing_lines_are_read_however_they_are_dressed(lines):
    speech = f"Position: No.\n{lines}"
    assert (backs(speech), says_more(speech)) == ("reject", False)


@pytest.mark.parametrize(
    "second",
    [
        "Position: unchanged\nIt is exploitable after all.\n- Backs: reject\n- More: no",
        "Good point about the injection. I now vote reject.",
        "Position: No change this risky should be merged; reject.",
        "Position: Approve. Actually no: reject, it has an injection.",
        "Position: Reject: it has an injection.\nBacks: approve\nMore: no",
        "Position: unchanged\nOn second thoughts, reject.",
    ],
)
def test_a_gate_fails_when_its_speakers_turn_against_the_change(home, second):
    speech = each(**dict.fromkeys(SPEAKERS, ("Position: approve", second)))
    model = Unscripted(speech=speech, ballot=votes(**dict.fromkeys(SPEAKERS, "reject")))
    meeting = meet(home, model, options=OPTIONS, fail_on=["reject"])
    assert (meeting["decision"], meeting["failed"]) == ("reject", True)


def test_a_speaker_who_moves_and_backs_itself_holds_its_new_position(home):
    moved = reply("Use SQLite.")
    others = dict.fromkeys(SPEAKERS, (opening("Use SQLite."), moved))
    meeting = meet(home, Unscripted(speech=each(**others | {"ceo": [opening("Use Postgres."), moved]})))
    assert meeting["tally"] == {"Use SQLite.": 3}


@pytest.mark.parametrize(
    "dissent",
    [
        reply("Do not launch.", "security"),
        reply("Do not launch."),
        reply("No change to today's date; stay closed.", "new"),
        reply("Launch now.", "none"),
        "Position: Launch now. Mais seulement après l'audit.\nMore: no",
    ],
)
def test_one_dissenter_is_enough_for_a_ballot(home, dissent):
    agreeing = dict.fromkeys(SPEAKERS, (opening("Launch now."), reply("unchanged")))
    model = Unscripted(speech=each(**agreeing | {"security": [opening("Launch now."), dissent]}))
    assert not meet(home, model)["agreed_without_ballot"]
    assert purposes(model)["ballot"] == 3


@pytest.mark.parametrize(
    "positions",
    [
        ["Hire Dr. Adams.", "Hire Dr. Baker.", "Hire Dr. Clark."],
        ["Wir starten am 1. März.", "Wir starten am 1. Juni.", "Wir starten am 1. Oktober."],
    ],
)
def test_a_position_is_its_whole_line(home, positions):
    speeches = {id: [f"Position: {position}\nMore: no"] for id, position in zip(SPEAKERS, positions, strict=True)}
    assert not meet(home, Unscripted(speech=each(**speeches)))["agreed_without_ballot"]


@pytest.mark.parametrize(
    "second", ["Position: unchanged", "Position: inchangée\nMore: no", reply("unverändert", "none")]
)
def test_a_chair_who_lists_one_option_hides_no_dissent(home, second):
    openings = dict(zip(SPEAKERS, ["Use Postgres.", "Use Postgres.", "Use SQLite."], strict=True))
    speech = each(**{id: [f"Position: {position}", second] for id, position in openings.items()})
    meeting = meet(home, Unscripted(speech=speech, options=answers(options=["Use Postgres"])))
    assert (meeting["options"], meeting["agreed_without_ballot"]) == (["Use Postgres", "Use SQLite."], False)


def test_three_wordings_of_one_price_are_not_put_to_a_ballot(home):
    openings = dict(zip(SPEAKERS, ["Charge $75.", "$75 a year.", "Set it at $75."], strict=True))
    speech = each(**{id: [opening(position), reply("unchanged", id)] for id, position in openings.items()})
    assert meet(home, Unscripted(speech=speech, options=answers(options=["Charge $75"])))["tally"] == {"Charge $75": 3}


@pytest.mark.parametrize(
    ("line", "speeches"),
    [
        ("Fact 1: It is bankrupt.", 6),
        ("### Facts\n- It is bankrupt.", 6),
        ("Fakt: Er ist pleite.", 6),
        ("Fact: No change was tested.", 6),
        ("Facts: none.", 3),
    ],
)
def test_a_loosely_marked_fact_gets_its_round_of_replies(home, line, speeches):
    plain = dict.fromkeys(SPEAKERS, ("Position: Go.\nMore: no", reply("unchanged")))
    model = Unscripted(speech=each(**plain | {"cto": [f"Position: Go.\n{line}\nMore: no", reply("unchanged")]}))
    meet(home, model)
    assert purposes(model)["speech"] == speeches
