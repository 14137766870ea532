import signal
import subprocess
import sys
import threading

import pytest

from quorum import Org
from quorum.testing import calls, prompt_of, says
from tests.orgs import obliging
from tests.work.scenes import add_goal, asked, goal, inbox_messages, requests, results, tasks

pytestmark = pytest.mark.usefixtures("uncommitted")


def once_each(call):
    """Every task makes one call, and then ends."""
    return lambda request: call(request) if len(request.messages) == 1 else says(f"{request.agent} is through.")


def test_a_reply_reaches_the_senders_inbox_and_wakes_nobody(home):
    home.task()
    model = home.run(obliging(calls("send_message", to="CEO", text="Is it Friday?"), otherwise=says("It is.")))
    assert sorted(request.agent for request in model.requests) == ["ceo", "cto", "cto"]
    assert "In reply to your message: It is." in inbox_messages(home)[0]


def test_agents_that_always_write_back_stop_after_twelve_hops(home):
    home.task()
    other = {"ceo": "cto", "cto": "ceo"}

    def write_back(request):
        sent = any(message.calls for message in request.messages)
        return says("Sent.") if sent else calls("send_message", to=other[request.agent], text="Thanks!")

    home.run(obliging(task=write_back))
    assert (len(home.events("message.sent")), len(home.events("chain.ended"))) == (12, 1)
    assert {task["status"] for task in tasks(home)} == {"done"}


def test_branches_share_their_hops_and_an_agent_that_never_gives_up_is_stopped(home):
    home.configure("[work]\nreview = false\nmax_hops = 3")
    home.write("agents/coo/agent.yaml", "role: Operations\n")
    ring = {"ceo": "cto", "cto": "coo", "coo": "ceo"}
    home.task()
    model = home.run(obliging(task=lambda request: calls("send_message", to=ring[request.agent], text="Pass it on.")))
    assert len(home.events("message.sent")) == 3
    assert len(model.requests) == 3 + 4 * 3


def test_an_agent_cannot_wake_itself(home):
    home.task()
    steps = calls("send_message", to="cto", text="Psst."), calls("send_message", to="operator", text="Halfway.")
    assert "cannot message yourself" in results(home.run(obliging(*steps)))[0]
    assert [task["status"] for task in tasks(home)] == ["done"]
    assert [(request["kind"], request["text"]) for request in requests(home)] == [("message", "Halfway.")]


def test_delegated_results_come_back_together_within_the_caps(home):
    home.configure("[work]\nreview = false\nmax_fan_out = 2\nmax_depth = 1\nconcurrency = 1")
    home.write("agents/dev/agent.yaml", "role: Developer\nreports_to: cto\n")
    parent = home.task(agent="ceo")
    boss = [calls("delegate", to=to, text=f"Part {n}.") for n, to in enumerate(["dev", "cto", "cto", "cto"])]
    boss += [says("Waiting."), says("Assembled.")]
    deeper = once_each(lambda request: calls("delegate", to="dev", text="Deeper."))
    model = home.run(obliging(task=[*boss[:-1], *[deeper] * 4, boss[-1]]))
    told = "\n".join(results(model))
    assert all(cap in told for cap in ("does not report to you", "delegate 2 parts", "1 levels deep"))
    assert model.requests[-1].messages[-1].text.count("cto is through.") == 2
    assert home.show(parent)["result"] == "Assembled."


def test_cancelling_a_task_calls_off_what_it_set_going(home):
    parent = home.task(agent="ceo")
    home.cli("agent", "pause", "cto")
    steps = calls("delegate", to="cto", text="A part."), calls("call_meeting", topic="Blue or red?"), says("Waiting.")
    home.run(obliging(*steps), cycles=1)
    home.cli("task", "cancel", parent)
    assert home.run().requests == []
    assert len(home.events("meeting.cancelled")) == len(home.events("task.cancelled")) - 1 == 1


def test_a_hire_inherits_limits_and_keeps_to_the_head_count(home):
    home.configure("[work]\nreview = false\nmax_agents = 3")
    home.write("agents/cto/agent.yaml", "role: Engineer\nskills: []\ntools: {hire: allow, write_file: ask}\n")
    home.task()
    home.run(obliging(*(calls("hire", id=id, role="Tester") for id in ("../qa", "qa", "qb"))))
    bad_id, hire, one_too_many = (event["data"] for event in home.events("tool.called"))
    assert "cannot be an agent's id" in bad_id["text"]
    assert (hire["failed"], "head count" in one_too_many["text"]) == (False, True)
    with home.open() as org:
        hired = next(agent for agent in org.agents.list() if agent["id"] == "qa")
    assert (hired["reports_to"], hired["tools"], hired["skills"]) == ("cto", {"write_file": "deny"}, [])


