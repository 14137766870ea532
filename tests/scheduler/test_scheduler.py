import asyncio
import errno
import queue
import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from watchdog.events import EventsLostEvent

from quorum import Org, QuorumError
from quorum.scheduler import file_changes, scheduler, watcher
from quorum.scheduler.job_queue import JobQueue
from quorum.testing import Clock, calls, prompt_of, says
from quorum.work.dispatcher import Dispatcher
from quorum.work.due_work import Job
from tests.orgs import obliging
from tests.stores import open_store


@contextmanager
def live(home, model, monkeypatch):
    """A long-lived run in which only the watcher can notice a change. Yields a way to await an event."""
    monkeypatch.setattr(file_changes, "RESCAN", 3600)
    events = queue.Queue()

    def until(type):
        while (event := events.get(timeout=30)).type != type:
            pass
        return event

    with Org.open(home.root, model=model) as org:
        thread = threading.Thread(target=org.run, kwargs={"on_event": events.put})
        thread.start()
        try:
            until("org.idle")
            yield until
        finally:
            org.stop()
            thread.join()


def test_dropped_files_and_edits_are_picked_up_while_it_runs(home, monkeypatch):
    model = obliging()
    with live(home, model, monkeypatch) as until:
        home.write("workspace/tasks/first.md", "Say hello.")
        assert until("task.done").data["agent"] == "ceo"
        home.write("agents/ops/agent.yaml", "role: Keeper of servers")
        until("config.reloaded")
        home.configure('[org]\nname = "Renamed"\nlead = "ops"')
        until("config.reloaded")
        home.write("workspace/goals/Big Idea.md", "Do more.")
        assert until("goal.done").data["goal"] == "Big Idea"
    assert "Renamed" in prompt_of(model.asked("plan")[0])
    assert "Keeper of servers" in prompt_of(model.asked("plan")[0])


@pytest.mark.parametrize(
    ("name", "broken", "line"),
    [("quorum.toml", "format = 1\n[org]\nnmae = 'Oops'\n", 3), ("agents/ceo/agent.yaml", "role: Oops\nstnace: x", 2)],
)
def test_a_bad_edit_is_reported_and_the_last_good_version_stays(home, monkeypatch, name, broken, line):
    model = obliging()
    with live(home, model, monkeypatch) as until:
        home.write(name, broken)
        report = until("file.damaged")
        home.write("workspace/tasks/next.md", "Carry on.")
        until("task.done")
    assert report.text.startswith(f"{name}:{line}: ")
    assert "did you mean" in report.text
    assert "The last good version stays in force" in report.text
    assert "Acme" in prompt_of(model.requests[0])
    assert "Chief executive" in prompt_of(model.requests[0])


def test_pause_and_resume_reach_a_running_org(home, monkeypatch):
    model = obliging()
    with live(home, model, monkeypatch) as until:
        home.cli("pause")
        home.cli("task", "add", "Wait for it.")
        until("task.added")
        assert model.requests == []
        home.cli("resume")
        until("task.done")


def test_a_change_by_another_process_to_no_tracked_file_wakes_the_watcher(home):
    with home.open() as org:
        org.pause()
    store, woken = open_store(home.root, home.clock), threading.Event()
    watching = watcher.Watcher(store.root, store.wake_file, woken.set)
    watching.start()
    try:
        store.event("org.resumed", "operator", "Resumed")
        assert woken.wait(30)
        assert watching.take() == set()
    finally:
        watching.stop()


def test_when_the_system_drops_events_the_watcher_asks_for_a_look_at_everything(home):
    store, woken = open_store(home.root), threading.Event()
    watching = watcher.Watcher(store.root, store.wake_file, woken.set)
    watching.start()
    try:
        next(iter(watching._observer.emitters)).queue_event(EventsLostEvent(str(store.root), is_directory=True))
        assert woken.wait(30)
        assert watching.take() == {"quorum.toml", "agents", "skills", "workspace"}
    finally:
        watching.stop()


def test_a_pause_lets_the_call_in_flight_finish_and_starts_no_other(home):
    def pause_meanwhile(_):
        home.cli("pause")
        return calls("remember", text="Paid for, so kept.")

    task = home.task()
    assert len(home.run(obliging(pause_meanwhile)).requests) == 1
    assert home.run().requests == []
    home.cli("resume")
    assert "Saved." in prompt_of(home.run().requests[0])
    assert home.show(task)["status"] == "done"


