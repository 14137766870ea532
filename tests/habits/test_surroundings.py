"""A deleted .quorum/, a moved or read-only folder, a clock that jumps, and a closed terminal."""

import os
import signal
import subprocess
import sys

import pytest

from quorum import Org
from quorum.errors import CannotWrite
from quorum.runtime.event_loop import AlreadyRunning
from quorum.scheduler import surroundings
from quorum.store import files
from quorum.testing import Clock, calls, says
from tests.habits.people import PRICE, Till, dear, running, spent, verdict
from tests.orgs import obliging
from tests.work.scenes import snapshot

QUORUM = [sys.executable, "-c", "from quorum.cli import main; main()"]


@pytest.fixture(autouse=True)
def _quick_looks(monkeypatch):
    monkeypatch.setattr(surroundings, "LOOK_SECONDS", 0.02)


def test_cleaning_in_the_middle_of_a_task_gives_no_second_scheduler_and_names_what_was_lost(home):
    till = Till(home)
    assert home.cli("secret", "set", "TILL_KEY", input="a-long-password\n").exit_code == 0
    id = home.task()

    def clean(request):
        home.git("clean", "-fdx")
        second = subprocess.run([*QUORUM, "-C", home.root, "run", "--until-idle"], capture_output=True, text=True)
        assert (second.returncode, "already running" in second.stderr) == (1, True), second.stderr
        return calls("remember", text="It is paid")

    till.run(obliging(calls("pay", amount=40), clean, calls("request", kind="question", text="Which shelf?")))
    with home.open() as org:
        org.requests.answer(org.requests.list()[0]["id"], "The low one.")
    model = obliging(says("Shelved."))
    till.run(model)
    assert (till.payments, home.show(id)["status"], len(model.requests[0].messages) > 5) == ([40], "done", True)
    (notice,) = home.events("org.private_lost")
    assert ("TILL_KEY" in notice["data"]["text"], verdict(home)["problems"]) == (True, [])


def test_an_idle_org_notices_the_cleaning_and_still_hears_commands(home):
    with running(home, obliging()) as run:
        run.until("org.idle")
        home.git("clean", "-fdx")
        run.until("org.private_lost")
        with home.open() as other, pytest.raises(AlreadyRunning, match=str(os.getpid())):
            other.run(until_idle=True)
        home.task()
        run.until("task.done")
    assert run.error is None


def test_a_stopped_org_says_once_what_was_lost_and_stays_paused(home):
    home.task()
    home.cli("pause")
    home.git("clean", "-fdx")
    assert (home.run().requests, home.run().requests) == ([], [])
    assert len(home.events("org.private_lost")) == 1


@pytest.mark.parametrize("busy", [False, True])
def test_a_moved_folder_is_a_clear_stop_and_nothing_grows_at_the_old_path(home, busy):
    old, new = home.root, home.root.with_name("moved")

    def move(request):
        old.rename(new)
        return calls("write_file", path="workspace/docs/a.md", content="a\n")

    id = home.task()
    with running(home, obliging(move if busy else says("Done."))) as run:
        if not busy:
            run.until("org.idle")
            old.rename(new)
        run.thread.join(30)
    assert ("was moved or deleted" in str(run.error), old.exists()) == (True, False)
    home.root = new
    home.run()
    assert (home.show(id)["status"], verdict(home)["problems"]) == ("done", [])


@pytest.mark.parametrize("rule", ['cron = "0 10 * * *"', 'every = "1d"'])
def test_triggers_go_on_after_a_run_with_the_clock_a_year_ahead(home, rule):
    home.configure(f'[triggers.daily]\n{rule}\ntask = "Count the flour."')
    for days in (0, 365, -365):
        home.clock.advance(days=days)
        home.run()
    fired = len(home.events("trigger.fired"))
    for _ in range(2):
        home.clock.advance(days=1, hours=2)
        home.run()
    assert len(home.events("trigger.fired")) == fired + 2
    (notice,) = home.events("clock.jumped")
    assert "has gone back, from 2027-01-05" in notice["data"]["text"]


