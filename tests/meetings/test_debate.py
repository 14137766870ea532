import asyncio
import itertools
import subprocess
import sys
from random import Random

import pytest

from quorum.errors import QuorumError
from quorum.meetings.anonymise import masked
from quorum.meetings.positions import brings_a_fact, empty_agreement, moved, terms
from quorum.testing import LastingFault, Reply, answers, prompt_of, says
from tests.meetings.panels import SPEAKERS, TOPIC, each, headings, meet, prompts, votes
from tests.orgs import obliging


def test_the_opening_is_blind_and_parallel_and_draws_on_each_speakers_own_memory(home):
    home.write("agents/cto/MEMORY.md", "- The monolith deploys in nine minutes.\n")
    turns, all_three = itertools.count(), asyncio.Barrier(3)

    async def speech(request):
        if next(turns) < 3:
            await asyncio.wait_for(all_three.wait(), 30)
        return says(f"Position: Plan-of-{request.agent}.")

    model = obliging(speech=speech)
    meet(home, model, rounds=2)

    opening, second = prompts(model)[:3], prompts(model)[3:]
    assert not any("Plan-of-" in prompt for prompt in opening)
    assert [r.agent for r in model.requests[:3] if "nine minutes" in prompt_of(r)] == ["cto"]
    assert all(f"Plan-of-{id}" in prompt for id in SPEAKERS for prompt in second)


def test_an_empty_agreement_is_sent_back_once_and_stays_in_the_minutes(home):
    model = obliging(speech=each(cto=["Position: Split it.", "I agree, well said.", "Sounds good."]))
    meeting = meet(home, model, rounds=2)

    cto = [(s["heading"], s["text"]) for s in meeting["transcript"] if s["speaker"] == "cto" and s["round"] == 2]
    assert cto == [("Round 2: cto (sent back)", "I agree, well said."), ("Round 2: cto", "Sounds good.")]
    assert len(prompts(model, agent="cto")) == 3
    assert "well said" not in prompts(model, agent="security")[-1]


@pytest.mark.parametrize(
    ("speech", "empty"),
    [
        ("I agree with cto.", True),
        ("Position: unchanged\nAgreed, nothing to add.", True),
        ("+1", True),
        ("I agree, but the migration is risky.", False),
        ("I don't agree with cto.", False),
        ("I do not fully agree.", False),
        ("I agree.\nFact: our vendor leaves in March.", False),
        ("Position: Split it.", False),
    ],
)
def test_what_counts_as_only_agreeing(speech, empty):
    assert empty_agreement(speech, terms("cto says split it")) is empty


@pytest.mark.parametrize(
    ("speech", "new"),
    [
        ("Position: unchanged\nFact: deploys take nine minutes.", False),
        ("Position: unchanged\nFact: none", False),
        ("Position: unchanged\nAs Speaker 2 put it in round 1, why hurry?", False),
        ("Position: unchanged\nFact: None of our customers asked.", True),
        ("Position: unchanged. New fact: the vendor is leaving.", True),
        ("Position: unchanged\nFacts:\n- deploys take nine minutes\n- the vendor is leaving", True),
        ("Position: unchanged\nThe vendor quoted 41000 dollars.", True),
        ("The vendor is leaving in March.", True),
    ],
)
def test_what_counts_as_a_new_fact(speech, new):
    assert brings_a_fact(speech, terms("Deploys take nine minutes.")) is new


@pytest.mark.parametrize(
    ("now", "changed"),
    [("unchanged", False), ("Split it", False), ("Do not split it", True), ("Same-day rewrite", True)],
)
def test_what_counts_as_moving(now, changed):
    assert moved(["Position: Split it.", "Position: unchanged"], f"Position: {now}") is changed


@pytest.mark.parametrize("text", ["the vendor's prices", "The vendor’s price", "vendor price(s)"])
def test_a_possessive_or_plural_adds_no_term(text):
    assert terms(text) == {"vendor", "price"}


