"""Asking a colleague, waiting without a model call, and scripts that were written when waiting took one."""

import pytest

from quorum.testing import Reply, Scripted, calls, prompt_of, says
from tests.orgs import obliging
from tests.work.scenes import inbox_messages, requests, results, tasks

pytestmark = pytest.mark.usefixtures("uncommitted")

REQUEST = calls("request", kind="question", text="Which colour?")
DELEGATE = calls("delegate", to="cto", text="A part.")


def together(*replies):
    return Reply(calls=tuple(call for reply in replies for call in reply.calls), stop="tools")


class Model:
    """Not a `Scripted`, so Quorum treats it as it does a real one."""

    name = "plain"
    context = 200_000

    def __init__(self, *steps):
        self.script = obliging(*steps)
        self.reply = self.script.reply
        self.close = self.script.close

    def calls_by(self, agent):
        return sum(request.agent == agent for request in self.script.asked("task"))


def test_a_task_waits_for_a_colleagues_answer_and_nothing_is_left_for_its_next_task(home):
    task = home.task()
    model = home.run(Scripted(calls("ask", to="CEO", text="When is the launch?"), says("Friday."), says("Booked.")))
    _, question, resumed = model.requests
    assert (question.agent, "When is the launch?" in prompt_of(question)) == ("ceo", True)
    assert "The answer to your question (When is the launch?): Friday." in resumed.messages[-1].text
    assert (home.show(task)["result"], home.show(task)["hops"]) == ("Booked.", 1)
    assert ["status: read" in message for message in inbox_messages(home)] == [True]


def test_a_colleague_who_gives_up_or_cannot_be_asked_does_not_leave_the_task_waiting(home):
    home.write("agents/qa/agent.yaml", "role: Tester\nstatus: paused\n")
    task = home.task()
    asks = [calls("ask", to=to, text="When?") for to in ("cto", "qa", "nobody", "ceo")]
    model = home.run(obliging(*asks, calls("give_up", reason="No idea.")))
    assert all(
        part in text for part, text in zip(("yourself", "qa is paused", "No agent"), results(model), strict=True)
    )
    assert "No answer came to your question (When?): ceo gave up: No idea." in prompt_of(model.requests[-1])
    assert home.show(task)["status"] == "done"


@pytest.mark.parametrize("stubborn", [False, True])
def test_a_ring_of_agents_who_ask_each_other_ends(home, stubborn):
    home.configure("[work]\nreview = false\nmax_hops = 5")
    home.write("agents/coo/agent.yaml", "role: Operations\n")
    ring = {"ceo": "cto", "cto": "coo", "coo": "ceo"}
    home.task()

    def pass_it_on(request):
        asks = stubborn or len(request.messages) == 1
        return calls("ask", to=ring[request.agent], text="Do you know?") if asks else says("Nobody knows.")

    home.run(obliging(task=pass_it_on))
    assert [task["status"] for task in tasks(home)] == ["failed" if stubborn else "done"] * 6
    assert home.events("chain.ended")


@pytest.mark.parametrize("step", [REQUEST, DELEGATE, calls("call_meeting", topic="Blue or red?"), calls("pull_errors")])
def test_no_call_is_made_only_to_say_that_the_agent_waits(home, step):
    home.write("app.log", "2026-01-05T08:00:00Z ERROR boom\n")
    home.configure('[sources.app]\nfiles = ["app.log"]')
    home.write("agents/ceo/agent.yaml", "role: Chief executive\ntools: [pull_errors]\n")
    task = home.task(agent="ceo")
    model = home.run(Model(step))
    for request in requests(home):
        home.cli("requests", "answer", request["id"], "Blue, please.")
        home.run(model)
    assert [event["data"]["failed"] for event in home.events("tool.called")] == [False]
    assert (model.calls_by("ceo"), home.show(task)["status"]) == (2, "done")


def test_parts_delegated_in_one_step_come_back_in_one_and_a_failed_call_is_seen_before_the_wait(home):
    home.task(agent="ceo")
    model = home.run(Model(together(DELEGATE, calls("delegate", to="nobody", text="Another.")), DELEGATE))
    assert [request.agent for request in model.script.requests] == ["ceo", "ceo", "cto", "cto", "ceo"]


def test_a_task_whose_wait_a_person_removes_goes_on(home):
    task = home.task()
    home.run(Model(REQUEST))
    name = f"workspace/tasks/{task}.md"
    lines = [line for line in home.read(name).splitlines() if not line.startswith("waiting")]
    home.write(name, "\n".join(lines).replace("status: blocked", "status: doing"))
    home.run()
    assert home.show(task)["status"] == "done"


@pytest.mark.parametrize(
    "steps",
    [
        [DELEGATE, says("I have handed it on."), says("Part."), says("Whole.")],
        [DELEGATE, calls("remember", text="Handed on"), says("Later."), says("Part."), says("Whole.")],
        [DELEGATE, lambda request: says("Later."), says("Part."), says("Whole.")],
        [DELEGATE, says("Part."), says("Whole.")],
    ],
)
@pytest.mark.parametrize("by_purpose", [False, True])
def test_a_script_ends_the_same_with_or_without_a_reply_for_the_wait(home, steps, by_purpose):
    home.configure("[work]\nreview = false\nconcurrency = 1")
    home.task(agent="ceo")
    home.run(Scripted(task=steps) if by_purpose else Scripted(*steps))
    assert {task["agent"]: task["result"] for task in tasks(home)} == {"ceo": "Whole.", "cto": "Part."}


def test_a_function_that_plays_a_list_is_not_left_one_reply_behind(home):
    home.task(agent="ceo")
    steps = {"ceo": [DELEGATE, says("Waiting."), says("Whole.")], "cto": [says("Part.")]}
    home.run(Scripted(task=lambda request: steps[request.agent].pop(0)))
    assert {task["agent"]: task["result"] for task in tasks(home)} == {"ceo": "Whole.", "cto": "Part."}
