"""The operator, or the org, changes course at an awkward moment."""

import textwrap

import pytest

from quorum.testing import Scripted, answers, calls, prompt_of, says
from tests.orgs import obliging
from tests.work.scenes import add_goal, edit, goal, plan, requests, results, set_key, tasks

pytestmark = pytest.mark.usefixtures("uncommitted")

MISSED = answers(outcome="missed", reasons="31 of 50 signed up.", next="ask")
NOTHING = answers(tasks=[])
GIVE_UP = calls("give_up", reason="No ink.")
REVIEWED = "[work]\nreview = true"


def amend(home, id, text="Make it $69."):
    with home.open() as org:
        org.goals.amend(id, text)


def report(home, id):
    return home.read(goal(home, id)["report"])


@pytest.mark.parametrize("concerns", [None, "", "The email is wrong."])
def test_a_verdict_holds_whatever_form_its_concerns_take(home, concerns):
    home.configure(REVIEWED)
    task = home.task()
    home.run(obliging(review=answers(verdict="rework", feedback="Wrong price.", concerns=concerns)))
    assert home.show(task)["status"] == "failed"


def test_giving_up_holds_though_the_operator_spoke_during_that_step(home):
    id = add_goal(home)

    def give_up(request):
        org.goals.amend(id, "Use blue.")
        return GIVE_UP

    with home.open(obliging(give_up, plan=[plan("Print it."), NOTHING, NOTHING, NOTHING, NOTHING])) as org:
        org.run(until_idle=True)
    assert (tasks(home)[0]["status"], tasks(home)[0]["reason"]) == ("failed", "cto gave up: No ink.")


def test_a_goal_whose_only_task_failed_is_missed_and_not_cancelled(home):
    home.configure("[work]\nreview = false\nmax_replans = 0")
    id = add_goal(home)
    home.run(obliging(GIVE_UP))
    with home.open(obliging(plan=NOTHING)) as org:
        org.requests.answer(requests(home)[0]["id"], "I cannot get you ink.")
        org.run(until_idle=True)
    assert goal(home, id)["status"] == "failed"
    assert "**The goal was missed.** cto gave up: No ink." in report(home, id)


def test_words_typed_below_an_answer_reach_the_task_that_was_answered(home):
    id = add_goal(home)
    home.run(obliging(calls("request", kind="question", text="Which price?")))
    with home.open() as org:
        org.requests.answer(requests(home)[0]["id"], "Use $75.")
    edit(home, f"workspace/goals/{id}.md", "<!-- end of what", "No: make it $69.\n\n<!-- end of what")
    assert "No: make it $69." in prompt_of(home.run().asked("task")[0])


def test_a_goal_that_waits_for_a_paused_lead_is_listed_as_stuck(home):
    id = add_goal(home)
    before = home.read("agents/ceo/agent.yaml")
    home.write("agents/ceo/agent.yaml", f"{before}\nstatus: paused\n")
    home.run()
    with home.open() as org:
        assert [row["reason"] for row in org.status()["stuck"]] == ["The lead cannot go on with it. ceo is paused."]
    home.write("agents/ceo/agent.yaml", before)
    home.run()
    assert (goal(home, id)["status"], goal(home, id)["reason"]) == ("done", "")


@pytest.mark.parametrize("reply", ["approve", "deny"])
def test_a_retry_outranks_an_earlier_reply_to_the_shortfall(home, reply):
    id = add_goal(home)
    home.run(obliging(outcome=MISSED))
    with home.open() as org:
        getattr(org.requests, reply)(requests(home)[0]["id"])
        org.tasks.retry(tasks(home)[0]["id"], "Try the other 19.")
    home.run()
    assert (goal(home, id)["status"], tasks(home)[0]["status"]) == ("done", "done")


def test_an_amendment_does_not_let_a_missed_goal_close_unchecked(home):
    id = add_goal(home)
    home.run(obliging(outcome=MISSED))
    amend(home, id)
    home.run(obliging(plan=NOTHING, outcome=says("Hmm.")))
    assert (goal(home, id)["status"], "could not check" in requests(home)[0]["text"]) == ("blocked", True)


def test_a_concern_that_no_check_weighed_goes_to_the_operator(home):
    home.configure(REVIEWED)
    add_goal(home)
    review = answers(verdict="accept", feedback="Fine.", concerns=["The email says $75."])
    home.run(obliging(review=review, outcome=says("Hmm.")))
    assert ["The email says $75." in request["text"] for request in requests(home)] == [True]


