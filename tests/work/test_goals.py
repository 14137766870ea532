import pytest

from quorum.testing import answers, calls, prompt_of, says
from quorum.work import plan_schema
from tests.orgs import obliging
from tests.work.scenes import PRICED, add_goal, edit, goal, plan, requests, set_key, tasks

pytestmark = pytest.mark.usefixtures("uncommitted")

REJECT = answers(verdict="rework", feedback="Add the prices.")


def checked(*after):
    found = plan_schema.Plan(tasks=[plan_schema.Step(agent="CTO", text="Do it.", after=earlier) for earlier in after])
    plan_schema.check(found, ["ceo", "cto"], 8, may_debate=False, may_be_empty=False)
    return [step.after for step in found.tasks]


def test_positions_count_from_zero_unless_only_one_makes_sense():
    assert checked([], [0], [1, 0]) == checked([], [1], [1, 2]) == [[], [0], [0, 1]]
    for wrong in ([[1], []], [[], [-1]], [[], [0], [2]], [], [[]] * 9):
        with pytest.raises(ValueError, match=r"earlier tasks|1 to 8"):
            checked(*wrong)


def test_a_goal_is_planned_after_a_repair_done_in_order_and_reported(home):
    id = add_goal(home)
    wrong = answers(tasks=[{"agent": "nobody", "text": "Guess."}])
    steps = calls("write_file", path="workspace/docs/site plan.md", content="Corner"), says("The corner site.")
    model = home.run(obliging(*steps, plan=[wrong, plan("Find a site.", "Sign the lease.", chained=True)]))
    assert "agent must be one of" in model.asked("plan")[1].messages[-1].text
    assert "The corner site." in model.asked("task")[-1].messages[0].text
    assert model.asked("speech") == []
    report = home.read(goal(home, id)["report"])
    assert all(part in report for part in ("2 of 2 tasks done", "(site%20plan.md)", "## Cost"))


def test_the_lead_calls_a_meeting_when_there_is_something_to_decide(home):
    id = add_goal(home)
    model = home.run(obliging(plan=[answers(debate="Blue or red?", tasks=[]), plan("Paint it.")]))
    assert "Blue or red?" in prompt_of(model.asked("speech")[0])
    assert "decided: Blue" in prompt_of(model.asked("plan")[1])
    assert goal(home, id)["status"] == "done"


def test_the_mission_is_debated_and_adopted_once_even_by_a_lone_agent(home):
    (home.root / "agents/ceo/agent.yaml").unlink()
    home.configure('[org]\nmission = "Sell bread."')
    assert home.run().requests[0].purpose != "plan"
    assert len(home.events("meeting.closed")) == len(home.events("goal.done")) == 1
    for path in home.root.glob("workspace/goals/*.md"):
        path.unlink()
    home.configure('[org]\nmission = "Sell cake."')
    assert home.run().requests == []


def test_a_goal_that_cannot_be_planned_asks_and_can_be_given_up(home):
    id = add_goal(home)
    assert len(home.run(obliging(plan=says("Hm."))).requests) == 2
    home.cli("requests", "deny", requests(home)[0]["id"])
    assert home.run().requests == []
    assert goal(home, id)["status"] == "failed"


def test_a_meeting_that_decides_nothing_is_put_to_the_operator(home):
    id = add_goal(home, debate=True)
    assert home.run(obliging(ballot=says("Hm."))).asked("plan") == []
    home.cli("requests", "answer", requests(home)[0]["id"], "Take the red one.")
    assert "Take the red one." in home.run().asked("plan")[0].messages[0].text
    assert goal(home, id)["status"] == "done"


@pytest.mark.parametrize("debate", [True, False])
def test_a_goals_own_budget_holds_its_meeting_or_plan_until_it_is_raised(home, debate):
    home.configure(PRICED)
    id = add_goal(home, debate=debate, budget_usd=0.001)
    assert home.run().requests == []
    (request,) = requests(home, closed_too=True)
    assert f"budget_usd in workspace/goals/{id}.md" in request["text"]
    set_key(home, f"workspace/goals/{id}.md", "budget_usd", 10)
    home.run()
    assert (goal(home, id)["status"], requests(home)) == ("done", [])


