"""Meetings on the local provider's small model, whose part a script plays."""

import pytest

from quorum import Org
from quorum.testing import prompt_of
from tests.meetings.panels import TOPIC, Unscripted, each, headings, meet, prompts, purposes, vote, votes
from tests.orgs import as_the_local_model

SPLIT = "We should split billing out."
KEEP = "We should keep it whole."
AUDIT = "We should audit it first."
SPEECHES = {
    "ceo": [f"Position: {SPLIT}", "One deploy blocks everyone."],
    "cto": [f"Position: {KEEP}", "Audits take months."],
    "security": [f"Position: {AUDIT}", "Card data would cross the network."],
}


@pytest.fixture
def local(monkeypatch):
    def make(**replies):
        ballot = votes(ceo=vote(SPLIT, "Billing changes most."), cto=KEEP, security=SPLIT)
        return as_the_local_model(Unscripted(**{"speech": each(**SPEECHES), "ballot": ballot} | replies), monkeypatch)

    return make


def meet_locally(home, **agenda):
    with Org.open(home.root, clock=home.clock) as org:
        return org.meetings.resume(org.meetings.call(TOPIC, **agenda)["id"])


def test_a_reply_is_shown_one_other_proposal_and_no_other_reply(home, local):
    model = local()
    meet_locally(home, rounds=3)

    said = [text.removeprefix("Position: ") for speeches in SPEECHES.values() for text in speeches]
    shown = [[text for text in said if text in prompt] for prompt in prompts(model)[3:]]
    assert shown == [[KEEP], [AUDIT], [SPLIT]]


def test_the_proposals_go_to_the_ballot_without_the_debate(home, local):
    model = local()
    meeting = meet_locally(home, rounds=3)

    assert meeting["tally"] == {SPLIT: 2, KEEP: 1, AUDIT: 0}
    assert not any("One deploy blocks everyone." in prompt for prompt in prompts(model, "ballot"))


def test_the_minutes_quote_the_speakers_and_say_what_was_left_out(home, local):
    model = local()
    meeting = meet_locally(home, rounds=3)

    assert purposes(model) == {"speech": 6, "ballot": 3}
    assert meeting["rationale"] == "ceo: Billing changes most."
    assert meeting["open_questions"] == ["Card data would cross the network."]
    minutes = home.read(f"workspace/meetings/{meeting['id']}.md")
    assert "It stopped after round 2 of 3" in minutes
    assert "too small to weigh objections or to write up a meeting" in minutes
    memory = home.read("agents/cto/MEMORY.md")
    assert f"Outcome: {SPLIT} (I voted: {KEEP})" in memory
    assert AUDIT not in home.read("agents/security/MEMORY.md")


def test_one_round_is_still_one_round(home, local):
    model = local()
    assert meet_locally(home, rounds=1)["decision"] == SPLIT
    assert purposes(model) == {"speech": 3, "ballot": 3}


def test_without_stopping_early_each_round_takes_another_proposal(home, local):
    home.configure("[meetings]\nstop_early = false")
    model = local()
    meet_locally(home, rounds=3)

    _, second, third = prompts(model, agent="ceo")
    assert [KEEP in second, AUDIT in second, KEEP in third, AUDIT in third] == [True, False, False, True]


def test_a_speaker_without_an_opening_is_not_objected_to(home, local):
    local(speech=each(**SPEECHES | {"cto": ["", f"Position: {KEEP}"]}))
    meeting = meet_locally(home, rounds=2)

    assert headings(meeting)[3:6] == ["Round 2: ceo (objection)", "Round 2: cto", "Round 2: security (objection)"]
    assert meeting["options"] == [SPLIT, KEEP, AUDIT]


def test_after_the_operators_remark_speakers_can_change_their_positions(home, local):
    local(speech=each(**{id: [speeches[0], "Position: We should wait."] for id, speeches in SPEECHES.items()}))
    with Org.open(home.root, clock=home.clock) as org:
        id = org.meetings.call(TOPIC, rounds=2)["id"]
        org.meetings.interject(id, "Nothing changes before June.")
        meeting = org.meetings.resume(id)
    assert meeting["decision"] == "We should wait."


def test_voters_on_given_options_are_shown_the_debate(home, local):
    model = local(ballot=votes(ceo="yes", cto="no", security="yes"))
    assert meet_locally(home, options=["yes", "no"])["decision"] == "yes"
    assert all(KEEP in prompt and "Audits take months." in prompt for prompt in prompts(model, "ballot"))


def test_an_anonymous_objection_names_no_speaker(home, local):
    model = local()
    meet_locally(home, anonymous=True)

    objection = model.asked("speech")[3]
    assert "Speaker 2" in objection.outline[0]
    assert "cto" not in prompt_of(objection)


def test_a_speaker_is_given_its_memory_unless_that_is_empty(home, local):
    home.write("agents/cto/MEMORY.md", "- The monolith deploys in nine minutes.\n")
    model = local()
    meet_locally(home)

    assert all("nine minutes" in prompt for prompt in prompts(model, agent="cto"))
    assert not any("<memory>" in prompt for prompt in prompts(model, agent="ceo"))


def test_a_small_model_of_another_provider_debates_and_writes_up(home):
    model = Unscripted(speech=each(**{id: speeches[:1] for id, speeches in SPEECHES.items()}))
    model.context = 8192
    meeting = meet(home, model, rounds=2)

    assert all(SPLIT in prompt and AUDIT in prompt for prompt in prompts(model)[3:])
    assert meeting["rationale"] == "Blue is cheaper."
    assert purposes(model)["extraction"] == 3