def test_a_clock_that_jumps_both_ways_in_one_run_is_noticed_and_repeats_nothing(home):
    home.configure('[triggers.hourly]\ncron = "0 * * * *"\ntask = "Count the flour."')
    jumps = iter([365, -365])
    seen = []

    def on_event(event):
        seen.append(event)
        if event.type == "task.done":
            days = next(jumps, None)
            home.clock.advance(days=days) if days else org.stop()

    with home.open() as org:
        org.run(on_event=on_event)
    assert [event.data["back"] for event in seen if event.type == "clock.jumped"] == [False, True]
    assert [event.at[:4] for event in seen if event.type == "trigger.fired"] == ["2026", "2027", "2026"]
    assert home.clock.now() < Clock("2026-01-05T13:00:00Z").now()


def test_what_was_spent_under_a_later_date_counts_today(home):
    home.configure(f"{PRICE}[budget]\ndaily_usd = 0.2")
    for days in (365, -365):
        home.clock.advance(days=days)
        home.task(), home.task()
        home.run(obliging(otherwise=dear))
    assert spent(home) == pytest.approx(0.2, abs=0.001)


def test_a_closed_terminal_is_a_clean_stop(home):
    home.configure('[model]\nprovider = "anthropic"')
    command = [*QUORUM, "-C", home.root, "run", "--no-dashboard"]
    options = {"env": os.environ | {"ANTHROPIC_API_KEY": "dummy"}, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL), **options) as run:
        assert any("Nothing is left" in line for line in run.stderr)
        run.send_signal(signal.SIGHUP)
    assert (run.returncode, (home.root / ".quorum/locks/scheduler.json").exists()) == (0, False)


@pytest.mark.parametrize("private", [True, False])
def test_a_read_only_folder_can_be_read_and_a_write_names_the_cause(home, private):
    home.configure(PRICE)
    id = home.task()
    home.run(obliging(otherwise=dear))
    if not private:
        home.git("clean", "-fdx")
    before = snapshot(home)
    without_privilege = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    subprocess.run(["chmod", "-R", "a-w", home.root], check=True)

    def command(*arguments):
        done = subprocess.run(
            [*without_privilege, *QUORUM, "-C", home.root, *arguments], capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done.returncode, done.stdout + done.stderr

    try:
        for arguments, said in {
            "status": "Acme",
            "cost": "$0.08",
            f"task show {id}": "Done.",
            "audit": "task.done",
        }.items():
            status, printed = command(*arguments.split())
            assert (status, said in printed) == (0, True), printed
        for arguments in ("task add More", "run --until-idle", "pause"):
            status, printed = command(*arguments.split())
            assert (status, "Permission denied" in printed) == (1, True), printed
        for arguments in ("doctor", "audit verify", "memory show cto", "why flour"):
            command(*arguments.split())
    finally:
        subprocess.run(["chmod", "-R", "u+w", home.root], check=True)
    assert snapshot(home) == before


def test_an_org_can_be_made_again_where_one_was(tmp_path):
    first = Org.init(tmp_path / "org")
    first.root.rename(tmp_path / "moved")
    with Org.init(tmp_path / "org") as second:
        assert second.tasks.add("Begin.")["status"] == "todo"


def test_a_run_that_cannot_write_its_claim_leaves_the_org_free_to_run(home, monkeypatch):
    write = files.write

    def full_disk(path, *rest, **options):
        if path.name == "scheduler.json":
            raise CannotWrite("No space left on device.")
        return write(path, *rest, **options)

    home.task()
    with monkeypatch.context() as patch, pytest.raises(CannotWrite):
        patch.setattr(files, "write", full_disk)
        home.run()
    home.run()
    assert len(home.events("task.done")) == 1
