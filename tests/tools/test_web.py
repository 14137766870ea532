import json
from contextlib import contextmanager

import pytest

from quorum import Org
from quorum.models.claude_web_tools import SEARCH_TOKENS
from tests.standins import Answer, AnthropicStandIn, Fault, calls

SEARCH = calls("web_search", query="bakery software prices")
HITS = [{"type": "web_search_result", "title": "Prices", "url": "https://example.com/p", "encrypted_content": "e30="}]


def use(name, id="srvtoolu_1", **arguments):
    return {"type": "server_tool_use", "id": id, "name": name, "input": arguments}


def result(name, content, id="srvtoolu_1"):
    return {"type": f"{name}_tool_result", "tool_use_id": id, "content": content}


FOUND = (use("web_search", query="bakery prices"), result("web_search", HITS))


@contextmanager
def claude(home, *script, toml="", tools="[web_search, web_fetch]"):
    with AnthropicStandIn(script) as server:
        home.configure(f'[model]\nprovider = "anthropic"\nbase_url = "{server.url}"\nmax_tokens = 1024\n{toml}')
        home.cli("secret", "set", "ANTHROPIC_API_KEY", input=server.key)
        home.write("agents/cto/agent.yaml", f"role: Analyst\ntools: {tools}")
        home.task()
        run(home)
        yield server
        assert server.rejections == []


def run(home):
    with Org.open(home.root, clock=home.clock) as org:
        org.run(until_idle=True)


def facts(home, type):
    return [event["data"] for event in home.events(type)]


def told(server):
    return server.requests[-1]["messages"][-1]["content"][0]["content"]


def test_a_paused_search_goes_on_and_is_billed_with_its_fee(home):
    script = [SEARCH, Answer(blocks=FOUND[:1], stop="pause_turn"), Answer("About $29.", blocks=FOUND[1:]), "Done."]
    with claude(home, *script, toml='[web]\nblocked_domains = ["example.org"]') as server:
        (declared,) = server.requests[1]["tools"]
    assert (declared["max_uses"], declared["blocked_domains"]) == (2, ["example.org"])
    assert "Analyst" not in json.dumps(server.requests[1])
    assert server.requests[2]["messages"][-1]["content"][-1] == FOUND[0]
    sources = "Sources:\n- Prices https://example.com/p"
    assert told(server) == f'<outside source="web_search">\nAbout $29.\n\n{sources}\n</outside>'
    assert [event["subject"] for event in facts(home, "web.used")] == ["bakery prices"]
    (billed,) = [event for event in facts(home, "model.called") if event.get("searches")]
    usage = server.usages[2]
    assert billed["usd"] == pytest.approx(0.01 + (usage["input_tokens"] * 2 + usage["output_tokens"] * 10) / 1e6)


def test_the_reservation_covers_every_allowed_search_and_each_rereading(home):
    second = (use("web_search", "srvtoolu_2", query="more"), result("web_search", HITS, "srvtoolu_2"))
    most = Answer("x" * 7900, blocks=FOUND + second, read_again=SEARCH_TOKENS * (1 + 2 + 2))
    with claude(home, SEARCH, most, "Done."):
        (held,), (paid,) = (
            [event["usd"] for event in facts(home, type) if event["purpose"] == "web"]
            for type in ("model.reserved", "model.called")
        )
    assert 0.27 < paid <= held < 0.5


def test_a_search_that_the_cap_cannot_cover_waits_until_it_is_raised(home):
    with claude(home, SEARCH, Answer("Found.", blocks=FOUND), "Done.", toml="[budget]\ndaily_usd = 0.2") as server:
        assert len(server.requests) == 1
        assert len(home.events("budget.reached")) == 1
        home.write("quorum.toml", home.read("quorum.toml").replace("0.2\n", "2\n"))
        run(home)
    assert "Found." in told(server)


def test_ask_holds_the_exact_address_and_a_page_arrives_word_for_word(home):
    url = "https://example.com/p"
    page = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Basic: $29"}}
    blocks = (use("web_fetch", url=url), result("web_fetch", {"type": "web_fetch_result", "url": url, "content": page}))
    script = [calls("web_fetch", url=url), Fault(529), Answer("Fetched", blocks=blocks), "Done."]
    with claude(home, *script, tools="{web_fetch: ask}") as server:
        assert [tool["name"] for tool in server.requests[0]["tools"] if "web" in tool["name"]] == ["web_fetch"]
        assert len(server.requests) == 1
        with home.open() as org:
            (request,) = org.requests.list()
        assert url in request["text"]
        home.cli("requests", "approve", request["id"])
        run(home)
        assert "no tool called" not in home.cli("doctor").output
    assert f"{url}\n\nBasic: $29" in told(server)


REFUSED = result("web_search", {"type": "web_search_tool_result_error", "error_code": "unavailable"})


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([SEARCH, Answer("I believe it is $5.", blocks=(FOUND[0], REFUSED))], "web_search failed: unavailable."),
        ([SEARCH, "I believe it is $5."], "the provider did not run it"),
        ([calls("web_fetch", url="https://example.com/a.PDF?x=1")], "A PDF is not fetched"),
    ],
)
def test_what_was_not_found_on_the_web_is_an_error(home, script, cause):
    with claude(home, *script, "Done.") as server:
        assert cause in told(server)
        assert "I believe" not in told(server)


def test_other_providers_are_not_offered_it(home):
    home.write("agents/cto/agent.yaml", "role: Analyst\ntools: [web_search]")
    home.task()
    assert "web_search" not in [tool.name for tool in home.run().requests[0].tools]
    with home.open() as org:
        assert any("cto does not run on Claude" in row["text"] for row in org.doctor())
