import pytest

from quorum.testing import answers, calls, prompt_of, says
from tests.orgs import obliging
from tests.work.scenes import asked, edit, requests, set_key, tasks

pytestmark = pytest.mark.usefixtures("uncommitted")

CONFLICT = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs"


def drop(home, id, front=""):
    home.write(f"workspace/tasks/{id}.md", f"---\n{front}\n---\nDo {id}.\n")
    return f"workspace/tasks/{id}.md"


def meanwhile(action, reply):
    """A step during which a person does something."""

    def step(request):
        action()
        return reply

    return step


def test_each_fault_blocks_only_what_depends_on_it_and_says_why(home):
    fronts = {"a": "after: [b]", "b": "after: a.md", "c": "agent: ctoo", "d": "after: [e]", "e": "stauts: todo"}
    for id, front in (fronts | {"f": "after: [gone]", "g": ""}).items():
        drop(home, id, front)
    assert [request.agent for request in home.run().requests] == ["ceo"]
    found = {task["id"]: f"{task['status']} {task['reason']}" for task in tasks(home)}
    expected = {"a": "cycle", "b": "cycle", "c": "did you mean 'cto'", "d": "e, which is damaged", "f": "no such task"}
    assert all(found[id].startswith("blocked") and why in found[id] for id, why in expected.items())
    assert (found["e"].split()[0], found["g"]) == ("damaged", "done ")

    edit(home, "workspace/tasks/b.md", "after: a.md\n", "")
    edit(home, "workspace/tasks/c.md", "ctoo", "CTO")
    drop(home, "e")
    home.run()
    assert [task["id"] for task in tasks(home) if task["status"] != "done"] == ["f"]


def test_an_agent_with_capitals_in_its_id_works_and_gets_its_answer(home):
    home.write("agents/Ada/agent.yaml", "role: Analyst\n")
    drop(home, "sums", "agent: ada")
    home.run(obliging(calls("request", kind="question", text="Which year?"), says("Waiting.")))
    home.cli("requests", "answer", requests(home)[0]["id"], "Last year.")
    assert "Last year." in home.run().requests[0].messages[-1].text


@pytest.mark.parametrize("status", ["cancelled", "done"])
def test_a_task_closed_by_hand_takes_no_further_step(home, status):
    file = drop(home, "job")
    step = meanwhile(lambda: set_key(home, file, "status", status), calls("remember", text="Too late"))
    assert len(home.run(obliging(step)).requests) == 1
    assert (home.show("job")["status"], home.events("tool.called")) == (status, [])
    assert [event["actor"] for event in home.events(f"task.{status}")] == ["operator"]


def test_closing_a_waiting_task_by_hand_withdraws_its_request(home):
    task, _ = asked(home)
    set_key(home, f"workspace/tasks/{task}.md", "status", "canceled")
    assert (home.run().requests, requests(home)) == ([], [])


def test_a_new_text_and_a_new_owner_reach_a_running_task(home):
    file = drop(home, "job", "agent: cto")
    retext = meanwhile(lambda: edit(home, file, "Do job.", "Do it in French."), says("In English."))
    reassign = meanwhile(lambda: set_key(home, file, "agent", "ceo"), says("En français."))
    model = home.run(obliging(retext, reassign, says("By the boss.")))
    assert "Do it in French." in model.requests[1].messages[-1].text
    assert (model.requests[2].agent, home.show("job")["result"]) == ("ceo", "By the boss.")


def test_a_task_edited_during_its_review_is_not_accepted_on_the_old_text(home):
    home.configure("[work]")
    file, accept = drop(home, "job", "agent: cto"), answers(verdict="accept", feedback="Fine.")
    retext = meanwhile(lambda: edit(home, file, "Do job.", "Do it in French."), accept)
    home.run(obliging(says("In English."), says("En français."), review=[retext, accept]))
    assert [home.show("job")[key] for key in ("status", "result")] == ["done", "En français."]


@pytest.mark.parametrize("status", ["todo", "doing"])
def test_a_reopened_task_reads_and_keeps_what_was_added_below_its_result(home, status):
    file = drop(home, "job")
    home.run(obliging(says("First.")))
    home.write(file, home.read(file) + "\nShorter, please.\n")
    set_key(home, file, "status", status)
    (again,) = home.run(obliging(says("Second."))).requests
    assert all(said in prompt_of(again) for said in ("First.", "Try this task again", "Shorter, please."))
    assert [home.show("job")[key] for key in ("text", "result")] == ["Do job.\n\nShorter, please.", "Second."]


def test_text_that_quotes_a_git_conflict_damages_no_file(home):
    task = home.task(f"Resolve this:\n{CONFLICT}")
    home.run(obliging(says(f"It was:\n{CONFLICT}\n<!-- end of result -->\nNow do more.")))
    shown = home.show(task)
    assert (shown["status"], "Now do more." in shown["result"]) == ("done", True)
