"""Scripts that were written when a meeting made more calls. Each has a reply for every call that 0.1.0 made."""

import pytest

from quorum.testing import LastingFault, Scripted, answers, says
from tests.meetings.panels import SPEAKERS, TOPIC, vote

OPENINGS = [says("Position: Keep it whole.")] * 3
SUMS = [says(f"Position: unchanged\nThat saves {n}00 dollars.") for n in (1, 2, 3)]
QUIET = [says("Position: unchanged")] * 3
SENT_BACK = [says("I agree."), says("Position: unchanged"), says("Position: unchanged"), says("Position: unchanged")]
DEBATES = {"quiet": OPENINGS + QUIET, "sums": OPENINGS + SUMS + QUIET, "sent back": OPENINGS + SENT_BACK}
BALLOTS = {
    "unanimous": ([vote("Red")] * 3, "Red", "vote"),
    "split": ([vote("Blue"), vote("Red"), vote("Red")], "Red", "vote"),
    "tied": ([vote("Blue"), vote("Red"), LastingFault("No key."), vote("Red")], "Red", "ceo"),
}
OPTIONS = answers(options=["Blue", "Red"])


def write_up(text):
    return answers(rationale="As argued.", open_questions=[], action_items=[{"agent": "cto", "text": text}])


def takeaways(word):
    return [answers(claims=[f"{word} of {id}"], counter_arguments=[], still_open=[]) for id in SPEAKERS]


@pytest.mark.parametrize("ballot", BALLOTS)
@pytest.mark.parametrize("debate", DEBATES)
def test_steps_in_order_reach_the_same_decision_and_the_task_after_it(home, debate, ballot):
    ballots, decision, by = BALLOTS[ballot]
    model = Scripted(*DEBATES[debate], OPTIONS, *ballots, write_up("Paint it."), *takeaways("Claim"), says("Painted."))
    with home.open(model) as org:
        id = org.meetings.call(TOPIC, scheduled=True, rounds=5)["id"]
        org.run(until_idle=True)
        meeting = org.meetings.show(id)
        (task,) = org.tasks.list()
        assert org.tasks.show(task["id"])["result"] == "Painted."
    assert (meeting["decision"], meeting["decided_by"]) == (decision, by)
    assert all(f"My claims: Claim of {id}" in home.read(f"agents/{id}/MEMORY.md") for id in SPEAKERS)


@pytest.mark.parametrize("as_function", [False, True])
@pytest.mark.parametrize("debate", DEBATES)
def test_a_second_meeting_gets_none_of_the_first_ones_replies(home, debate, as_function):
    lists = {
        "speech": DEBATES[debate] + [says("Position: Go to the beach.")] * 3 + QUIET,
        "options": [OPTIONS, answers(options=["Beach", "Park"])],
        "ballot": [vote("Red")] * 3 + [vote("Park")] * 3,
        "minutes": [write_up("Paint it."), write_up("Book it.")],
        "extraction": takeaways("Colour") + takeaways("Party"),
    }
    model = Scripted(otherwise=lambda request: lists[request.purpose].pop(0)) if as_function else Scripted(**lists)
    with home.open(model) as org:
        first = org.meet(TOPIC)
        second = org.meet("Where is the party?")
    assert (first["decision"], second["decision"], second["action_items"][0]["text"]) == ("Red", "Park", "Book it.")
    assert second["transcript"][0]["text"] == "Position: Go to the beach."
    assert "Party of security" in home.read("agents/security/MEMORY.md")


@pytest.mark.parametrize("context", [4096, 200_000])
def test_a_script_may_still_vote_against_the_only_proposal(home, context):
    model = Scripted(
        context=context,
        speech=OPENINGS[0],
        options=answers(options=["Keep it whole."]),
        ballot=vote("Do not go ahead"),
        minutes=write_up("Stop."),
    )
    with home.open(model) as org:
        assert org.meet(TOPIC, heuristic_memory=True)["decision"] == "Do not go ahead"


def test_a_script_with_no_replies_for_the_removed_calls_loses_none(home):
    model = Scripted(*OPENINGS, *SUMS, lambda request: write_up("Paint it."), takeaways("Claim")[0], says("Painted."))
    with home.open(model) as org:
        id = org.meetings.call(TOPIC, scheduled=True)["id"]
        org.run(until_idle=True)
        assert org.meetings.show(id)["decision"] == "Keep it whole."
        assert org.tasks.show(org.tasks.list()[0]["id"])["result"] == "Painted."
    assert len(model.requests) == 9
