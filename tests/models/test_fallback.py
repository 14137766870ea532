"""`fallback`: another model stands in during an outage."""

import pytest

from quorum import Org
from tests.models.brought import CLAUDE, GEMINI, assert_paused_without_harm, run
from tests.standins import Answer, Call, Fault

LOOK = Answer(calls=(Call("list_files"),), thinking=100)


def set_up(home, usual, spare, toml="", **more):
    CLAUDE.set_up(home, usual, GEMINI.table(spare, "models.spare", **more) + toml, fallback="spare")


def run_until_deferred(home):
    with Org.open(home.root, clock=home.clock) as org:
        org.run(on_event=lambda event: event.type in ("work.deferred", "task.done", "org.paused") and org.stop())


def test_a_task_moves_to_the_fallback_and_back_with_one_event_each_way(home):
    task = home.task()
    usual_steps = [LOOK, *[Fault(529)] * 4, "Done."]

    def spare_step(body):
        if len(spare.requests) == 2:
            home.clock.advance(minutes=6)
        return LOOK

    with CLAUDE.serve(usual_steps) as usual, GEMINI.serve(spare_step) as spare:
        set_up(home, usual, spare, "[budget]\ndaily_usd = 5")
        run(home)
    assert (home.show(task)["result"], usual.rejections, spare.rejections) == ("Done.", [], [])
    answered = [event["data"]["model"] for event in home.events("model.called")]
    assert answered == [CLAUDE.name, GEMINI.name, GEMINI.name, CLAUDE.name]
    (moved,), (_,) = home.events("model.fallback"), home.events("model.recovered")
    assert (moved["data"]["model"], moved["data"]["to"]) == (CLAUDE.name, GEMINI.name)
    assert len(home.events("model.reserved")) == len(usual.requests) + len(spare.requests)


def test_a_bad_key_is_no_outage(home):
    task = home.task()
    with CLAUDE.serve([Fault(401)]) as usual, GEMINI.serve() as spare:
        set_up(home, usual, spare)
        assert_paused_without_harm(home, task, "key")
    assert spare.requests == []


@pytest.mark.parametrize("fault", [Fault(503), Fault(401), Fault(400, "Something new")])
def test_work_only_waits_when_the_fallback_fails_too(home, fault):
    task = home.task()
    with CLAUDE.serve(lambda body: Fault(529)) as usual, GEMINI.serve(lambda body: fault) as spare:
        set_up(home, usual, spare)
        run_until_deferred(home)
    assert (home.show(task)["status"], home.events("org.paused")) == ("doing", [])
    assert CLAUDE.name in home.events("work.deferred")[0]["data"]["text"]
    assert GEMINI.name in home.events("model.fallback_failed")[0]["data"]["text"]


def test_a_fallback_whose_context_is_too_short_is_not_sent_the_prompt(home):
    home.task("Count the rye loaves. " * 600)
    with CLAUDE.serve(lambda body: Fault(529)) as usual, GEMINI.serve() as spare:
        set_up(home, usual, spare, context=2048)
        run_until_deferred(home)
    assert (spare.requests, len(home.events("work.deferred"))) == ([], 1)


def test_a_fallback_that_would_be_the_local_model_for_want_of_a_key_is_not_used(home):
    home.task()
    home.write("agents/cto/agent.yaml", "role: Engineer\nmodel: main")
    with GEMINI.serve(lambda body: Fault(503)) as server:
        home.configure(GEMINI.table(server, "models.main", fallback="spare") + '[models.spare]\nprovider = "auto"')
        home.cli("secret", "set", "KEY", input=server.key)
        run_until_deferred(home)
    assert (home.events("model.fallback"), len(home.events("work.deferred"))) == ([], 1)
    assert "The fallback spare is not used" in home.cli("doctor").stdout


def test_models_that_name_each_other_are_each_tried_once(home):
    home.task()
    down = Fault(529, headers={"retry-after": "60"})
    with CLAUDE.serve(lambda body: down) as server:
        circle = '[models.a]\nname = "claude-opus-5-6"\nfallback = "b"\n[models.b]\nname = "claude-haiku-5-5"'
        CLAUDE.set_up(home, server, circle, fallback="a")
        run_until_deferred(home)
    assert [body["model"] for body in server.requests] == [CLAUDE.name, "claude-opus-5-6", "claude-haiku-5-5"]


def test_naming_a_fallback_does_not_raise_what_the_usual_model_reserves(home):
    reserved = []
    with CLAUDE.serve([LOOK, "Done."] * 2) as usual, GEMINI.serve() as spare:
        for named in ({}, {"fallback": "spare"}):
            home.task()
            CLAUDE.set_up(home, usual, GEMINI.table(spare, "models.spare"), **named)
            run(home)
            reserved.append(home.events("model.reserved")[-1]["data"]["usd"])
    assert reserved[1] == pytest.approx(reserved[0], rel=0.02)