def test_a_goal_reopened_by_hand_takes_back_its_cancellation(home):
    id = add_goal(home)
    home.run(obliging(calls("request", kind="question", text="Which price?")))
    with home.open() as org:
        org.goals.cancel(id, "We no longer sell this.")
    set_key(home, f"workspace/goals/{id}.md", "status", "todo")
    prompt = prompt_of(home.run(obliging(plan=plan("Start again."))).asked("task")[0])
    assert prompt.index("We no longer sell this.") < prompt.index("took back its cancellation")


def test_the_lead_sees_and_can_cancel_a_follow_up_that_an_amendment_outdates(home):
    id = add_goal(home)
    home.run(obliging(calls("schedule", text="Send the $75 email.", in_minutes=600)))
    follow_up = next(task["id"] for task in tasks(home) if task["status"] == "todo")
    amend(home, id)
    model = home.run(obliging(plan=answers(tasks=[], cancel=[follow_up])))
    assert "Send the $75 email." in prompt_of(model.asked("plan")[0])
    assert home.show(follow_up)["status"] == "cancelled"


def test_a_task_under_way_waits_for_a_task_that_is_put_before_it(home):
    id = add_goal(home)

    def first_step(request):
        home.write("workspace/tasks/figures.md", "---\nagent: ceo\n---\nGet the figures.\n")
        edit(home, f"workspace/tasks/{org.goals.show(id)['tasks'][0]}.md", "agent: cto", "agent: cto\nafter: [figures]")
        return calls("list_files")

    with home.open(model := obliging(first_step)) as org:
        org.run(until_idle=True)
    done = [event["data"]["task"] for event in home.events("task.done")]
    assert (done[0], [request.agent for request in model.asked("task")]) == ("figures", ["cto", "ceo", "cto"])


def test_a_done_goal_that_a_person_fails_no_longer_reports_that_it_was_met(home):
    id = add_goal(home)
    home.run()
    set_key(home, f"workspace/goals/{id}.md", "status", "failed")
    home.run()
    assert ("was met" in report(home, id), "Failed on" in report(home, id)) == (False, True)


def test_wrapping_a_report_is_no_edit(home):
    id = add_goal(home)
    home.run(obliging(outcome=answers(outcome="met", reasons="Every page shows $75. " * 8)))
    paragraphs = [textwrap.fill(each, 80, break_on_hyphens=False) for each in report(home, id).split("\n\n")]
    home.write(goal(home, id)["report"], "\n\n".join(paragraphs) + "\n")
    amend(home, id)
    home.run(obliging(outcome=MISSED))
    assert "was met" not in report(home, id)


def test_a_result_whose_file_was_redone_is_marked_and_left_out_of_the_report(home):
    id = add_goal(home)
    page = answers(tasks=[{"agent": "cto", "text": "Write the page.", "after": [], "file": "workspace/docs/page.md"}])
    write = calls("write_file", path="workspace/docs/page.md", content="A price.")
    home.run(obliging(write, says("It says $75."), plan=page))
    amend(home, id)
    model = home.run(obliging(says("It is fine."), plan=page))
    assert prompt_of(model.asked("outcome")[0]).count("file since redone") == 1
    assert "$75" not in report(home, id)
    assert "No write to workspace/docs/page.md was seen" in report(home, id)


def test_a_triggers_runs_take_one_row_of_the_outcomes(home):
    home.configure('[triggers.poll]\nevery = "5m"\ngoal = "Poll."')
    id = add_goal(home)
    for _ in range(7):
        home.run()
        home.clock.advance(minutes=5)
    with home.open() as org:
        assert len(org.goals.list()) > 6
        assert [row["id"] == id for row in org.status()["outcomes"]] == [False, True]


def test_schedule_takes_a_time_as_quorum_writes_it(home):
    home.configure('[org]\nname = "Acme"\nlead = "ceo"\ntimezone = "Europe/Berlin"')
    home.task()
    model = home.run(obliging(calls("schedule", text="Call.", at="2026-01-05 17:00 CET", in_minutes=0)))
    assert results(model)[0].endswith("starts on 2026-01-05 at 17:00 CET.")


def test_a_script_that_plays_in_order_keeps_its_next_reply_past_a_closing_check(home):
    replies = iter([plan("A"), says("A done."), plan("B"), says("B done.")])
    model = Scripted(otherwise=lambda request: next(replies))
    for text in ("One.", "Two."):
        id = add_goal(home, text)
        home.run(model)
        assert goal(home, id)["status"] == "done"


def test_a_script_with_no_verdict_has_no_review_of_what_a_message_delegated(home):
    home.configure(REVIEWED)
    model = Scripted(calls("delegate", to="cto", text="Part."), says("Delegated."), says("Part done."), says("Done."))
    with home.open(model) as org:
        org.tell("ceo", "Have it done.", wait=False)
        org.run(until_idle=True)
    assert sorted(home.show(task["id"])["result"] for task in tasks(home)) == ["Done.", "Part done."]
