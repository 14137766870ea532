"""What a power cut or a person can do to history and private files, as `audit verify` and `doctor` report it."""

import json
import re
import resource
import subprocess
import sys
import tempfile

import pytest

from quorum.errors import CannotWrite
from quorum.store import audit
from quorum.store.git.repository import merge_lines
from tests.store.disk import git, save, types
from tests.stores import open_store


def work(home, days=0):
    home.clock.advance(days=days, seconds=1)
    store = open_store(home.root, home.clock)
    for number in range(3):
        save(store, "workspace/docs/a.md", f"{store.audit.last_seq()} {number}\n")
    store.close()


def segments(home):
    return sorted((home.root / "workspace/audit").glob("*.jsonl"))


def edit(path, change):
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


def swap(first, second):
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])


def problems(home, check):
    rows = json.loads(home.cli("doctor", "--json").stdout)
    return [row["text"] for row in rows if (row["id"], row["level"]) == (check, "problem")]


TAMPERINGS = {
    "last event edited": lambda logs: edit(logs[-1], lambda lines: [*lines[:-1], lines[-1].replace("cto", "ceo")]),
    "last event removed": lambda logs: edit(logs[-1], lambda lines: lines[:-1]),
    "last two swapped": lambda logs: edit(logs[-1], lambda lines: [*lines[:-2], lines[-1], lines[-2]]),
    "last segment removed": lambda logs: logs[-1].unlink(),
    "last segment emptied": lambda logs: logs[-1].write_text(""),
    "every segment removed": lambda logs: [log.unlink() for log in logs],
    "segments swapped": lambda logs: swap(*logs),
}


@pytest.mark.parametrize("tamper", TAMPERINGS.values(), ids=TAMPERINGS)
def test_tampering_shows_after_more_work_and_after_it_was_committed(home, monkeypatch, tamper):
    work(home)
    monkeypatch.setattr(audit, "SEGMENT_BYTES", segments(home)[0].stat().st_size)
    work(home, days=1)
    tamper(segments(home))
    for then in (
        lambda: None,
        lambda: work(home),
        lambda: (git(home.root, "add", "-A"), git(home.root, "commit", "--allow-empty", "-m", "Nothing to see")),
        lambda: work(home, days=1),
    ):
        then()
        result = home.cli("audit", "verify")
        assert (result.exit_code, "workspace/audit/" in result.stdout) == (1, True)


def test_a_persons_own_commits_of_the_log_are_no_tampering(home, store):
    work(home)
    store.event("task.done", "cto", "Not yet committed")
    with segments(home)[0].open("a") as log:
        log.write('{"seq":5,"at')
    git(home.root, "commit", "-am", "Mine, just after a crash")
    work(home)
    assert home.cli("audit", "verify").exit_code == 0
    git(home.root, "commit", "-am", "Mine again", "--allow-empty")
    assert home.cli("audit", "verify").exit_code == 0


def test_the_remedy_for_a_removed_segment_works(home):
    work(home)
    segments(home)[0].unlink()
    git(home.root, "commit", "-am", "Tidy")
    git(home.root, *re.search(r"`quorum git (checkout .*)`", home.cli("audit", "verify").stdout)[1].split())
    assert home.cli("audit", "verify").exit_code == 0


@pytest.mark.parametrize("name", ["HEAD", "config", "index"])
@pytest.mark.parametrize("left", [b"", bytes(200)], ids=["empty", "zeros"])
def test_a_file_that_git_does_not_sync_is_made_again(home, name, left):
    work(home)
    home.write(f".git/{name}", left)
    work(home)
    assert git(home.root, "show", "HEAD:workspace/docs/a.md") == home.read("workspace/docs/a.md")
    assert (git(home.root, "status", "--porcelain"), "history.delayed" in types(home.root)) == ("", False)


def test_a_broken_branch_starts_no_second_history_and_the_remedy_works(home):
    work(home)
    home.write(".git/refs/heads/main", "")
    work(home)
    assert not (home.root / ".quorum/history.git").exists()
    assert "could not be compared" in home.cli("audit", "verify").stdout
    damage, waiting = problems(home, "history")
    assert waiting == "3 changes wait to be committed."
    commit, file = re.search(r"write (\w+) into (\S+)\.", damage).groups()
    home.write(file, commit)
    assert problems(home, "history") == problems(home, "audit") == []


def test_a_lost_object_is_named_and_a_new_history_can_start(home, tmp_path):
    work(home)
    blob = git(home.root, "rev-parse", "HEAD~:workspace/docs/a.md").strip()
    (home.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    (said,) = problems(home, "history")
    assert blob in said or "broken link" in said
    assert "move it away" in said
    (home.root / ".git").rename(tmp_path / "old.git")
    assert problems(home, "history") == problems(home, "audit") == []


def test_an_unreadable_journal_is_a_problem_and_a_torn_line_is_not(home):
    work(home)
    with segments(home)[0].open("a") as log:
        log.write('{"seq":4,"at')
    work(home)
    assert "A crash cut 1 write to the log short" in home.cli("doctor").stdout
    assert problems(home, "audit") == []
    home.write(".quorum/journal", '{"actor": "ct')
    (said,) = problems(home, "audit")
    assert "may be missing or half made" in said
    (home.root / re.search(r"\.quorum/set-aside/\S+", said)[0]).unlink()
    assert problems(home, "audit") == []


def test_every_damaged_private_file_is_named_with_a_remedy(home):
    tasks = [home.task("One."), home.task("Two.")]
    names = [*(f"sessions/{task}.jsonl" for task in tasks), "tokens.json", "jobs/a.json", "charges/a.json"]
    for name in (names := [*names, "context/member-ada.sqlite"]):
        home.write(f".quorum/{name}", "\0" * 600 + "\n")
    said = [line for line in home.cli("doctor").stdout.splitlines() if line.startswith("problem")]
    for name in names:
        assert any(name in line and re.search("Delete|Restore", line) for line in said), name
    assert "look in Stripe" in next(line for line in said if "charges/" in line)


def test_a_merge_without_room_for_its_files_is_a_clear_stop(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "unusable"))
    with pytest.raises(CannotWrite, match="Make room"):
        merge_lines("a\n", "", "b\n", keep_both=True)


def test_on_a_full_disk_commands_stop_with_the_cause_and_no_traceback(home):
    home.task()
    for path in (home.root / ".quorum/cache").glob("*"):
        path.unlink()
    for command in (["task", "add", "More."], ["cost"]):
        done = subprocess.run(
            [sys.executable, "-m", "quorum", "-C", home.root, *command],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr[:14]) == (1, "Error: Cannot "), done.stderr
    assert home.cli("cost").exit_code == 0
