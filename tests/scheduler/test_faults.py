"""A whole org on the real SDKs, against servers that fail as the real ones do."""

import json

import pytest

from quorum import Org, QuorumError
from tests.standins import Answer, AnthropicStandIn, Call, Fault, OpenAIStandIn, calls

WRITE = Call("write_file", {"path": "workspace/docs/a.md", "content": "A"})


@pytest.fixture
def run(home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", AnthropicStandIn.key)

    def run(server, toml="", **options):
        home.configure(f'[model]\nbase_url = "{server.url}"\n{toml}')
        with Org.open(home.root, clock=home.clock) as org:
            org.run(**options or {"until_idle": True})
        assert server.rejections == []

    return run


@pytest.mark.parametrize(
    "broken",
    [
        Answer(calls=(WRITE,), cut="end"),
        Answer(calls=(WRITE,), cut="drop"),
        Answer(calls=(WRITE,), cut=Fault(529)),
        Answer(calls=(WRITE,), stop="max_tokens"),
        Answer(calls=(WRITE,), stop="schema_enforcement_failed"),
        Answer(""),
        Fault(429, headers={"retry-after": "2"}),
        Fault(500),
    ],
)
def test_no_call_of_a_broken_reply_runs_and_the_task_still_ends(home, run, broken):
    task = home.task()
    with AnthropicStandIn([calls("list_files"), broken, calls("remember", text="Fine."), "Done."]) as server:
        run(server)
    assert not (home.root / "workspace/docs/a.md").exists()
    assert home.show(task)["result"] == "Done."


def test_an_hours_wait_holds_up_nobody_else(home, run):
    waits, goes = home.task("Wait an hour."), home.task("Go ahead.")
    limited = [Fault(429, headers={"retry-after": "3600"})]
    began, order = home.clock.now(), []

    def answer(body):
        order.append((body["messages"][0]["content"][0]["text"].count("Go ahead."), home.clock.now() - began))
        return limited.pop() if limited else "Done."

    with AnthropicStandIn(answer) as server:
        home.configure(f'[model]\nbase_url = "{server.url}"\n[work]\nreview = false\nconcurrency = 1')
        with Org.open(home.root, clock=home.clock) as org:
            org.run(on_event=lambda e: e.type == "task.done" and e.data["task"] == waits and org.stop())
    assert [(second, round(waited.total_seconds() / 3600)) for second, waited in order] == [(0, 0), (1, 0), (0, 1)]
    assert home.show(goes)["status"] == "done"


def test_a_long_outage_ends_a_bounded_run_with_the_cause_and_fails_nothing(home, run):
    task = home.task()
    with AnthropicStandIn(lambda _: Fault(529)) as server, pytest.raises(QuorumError, match="not finished"):
        run(server)
    assert len(server.requests) <= 20
    assert home.show(task)["status"] == "doing"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fault(401, "API key is revoked"), "revoked"),
        (Fault(402, "Your credit balance is too low"), "credit"),
        (Fault(400, "You have reached your specified API usage limits"), "usage limits"),
    ],
)
def test_a_lasting_fault_pauses_the_org_and_fails_no_task(home, run, fault, cause):
    task = home.task()
    with AnthropicStandIn([calls("list_files"), fault, "Done."]) as server:
        with pytest.raises(QuorumError, match=cause):
            run(server)
        assert cause in json.loads(home.cli("status", "--json").stdout)["paused"]["reason"]
        assert home.show(task)["status"] == "doing"
        run(server)
    assert home.show(task)["status"] == "done"


def test_signed_thinking_survives_restarts_notes_and_compaction(home, run):
    home.write("workspace/docs/long.md", "word " * 400)
    task = home.task()

    def answer(body):
        if "tools" not in body:
            return "- It read the file."
        steps.append(home.cli("memory", "add", "cto", f"Hint {len(steps)}."))
        if len(steps) % 4 == 0:
            home.cli("pause")
        return calls("read_file", path="workspace/docs/long.md") if len(steps) < 11 else "Done."

    steps = []
    with AnthropicStandIn(answer) as server:
        for _ in range(3):
            home.cli("resume")
            run(server, "[work]\nreview = false\ncompact_above = 2500")
    assert home.show(task)["status"] == "done"
    assert home.events("context.truncated")
    assert "Hint 9." in json.dumps(server.requests[-1])
    assert sum(usage["cache_read_input_tokens"] > 0 for usage in server.usages) >= 9


def test_an_org_runs_on_an_openai_compatible_server(home):
    task = home.task()
    with OpenAIStandIn([Answer(calls=(WRITE,)), "Done."]) as server:
        home.configure(f'[model]\nprovider = "openai"\nname = "qwen"\nbase_url = "{server.url}"\nkey = "SERVER_KEY"')
        assert "quorum secret set SERVER_KEY" in home.cli("run", "--until-idle").stderr
        home.cli("secret", "set", "SERVER_KEY", input=server.key)
        assert home.cli("run", "--until-idle").exit_code == 0
    assert home.read("workspace/docs/a.md") == "A"
    assert home.show(task)["status"] == "done"


def test_a_short_retry_after_that_never_lifts_ends_a_bounded_run(home, run):
    def answer(_):
        return Fault(429, headers={"retry-after": "10"}) if len(server.requests) < 20 else "Done."

    home.task()
    with AnthropicStandIn(answer) as server, pytest.raises(QuorumError, match=r"not finished.*rate limit"):
        run(server)


def test_a_turn_that_gets_on_between_rate_limits_is_seen_through(home, run):
    task, limited = home.task(), Fault(429, headers={"retry-after": "10"})
    with AnthropicStandIn([limited, calls("list_files")] * 6 + ["Done."]) as server:
        run(server)
    assert home.show(task)["status"] == "done"
