import json
import os
import shutil
import subprocess

import pytest

from quorum.store import files
from quorum.testing import Clock, answers, calls, says
from tests.orgs import Home, obliging

HOURLY = '[triggers.tick]\nevery = "1h"\n'
TASK = 'task = "Check the queue."\nagent = "cto"\n'
PRICED = "[prices.scripted]\ninput = 1000\noutput = 1000\n"


def fired(home):
    return [event["at"][5:16] for event in home.events("trigger.fired")]


def armed(home, toml):
    home.configure(toml)
    assert home.run().requests == []


def later(home, model=None, **span):
    home.clock.advance(**span or {"hours": 1})
    return home.run(model)


def tasks(home):
    with home.open() as org:
        return org.tasks.list()


def test_a_running_org_fires_at_nine_local_time_across_a_change_of_the_clocks(home):
    home.clock = Clock("2026-03-27T07:58Z")
    home.configure(f'[org]\ntimezone = "Europe/Berlin"\n[triggers.morning]\ncron = "0 9 * * 1-5"\n{TASK}')
    with home.open() as org:

        def on_event(event):
            if event.type == "org.idle" and len(org.tasks.list("done")) == 1:
                home.clock.advance(days=2, hours=22, minutes=50)
            if event.type == "org.idle" and len(org.tasks.list("done")) == 2:
                org.stop()

        org.run(on_event=on_event)
    assert fired(home) == ["03-27T08:00", "03-30T07:00"]


def test_three_days_asleep_are_one_run_and_then_the_timetable_goes_on(home):
    armed(home, f'[triggers.morning]\ncron = "0 8 * * *"\n{TASK}')
    later(home, days=3)
    later(home, hours=22)
    assert fired(home) == ["01-08T09:00"]
    later(home)
    assert fired(home) == ["01-08T09:00", "01-09T08:00"]
    assert [(task["trigger"], task["agent"], task["status"]) for task in tasks(home)] == [
        ("morning", "cto", "done")
    ] * 2


def test_an_idle_org_with_triggers_makes_no_call_event_or_commit(home):
    (home.root / "inbox").mkdir()
    armed(home, f'{HOURLY}{TASK}[triggers.drop]\nwatch = "inbox"\n{TASK}[triggers.hook]\nwebhook = true\n{TASK}')
    before = home.events(), home.git("rev-list", "--all")
    assert later(home, minutes=59).requests == []
    assert (home.events(), home.git("rev-list", "--all")) == before
    assert home.events("trigger") == []
    with home.open() as org:
        assert [row["next"] for row in org.triggers.list()] == ["2026-01-05T10:00:00+00:00", None, None]


def test_a_new_rule_starts_afresh_but_new_text_keeps_the_timetable(home):
    armed(home, HOURLY + TASK)
    home.clock.advance(days=1)
    armed(home, f'[triggers.tick]\ncron = "30 * * * *"\n{TASK}')
    home.configure('[triggers.tick]\ncron = "30 * * * *"\ntask = "Other words."')
    later(home)
    assert [task["text"] for task in tasks(home)] == ["Other words."]


def test_a_trigger_that_is_put_back_does_not_make_up_for_its_absence(home):
    armed(home, HOURLY + TASK)
    later(home)
    armed(home, "")
    home.clock.advance(days=1)
    armed(home, HOURLY + TASK)
    assert len(fired(home)) == 1


def test_at_fires_once_even_if_the_org_was_never_running_before_its_time(home):
    home.configure(f"[triggers.launch]\nat = 2026-01-06\n{TASK}")
    os.utime(home.root / "quorum.toml", (home.clock.now().timestamp(),) * 2)
    later(home, days=3)
    later(home, days=3)
    assert fired(home) == ["01-08T09:00"]
    assert home.events("trigger.missed") == []


def test_at_that_was_long_past_when_written_gets_one_notice(home):
    armed(home, f"[triggers.launch]\nat = 2025-01-06\n{TASK}")
    later(home)
    assert [event["type"] for event in home.events("trigger")] == ["trigger.missed"]


def test_a_clone_carries_on_from_the_log(home, tmp_path):
    armed(home, f"{HOURLY}{TASK}[triggers.launch]\nat = 2026-01-05T09:50:00\n{TASK}")
    later(home)
    clone = Home(tmp_path / "clone")
    shutil.rmtree(clone.root)
    subprocess.run(["git", "clone", "-q", home.root, clone.root], check=True)
    clone.clock = home.clock
    assert later(clone, minutes=10).requests == []
    later(clone, minutes=50)
    assert fired(clone) == ["01-05T10:00", "01-05T10:00", "01-05T11:00"]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("victim", ["journal", "/tasks/", "tick.json"])
def test_a_kill_while_firing_neither_loses_nor_doubles_the_run(home, monkeypatch, victim):
    armed(home, HOURLY + TASK)
    writer = "overwrite" if victim == "journal" else "write"
    write = getattr(files, writer)

    def dying(path, *rest, **options):
        if victim in str(path):
            raise Killed
        return write(path, *rest, **options)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(files, writer, dying)
        later(home)
    home.run()
    assert (len(fired(home)), [task["status"] for task in tasks(home)]) == (1, ["done"])