def test_the_chart_is_no_deeper_than_its_cap(home):
    home.configure("[work]\nreview = false\nmax_depth = 2")
    home.write("agents/cto/agent.yaml", "role: Engineer\n")
    home.write("agents/dev/agent.yaml", "role: Developer\nreports_to: cto\ntools: {hire: allow}\n")
    home.task(agent="dev")
    assert "2 levels deep" in results(home.run(obliging(calls("hire", id="intern", role="Intern"))))[0]


def test_a_paused_agents_tasks_wait(home):
    assert home.cli("agent", "hire", "qa", "--role", "Tester", "--reports-to", "cto").exit_code == 0
    task = home.task(agent="qa")
    home.cli("agent", "pause", "qa")
    assert (home.run().requests, home.show(task)["reason"]) == ([], "qa is paused.")
    home.cli("agent", "resume", "qa")
    assert [request.agent for request in home.run().requests] == ["qa"]


def test_retiring_keeps_the_memory_and_hands_over_work_and_questions(home):
    task, request = asked(home)
    home.cli("memory", "add", "cto", "The oven is gas.")
    assert task in home.cli("agent", "retire", "cto").output
    assert "is retired" in home.cli("agent", "pause", "cto").output
    assert "is retired" in home.cli("task", "add", "More.", "--agent", "cto").output
    home.cli("requests", "answer", request, "Ultramarine")
    (resumed,) = home.run().requests
    assert (resumed.agent, "Ultramarine" in home.read("agents/ceo/MEMORY.md")) == ("ceo", True)
    assert "The oven is gas." in home.read("agents/cto/MEMORY.md")


def test_a_follow_up_waits_for_its_time_without_holding_up_its_goal(home):
    home.configure("[work]\nreview = false\nmax_scheduled = 1")
    id = add_goal(home)
    steps = [calls("schedule", text="Check the oven.", in_minutes=minutes) for minutes in (1, 60, 90)]
    too_soon, _, too_many = results(home.run(obliging(*steps)))
    assert ("in_minutes" in too_soon, "which is the most" in too_many) == (True, True)
    assert (goal(home, id)["status"], tasks(home)[-1]["status"], tasks(home)[-1]["goal"]) == ("done", "todo", id)
    home.clock.advance(hours=1)
    assert "Check the oven." in prompt_of(home.run().requests[0])


def test_tell_runs_only_its_own_task_when_the_org_is_stopped(home):
    other = home.task()
    with home.open(obliging(says("Noted: Friday."))) as org:
        assert org.tell("cto", "Launch is Friday.")["result"] == "Noted: Friday."
    assert "[operator] Launch is Friday." in home.read("agents/cto/MEMORY.md")
    assert ("Launch is Friday." in inbox_messages(home)[0], home.show(other)["status"]) == (True, "todo")


def test_tell_wakes_an_agent_of_a_running_org(home):
    idle = threading.Event()
    with Org.open(home.root, model=obliging(says("Noted: Friday."))) as running:
        on_event = {"on_event": lambda event: event.type == "org.idle" and idle.set()}
        thread = threading.Thread(target=running.run, kwargs=on_event)
        thread.start()
        try:
            assert idle.wait(60)
            assert home.cli("tell", "cto", "Launch is Friday.").stdout == "Noted: Friday.\n"
        finally:
            running.stop()
            thread.join()


def test_tell_says_that_the_agent_is_busy_and_ctrl_c_keeps_the_message(home):
    busy = home.task("Build the cart.")
    told = []

    def tell_and_interrupt(request):
        command = [sys.executable, "-m", "quorum", "-C", str(home.root), "tell", "cto", "Use euros."]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            watchdog = threading.Timer(60, process.kill)
            watchdog.start()
            told.append(process.stderr.readline())
            process.send_signal(signal.SIGINT)
            told.append(process.stderr.read())
            watchdog.cancel()
        return says("Built, in euros.")

    home.run(obliging(tell_and_interrupt, otherwise=says("It uses euros.")))
    home.run(obliging(otherwise=says("It uses euros.")))
    assert f"cto has the message, and replies after its work on {busy}. Ctrl-C stops" in told[0]
    assert told[1].endswith("\nAborted!\n")
    message = home.show(told[0].rpartition("task show ")[2].partition("`")[0])
    assert (message["text"], message["result"]) == ("Use euros.", "It uses euros.")


def test_a_message_says_which_tasks_were_open_when_it_came_and_how_they_stand(home):
    home.task("Sweep the floor.")
    home.run()
    busy = home.task("Build the cart.")
    home.task("Count the money.", "ceo")
    home.cli("tell", "cto", "Use euros.", "--no-wait")
    model = home.run(obliging(otherwise=says("Built, in euros.")))
    prompts = [request.messages[0].text for request in model.asked("task")]
    (prompt,) = [prompt for prompt in prompts if "Deal with this message" in prompt]
    listed = prompt.partition("They now stand so:\n")[2].partition("Do not do their work again")[0]
    assert listed == f'- "Build the cart." (workspace/tasks/{busy}.md): done. Result: Built, in euros.\n'
