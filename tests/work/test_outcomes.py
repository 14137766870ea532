"""A goal ends in an outcome, and its report says which."""

import shutil

import pytest

from quorum.testing import Scripted, answers, calls, prompt_of, says
from quorum.work.report_merge import merged
from tests.orgs import obliging
from tests.work.scenes import add_goal, edit, goal, plan, requests, set_key, tasks

pytestmark = pytest.mark.usefixtures("uncommitted")

MET = answers(outcome="met", reasons="Both pages say $69.")
MISSED = answers(outcome="missed", reasons="31 of 50 signed up.", next="ask", question="Extend the offer?")
PARTLY = answers(outcome="partly", reasons="One page says $75.", next="plan")
GIVE_UP = calls("give_up", reason="No ink.")


def write(name, content):
    return calls("write_file", path=f"workspace/docs/{name}.md", content=content)


def report(home, id):
    return home.read(goal(home, id)["report"])


def opening(home, id):
    return report(home, id).split("\n\n")[2]


def test_the_lead_sees_the_results_and_files_and_plans_what_is_left(home):
    id = add_goal(home, "Launch at $69.")
    steps = write("a", "Only $75"), says("A is up."), write("b", "Only $69"), says("B is up."), write("a", "Now $69")
    plans = [plan("Write A.", "Write B.", chained=True), plan("Mend A.")]
    model = home.run(obliging(*steps, plan=plans, outcome=[PARTLY, MET]))
    first, second = map(prompt_of, model.asked("outcome"))
    assert all(part in first for part in ("Launch at $69.", "A is up.", "Only $75", "Only $69"))
    assert list(model.asked("outcome")[0].schema["properties"]["outcome"]["enum"]) == ["met", "partly", "missed"]
    assert "partly met: One page says $75." in prompt_of(model.asked("plan")[1])
    assert ("Only $75" in second, "Now $69" in second) == (False, True)
    assert (goal(home, id)["status"], opening(home, id)) == ("done", "**The goal was met.** Both pages say $69.")
    assert "\noutcome: met\n" in home.read(f"workspace/goals/{id}.md")


def test_a_goal_that_goes_well_costs_one_more_call_and_a_script_needs_no_reply_for_it(home):
    first = add_goal(home, "One.")
    home.task("Later.", after=[])
    model = home.run(Scripted(task=[says("A."), says("B.")], plan=[plan("Do it.")]))
    assert sorted(request.purpose for request in model.requests) == ["outcome", "plan", "task", "task"]
    assert goal(home, first)["status"] == "done"
    assert home.run().requests == []


def test_a_missed_goal_is_not_done_but_put_to_the_operator(home):
    id = add_goal(home)
    home.run(obliging(outcome=MISSED))
    (request,) = requests(home)
    assert request["text"].startswith("The goal was missed. 31 of 50 signed up.\nExtend the offer?")
    assert (goal(home, id)["status"], opening(home, id)) == ("blocked", "**The goal was missed.** 31 of 50 signed up.")
    assert (home.events("goal.done"), home.run().requests) == ([], [])


@pytest.mark.parametrize(
    ("outcome", "reply", "status"),
    [("partly", "approve", "done"), ("missed", "approve", "failed"), ("partly", "deny", "failed")],
)
def test_the_operator_closes_a_goal_that_fell_short_and_its_outcome_stays(home, outcome, reply, status):
    id = add_goal(home)
    home.run(obliging(outcome=answers(outcome=outcome, reasons="Short.", next="ask")))
    home.cli("requests", reply, requests(home)[0]["id"])
    assert home.run().requests == []
    assert (goal(home, id)["status"], goal(home, id)["outcome"]) == (status, outcome)


def test_the_operator_is_not_asked_twice_about_the_same_results(home):
    id = add_goal(home)
    home.run(obliging(outcome=MISSED))
    home.cli("requests", "answer", requests(home)[0]["id"], "No. Leave it there.")
    model = home.run(obliging(plan=answers(tasks=[]), outcome=MISSED))
    assert [request.purpose for request in model.requests] == ["plan", "outcome"]
    assert (goal(home, id)["status"], goal(home, id)["outcome"], requests(home)) == ("failed", "missed", [])


@pytest.mark.parametrize(("later", "checks"), [(plan("Try more."), 3), (answers(tasks=[]), 1)])
def test_a_lead_that_is_never_content_stops_at_the_bound_and_asks(home, later, checks):
    home.configure("[work]\nreview = false\nmax_replans = 2")
    id = add_goal(home)
    model = home.run(obliging(plan=[plan("Try."), later, later], outcome=PARTLY))
    assert (len(model.asked("outcome")), len(requests(home)), goal(home, id)["status"]) == (checks, 1, "blocked")