def test_any_speech_can_be_read():
    pieces = [
        "Position: ",
        "Fact: ",
        "I agree",
        "it",
        "'s",
        "’s",
        "s",
        "n't",
        "42",
        "²",
        "周",
        "_",
        ".",
        " ",
        "\n",
        "- ",
    ]
    random = Random(1)
    for _ in range(500):
        speech = "".join(random.choices(pieces, k=random.randint(1, 8)))
        assert all(terms(speech)), speech
        assert not moved([speech], speech), speech
        assert brings_a_fact(f"{speech} 1999", set()), speech


def test_a_debate_in_everyday_english_reaches_its_decision(home):
    later = "Position: unchanged\nFact: it's the vendor's last year, and we can't wait."
    meeting = meet(home, obliging(speech=each(cto=["Position: Split it.", later, later, later])), rounds=4)
    assert meeting["ended"] == "It stopped after round 3 of 4: no position moved and no new fact came."


def test_it_stops_early_when_nothing_moves_unless_told_not_to(home):
    meeting = meet(home, rounds=4)
    assert meeting["ended"] == "It stopped after round 2 of 4: no position moved and no new fact came."
    home.configure("[meetings]\nstop_early = false")
    assert meet(home, rounds=4)["ended"] == "It ran 4 rounds."


@pytest.mark.parametrize(
    "later",
    [
        ["Position: unchanged\nFact: the vendor is leaving.", "Position: unchanged\nFact: auditors come in May."],
        ["Position: Rewrite everything.", "Position: Buy a product instead."],
    ],
)
def test_it_goes_on_while_facts_come_or_positions_move(home, later):
    meeting = meet(home, obliging(speech=each(cto=["Position: Split it.", *later, "Position: unchanged"])), rounds=9)
    assert meeting["ended"].startswith("It stopped after round 4 of 9")


def test_speakers_are_chosen_for_the_topic_and_the_minutes_say_who_was_left_out(home):
    home.configure("[meetings]\nmax_speakers = 2")
    home.write("agents/broken/agent.yaml", "role: [\n")
    meeting = meet(home, topic="Which encryption should we use?", rounds=1)
    assert meeting["speakers"] == ["ceo", "security"]
    assert "Left out: broken (its agent.yaml is damaged), cto (further from the topic)." in home.read(meeting["path"])


@pytest.mark.parametrize(
    ("agenda", "complaint"),
    [
        ({"topic": " "}, "A topic has"),
        ({"panel": "desing"}, "design"),
        ({"speakers": ["cfo"]}, "cfo"),
        ({"rounds": 0}, "rounds"),
        ({"max_usd": float("nan")}, "max_usd"),
        ({"options": ["a", "A"]}, "different options"),
        ({"repo": "/no/such/folder"}, "not a folder"),
    ],
)
def test_a_meeting_that_cannot_be_held_leaves_no_minutes(home, agenda, complaint):
    with pytest.raises(QuorumError, match=complaint):
        meet(home, **agenda)
    assert not list(home.root.glob("workspace/meetings/*"))


def test_prompts_stay_bounded_and_each_summary_has_its_event(home):
    home.configure("[meetings]\nstop_early = false\ncompact_above = 600")
    numbers = itertools.count()
    model = obliging(speech=lambda r: says(f"Position: Go.\nPoint{next(numbers)}x " + "many more words " * 30))
    meeting = meet(home, model, rounds=10)

    sizes = list(map(len, prompts(model)))
    assert max(sizes[15:]) < max(sizes[:15]) + 100 < 5000
    events = [event["data"] for event in home.events("context.truncated")]
    assert len(events) == len({event["digest"] for event in events}) == len(model.asked("summary")) > 3
    assert all(e["scope"] == "meeting" and e["tokens_after"] < e["tokens_before"] for e in events)
    text, summarised = home.read(meeting["path"]), " ".join(prompts(model, "summary"))
    for point in (f"Point{n}x" for n in range(30)):
        assert text.count(point) == 1
        assert summarised.count(point) + prompts(model, "ballot")[0].count(point) == 1


