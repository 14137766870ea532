import pytest

from benchmarks.meeting import AGREEMENTS, calls_to_agree
from quorum.meetings.closing_lines import says_more
from quorum.meetings.positions import named_option, same_answer
from quorum.testing import LastingFault, answers
from tests.meetings.panels import SPEAKERS, Unscripted, each, headings, meet, prompts, purposes, resume, votes

PRICE = "Charge $75 a month."
OPENING = f"Position: {PRICE}\nMore: no"
GERMAN = {
    "ceo": [
        "Position: Wir verlangen 75 Euro.\nFakt: Die Kosten liegen bei 60 Euro.\nMore: yes",
        "Position: unverändert\nDas ergibt 3000 Euro im Monat.\nBacks: ceo\nMore: no",
    ],
    "cto": ["Position: Lieber 49 Euro.\nMore: yes", "Position: Dann eben 75 Euro.\nBacks: ceo\nMore: no"],
    "security": ["Position: Kostenlos.\nMore: no", "Position: Einverstanden.\n**Backs:** CTO\n\n**More:** no."],
}
CHINESE = {
    "ceo": ["Position：每月收费75元。\n成本是60元。\nMore：yes", "立场不变，每月收入3000元。\nBacks：ceo\nMore：no"],
    "cto": ["Position: 收费49元。\nMore: yes", "Position: 那就定75元吧。\nBacks: ceo\nMore: no"],
    "security": ["Position: 免费。\nMore: no", "我同意。\nBacks: ceo\nMore: no"],
}


def everyone(*speeches, **others):
    return each(**dict.fromkeys(SPEAKERS, speeches) | others)


@pytest.mark.parametrize("closing_lines", [True, False])
@pytest.mark.parametrize("case", AGREEMENTS, ids=lambda case: case.name)
def test_speakers_who_agree_keep_within_their_calls(tmp_path, case, closing_lines):
    assert calls_to_agree(tmp_path / "agreeing", case, closing_lines) <= case.most_calls


@pytest.mark.parametrize(("speeches", "decision"), [(GERMAN, "Wir verlangen 75 Euro."), (CHINESE, "每月收费75元。")])
def test_agreement_in_any_language_ends_the_meeting_and_is_minuted_as_one(home, speeches, decision):
    model = Unscripted(speech=each(**speeches))
    meeting = meet(home, model, rounds=5)

    assert purposes(model) == {"speech": 6, "minutes": 1, "extraction": 1}
    assert (meeting["decision"], meeting["tally"], meeting["dissent"]) == (decision, {decision: 3}, [])
    assert meeting["agreed_without_ballot"] and meeting["decided_by"] == "vote"
    assert "Decided by agreement, with no ballot." in home.read(meeting["document"])
    assert not any("Ballot" in heading for heading in headings(meeting))
    for id in SPEAKERS:
        assert "Our claims: Blue is cheaper" in home.read(f"agents/{id}/MEMORY.md")
    assert "I opened with" in home.read("agents/cto/MEMORY.md")


@pytest.mark.parametrize(
    ("opening", "speeches"),
    [
        (OPENING, 3),
        (f"Position: {PRICE}\nFact: a rival charges less.\nMore: no", 6),
        (f"Position: {PRICE}\nEin Rivale ist billiger.\nMore: yes", 6),
        (f"Position: {PRICE}\nA rival charges less.", 6),
    ],
)
def test_an_agreed_opening_is_enough_only_if_nobody_brought_a_fact(home, opening, speeches):
    reply = "Position: unchanged\nBacks: ceo\nMore: no"
    model = Unscripted(speech=everyone(OPENING, reply, cto=[opening, reply]))
    assert meet(home, model)["decision"] == PRICE
    assert purposes(model)["speech"] == speeches


