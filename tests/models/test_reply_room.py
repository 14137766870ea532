"""Room for thinking in each kind of call, and the second try at a reply that was cut off."""

import pytest

from quorum import Org
from quorum.models.thinking import without_thinking
from tests.models.brought import CLAUDE, run, spent
from tests.standins import Answer, Fault, calls
from tests.standins.agreeable import agreeable

DEEP = Answer("Done.", thinking=9000)


def limits(server):
    return [body["max_tokens"] for body in server.requests]


def test_a_model_that_thinks_at_length_finishes_every_kind_of_call_at_the_first_try(home):
    with CLAUDE.serve(lambda body: Answer(agreeable(body), thinking=5000)) as server:
        CLAUDE.set_up(home, server, "[work]\nreview = true\n[meetings]\nstop_early = false\nmax_rounds = 2")
        with Org.open(home.root, clock=home.clock) as org:
            org.goals.add("Choose a colour.")
            org.run(until_idle=True)
        home.cli("meet", "Which colour?")
    made = home.events("model.called")
    assert {"plan", "task", "review", "outcome", "speech", "minutes"} <= {event["data"]["purpose"] for event in made}
    assert {event["data"]["stop"] for event in made} == {"end"}


def test_a_model_that_needed_more_room_gets_it_at_once_the_next_time(home):
    home.task()
    with CLAUDE.serve([DEEP, Answer(calls=calls("list_files").calls, thinking=9000), DEEP]) as server:
        CLAUDE.set_up(home, server)
        run(home)
    assert limits(server) == [8000, 32_000, 32_000]
    assert len(home.events("model.cut_off")) == 1


def test_a_limit_that_the_operator_set_is_never_passed(home):
    task = home.task()
    with CLAUDE.serve([DEEP, "Done."]) as server:
        CLAUDE.set_up(home, server, max_tokens=8000)
        run(home)
    assert (limits(server), home.show(task)["result"]) == ([8000, 8000], "Done.")


def test_a_model_that_refuses_more_room_is_told_to_say_less(home):
    task = home.task()
    with CLAUDE.serve([DEEP, Fault(400, "max_tokens: 32000 > 8192"), "Done."]) as server:
        CLAUDE.set_up(home, server)
        run(home)
    assert (limits(server), home.show(task)["result"]) == ([8000, 32_000, 8000], "Done.")
    assert "Say less at once" in str(server.requests[-1]["messages"])


def test_the_second_try_is_reserved_and_waits_at_a_cap_that_allows_no_more_room(home):
    task = home.task()
    with CLAUDE.serve([DEEP]) as server:
        CLAUDE.set_up(home, server, "[budget]\ndaily_usd = 0.15")
        run(home)
    assert (limits(server), home.show(task)["status"]) == ([8000], "blocked")
    assert spent(home)["total_usd"] <= 0.15


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Hm.</think>\n\nRye.", "Rye."),
        ("\n<thought>Hm.</thought>Rye.", "Rye."),
        ("[THINK]Hm.[/THINK]Rye.", "Rye."),
        ("Hm, rye or wheat?\n</think>\n\nRye.", "Rye."),
        ("Hm.</think>Rye.", "Rye."),
        ("<think>Hm, and it was cut off", ""),
        ("Close it with `</think>` and go on.", None),
        ("The tag </think> ends it.", None),
        ("Write <think>a plan</think>\nand then answer.", None),
        ("Example:\n```\n</think>\n```", None),
    ],
)
def test_thinking_before_an_answer_is_removed_and_a_tag_in_an_answer_is_text(text, answer):
    assert without_thinking(text) == (text if answer is None else answer)
