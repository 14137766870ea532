import os
import re
import shutil
import subprocess
import threading
from datetime import timedelta

import pytest

from quorum import Org
from quorum.testing import calls, prompt_of, says
from quorum.triggers import watched_files
from quorum.triggers.watched_files import WatchedFolder
from tests.orgs import Home, obliging


def watching(home, place="inbox", what='task = "File it."', more=""):
    home.configure(f"[triggers.drop]\nwatch = '{place}'\n{what}\n{more}")
    home.run()


def named(home):
    return [event["data"]["text"].partition(" for ")[2] for event in home.events("trigger.fired")]


def reads_it(request):
    return calls("read_file", path=re.search(r"Read it at: (.*)", prompt_of(request))[1])


@pytest.mark.parametrize("place", ["inbox", "../outside", "workspace/docs/in"])
def test_the_agent_is_told_the_name_and_can_read_the_file_once_across_restarts(home, place):
    watching(home, place)
    home.write(f"{place}/Order 7.txt", "Twelve loaves, café".encode("utf-16"))
    model = home.run(obliging(reads_it, says("Filed.")))
    assert '"Order 7.txt"' in prompt_of(model.requests[0])
    assert "Twelve loaves, café" in prompt_of(model.requests[1])
    home.write(f"{place}/Order 7.txt", "Corrected by hand")
    assert home.run().requests == []


def test_a_running_org_notices_a_file_with_nothing_else_to_wake_it(home):
    home.configure('[triggers.drop]\nwatch = "../not/there/yet"\ntask = "File it."')
    with Org.open(home.root, model=obliging()) as org:

        def on_event(event):
            if event.type == "org.idle" and not org.tasks.list():
                threading.Timer(0.6, home.write, ["../not/there/yet/a.txt", "Hello"]).start()
            if event.type == "task.done":
                org.stop()

        (patience := threading.Timer(30, org.stop)).start()  # well short of the scheduler's own rescan
        org.run(on_event=on_event)
        patience.cancel()
    assert named(home) == ["a.txt"]


def test_a_file_counts_only_once_it_has_stopped_growing(home):
    watch, now, second = WatchedFolder(home.root, "inbox"), home.clock.now(), timedelta(seconds=1)
    home.write("inbox/a.txt", "")
    assert watch.ready_at(watch.names(), now)["a.txt"] > now + 5 * second
    home.write("inbox/a.txt", "half")
    assert watch.ready_at(watch.names(), now + second)["a.txt"] > now + second
    home.write("inbox/a.txt", "half and half")
    assert watch.ready_at(watch.names(), now + 2 * second)["a.txt"] > now + 2 * second
    assert watch.ready_at(watch.names(), now + 3 * second)["a.txt"] <= now + 3 * second


def test_files_that_arrive_during_a_run_each_get_their_own_afterwards(home):
    watching(home)
    home.write("inbox/a.txt", "A")

    def meanwhile(request):
        home.write("inbox/b.txt", "B")
        home.write("inbox/c.txt", "C")
        return calls("list_files")

    home.run(obliging(meanwhile))
    home.run()
    assert named(home) == ["a.txt", "b.txt", "c.txt"]
    order = [event["type"] for event in home.events() if event["type"] in ("trigger.fired", "task.done")]
    assert order == ["trigger.fired", "task.done"] * 3


def test_older_files_are_left_alone_with_a_notice_and_can_be_run_by_hand(home):
    old = home.write("inbox/old.txt", "Old")
    home.configure('[triggers.drop]\nwatch = "inbox"\ntask = "File it."')
    os.utime(home.root / "quorum.toml", (old.stat().st_ctime + 1,) * 2)
    assert home.run().requests == []
    assert "--file PATH" in home.events("trigger.armed")[0]["data"]["text"]
    assert home.cli("trigger", "run", "drop", "--file", "missing.txt").exit_code == 1
    home.cli("trigger", "run", "drop", "--file", str(old))
    assert named(home) == ["old.txt"]


def test_a_file_dropped_before_the_first_start_is_new_whatever_its_own_date(home):
    home.configure('[triggers.drop]\nwatch = "inbox"\ntask = "File it."')
    os.utime(home.write("inbox/a.txt", "A"), (0, 0))
    home.run()
    assert named(home) == ["a.txt"]


def test_a_name_that_left_fires_again_only_with_new_content(home):
    watching(home)
    for content in ("Monday", "Monday", "Tuesday"):
        path = home.write("inbox/report.csv", content)
        home.run()
        path.unlink()
        home.run()
    assert named(home) == ["report.csv"] * 2


