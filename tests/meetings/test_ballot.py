from hypothesis import given, settings
from hypothesis import strategies as st

from quorum.meetings.ballot import count
from quorum.testing import LastingFault, says
from tests.meetings.panels import each, headings, meet, vote, votes
from tests.orgs import obliging

OPTIONS = ["yes", "no", "1.0", "later: maybe"]
ballots = st.lists(st.sampled_from([*OPTIONS, None]), min_size=1, max_size=9)
seeded = settings(derandomize=True, database=None, deadline=None)


def counted(choices, quorum=0.5, options=OPTIONS):
    return count({str(n): choice for n, choice in enumerate(choices) if choice}, options, len(choices), quorum)


@seeded
@given(ballots, st.sampled_from([0, 0.25, 0.5, 0.75, 1]))
def test_an_option_wins_exactly_when_it_leads_alone_with_a_quorum(choices, quorum):
    result, cast = counted(choices, quorum), len(choices) - choices.count(None)
    quorate = cast == len(choices) or cast / len(choices) > quorum
    ahead = [a for a in OPTIONS if all(choices.count(a) > choices.count(b) for b in OPTIONS if b != a)]
    assert result.winner == (ahead[0] if quorate and ahead else None)
    assert bool(result.problem) == (result.winner is None)
    if quorate:
        assert {choices.count(option) for option in result.contenders} == {max(map(choices.count, OPTIONS))}


@seeded
@given(ballots, st.data())
def test_the_order_of_voters_and_options_does_not_matter(choices, data):
    shuffled = counted(data.draw(st.permutations(choices)), options=data.draw(st.permutations(OPTIONS)))
    assert (shuffled.winner, set(shuffled.contenders)) == (counted(choices).winner, set(counted(choices).contenders))


@seeded
@given(ballots)
def test_one_more_vote_for_the_winner_never_unseats_it(choices):
    winner = counted(choices).winner
    assert counted([*choices, winner]).winner == winner


def test_dissent_is_in_the_dissenters_words(home):
    words = 'It leaks "tenant" data.\n\nVote: yes is a mistake.'
    model = obliging(ballot=votes(ceo="YES", cto="yes.", security=vote("no", words)))
    meeting = meet(home, model, options=OPTIONS, rounds=1)
    assert (meeting["decision"], meeting["tally"]) == ("yes", {"yes": 2, "no": 1, "1.0": 0, "later: maybe": 0})
    assert meeting["dissent"] == [{"agent": "security", "choice": "no", "reason": words}]
    assert 'security voted for: no\n\n> It leaks "tenant" data.' in meeting["outcome"]


def test_the_lead_breaks_a_tie_between_the_leaders_even_from_outside_the_room(home):
    model = obliging(ballot=votes(cto="yes", security="no", ceo="no"))
    meeting = meet(home, model, speakers=["cto", "security"], options=OPTIONS, rounds=1)
    assert (meeting["decision"], meeting["decided_by"]) == ("no", "ceo")
    assert model.asked("ballot")[-1].schema["properties"]["choice"]["enum"] == ["yes", "no"]
    assert headings(meeting)[-1] == "Casting vote: ceo"
    assert [dissent["agent"] for dissent in meeting["dissent"]] == ["cto"]


def test_spoilt_ballots_get_one_repair_and_no_quorum_goes_to_the_lead(home):
    ballot = each(ceo=[vote("yes"), vote("no")], cto=[vote("perhaps")], security=[says("I vote yes")])
    model = obliging(ballot=ballot)
    meeting = meet(home, model, options=OPTIONS, rounds=1)
    assert (meeting["decision"], meeting["decided_by"]) == ("no", "ceo")
    assert "no quorum: 1 of 3 voted" in meeting["ended"]
    assert len(model.asked("ballot")) == 6


def test_a_tie_that_the_lead_cannot_break_is_undecided_and_gets_no_document(home):
    model = obliging(ballot=votes(cto="yes", security="no", ceo=LastingFault("No key.")))
    meeting = meet(home, model, speakers=["cto", "security"], options=OPTIONS, rounds=1)
    assert (meeting["decision"], meeting["document"]) == ("undecided", "")
    assert "no casting vote" in home.events("meeting.degraded")[0]["data"]["text"]


def test_the_speakers_positions_are_the_options_when_the_chair_cannot_frame_any(home):
    model = obliging(speech=each(cto=["Position: Split it."]), options=says("Hmm."))
    assert meet(home, model, rounds=1)["options"] == ["Keep it whole.", "Split it."]