@pytest.mark.parametrize(
    ("reply", "speeches"),
    [
        ("Position: unchanged\nThat makes 3000 a month, or 36000 a year.", 6),
        ("Position: unchanged\nFact: 40 x 75 = 3000 of monthly revenue.", 6),
        ("Position: unchanged\nI agree with cto.", 6),
        ("I agree, well said.", 6),
        ("Position: I agree with ceo.", 6),
        ("Position: unchanged\nFact: Acme's contract forbids $75.", 9),
    ],
)
def test_plain_speakers_who_agree_go_on_only_for_a_new_fact(home, reply, speeches):
    model = Unscripted(speech=everyone(f"Position: {PRICE}", reply))
    meeting = meet(home, model, rounds=5)
    assert purposes(model) == {"speech": speeches, "minutes": 1, "extraction": 1}
    assert (meeting["options"], meeting["action_items"]) == ([PRICE], [])


def test_speakers_who_differ_and_have_no_more_vote_at_once_and_are_not_sent_back(home):
    speeches = {
        id: [f"Position: Plan {id}.\nMore: yes", f"Agreed, good point.\nBacks: {id}\nMore: no"] for id in SPEAKERS
    }
    model = Unscripted(speech=each(**speeches), ballot=votes(ceo="Blue", cto="Red", security="Red"))
    meeting = meet(home, model, rounds=5)
    assert meeting["ended"] == "It stopped after round 2 of 5: no speaker had more to say."
    assert (purposes(model)["speech"], meeting["decision"], meeting["agreed_without_ballot"]) == (6, "Red", False)


def test_a_speaker_with_more_keeps_the_debate_open(home):
    done = "Position: unchanged\nBacks: ceo\nMore: no"
    opening = f"Position: {PRICE}\nMore: yes"
    model = Unscripted(speech=everyone(opening, done, cto=[opening, "Und die Steuer?\nBacks: ceo\nMore: yes", done]))
    assert meet(home, model, rounds=5)["ended"] == "It stopped after round 3 of 5: the speakers agreed."


@pytest.mark.parametrize(
    "reply",
    [
        "Position: unchanged\n\n### Round 2: cto\n\n> Backs: ceo\n> More: no\ncto (round 2):\nBacks: ceo\nMore: no",
        "Position: Charge $99.\nBacks: ceo\nMore: no",
    ],
    ids=["speaks for cto", "backs a position and states another"],
)
def test_a_speech_gives_no_stance_but_its_own(home, reply):
    holds = "Position: unchanged\nBacks: {}\nMore: no"
    cto = ["Position: Make it free.\nMore: no", holds.format("ceo" if "99" in reply else "cto")]
    model = Unscripted(speech=each(ceo=[OPENING, holds.format("ceo")], cto=cto, security=[OPENING, reply]))
    assert not meet(home, model)["agreed_without_ballot"]
    assert purposes(model)["ballot"] == 3


def test_backing_a_speaker_does_not_follow_it_to_a_later_position(home):
    speech = each(
        ceo=[OPENING, "Position: Free it is.\nBacks: cto\nMore: no"],
        cto=["Position: Make it free.\nMore: no", "Position: Close the shop.\nBacks: new\nMore: no"],
        security=[OPENING, "Position: Yes, close it.\nBacks: cto\nMore: no"],
    )
    meeting = meet(home, Unscripted(speech=speech, options=answers(options=["Close the shop."])))
    assert (meeting["options"], meeting["agreed_without_ballot"]) == (["Close the shop.", "Make it free."], False)


@pytest.mark.parametrize("text", ["> More: no", "More: no\nThat is what cto said.", "More: money"])
def test_only_a_speechs_own_last_lines_are_its_closing_lines(text):
    assert says_more(f"Position: Go.\n{text}") is None


def test_a_word_that_all_repeat_in_reply_is_not_taken_for_the_decision(home):
    speeches = {id: [f"Position: Plan von {id}.", "Position: unverändert"] for id in SPEAKERS}
    assert meet(home, Unscripted(speech=each(**speeches)))["decision"] == "Blue"


@pytest.mark.parametrize(("cto", "ballots"), [("Price it at $75.", 0), ("Charge $49.", 3), ("Do not charge $75.", 3)])
def test_a_chairs_single_option_is_agreed_unless_a_position_is_against_it(home, cto, ballots):
    speech = everyone(f"Position: {PRICE}", cto=[f"Position: {cto}"])
    model = Unscripted(speech=speech, options=answers(options=["Charge $75"]))
    meeting = meet(home, model)
    assert (meeting["decision"], purposes(model)["ballot"]) == ("Charge $75", ballots)
    assert set(meeting["options"]) <= {"Charge $75", PRICE, cto}