def test_an_idle_day_makes_no_call_and_no_commit(home):
    class DayLong(Clock):
        async def sleep(self, seconds):
            await super().sleep(seconds)
            if self.now() - began > timedelta(hours=24):
                org.stop()

    home.task()
    home.run()
    head, model, clock = home.git("rev-parse", "HEAD"), obliging(), DayLong()
    began = clock.now()
    with Org.open(home.root, model=model, clock=clock) as org:
        org.run()
    assert model.requests == []
    assert home.git("rev-parse", "HEAD") == head
    assert home.git("status", "--porcelain") == ""


def test_agents_work_side_by_side_each_on_one_turn_at_a_time(home):
    home.configure("[work]\nreview = false\nconcurrency = 3")
    at_work, together = [], []

    async def slowly(request):
        at_work.append(request.agent)
        together.append(list(at_work))
        while len(at_work) < 3 and len(together) < 3:
            await asyncio.sleep(0)
        at_work.remove(request.agent)
        return says("Done.")

    for agent in ("a", "b", "c", "d"):
        home.write(f"agents/{agent}/agent.yaml", "role: Worker")
        for _ in range(3):
            home.task(agent=agent)
    assert len(home.run(obliging(otherwise=slowly)).requests) == 12
    assert max(map(len, together)) == 3
    assert all(len(set(agents)) == len(agents) for agents in together)


def test_a_long_queue_does_not_keep_another_agent_waiting(home):
    home.configure("[work]\nreview = false\nconcurrency = 1")
    for agent in ["cto"] * 4 + ["ceo"] * 2:
        home.task(agent=agent)
    assert [request.agent for request in home.run().requests] == ["cto", "ceo", "cto", "ceo", "cto", "cto"]


def test_a_cycle_is_one_turn_for_each_agent_with_work(home):
    for agent in ["cto"] * 4 + ["ceo"]:
        home.task(agent=agent)
    assert sorted(request.agent for request in home.run(cycles=2).requests) == ["ceo", "cto", "cto"]
    assert len(home.run(cycles=50).requests) == 2


def test_a_task_runs_after_those_it_depends_on(home):
    home.write("workspace/tasks/a.md", "---\nagent: ceo\nafter: [b]\n---\nSecond.")
    home.write("workspace/tasks/b.md", "---\nagent: cto\n---\nFirst.")
    assert [request.agent for request in home.run().requests] == ["cto", "ceo"]


def test_a_fault_in_the_runtime_fails_one_task_openly(home):
    broken, sound = home.task(agent="cto"), home.task(agent="ceo")
    home.run(obliging(otherwise=lambda request: 1 / 0 if request.agent == "cto" else says("Done.")))
    assert "ZeroDivisionError" in home.show(broken)["reason"]
    assert home.show(sound)["status"] == "done"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sets(st.sampled_from("abcd"), min_size=1), min_size=1, max_size=8), st.integers(1, 4))
def test_no_job_starves_and_no_agent_is_in_two_places(teams, room):
    jobs = [Job(str(n), tuple(sorted(team)), str(n), "", None) for n, team in enumerate(teams)]
    line, running, served = JobQueue(), [], set()
    for _ in range(len(jobs) * 8):  # every job comes back as soon as it ends
        line.offer([job for job in jobs if job not in running], running)
        running += line.choose(running, room - len(running))
        agents = [agent for job in running for agent in job.agents]
        assert len(set(agents)) == len(agents)
        assert 1 <= len(running) <= room
        served.add(running.pop(0).key)
    assert len(served) == len(jobs)


@pytest.mark.parametrize("fault", [ZeroDivisionError("Out of luck"), QuorumError("Out of luck")])
def test_a_bounded_run_does_not_report_success_over_a_goal_that_a_fault_stopped(home, fault):
    home.write("workspace/goals/grow.md", "---\ndebate: false\n---\nGrow.")
    with pytest.raises(QuorumError, match=r"not finished.*Out of luck"):
        home.run(obliging(plan=fault))
    home.run()
    assert home.events("goal.done")


def test_a_folder_that_cannot_be_watched_is_mentioned_once(home, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EMFILE, "inotify instance limit reached")

    monkeypatch.setattr(watcher.Observer, "schedule", refuse)
    task, events = home.task(), []
    home.run(until_idle=True, on_event=events.append)
    assert ["inotify instance limit" in event.text for event in events if event.type == "watcher.degraded"] == [True]
    assert home.show(task)["status"] == "done"


