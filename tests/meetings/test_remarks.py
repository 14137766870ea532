"""The operator's remark is heard by every speaker before the decision, or refused."""

import itertools

import pytest

from quorum.errors import QuorumError
from quorum.testing import LastingFault, answers, says
from tests.meetings.panels import SPEAKERS, Unscripted, headings, meet, prompts, vote

REMARK = "Legal forbids a rewrite."
AGREES = "Position: Keep it whole.\nBacks: ceo\nMore: no"


def say(home):
    (path,) = home.root.glob("workspace/meetings/*.md")
    return home.cli("meetings", "say", path.stem, REMARK)


def remark_during(home, turn, text=AGREES):
    turns = itertools.count(1)

    def speech(request):
        number = next(turns)
        if number == turn:
            assert say(home).exit_code == 0
        return says(text.replace("More: no", "More: yes") if number <= 3 else text)

    return speech


@pytest.mark.parametrize("options", [["Keep it whole."], ["Keep it whole.", "Split it."]])
@pytest.mark.parametrize("rounds", [2, 4])
@pytest.mark.parametrize("turn", range(1, 7))
def test_a_remark_during_any_speech_reaches_every_speaker_though_they_agree(home, turn, rounds, options):
    model = Unscripted(speech=remark_during(home, turn), options=answers(options=options))
    assert meet(home, model, rounds=rounds)["decision"] == "Keep it whole."
    for id in SPEAKERS:
        assert any(REMARK in prompt for prompt in prompts(model, "speech", id) + prompts(model, "ballot", id)), id


def test_a_remark_stays_word_for_word_when_the_speeches_around_it_are_summarised(home):
    home.configure("[meetings]\ncompact_above = 100")
    model = Unscripted(speech=remark_during(home, 6, "Position: Keep it whole.\n" + "Many words. " * 60))
    meet(home, model, rounds=2)
    assert [REMARK in prompt for prompt in prompts(model, "ballot")] == [True] * 3


@pytest.mark.parametrize(
    ("purpose", "reply"),
    [
        ("options", answers(options=["Blue", "Red"])),
        ("ballot", vote("Blue")),
        ("minutes", answers(rationale="Cheaper.")),
        ("extraction", answers(claims=["Cheaper"], counter_arguments=[], still_open=[])),
    ],
)
def test_a_remark_after_the_debate_is_refused_and_leaves_no_trace(home, purpose, reply):
    results = []

    def step(request):
        results.append(say(home))
        return reply

    meeting = meet(home, Unscripted(**{purpose: step}), rounds=1)
    assert {(result.exit_code, result.stdout, "too late" in result.stderr) for result in results} == {(1, "", True)}
    assert not any("operator" in heading for heading in headings(meeting))
    assert REMARK not in home.read("agents/cto/MEMORY.md")


def test_minutes_with_a_ballot_and_no_reason_for_ending_refuse_a_remark_and_resume(home):
    def ballot(request):
        if request.agent != "ceo":
            raise LastingFault("No credit.")
        return vote("Blue")

    with pytest.raises(LastingFault):
        meet(
            home,
            Unscripted(ballot=ballot, minutes=LastingFault("No credit.")),
            rounds=1,
            speakers=SPEAKERS,
            fail_on=["undecided"],
        )
    (path,) = home.root.glob("workspace/meetings/*.md")
    path.write_text("".join(line for line in path.read_text().splitlines(True) if not line.startswith("ended:")))
    with home.open() as org:
        with pytest.raises(QuorumError, match="too late"):
            org.meetings.interject(path.stem, REMARK)
        assert org.meetings.resume(path.stem)["tally"] == {"Blue": 3, "Red": 0}