def test_an_overlong_speech_is_whole_in_the_minutes_and_clipped_for_the_others(home):
    model = obliging(speech=each(cto=["Position: Split.\n" + "word " * 1500 + "LASTWORD", "Position: unchanged"]))
    meeting = meet(home, model, rounds=2)
    assert "LASTWORD" in home.read(meeting["path"])
    assert not any("LASTWORD" in prompt for prompt in prompts(model))


def test_the_operator_interjects_from_another_process_and_gets_another_round(home):
    turns = itertools.count(1)

    def speech(request):
        if next(turns) == 5:
            (minutes,) = home.root.glob("workspace/meetings/*.md")
            command = ["-C", home.root, "meetings", "say", minutes.stem, "Legal forbids a rewrite."]
            subprocess.run([sys.executable, "-c", "from quorum.cli import main; main()", *command], check=True)
        return says("Position: Keep it whole.")

    model = obliging(speech=speech)
    meeting = meet(home, model, rounds=5)
    assert ["Legal forbids" in prompt for prompt in prompts(model)] == [False] * 5 + [True] * 4
    assert headings(meeting).count("Round 2: operator") == 1
    assert "already closed" in home.cli("meetings", "say", meeting["id"], "Too late.").stderr


@pytest.mark.parametrize("failure", [LastingFault("The key was revoked."), Reply(stop="refusal"), says(" ")])
def test_one_failing_speaker_does_not_end_it_even_if_it_is_the_lead(home, failure):
    model = obliging(speech=each(ceo=[failure]), ballot=votes(ceo=failure, cto="Blue", security="Blue"))
    meeting = meet(home, model, rounds=2)
    assert (meeting["decision"], meeting["decided_by"], meeting["rationale"]) == ("Blue", "vote", "Blue is cheaper.")
    assert {"Round 1: ceo (did not answer)", "Ballot: ceo (did not answer)"} <= set(headings(meeting))
    assert "No vote: ceo" in meeting["outcome"]


def test_the_devils_advocate_goes_round(home):
    home.configure("[meetings]\nstop_early = false")
    model = obliging()
    meeting = meet(home, model, rounds=3, devils_advocate=True)
    advocates = [heading for heading in headings(meeting) if "advocate" in heading]
    assert advocates == ["Round 2: security (devil's advocate)", "Round 3: cto (devil's advocate)"]
    assert [r.agent for r in model.asked("speech") if "devil's advocate" in prompt_of(r)] == ["security", "cto"]


def test_anonymous_speakers_are_named_in_the_record_and_not_to_each_other(home):
    home.write("agents/cto/agent.yaml", "role: Chief engineer\nname: Zephyr\n")
    home.write("agents/ceo/MEMORY.md", "- The cto is always right.\n")
    model = obliging(
        speech=each(cto=["Position: Split it.\nI am Zephyr, the CTO, and security will improve."]),
        extraction=answers(claims=["Keep it"], counter_arguments=["Speaker 2 wants a split"], still_open=[]),
    )
    meeting = meet(home, model, rounds=2, anonymous=True)

    for prompt in prompts(model, agent="ceo") + prompts(model, "ballot", "ceo"):
        assert not {"cto", "zephyr"} & terms(prompt)
    assert "I am Speaker 2, the Speaker 2, and security will improve" in prompts(model, "ballot", "ceo")[0]
    minutes = home.read(meeting["path"])
    assert "### Round 1: cto" in minutes and "I am Zephyr" in minutes and "Speaker 2 (cto)" in minutes
    assert "cto wants a split" in home.read("agents/ceo/MEMORY.md")


def test_an_id_that_is_also_a_subject_is_hidden_only_as_a_name():
    text = masked("As security said, security matters. See cto.py, @security.", SPEAKERS, {}, f"Security: {TOPIC}")
    assert text == "As Speaker 3 said, security matters. See cto.py, @Speaker 3."


def test_a_small_model_is_held_to_a_form_whose_position_may_come_last(home):
    model = obliging(context=4096, speech=says("My worry is the cost.\nPosition: We should wait."))
    meeting = meet(home, model, rounds=2)
    assert all(any(line.startswith("Position:") for line in request.outline) for request in model.asked("speech"))
    assert {held["position"] for held in meeting["positions"]} == {"We should wait."}