@pytest.fixture
def long_line(monkeypatch):
    """With more than two jobs waiting, no pass falls due by itself."""
    monkeypatch.setattr(scheduler, "LONG_LINE", 2)
    monkeypatch.setattr(scheduler, "PASS_SHARE", 1e-9)
    monkeypatch.setattr(scheduler, "LONGEST_REST", 3600)


def test_a_long_line_needs_few_passes_and_still_honours_a_cancellation_and_a_dependency(home, monkeypatch, long_line):
    passes, survey = [], Dispatcher.add_due_work
    monkeypatch.setattr(Dispatcher, "add_due_work", lambda *arguments: (passes.append(1), survey(*arguments))[1])
    for number in range(30):
        home.write(f"workspace/tasks/t{number:02}.md", "Do it.")
    home.write("workspace/tasks/a.md", "---\nafter: t00\n---\nFollow up.")

    def cancel_another(request):
        home.write("workspace/tasks/t05.md", "---\nstatus: cancelled\n---\nDo it.")
        return says("Done.")

    home.run(obliging(cancel_another))
    done = [event["data"]["task"] for event in home.events("task.done")]
    assert [id for id in done if id != "a"] == [f"t{number:02}" for number in range(30) if number != 5]
    assert done.index("a") > done.index("t00")
    assert len(passes) < 10


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("workspace/tasks/z.md", "---\nnot_before: 2030-01-01T00:00:00Z\n---\nDo it."),
        ("workspace/tasks/z.md", "---\nafter: nothing\n---\nDo it."),
        ("workspace/tasks/earlier.md", "---\nstatus: blocked\n---\nDo it."),
        ("workspace/goals/g.md", "---\nstatus: blocked\ntasks: [z]\n---\nGrow."),
        ("agents/cto/agent.yaml", "role: Chief engineer\nstatus: paused"),
    ],
)
def test_an_edit_holds_back_a_task_that_waits_in_a_long_line(home, monkeypatch, long_line, name, text):
    home.configure("[work]\nreview = false\nconcurrency = 1")
    for id in "abc":
        home.write(f"workspace/tasks/{id}.md", "---\nagent: ceo\n---\nDo it.")
    home.write("workspace/tasks/earlier.md", "---\nstatus: done\nfinished: '2026-01-01T00:00:00Z'\n---\nDo it.")
    home.write("workspace/goals/g.md", "---\nstatus: doing\ntasks: [z]\n---\nGrow.")
    home.write("workspace/tasks/z.md", "---\nagent: cto\ngoal: g\nafter: earlier\n---\nDo it.")
    monkeypatch.setattr(watcher.Watcher, "take", lambda self: {name})

    def edit(request):
        home.write(name, text)
        return says("Done.")

    home.run(obliging(edit))
    assert [event["data"]["task"] for event in home.events("task.started")] == ["a", "b", "c"]


def test_a_goal_that_is_cancelled_in_a_long_line_is_not_planned(home, long_line):
    home.configure("[work]\nreview = false\nconcurrency = 1")
    for id in "abc":
        home.write(f"workspace/tasks/{id}.md", "Do it.")
    home.write("workspace/goals/g.md", "Grow.")

    def cancel(request):
        assert home.cli("goal", "cancel", "g").exit_code == 0
        return says("Done.")

    assert home.run(obliging(cancel)).asked("plan") == []


def test_something_that_falls_due_between_passes_does_not_make_the_loop_spin(home, monkeypatch, long_line):
    for id in "abc":
        home.write(f"workspace/tasks/{id}.md", "Do it.")
    home.write("workspace/tasks/later.md", "---\nnot_before: 2026-01-05T09:00:05Z\n---\nDo it.")
    looks, look, during = [], scheduler.Scheduler._look, []
    monkeypatch.setattr(scheduler.Scheduler, "_look", lambda self: (looks.append(1), look(self))[1])

    async def slow(request):
        home.clock.advance(seconds=10)
        home.write("workspace/tasks/new.md", "Wake up.")
        during.append(len(looks))
        while len(looks) == during[0]:
            await asyncio.sleep(0)
        for _ in range(300):
            await asyncio.sleep(0)
        during.append(len(looks))
        return says("Done.")

    home.run(obliging(slow))
    assert during[1] - during[0] < 20
    assert len(home.events("task.done")) == 5