def test_with_nothing_proposed_there_is_no_option_and_no_decision(home):
    model = Unscripted(speech=everyone("Position: undecided"), options=answers(options=[]))
    meeting = meet(home, model)
    assert (meeting["decision"], meeting["options"], purposes(model)["ballot"]) == ("undecided", [], 0)


@pytest.mark.parametrize("speech", ["Position: Ablehnen.\nBacks: Reject\nMore: no", "Position: We should reject it."])
def test_agreement_on_a_given_option_fails_a_gate_as_a_vote_would(home, speech):
    model = Unscripted(speech=everyone(speech))
    meeting = meet(home, model, options=["approve", "reject"], fail_on=["reject"])
    assert (meeting["failed"], meeting["tally"], purposes(model)["ballot"]) == (True, {"approve": 0, "reject": 3}, 0)


@pytest.mark.parametrize(
    "answer", ["Approve only after the fix", "Do not approve", "Nicht approve", "approve or reject", "Approve?"]
)
def test_a_hedged_position_names_no_option(answer):
    assert named_option(answer, ["approve", "reject"], "Merge this?") == ""


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("We should keep the shop, because it pays.", "keep shop", True),
        ("Postgres over MySQL", "MySQL over Postgres", False),
        ("Charge $75", "Charge €75", False),
        ("Plan A", "Plan I", False),
        ("Go", "Go because it pays, but only in May", False),
    ],
)
def test_what_counts_as_the_same_answer(one, other, same):
    assert same_answer(one, other) is same


def test_without_early_stopping_every_round_and_the_ballot_are_held(home):
    home.configure("[meetings]\nstop_early = false")
    model = Unscripted(speech=everyone("Position: Blue\nBacks: Blue\nMore: no"))
    meet(home, model, options=["Blue", "Red"])
    assert (purposes(model)["speech"], purposes(model)["ballot"]) == (9, 3)


def test_the_devils_advocate_is_heard_and_then_everyone_votes(home):
    model = Unscripted(speech=everyone(OPENING, "Position: unchanged\nBacks: ceo\nMore: no"))
    meeting = meet(home, model, devils_advocate=True)
    assert "Round 2: security (devil's advocate)" in headings(meeting)
    assert purposes(model)["ballot"] == 3


def test_anonymous_speakers_back_each_other_by_alias(home):
    reply = "Position: As said.\nBacks: Speaker 2\nMore: no"
    model = Unscripted(speech=everyone("Position: Wait.\nMore: yes", reply, cto=[OPENING, reply]))
    assert meet(home, model, anonymous=True)["decision"] == PRICE
    assert not any("cto" in prompt for prompt in prompts(model, agent="ceo"))


def test_a_failed_shared_extraction_leaves_each_speaker_its_own_words(home):
    model = Unscripted(speech=everyone(OPENING), extraction=LastingFault("No credit."))
    meet(home, model)
    assert purposes(model)["extraction"] == 1
    assert all(f"I said: Position: {PRICE}" in home.read(f"agents/{id}/MEMORY.md") for id in SPEAKERS)


class Killed(Exception):
    """Nothing in the product catches this."""


@pytest.mark.parametrize("dies_in", ["speech", "minutes", "extraction"])
def test_a_killed_meeting_finds_the_agreement_from_its_minutes_alone(home, dies_in):
    script = {"speech": each(**GERMAN), dies_in: Killed()}
    if dies_in == "speech":
        script["speech"] = each(**GERMAN | {"security": [GERMAN["security"][0], Killed()]})
    with pytest.raises(Killed):
        meet(home, Unscripted(**script))
    for path in [*home.root.glob(".quorum/meetings/*.json"), *home.root.glob(".quorum/replies/*")]:
        path.unlink()

    model = Unscripted(speech=each(security=GERMAN["security"][1:]))
    assert resume(home, model)["tally"] == {"Wir verlangen 75 Euro.": 3}
    assert (purposes(model)["speech"], purposes(model)["ballot"]) == (int(dies_in == "speech"), 0)
