import json
from collections import Counter

import pytest

from quorum.errors import Interrupted, QuorumError
from quorum.testing import LastingFault, PassingFault, calls, prompt_of, says
from tests.meetings.panels import PANELS, headings, meet, resume, votes
from tests.orgs import Home, obliging


class Killed(Exception):
    """Nothing in the product catches this."""


class Mortal:
    """Dies in its nth call, or is cut off from its nth call on. `answered` is every reply that it gave."""

    name, context = "scripted", 200_000

    def __init__(self, model, dies_at=None, outage=None):
        self._model, self._dies_at, self._outage = model, dies_at, outage
        self.calls, self.answered = 0, []

    async def reply(self, request):
        self.calls += 1
        if self.calls == self._dies_at or (self._outage and self.calls > self._dies_at):
            raise self._outage or Killed
        reply = await self._model.reply(request)
        self.answered.append((request.agent, request.purpose))
        return reply

    async def close(self):
        pass


def eventful():
    """A meeting with every kind of call: a look at the repository, a speech sent back, a summary, a tie."""

    def speech(request):
        if request.tools and request.agent == "cto" and len(request.messages) == 1:
            return calls("list_repo")
        if not request.tools and request.agent == "ceo" and len(request.messages) == 1:
            return says("I agree.")
        return says(f"Position: As {request.agent} likes it.\n" + "Because of many things. " * 12)

    return obliging(speech=speech, ballot=votes(ceo="Blue", cto="Red"))


def test_it_resumes_after_dying_in_any_call_with_nothing_lost_doubled_or_bought_twice(tmp_path):
    (repo := tmp_path / "repo").mkdir()

    def held(name, dies_at):
        home = Home(tmp_path / name)
        home.configure("[meetings]\ncompact_above = 250")
        model = Mortal(eventful(), dies_at)
        try:
            meeting = meet(home, model, rounds=2, repo=repo)
            assert dies_at is None
        except Killed:
            meeting = resume(home, model)
        assert home.read("agents/cto/MEMORY.md").count("debated") == 1
        assert not list(home.root.glob(".quorum/replies/*"))
        speeches = sorted((speech["heading"], speech["text"]) for speech in meeting["transcript"])
        return Counter(model.answered), speeches, meeting["outcome"], len(home.events("context.truncated"))

    whole = held("whole", None)
    assert {purpose for _, purpose in whole[0]} == {"speech", "summary", "options", "ballot", "minutes", "extraction"}
    assert {"Round 2: ceo (sent back)", "Casting vote: ceo"} <= dict(whole[1]).keys()
    for call in range(1, whole[0].total() + 1):
        assert held(f"killed-{call}", call) == whole, call


@pytest.mark.parametrize("fault", [PassingFault("Overloaded."), LastingFault("No credit.")])
@pytest.mark.parametrize("first_failure", [1, 4, 7, 8], ids=["opening", "round two", "ballot", "mid-ballot"])
def test_an_outage_leaves_the_meeting_open_and_it_resumes_to_a_full_vote(home, fault, first_failure):
    with pytest.raises(type(fault)):
        meet(home, Mortal(obliging(), first_failure, fault), rounds=2, options=["Blue", "Red"])
    meeting = resume(home)
    assert (meeting["decided_by"], meeting["tally"]) == ("vote", {"Blue": 3, "Red": 0})
    assert len(meeting["positions"]) == 6


def test_a_resumed_meeting_keeps_its_reason_for_stopping(home):
    with pytest.raises(Killed):
        meet(home, obliging(minutes=Killed()), rounds=5)
    assert resume(home)["ended"].endswith("no position moved and no new fact came.")


def test_it_resumes_from_minutes_that_an_editor_saved_with_a_bom_and_crlf(home):
    with pytest.raises(Killed):
        meet(home, Mortal(obliging(), 5), rounds=2, panel="design")
    (path,) = home.root.glob("workspace/meetings/*.md")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    home.configure(PANELS)
    model = obliging()
    meeting = resume(home, model)
    assert [request.agent for request in model.asked("speech")] == ["cto", "security"]
    assert "security wants the blue one" in prompt_of(model.requests[0])
    assert len(headings(meeting)) == 9
    assert path.read_text("utf-8-sig").startswith("---\n") and "## Decision" in path.read_text()


def test_a_meeting_is_held_by_one_process_and_stops_when_it_is_cancelled(home):
    refusals = []

    def options(request):
        (meeting,) = json.loads(home.cli("meetings", "list", "--json").stdout)
        with home.open() as other:
            with pytest.raises(QuorumError) as refusal:
                other._runtime.services.meeting_work.hold(meeting["id"]).send(None)
            refusals.append(str(refusal.value))
            other.meetings.cancel(meeting["id"])
        return says('{"options": ["Blue", "Red"]}')

    model = obliging(options=options)
    with pytest.raises(Interrupted):
        meet(home, model, rounds=1)
    assert "is being held by process" in refusals[0]
    assert not model.asked("ballot")
    assert not any("\n- " in path.read_text() for path in home.root.glob("agents/*/MEMORY.md"))