def test_a_users_own_test_model_that_knows_no_closing_check_still_finishes_its_goal(home):
    class ByPurpose:
        name, context = "mine", 200_000

        async def reply(self, request):
            return {"plan": plan("Try."), "task": says("Done.")}[request.purpose]

        async def close(self):
            pass

    id = add_goal(home)
    home.run(ByPurpose())
    assert goal(home, id)["status"] == "done"
    assert "Not checked: the test model has no reply for this check: KeyError('outcome')" in opening(home, id)


def test_a_check_with_no_usable_answer_says_so(home):
    id = add_goal(home)
    home.run(obliging(outcome=says("Looks nice.")))
    assert (goal(home, id)["status"], goal(home, id)["outcome"]) == ("done", "")
    assert "Not checked" in opening(home, id)
    assert "Not checked" in home.events("goal.done")[0]["data"]["text"]


def test_a_goal_that_fell_short_does_not_become_done_because_a_later_check_fails(home):
    id = add_goal(home)
    home.run(obliging(outcome=[PARTLY, says("Hm."), says("Hm.")]))
    assert (goal(home, id)["status"], len(requests(home))) == ("blocked", 1)


def test_an_amendment_during_the_check_keeps_the_goal_open(home):
    id = add_goal(home)

    def met_as_the_operator_speaks(request):
        home.cli("goal", "amend", id, "Also in French.")
        return MET

    home.run(obliging(plan=[plan("Write."), plan("Translate.")], outcome=[met_as_the_operator_speaks, MET]))
    assert (len(tasks(home)), len(home.events("goal.done"))) == (2, 1)


@pytest.mark.parametrize("how", ["command", "file"])
def test_a_retried_task_gives_one_report_of_the_present_outcome(home, how):
    home.configure("[work]\nreview = false\nmax_replans = 0")
    id = add_goal(home)
    home.run(obliging(GIVE_UP))
    home.cli("requests", "deny", requests(home)[0]["id"])
    home.run()
    assert opening(home, id) == "**The goal was missed.**"
    task = tasks(home)[0]["id"]
    if how == "command":
        home.cli("task", "retry", task)
        assert opening(home, id).startswith("Still under way")
    else:
        set_key(home, f"workspace/tasks/{task}.md", "status", "todo")
    home.run(obliging(outcome=MET))
    assert (report(home, id).count("# Report"), opening(home, id)) == (1, "**The goal was met.** Both pages say $69.")
    assert ("No ink" in report(home, id).partition("## Work")[2], "gave it up" in report(home, id)) == (False, False)


@pytest.mark.parametrize("clone", [False, True])
def test_a_persons_edits_to_the_report_stay_through_its_rewrites(home, clone):
    id = add_goal(home)
    home.run(obliging(outcome=MET))
    name = goal(home, id)["report"]
    edit(home, name, "## Work", "I showed this to the bank.\n\n## Work")
    home.write(name, (home.read(name) + "\n## Mine\n\nCall Zoë.\n").replace("\n", "\r\n").encode("utf-8-sig"))
    if clone:
        shutil.rmtree(home.root / ".quorum/reports")
    home.cli("goal", "amend", id, "Reach 50 sign-ups.")
    home.run(obliging(plan=plan("Count them."), outcome=MISSED))
    text = report(home, id)
    assert opening(home, id) == "**The goal was missed.** 31 of 50 signed up."
    assert [text.count(part) for part in ("bank", "## Mine", "Zoë", "was met", "## Cost", "tasks done")] == [
        1,
        1,
        1,
        0,
        1,
        1,
    ]
    assert text.index("bank") < text.index("## Work") < text.index("Count them.") < text.index("## Mine")


def test_an_edited_line_stays_below_the_new_one_and_a_deleted_line_stays_out():
    last = "# Report\n\nMet.\n\n## Work\n\nA private detail\n\nThe end\n"
    present = "# Report\n\nMet, just about.\n\n## Work\n\nThe end\n"
    new = last.replace("Met.", "Missed.")
    assert merged(new, present, last) == "# Report\n\nMissed.\nMet, just about.\n\n## Work\n\nThe end\n"
    assert merged(last, present, last) == present


def test_a_persons_own_outcome_keys_do_not_damage_a_goal(home):
    home.write("workspace/goals/shop.md", "---\noutcome: [more sales]\noutcomes: many\n---\nOpen the shop.")
    home.run()
    assert goal(home, "shop")["status"] == "done"


@pytest.mark.parametrize("trouble", [{"plan": says("Hm.")}, {"outcome": MISSED}])
def test_a_trigger_whose_goals_keep_failing_raises_one_request(home, trouble):
    home.configure('[triggers.tick]\nevery = "5m"\ngoal = "Clear the queue."')
    for _ in range(5):
        home.run(obliging(**trouble))
        home.clock.advance(minutes=5)
    assert (len(home.events("trigger.fired")), len(requests(home))) == (4, 1)
    home.run()  # the trigger is not held up, so it recovers by itself
    assert len(home.events("goal.done")) == 1