def test_a_run_that_is_still_working_skips_the_next_with_one_notice(home):
    armed(home, HOURLY + TASK)

    def slow(request):
        home.clock.advance(hours=1)
        return calls("remember", text=f"It is {home.clock.now()}.")

    later(home, obliging(slow, slow, calls("list_files"), says("Done.")))
    (notice,) = home.events("trigger.skipped")
    assert tasks(home)[0]["id"] in notice["data"]["text"]
    assert len(fired(home)) == 1
    later(home)
    assert len(fired(home)) == 2


@pytest.mark.parametrize("what", [TASK, 'goal = "Check the queue."\n'])
def test_a_run_that_waits_for_a_person_does_not_block_the_next(home, what):
    armed(home, HOURLY + what)
    later(home, obliging(calls("request", kind="question", text="Which queue?")))
    later(home)
    assert [task["status"] for task in tasks(home)] == ["blocked", "done"]


@pytest.mark.parametrize("what", [TASK, 'goal = "Check the queue."\n'])
def test_a_scheduled_follow_up_does_not_block_the_next_run(home, what):
    armed(home, HOURLY + what)
    later(home, obliging(calls("schedule", text="Look again.", in_minutes=600)))
    later(home)
    assert [task["status"] for task in tasks(home)] == ["done", "todo", "done"]


def test_runs_do_not_pile_up_behind_a_paused_agent(home):
    home.write("agents/cto/agent.yaml", "role: Engineer\nstatus: paused\n")
    armed(home, HOURLY + TASK)
    for _ in range(3):
        later(home)
    assert (len(fired(home)), len(home.events("trigger.skipped"))) == (1, 1)


@pytest.mark.parametrize(("cap", "runs"), [("budget_usd = 0.01", 2), ("[budget]\ntotal_usd = 0.01", 1)])
def test_a_run_at_its_own_cap_lets_the_next_start_but_one_at_the_orgs_does_not(home, cap, runs):
    armed(home, f"{PRICED}{HOURLY}{TASK}{cap}")
    assert later(home).requests == later(home).requests == []
    assert len(fired(home)) == runs


def test_a_goal_passes_its_model_review_and_budget_to_its_tasks(home):
    settings = 'goal = "Tidy up."\nmodel = "cheap"\nreview = true\nbudget_usd = 2.5\n[models.cheap]\nname = "small"'
    armed(home, HOURLY + settings)
    model = later(home)
    with home.open() as org:
        (goal,), (task,) = org.goals.list(), org.tasks.list()
    assert (goal["status"], goal["budget_usd"], goal["trigger"], task["model"]) == ("done", 2.5, "tick", "cheap")
    assert len(model.asked("review")) == 1


def test_a_meeting_is_held_by_its_panel_and_its_action_items_follow(home):
    armed(home, f'{HOURLY}meeting = "Which colour?"\npanel = "duo"\nbudget_usd = 3\n[panels.duo]\nmembers = "ceo, cto"')
    items = [{"agent": "cto", "text": "Paint it."}]
    later(home, obliging(minutes=answers(rationale="Cheaper.", open_questions=[], action_items=items)))
    with home.open() as org:
        (meeting,) = org.meetings.list()
        meeting = org.meetings.show(meeting["id"])
    assert (meeting["decision"], meeting["panel"], meeting["max_usd"]) == ("Blue", "duo", 3)
    assert [(task["trigger"], task["status"], task["budget_usd"]) for task in tasks(home)] == [("tick", "done", 3)]


def test_an_unknown_agent_stops_only_its_trigger_and_the_run_follows_the_correction(home):
    armed(home, f'{HOURLY}task = "Go."\nagent = "ctoo"\n[triggers.fine]\nevery = "1h"\n{TASK}')
    later(home)
    (stuck,) = home.events("work.stuck")
    assert "Trigger tick in quorum.toml cannot fire" in stuck["data"]["text"]
    assert "did you mean 'cto'" in stuck["data"]["text"]
    home.configure(HOURLY + TASK)
    home.run()
    assert [event["data"]["trigger"] for event in home.events("trigger.fired")] == ["fine", "tick"]


def test_a_paused_org_fires_nothing_until_it_resumes(home):
    armed(home, HOURLY + TASK)
    home.cli("pause")
    later(home, hours=5)
    assert fired(home) == []
    home.cli("resume")
    home.run()
    assert len(fired(home)) == 1


def test_list_and_run_from_the_command_line(home):
    assert "No triggers" in home.cli("trigger", "list").stderr
    home.configure(f"[triggers.hook]\nwebhook = true\n{TASK}")
    unknown = home.cli("trigger", "run", "hok")
    assert (unknown.exit_code, "did you mean 'hook'" in unknown.stderr) == (1, True)

    id = home.cli("trigger", "run", "Hook").stdout.strip()
    again = home.cli("trigger", "run", "hook")
    assert (again.exit_code, id in again.stderr, len(tasks(home))) == (1, True, 1)
    assert f"{id} (todo)" in home.cli("trigger", "list").stdout

    second = json.loads(home.cli("trigger", "run", "hook", "--force", "--json").stdout)
    home.run()
    (row,) = json.loads(home.cli("trigger", "list", "--json").stdout)
    assert (row["id"], row["next"], row["last"]["id"], row["last"]["status"]) == ("hook", None, second["id"], "done")