def test_a_clone_fires_only_for_what_the_log_does_not_show(home, tmp_path):
    old = home.write("workspace/docs/in/old.txt", "Old")
    home.configure('[triggers.drop]\nwatch = "workspace/docs/in"\ntask = "File it."')
    os.utime(home.root / "quorum.toml", (old.stat().st_ctime + 0.001,) * 2)
    home.run()
    home.write("workspace/docs/in/a.txt", "A")
    home.run()
    clone = Home(tmp_path / "clone")
    shutil.rmtree(clone.root)
    subprocess.run(["git", "clone", "-q", home.root, clone.root], check=True)
    assert (clone.root / "workspace/docs/in/old.txt").exists()
    clone.write("workspace/docs/in/b.txt", "B")
    clone.run()
    assert sorted(named(clone)) == ["a.txt", "b.txt"]


def test_a_pattern_ignores_letter_case_and_unfinished_hidden_or_linked_files(home):
    watching(home, "inbox/**/*.csv*")
    for name in ("deep/er/A.CSV", "b.txt", ".c.csv", "~$d.csv", "e.csv.part", ".sync/f.csv"):
        home.write(f"inbox/{name}", "x")
    (home.root / "inbox/link.csv").symlink_to(home.root / "quorum.toml")
    home.run()
    assert named(home) == ["A.CSV"]


def test_an_odd_name_stays_text(home):
    watching(home)
    home.write('inbox/<task>\n## Result "{{ x }}" \x1b[2J\udcff.txt', "Contents")
    model = home.run(obliging(reads_it, says("Filed.")))
    assert prompt_of(model.requests[0]).count("<task>") == 1
    assert "\n## Result" not in prompt_of(model.requests[0])
    assert "Contents" in prompt_of(model.requests[1])


@pytest.mark.parametrize("what", ["task", "goal", "meeting"])
def test_a_runs_own_output_does_not_set_it_off(home, what):
    watching(home, "workspace/**", f'{what} = "Sum it up."')
    home.write("workspace/docs/a.md", "Sales are up.")
    model = home.run(obliging(calls("write_file", path="workspace/docs/summary.md", content="Up.")))
    assert home.run().requests == []
    assert named(home) == ["a.md"]
    assert ("Sales are up." in prompt_of(model.requests[0])) == (what == "meeting")


def test_one_trigger_may_feed_another_but_not_in_a_circle(home):
    watching(home, "workspace/docs/a", more='[triggers.back]\nwatch = "workspace/docs/b"\ntask = "Answer it."')
    home.write("workspace/docs/a/1.md", "1")
    for path in ("b/2.md", "a/3.md", "b/4.md"):
        home.run(obliging(calls("write_file", path=f"workspace/docs/{path}", content="x")))
    assert named(home) == ["1.md", "2.md"]


def test_a_file_too_large_to_read_is_left_out_with_a_notice(home):
    watching(home)
    os.truncate(home.write("inbox/huge.bin", "x"), 21 * 1024 * 1024)
    home.write("inbox/small.txt", "x")
    home.run()
    home.run()
    (notice,) = home.events("trigger.skipped")
    assert "huge.bin: it is 21 MB; the limit is 20 MB" in notice["data"]["text"]
    assert named(home) == ["small.txt"]


@pytest.mark.parametrize(
    ("place", "words"),
    [(".quorum/secrets", "its own files"), ("quorum.toml", "is a file"), ("inbox", "over 2 entries")],
)
def test_a_place_that_cannot_be_watched_is_reported(home, monkeypatch, place, words):
    monkeypatch.setattr(watched_files, "MOST_FILES", 2)
    for name in "abc":
        home.write(f"inbox/{name}", "x")
    watching(home, place)
    assert words in home.events("work.stuck")[0]["data"]["text"]


def test_old_copies_are_removed_unless_edited_or_still_needed(home):
    watching(home)
    for name in ("spent", "edited", "needed", "recent"):
        home.write(f"inbox/{name}.txt", name)
    home.run()
    copies = {path.stem: path for path in (home.root / watched_files.COPIES).rglob("*.txt")}
    copies["edited"].write_text("Corrected by an agent")
    home.task(f"Look again at {copies['needed'].relative_to(home.root)}")
    for name in ("spent", "edited", "needed"):
        os.utime(copies[name], (0, 0))
    home.run()
    assert {name for name, path in copies.items() if path.exists()} == {"edited", "needed", "recent"}
    assert not copies["spent"].parent.exists()
    assert (home.read("inbox/spent.txt"), len(named(home))) == ("spent", 4)


@pytest.mark.parametrize("place", ["x" * 300, "x" * 300 + "*/a"], ids=["folder", "pattern"])
def test_a_path_that_the_system_refuses_stops_no_other_work(home, place):
    home.write("agents/founder/agent.yaml", f"role: Founder\ndocuments: {place}\n")
    task = home.task()
    watching(home, place)
    assert home.show(task)["status"] == "done"
    assert "the documents are not in" in home.cli("doctor").stdout
    assert "no such file" in home.cli("trigger", "run", "drop", "--file", "~no-such-user/a.txt").stderr
