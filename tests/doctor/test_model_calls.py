"""`quorum doctor --models`."""

import json

import pytest

from tests.models.brought import CLAUDE, EVERY, GEMINI, OLLAMA, OWN_SERVER, spent
from tests.standins import Answer, Call, Fault, OpenAIStandIn


def able(body):
    """Answers from what it is shown."""
    shown = json.dumps(body)
    if "731 kilos" in shown:
        return Answer("There are 731 kilos.", thinking=200)
    if "kilos of flour" in shown:
        return Answer(calls=(Call("stock", {"item": "flour"}),), thinking=200)
    if "clear sky" in shown:
        return '{"colour": "blue"}'
    return "marzipan" if "marzipan" in shown else "I do not know."


def examine(home):
    result = home.cli("doctor", "--models", "--json")
    return result.exit_code, [(row["level"], row["text"]) for row in json.loads(result.stdout) if row["id"] == "models"]


@pytest.mark.parametrize("brought", EVERY.values(), ids=EVERY)
def test_a_working_model_passes_in_a_few_cheap_calls(home, brought):
    with brought.serve(able) as server:
        brought.set_up(home, server)
        code, rows = examine(home)
    assert (code, [level for level, text in rows if "was not tried, so check" not in text][:3]) == (0, ["ok"] * 3), rows
    assert (server.lost, "cost" in rows[-1][1]) == ([], True)
    report = spent(home)
    assert report["calls"] <= 4 and report["total_usd"] < 0.05
    assert report["tokens"]["output"] == server.billed.output


def test_without_the_flag_no_model_is_called(home):
    with CLAUDE.serve() as server:
        CLAUDE.set_up(home, server)
        assert home.cli("doctor").exit_code == 0
    assert server.requests == []


def test_each_model_is_checked_once_and_its_fallback_does_not_answer_for_it(home):
    with CLAUDE.serve(lambda body: Fault(529, headers={"retry-after": "60"})) as usual, GEMINI.serve(able) as spare:
        CLAUDE.set_up(home, usual, GEMINI.table(spare, "models.spare") + "[models.same]", fallback="spare")
        code, rows = examine(home)
    assert (code, len(usual.requests), len(spare.requests)) == (1, 1, 4)
    assert [text for level, text in rows if level == "problem"] == [rows[0][1]]
    assert "overloaded" in rows[0][1] and f"{GEMINI.name} (spare): a tool call" in rows[2][1]


def test_a_paused_org_can_be_checked_and_a_cap_holds(home):
    with CLAUDE.serve(able) as server:
        CLAUDE.set_up(home, server)
        home.cli("pause")
        assert examine(home)[0] == 0
        CLAUDE.set_up(home, server, "[budget]\ntotal_usd = 0.01")
        code, rows = examine(home)
    assert (code, len(server.requests)) == (1, 4)
    assert "The budget is reached" in rows[0][1]


def test_a_model_that_only_talks_fails_the_tool_call_and_the_structured_reply(home):
    with OWN_SERVER.serve(lambda body: "Happy to help! \x1b[2J") as server:
        OWN_SERVER.set_up(home, server)
        code, rows = examine(home)
        assert "\x1b" not in home.cli("doctor", "--models").output
    assert (code, [level for level, _ in rows]) == (1, ["problem", "problem", "warning", "ok"])
    assert "Choose a model that can use tools" in rows[0][1] and "enforces JSON schemas" in rows[1][1]


@pytest.mark.parametrize("tells", [True, False])
def test_a_server_that_drops_the_start_of_a_prompt_is_found_out(home, tells):
    with OLLAMA.serve(able, context=4096) as server:
        if not tells:  # as behind a gateway
            server.get = lambda path: OpenAIStandIn.get(server, path)
        OLLAMA.set_up(home, server, context=32_768)
        code, rows = examine(home)
    assert (code, rows[2][0]) == (1, "problem")
    assert "OLLAMA_CONTEXT_LENGTH=32768" in rows[2][1]


def test_a_server_that_refuses_a_long_prompt_is_found_out(home):
    with OWN_SERVER.serve(able, context=8192) as server:
        OWN_SERVER.set_up(home, server)
        code, rows = examine(home)
    assert (code, "were refused" in rows[2][1]) == (1, True)


def test_a_check_of_claude_does_not_count_as_having_run_on_it(home):
    with CLAUDE.serve(able) as server:
        CLAUDE.set_up(home, server)
        examine(home)
    home.configure()
    assert "has run on Claude" not in home.cli("doctor").stdout


def test_the_local_model_is_not_downloaded_for_a_check(home, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    code, rows = examine(home)
    assert (code, [level for level, _ in rows], (tmp_path / "cache/quorum/models").exists()) == (0, ["warning"], False)


def test_keys_in_the_environment_are_named_and_not_used(home, monkeypatch):
    with OWN_SERVER.serve() as server:
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("GEMINI_API_KEY", "dummy-gemini-key")
        monkeypatch.setenv("OLLAMA_HOST", server.root)
        shown = [home.cli("run", "--until-idle").stderr.replace('\\"', '"'), home.cli("doctor").stdout]
    for text in shown:
        assert "(local, because" in text and "dummy-" not in text
        for variable, provider in (
            ("OPENAI_API_KEY", "openai"),
            ("GEMINI_API_KEY", "google"),
            ("OLLAMA_HOST", "ollama"),
        ):
            assert any(variable in line and f'provider = "{provider}"' in line for line in text.splitlines())
    assert server.connections == 0


def test_an_alias_whose_reply_limit_the_model_refuses_is_found_out(home):
    def limited(body):
        return Fault(400, "max_tokens is too large") if body["max_tokens"] > 8000 else able(body)

    with CLAUDE.serve(limited) as server:
        CLAUDE.set_up(home, server, "[models.long]\nmax_tokens = 9000")
        code, rows = examine(home)
    (problem,) = [text for level, text in rows if level == "problem"]
    assert (code, "(long): the reply limit was refused" in problem) == (1, True)


def test_a_context_that_could_be_checked_only_in_part_is_a_warning(home):
    with OWN_SERVER.serve(able, context=40_000) as server:
        OWN_SERVER.set_up(home, server, context=200_000)
        level, text = examine(home)[1][2]
    assert (level, "was not tried" in text) == ("warning", True)
