"""Giving up, missing files, and what a reviewer can see and do."""

import pytest

from quorum.models.contract import RequestRejected
from quorum.testing import Scripted, answers, calls, prompt_of, says
from tests.orgs import obliging
from tests.work.scenes import add_goal, goal, plan, requests, tasks

pytestmark = pytest.mark.usefixtures("uncommitted")

FILE = "workspace/docs/menu.md"
ACCEPT = answers(verdict="accept", feedback="Fine.")
CONCERNED = answers(verdict="accept", feedback="Fine.", concerns=["The other page says $75."])


def test_an_agent_gives_up_with_its_reason_and_a_retry_carries_on(home):
    task = home.task()
    assert len(home.run(Scripted(calls("give_up", reason="The till is offline."))).requests) == 1
    assert (home.show(task)["status"], home.show(task)["reason"]) == ("failed", "cto gave up: The till is offline.")
    home.cli("task", "retry", task, "It is back.")
    home.run()
    assert home.show(task)["status"] == "done"


@pytest.mark.parametrize("review", ["off", "nobody", "accepts", "broken"])
def test_a_task_whose_file_is_missing_is_not_done(home, review):
    home.configure("" if review == "off" else "[work]\nmax_rework = 1")
    if review == "nobody":
        home.cli("agent", "pause", "ceo")
    task = home.task(file=FILE)
    home.run(obliging(task=says("I could not do this."), review=says("Hm.") if review == "broken" else ACCEPT))
    shown = home.show(task)
    assert (shown["status"], FILE in shown["reason"], shown["result"]) == ("failed", True, "I could not do this.")
    assert home.events("task.done") == []


@pytest.mark.parametrize(
    ("cause", "words"), [("alone", "no other agent"), ("paused", "is active"), ("", "not be used")]
)
def test_work_that_was_not_reviewed_says_so_in_the_task_the_log_the_check_and_the_report(home, cause, words):
    home.configure("[work]")
    if cause == "alone":
        (home.root / "agents/cto/agent.yaml").unlink()
    elif cause:
        home.cli("agent", "pause", "cto")
    id = add_goal(home)
    model = home.run(obliging(plan=answers(tasks=[{"agent": "ceo", "text": "Count."}]), review=says("Hm.")))
    assert words in tasks(home)[0]["reason"]
    assert len(home.events("review.skipped")) == 1
    assert "not reviewed" in prompt_of(model.asked("outcome")[0])
    assert "Not reviewed: Count." in home.read(goal(home, id)["report"]).partition("## Work")[0]


def test_a_reviewer_searches_and_reads_with_its_own_permissions(home):
    home.configure("[work]")
    home.write("agents/ceo/agent.yaml", "role: Chief executive\ntools: {list_files: ask}\n")
    home.write("workspace/docs/prices.md", "The annual plan costs $69.")
    home.write("agents/cto/MEMORY.md", "## Notes\n- A private thought.\n")
    task = home.task()
    look_ups = [
        calls("search_docs", query="annual plan"),
        calls("read_file", path="workspace/docs/prices.md"),
        calls("read_file", path="agents/cto/MEMORY.md"),
    ]
    asked = home.run(obliging(review=[*look_ups, ACCEPT])).asked("review")
    assert [tool.name for tool in asked[0].tools] == ["read_file", "search_docs"]
    found, read, refused = (result.text for message in asked[-1].messages for result in message.results)
    assert ("prices.md" in found, "$69" in read, "may not read" in refused) == (True, True, True)
    assert (len(asked), home.show(task)["reviewer"]) == (4, "ceo")


def test_a_reviewer_that_never_stops_looking_gives_no_review(home):
    home.configure("[work]")
    task = home.task()
    assert len(home.run(obliging(review=calls("list_files"))).asked("review")) == 13
    assert home.show(task)["reason"].startswith("Not reviewed")


def test_a_server_that_takes_no_tools_with_a_schema_still_reviews(home):
    home.configure("[work]")
    task = home.task()
    refusal = RequestRejected("Cannot use custom grammar constraints with tools.")
    asked = home.run(obliging(review=[refusal, ACCEPT])).asked("review")
    assert ([bool(request.tools) for request in asked], home.show(task)["reason"]) == ([True, False], "")


def test_the_reviewer_of_a_task_with_no_goal_sees_what_the_operator_answered(home):
    home.configure("[work]")
    task = home.task("Price it at $75.")
    home.run(obliging(calls("request", kind="question", text="Really $75?")))
    home.cli("requests", "answer", requests(home)[0]["id"], "No, make it $69.")
    home.run(obliging(calls("give_up", reason="Which currency?")))
    home.cli("task", "retry", task, "Canadian dollars.")
    (review,) = home.run().asked("review")
    assert all(part in review.messages[0].text for part in ("No, make it $69.", "Canadian dollars."))


def test_a_concern_about_other_work_is_before_the_lead_when_it_checks_the_goal(home):
    home.configure("[work]")
    add_goal(home)
    model = home.run(obliging(plan=plan("Write the page."), review=CONCERNED))
    assert "ceo noticed: The other page says $75." in prompt_of(model.asked("outcome")[0])
    assert (len(model.requests), len(home.events("review.concern"))) == (4, 1)


def test_outside_a_goal_a_concern_wakes_the_lead_or_from_the_lead_goes_to_the_operator(home):
    home.configure("[work]")
    home.task(agent="ceo")
    *_, last = home.run(obliging(review=CONCERNED)).requests
    assert (last.agent, last.purpose, "says $75" in prompt_of(last), requests(home)) == ("ceo", "task", True, [])
    home.task(agent="cto")
    home.run(obliging(review=CONCERNED))
    assert [(request["kind"], "says $75" in request["text"]) for request in requests(home)] == [("message", True)]


@pytest.mark.parametrize(("start", "reviews"), [("task trigger", 1), ("goal trigger", 1), ("tell", 1), ("by hand", 0)])
def test_only_the_operators_own_choice_exempts_a_delegated_part_from_review(home, start, reviews):
    work = {"task trigger": 'task = "Triage."', "goal trigger": 'goal = "Triage."'}.get(start)
    home.configure(f'[work]\n[triggers.tick]\nevery = "1h"\nreview = false\n{work}' if work else "[work]")
    home.run()
    home.clock.advance(hours=1)
    if start == "tell":
        home.cli("tell", "ceo", "Fix the cart.", "--no-wait")
    elif start == "by hand":
        home.task(agent="ceo", review=False)
    triage = answers(tasks=[{"agent": "ceo", "text": "Triage."}])
    model = home.run(obliging(calls("delegate", to="cto", text="Fix it."), plan=triage))
    assert (len(model.asked("review")), {task["status"] for task in tasks(home)}) == (reviews, {"done"})
