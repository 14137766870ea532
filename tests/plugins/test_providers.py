"""A user's own model as a provider."""

import asyncio
from datetime import date

import pytest

from quorum import Org, QuorumError, Reply, ToolCall, Usage
from quorum.models import user_models
from quorum.testing import prompt_of, says
from tests.orgs import obliging

MINE = '[model]\nprovider = "Mine"\nname = "m1"\n'
PRICES = "[prices.m1]\ninput = 10\noutput = 100\n"


def run(home, provider):
    with Org.open(home.root, clock=home.clock, providers={"mine": provider}) as org:
        org.run(until_idle=True)
        return org.cost()


def test_a_provider_gets_its_settings_once_and_spends_through_the_gate(home):
    home.configure(f'{MINE}base_url = "http://127.0.0.1:9"\nkey = "MY_KEY"\n{PRICES}[budget]\ndaily_usd = 5')
    with home.open() as org:
        org.secrets.set("MY_KEY", "hunter2-hunter2")
    home.write("workspace/tasks/a.md", "Log in with hunter2-hunter2.")
    made, model = [], obliging(Reply("Done.", usage=Usage(input=1000, output=100)))
    cost = run(home, lambda settings: made.append(settings) or model)
    (settings,) = made
    assert (settings.name, settings.base_url, settings.key) == ("m1", "http://127.0.0.1:9", "hunter2-hunter2")
    assert "hunter2" not in repr(settings) + prompt_of(model.requests[0])
    assert [(event["type"], event["data"]["provider"]) for event in home.events("model")] == [
        ("model.reserved", "mine"),
        ("model.called", "mine"),
    ]
    assert cost["total_usd"] == pytest.approx(0.02)


def test_a_call_that_could_pass_a_cap_is_not_made(home):
    home.configure(f"{MINE}{PRICES}[budget]\ndaily_usd = 0.01")
    task, model = home.task(), obliging()
    run(home, lambda settings: model)
    assert (model.requests, len(home.events("budget.reached")), home.show(task)["status"]) == ([], 1, "blocked")


def test_a_model_with_no_price_cannot_run_under_a_cap(home):
    home.configure(f"{MINE}[budget]\ndaily_usd = 5")
    with pytest.raises(QuorumError, match="no known price"):
        run(home, lambda settings: obliging())


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (ConnectionError("refused"), "The provider mine raised ConnectionError: refused"),
        (asyncio.CancelledError(), "raised CancelledError"),
        (Reply(calls=(ToolCall("a", "recall", {"query": date.min}),), stop="tools", usage=Usage(1, 1)), "JSON values"),
        (SystemExit(1), "raised SystemExit"),
        (Reply(None, usage=Usage(1, 1)), "`text` is not a string"),
        (Reply("Done.", usage=Usage(-5000, 1)), "none below zero"),
        (Reply(calls=(ToolCall("a", "recall", "{}"),), stop="tools", usage=Usage(1, 1)), "arguments as a dict"),
    ],
)
def test_a_model_that_misbehaves_is_named_and_charged_and_fails_no_task(home, step, cause):
    home.configure(MINE + PRICES)
    task = home.task()
    with pytest.raises(QuorumError, match=cause):
        run(home, lambda settings: obliging(step))
    reserved, failed = home.events("model")
    assert failed["data"]["usd"] == reserved["data"]["usd"] > 0
    run(home, lambda settings: obliging(says("Done.")))
    assert home.show(task)["status"] == "done"


@pytest.mark.parametrize(
    ("provider", "cause"),
    [
        (lambda settings: 1 / 0, r"The provider mine could not make a model \(ZeroDivisionError"),
        (lambda settings: None, "NoneType has no `async def reply"),
        (lambda settings: obliging(context=100), "`context` must be"),
    ],
)
def test_a_run_in_which_no_agent_has_a_model_is_refused(home, provider, cause):
    home.configure(MINE)
    with pytest.raises(QuorumError, match=cause):
        run(home, provider)


@pytest.mark.parametrize("providers", [{"anthropic": print}, {"Auto": print}, {"a b": print}, {"mine": obliging()}])
def test_a_provider_that_could_never_be_used_is_refused(home, providers):
    with pytest.raises(QuorumError, match="provider"):
        Org.open(home.root, providers=providers)


def test_commands_work_beside_a_program_that_brings_the_provider(home):
    home.configure(MINE)
    assert [home.cli(*command).exit_code for command in (["status"], ["cost"], ["task", "add", "Do it."])] == [0] * 3
    assert "There is no provider called 'mine'" in home.cli("run", "--until-idle").stderr


def test_a_misspelt_provider_is_a_damaged_setting_unless_a_plug_in_has_that_name(home):
    home.configure('[model]\nprovider = "antropic"')
    assert "quorum.toml:8: there is no provider called 'antropic'; did you mean 'anthropic'?" in home.cli("cost").stderr
    with Org.open(home.root, providers={"antropic": lambda settings: obliging()}) as org:
        assert org.status()["model"]["provider"] == "antropic"


@pytest.mark.parametrize(("stop", "runs"), [("tools", 1), ("end", 1), ("length", 0), ("refusal", 0)])
def test_the_calls_of_a_reply_that_was_cut_off_never_run(home, stop, runs):
    home.configure(MINE)
    home.task()
    run(home, lambda settings: obliging(Reply(calls=(ToolCall("a", "remember", {"text": "Pay"}),), stop=stop)))
    assert len(home.events("tool.called")) == runs


def test_a_model_that_never_closes_does_not_hold_up_the_end_of_a_run(home, monkeypatch):
    monkeypatch.setattr(user_models, "CLOSE_TIMEOUT", 0.01)
    home.configure(MINE)
    task, model = home.task(), obliging()
    model.close = lambda: asyncio.Event().wait()
    run(home, lambda settings: model)
    assert home.show(task)["status"] == "done"


@pytest.mark.parametrize("when", ["making", "replying"])
def test_a_providers_huge_error_is_shortened_and_shows_no_part_of_a_secret(home, when):
    secret = "hunter2-" * 200
    home.configure(MINE + PRICES)
    with home.open() as org:
        org.secrets.set("MY_KEY", secret)
    home.task()
    error = ConnectionError(f"Bad gateway for {secret}" + "<p>Try later.</p>\n" * 50_000)

    def provider(settings):
        if when == "making":
            raise error
        return obliging(error)

    with pytest.raises(QuorumError, match="ConnectionError: Bad gateway") as raised:
        run(home, provider)
    for told in (str(raised.value), *map(str, home.events())):
        assert len(told) < 3000
        assert "hunter2" not in told
