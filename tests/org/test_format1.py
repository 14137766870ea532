"""Every version opens the frozen org whole. The values here are what it holds; do not change them."""

import pytest

from quorum.testing import calls, prompt_of, says
from tests.org.frozen import APPROVAL, TOKEN, UNDER_WAY, WAITING, thaw
from tests.orgs import obliging

SHOP, COLOUR = "2026-01-05-open-a-second-shop-187be8", "2026-01-06-which-colour-should-the-ceccf0"
CEO_MEMORY = """\
# Memory: ceo

## Pinned
- 2026-01-06 [operator] Never quote a price without approval.

## Summary
Covers 2026-01-05 to 2026-01-06, in archive/2026-01.md.
- [summary] The first week was about suppliers.

## Notes
- 2026-01-06 [operator] Yeast keeps for nine days.
- 2026-01-06 [operator] The landlord wants a five-year lease.
- 2026-01-06 [operator] The oven is serviced in March.
- 2026-01-06 [operator] 面粉放在地窖里。
- 2026-01-06 [self, decision] A loaf costs 4 euros."""


@pytest.fixture
def home(tmp_path):
    return thaw(tmp_path / "org")


def statuses(rows):
    return {row["id"]: row["status"] for row in rows}


def test_its_work_and_meetings_are_all_there(home):
    with home.open() as org:
        assert statuses(org.goals.list()) == {
            "open-a-second-shop-71ea73": "done",
            "win-the-regional-bread-prize-650973": "todo",
        }
        assert statuses(org.tasks.list()) == {
            "choose-a-site-6e4dc1": "done",
            "count-the-flour-bde7cd": "done",
            "get-access-to-the-till-bfa803": "done",
            "forecast-the-weather-578213": "failed",
            WAITING: "blocked",
            UNDER_WAY: "doing",
        }
        assert org.tasks.show("choose-a-site-6e4dc1")["result"] == "The site is Mill Street."
        assert org.tasks.show("forecast-the-weather-578213")["reason"] == "The model refused the task."
        requests = statuses(org.requests.list(closed_too=True))
        assert requests == {"i-need-the-till-s-key-d2933b": "answered", APPROVAL: "open"}
        assert statuses(org.meetings.list()) == {SHOP: "closed", COLOUR: "closed"}
        meeting = org.meetings.show(COLOUR)
        assert (meeting["decision"], meeting["votes"]) == ("Blue", {"ceo": "Blue", "cto": "Blue"})
        headings = [speech["heading"] for speech in meeting["transcript"]]
        assert headings == ["Round 1: ceo", "Round 1: cto", "Ballot: ceo", "Ballot: cto"]
        assert "Accepted, 2026-01-06, by the design panel: ceo, cto." in org.meetings.export(COLOUR, "adr")
        (trigger,) = org.triggers.list()
        assert (trigger["next"], trigger["last"]["id"]) == ("2026-01-07T07:00:00+01:00", "count-the-flour-bde7cd")
        assert [skill["id"] for skill in org.skills.list()] == ["pricing"]
        cost = org.cost()
        assert (cost["total_usd"], cost["calls"], cost["caps"][0]["limit_usd"]) == (0.026772, 28, 5.0)
        assert org.audit.verify() == {"ok": True, "events": 137, "chains": 1, "problems": []}
        assert [row["text"] for row in org.doctor() if row["level"] != "ok"] == []
    assert home.git("status", "--porcelain") == ""
    assert home.git("rev-list", "--count", "HEAD") == "39\n"


def test_it_remembers_what_it_knew(home):
    with home.open() as org:
        ceo, cto = org.agent("ceo"), org.agent("cto")
        assert ceo.memory.inspect()["text"] == CEO_MEMORY
        rye = ceo.memory.search("What does rye cost?")[0]
        assert (rye.text, rye.source) == ("Rye costs 31 euros a sack.", "operator")
        assert rye.path == "agents/ceo/archive/2026-01.md"
        assert "Rye costs" in ceo.memory.inspect(at="2026-01-06T10:03")["text"]
        assert "Which colour should the shopfront be?\n  Outcome: Blue" in cto.panel("design").inspect()["text"]
        assert cto.memory.search("sacks")[0].path == "agents/cto/worklog/count-the-flour-bde7cd.md"
        assert cto.show()["granted"] == {"secrets": ["TILL_KEY"], "calls": []}
        assert org.secrets.list() == [{"id": "TILL_KEY"}]
        assert cto.memory.add("The key is dummy-till-value.")["text"] == "The key is secret:TILL_KEY."
        assert [page["text"] for page in org.knowledge.list()] == ["Loaves are sold by weight."]
        assert [page["text"] for page in org.knowledge.queue()] == ["Rolls sell out by nine."]
        assert [(token["member"], token["scope"]) for token in org.tokens.list()] == [("laptop", "remember")]
        found = org.knowledge.call(TOKEN, "retrieve_context", {"query": "menu"})["private"]
        assert [item["statement"] for item in found] == ["I am drafting the Easter menu."]
        assert org.agent("baker").train()["read"] == []
    assert "Knows sourdough" in last_prompt(home, "baker", says("Hot."))
    assert "The till jams on coins." in last_prompt(home, "cto", calls("retrieve_context", query="till"))


def last_prompt(home, agent, step):
    with home.open(model := obliging(step)) as org:
        org.tell(agent, "How is it going?")
    return prompt_of(model.requests[-1])


def test_its_unfinished_work_finishes_and_nothing_is_done_twice(home):
    with home.open() as org:
        org.requests.approve(APPROVAL)
    model = home.run()
    resumed = next(request for request in model.asked("task") if request.agent == "ceo")
    assert [call.name for message in resumed.messages for call in message.calls] == ["remember"]
    assert home.read("workspace/docs/hours.md") == "Open from six.\n"
    assert home.read("agents/ceo/MEMORY.md").count("A loaf costs 4 euros.") == 1
    with home.open() as org:
        assert [org.tasks.show(id)["status"] for id in (UNDER_WAY, WAITING)] == ["done", "done"]
        assert [goal["status"] for goal in org.goals.list()] == ["done", "done"]
        assert len(org.audit.list(type="trigger.fired")) == len(org.audit.list(type="mission.adopted")) == 1
        assert len(org.audit.list(type="result.delivered")) == 2
        assert org.audit.verify()["problems"] == []
    assert home.git("status", "--porcelain") == ""
    home.git("fsck", "--strict")
