"""Room for thinking in each kind of call, and the second try at a reply that was cut off."""

import pytest

from quorum import Org, QuorumError, Reply
from quorum.models.thinking_aloud import ThinkingAloud
from tests.models.brought import CLAUDE, OWN_SERVER, run, spent
from tests.standins import THOUGHT, Answer, Call, Fault, calls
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
    with CLAUDE.serve([DEEP, Fault(400, "max_tokens: 32000 > 8192"), DEEP, "Done."]) as server:
        CLAUDE.set_up(home, server)
        run(home)
    assert (limits(server), home.show(task)["result"]) == ([8000, 32_000, 8000, 8000], "Done.")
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
        (" <think> Hm, and then a call", ""),
        ("<thought> is the tag that Gemma uses.", None),
        ("Strip it with:\n\n    re.sub(r'.*</think>', '', text)\n\nThat is all.", None),
        ("It is split at </think>\nand three tests were added.", None),
        ("Close it with `</think>` and go on.", None),
        ("The tag </think> ends it.", None),
        ("Write <think>a plan</think>\nand then answer.", None),
        ("Example:\n```\n</think>\n```", None),
    ],
)
def test_thinking_before_an_answer_is_removed_and_a_tag_in_an_answer_is_text(text, answer):
    assert ThinkingAloud().cleaned(Reply(text), 400).text == (text if answer is None else answer)


@pytest.mark.parametrize("thinking", [9000, 90_000])
def test_thinking_that_was_cut_off_before_its_closing_tag_reaches_no_file(home, thinking):
    with OWN_SERVER.serve(lambda body: Answer("Position: Rye.", thinking=thinking), thinking="closing tag") as server:
        OWN_SERVER.set_up(home, server)
        shown = home.cli("meet", "Rye or wheat?", "--heuristic-memory", "--rounds", "1").stdout
    assert THOUGHT not in home.git("log", "-p") + shown
    assert ("Rye." in home.git("log", "-p")) == (thinking == 9000)


@pytest.mark.parametrize("form", ["<thought>Hm. Hm.</thought>\nRye it is.", "Hm. Hm.\n</think>\n\nRye it is."])
def test_a_listener_hears_only_the_answer_once_the_models_habit_is_known(form):
    thinking = ThinkingAloud()
    thinking.cleaned(Reply(form), 400)
    heard = []
    listener = thinking.listener(heard.append)
    for letter in form:
        listener(letter)
    assert "".join(heard) == "Rye it is."


def test_the_first_try_is_not_bought_again_when_the_second_has_to_wait(home):
    home.task()
    with CLAUDE.serve([DEEP, Fault(429, headers={"retry-after": "20"}), DEEP]) as server:
        CLAUDE.set_up(home, server)
        run(home)
    assert limits(server) == [8000, 32_000, 32_000]


def test_an_empty_account_at_the_second_try_pauses_the_org(home):
    home.task()
    with CLAUDE.serve([DEEP, Fault(402)]) as server:
        CLAUDE.set_up(home, server)
        with pytest.raises(QuorumError, match="Add credit"):
            run(home)


def test_a_short_reply_with_a_malformed_call_gets_a_nudge_and_no_more_room(home):
    home.task()
    with CLAUDE.serve([Answer(calls=(Call("list_files", '{"path": '),)), "Done."]) as server:
        CLAUDE.set_up(home, server)
        run(home)
    assert (limits(server), "not valid JSON" in str(server.requests[1])) == ([8000, 8000], True)