def test_the_reviewer_reads_the_files_and_rework_stays_in_the_session(home):
    home.configure("[work]")
    task = home.task(done_when="It lists prices.")
    steps = calls("write_file", path="workspace/docs/menu.md", content="Rye loaf"), says("First."), says("Second.")
    model = home.run(obliging(*steps, review=[REJECT, answers(verdict="accept", feedback="Good.")]))
    review = model.asked("review")[0]
    assert (review.agent, "Rye loaf" in prompt_of(review), "It lists prices." in prompt_of(review)) == (
        "ceo",
        True,
        True,
    )
    *_, first, feedback = model.asked("task")[-1].messages
    assert (first.text, "Add the prices." in feedback.text) == ("First.", True)
    assert [home.show(task)[key] for key in ("status", "result", "reviewer")] == ["done", "Second.", "ceo"]


def test_failing_work_is_reworked_replanned_and_then_put_to_the_operator(home):
    home.configure("[work]\nmax_rework = 1\nmax_replans = 1")
    id = add_goal(home)
    model = home.run(obliging(plan=plan("Write it.", "Print it.", chained=True), review=REJECT))
    assert [len(model.asked(purpose)) for purpose in ("plan", "task", "review")] == [2, 4, 4]
    assert [task["status"] for task in tasks(home)] == ["failed", "cancelled", "failed", "blocked"]
    (request,) = requests(home)
    assert "Add the prices." in request["text"]

    home.cli("requests", "answer", request["id"], "Leave prices out.")
    assert "Leave prices out." in home.run().asked("plan")[0].messages[0].text
    assert goal(home, id)["status"] == "done"


def test_retrying_the_failed_task_answers_the_goals_question(home):
    home.configure("[work]\nmax_rework = 0\nmax_replans = 0")
    id = add_goal(home)
    home.run(obliging(review=REJECT))
    home.cli("task", "retry", tasks(home)[0]["id"], "Prices are in the till.")
    model = home.run()
    assert "Prices are in the till." in prompt_of(model.requests[0])
    assert (goal(home, id)["status"], requests(home), model.asked("plan")) == ("done", [], [])


def test_a_small_goal_is_not_starved_by_a_large_one(home):
    home.configure("[work]\nreview = false\nconcurrency = 1")
    add_goal(home, "Large.")
    add_goal(home, "Small.")
    home.run(obliging(plan=[plan(*(f"Large part {n}." for n in range(4))), plan("Small part.")]))
    started = [event["data"]["task"] for event in home.events("task.started")]
    assert any(id.startswith("small") for id in started[:2])


def waiting_goal(home):
    id = add_goal(home)
    steps = calls("request", kind="question", text="Where?"), says("Waiting.")
    home.run(obliging(*steps, plan=plan("Find a site.", "Sign.", chained=True)))
    return id, f"workspace/goals/{id}.md"


@pytest.mark.parametrize("status", ["cancelled", "done"])
def test_closing_a_goal_by_hand_ends_its_tasks_and_requests(home, status):
    _, file = waiting_goal(home)
    set_key(home, file, "status", status)
    assert home.run().requests == []
    assert ([task["status"] for task in tasks(home)], requests(home)) == (["cancelled"] * 2, [])
    assert [event["actor"] for event in home.events(f"goal.{status}")] == ["operator"]


def test_a_task_of_a_cancelled_goal_can_be_retried(home):
    id, _ = waiting_goal(home)
    home.cli("goal", "cancel", id)
    home.cli("task", "retry", tasks(home)[0]["id"])
    home.run(obliging(calls("remember", text="Still here"), says("Found.")))
    assert [task["status"] for task in tasks(home)] == ["done", "cancelled"]


def test_a_goal_blocked_by_hand_holds_its_tasks_and_a_new_text_is_planned_for(home):
    id, file = waiting_goal(home)
    home.cli("requests", "answer", requests(home)[0]["id"], "Here.")
    set_key(home, file, "status", "blocked")
    assert home.run().requests == []
    set_key(home, file, "status", "doing")
    edit(home, file, "Open the shop.", "Open the shop, with a cafe.")
    (replanned,) = home.run(obliging(plan=plan("Buy cups."))).asked("plan")
    assert "with a cafe" in prompt_of(replanned)
    assert list(goal(home, id)["progress"].values()) == ["done"] * 3


def test_a_dropped_in_goal_runs_and_can_be_reopened(home):
    home.write("workspace/goals/shop.md", "Open the shop.")
    home.write("workspace/goals/empty.md", "")
    home.run()
    assert "empty.md: it has no text" in str(home.events("file.damaged"))
    set_key(home, "workspace/goals/shop.md", "status", "todo")
    assert len(home.run().asked("plan")) == 1
    assert (goal(home, "shop")["status"], len(tasks(home))) == ("done", 2)
