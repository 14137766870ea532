"""Money only goes forward, and what was done is not done again."""

import os
import shutil

import pytest

from quorum.store import audit
from tests.habits.people import (
    PRICE,
    Till,
    commit_of,
    dear,
    eventually,
    head,
    pays_and_asks,
    running,
    spent,
    three_steps,
    verdict,
)
from tests.org import frozen
from tests.orgs import obliging
from tests.work.scenes import add_goal, edit, goal, requests, set_key

WAYS_BACK = {
    "checkout": lambda home, start: home.git("checkout", "main"),
    "old commit": lambda home, start: home.git("checkout", start),
    "old files": lambda home, start: home.git("checkout", start, "--", "."),
    "reset": lambda home, start: home.git("reset", "--hard", start),
    "reset and clean": lambda home, start: (home.git("reset", "--hard", start), home.git("clean", "-fdx")),
    "revert": lambda home, start: home.git("revert", "--no-edit", f"{start}..HEAD"),
    "rebase": lambda home, start: home.git("rebase", "--onto", start, "HEAD"),
    "stash": lambda home, start: (home.git("reset", start), home.git("stash", "--include-untracked")),
}


def spend(home, tasks):
    for _ in range(tasks):
        home.task()
    return home.run(obliging(otherwise=dear))


def segment(home):
    return sorted((home.root / "workspace/audit").glob("*.jsonl"))[-1]


@pytest.fixture
def start(home):
    """The commit of an org that has spent 8 cents of its 50, and is then put on a branch."""
    home.configure(f"{PRICE}[budget]\ntotal_usd = 0.5")
    spend(home, 1)
    home.git("checkout", "-b", "trial")
    return head(home)


@pytest.mark.parametrize("way", WAYS_BACK)
def test_no_way_back_lowers_the_spend_or_lets_it_pass_the_cap(home, start, way):
    spend(home, 3)
    WAYS_BACK[way](home, start)
    assert spent(home) == pytest.approx(0.32)
    assert (verdict(home)["problems"], len(verdict(home)["rewinds"])) == ([], 1)
    model = spend(home, 5)
    assert spent(home) == pytest.approx(0.5, abs=0.001)
    assert len(model.requests) == 3
    (event,) = home.events("audit.rewound")
    assert event["data"]["text"].startswith("Git took the audit log back")
    result = home.cli("audit", "verify")
    assert (result.exit_code, "a rewind, not tampering" in result.stdout) == (0, True), result.stdout


@pytest.mark.parametrize("way", ["checkout", "reset"])
@pytest.mark.parametrize("hard_links", [True, False])
def test_whole_segments_come_back_also_on_a_drive_without_hard_links(home, monkeypatch, request, way, hard_links):
    def refused(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(audit, "SEGMENT_BYTES", 2000)
    if not hard_links:
        monkeypatch.setattr(os, "link", refused)
    start = request.getfixturevalue("start")
    spend(home, 3)
    WAYS_BACK[way](home, start)
    home.run()
    assert (spent(home), verdict(home)["problems"]) == (pytest.approx(0.32), [])
    assert home.git("status", "--porcelain") == ""


def test_going_to_and_fro_and_merging_counts_each_call_once(home, start):
    spend(home, 1)
    for branch in ("main", "trial", "main"):
        home.git("checkout", branch)
        spend(home, 1)
    home.git("merge", "--no-edit", "trial")
    assert (spent(home), verdict(home)["problems"]) == (pytest.approx(0.4), [])


def test_looking_at_an_old_commit_changes_no_file(home, start):
    spend(home, 1)
    home.git("checkout", start)
    assert ("$0.16" in home.cli("cost").stdout, home.cli("status").exit_code) == (True, 0)
    assert home.git("status", "--porcelain") == ""


def test_branches_whose_logs_have_forked_add_up(home, start):
    spend(home, 2)
    home.git("checkout", "main")
    shutil.rmtree(home.root / ".git/quorum-log")  # as if an earlier Quorum had been at work
    spend(home, 1)
    home.git("checkout", "trial")
    home.run()
    assert (spent(home), verdict(home)["problems"]) == (pytest.approx(0.32), [])


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("harm", ["cut", "deleted"])
def test_a_log_that_is_cut_by_hand_is_restored_and_is_tampering(home, start, harm, committed):
    spend(home, 2)
    path = segment(home)
    lines = path.read_text().splitlines(keepends=True)
    path.unlink()
    if harm == "cut":
        path.write_text("".join(lines[:-5]))
    if committed:
        home.git("commit", "-am", "Tidy up")
    assert (verdict(home)["ok"], verdict(home)["rewinds"]) == (False, [])
    home.run()
    assert (spent(home), verdict(home)["ok"], verdict(home)["rewinds"]) == (pytest.approx(0.24), False, [])


def test_conflict_markers_do_not_stay_in_the_log(home, tmp_path):
    first, _ = home.task("Write about rye."), home.run(obliging(task=three_steps))
    home.task("Write about oats."), home.run(obliging(task=three_steps))
    (home.root / ".git/info/attributes").write_text("*.jsonl merge=text\n*.md merge=union\n")
    with pytest.raises(Exception, match="revert"):
        home.git("revert", "--no-edit", commit_of(home, first))
    assert "<<<<<<<" in segment(home).read_text()
    assert home.run().requests == []
    assert ("<<<<<<<" in segment(home).read_text(), verdict(home)["problems"]) == (False, [])


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.parametrize("which", [0, 1, 2])
def test_a_reverted_task_loses_its_document_and_does_not_run_again(home, which, by_hand):
    words = ["rye", "oats", "spelt"]
    ids = []
    for word in words:
        text = f"Write about {word}."
        ids.append(
            home.write(f"workspace/tasks/{word}.md", f"---\nagent: cto\n---\n{text}").stem
            if by_hand
            else home.task(text)
        )
        home.run(obliging(task=three_steps))
    events = len(home.events())
    home.git("revert", "--no-edit", commit_of(home, ids[which]))
    if which == 1:
        home.git("commit", "--amend", "-m", "We do not want oats")
    assert home.run().requests == []
    assert [(home.root / f"workspace/docs/{word}.md").exists() for word in words] == [n != which for n in range(3)]
    assert [f"The {word} page" in home.read("agents/cto/MEMORY.md") for word in words] == [n != which for n in range(3)]
    assert (home.show(ids[which])["status"], verdict(home)["problems"]) == ("cancelled", [])
    assert (len(home.events()) > events, home.git("status", "--porcelain")) == (True, "")
    assert home.cli("task", "retry", ids[which]).exit_code == 0
    home.run()
    assert home.show(ids[which])["status"] == "done"


def test_a_revert_while_it_runs_is_followed_at_once(home):
    id = home.task("Write about rye.")
    model = obliging(task=three_steps)
    with running(home, model) as run:
        eventually(lambda: commit_of(home, id) and not home.git("status", "--porcelain"))
        home.git("revert", "--no-edit", "HEAD")
        run.until("task.cancelled")
    assert (len(model.requests), verdict(home)["problems"], len(home.events("audit.rewound"))) == (3, [], 1)
    assert "rye" not in home.read("agents/cto/MEMORY.md")


@pytest.mark.parametrize("way", WAYS_BACK)
@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("by_hand", [False, True])
def test_no_way_back_repeats_a_payment(home, way, finished, by_hand):
    till = Till(home)
    home.write("workspace/tasks/flour.md", "---\nagent: cto\n---\nBuy flour.") if by_hand else home.task("Buy flour.")
    home.cli("pause"), home.cli("resume")
    home.git("checkout", "-b", "trial")
    start = head(home)
    till.run(obliging(task=pays_and_asks))
    if finished:
        with home.open() as org:
            org.requests.answer(requests(home)[0]["id"], "The low one.")
        till.run(obliging(task=pays_and_asks))
    WAYS_BACK[way](home, start)
    till.run(obliging(task=pays_and_asks))
    assert till.payments == [40]


@pytest.mark.parametrize("cycles", [1, None])
def test_a_goal_that_was_taken_back_is_not_done_again(home, cycles):
    id = add_goal(home)
    start = head(home)
    home.run(**{"cycles": cycles} if cycles else {})
    home.git("reset", "--hard", start)
    assert home.run().requests == []
    assert (goal(home, id)["status"], "taken back" in goal(home, id)["reason"]) == ("cancelled", True)
    assert home.cli("goal", "amend", id, "Do it after all.").exit_code == 0
    home.run()
    assert goal(home, id)["status"] == "done"


@pytest.mark.parametrize("commit_first", [False, True])
@pytest.mark.parametrize("how", ["status", "written again"])
def test_a_person_can_still_have_a_task_run_again(home, how, commit_first):
    name = "workspace/tasks/daily.md"
    home.write(name, "Count the flour.")
    home.run()
    set_key(home, name, "status", "todo") if how == "status" else home.write(name, "Count the flour.")
    if commit_first:
        home.cli("git", "status")
    assert len(home.run().requests) == 1


def test_an_org_of_the_release_is_protected_from_its_first_command_on(tmp_path):
    home = frozen.thaw(tmp_path / "org")
    home.cli("pause")
    events = len(home.events())
    home.git("reset", "--hard", "HEAD~8")
    home.cli("resume")
    assert (len(home.events()), verdict(home)["problems"]) == (events + 2, [])


def test_a_stash_and_its_pop_leave_one_request_about_a_cap(home):
    home.configure(f"{PRICE}[budget]\ntotal_usd = 0.2")
    spend(home, 4)
    (first,) = (home.root / "workspace/requests").glob("*.md")
    stashed = first.rename(home.root.parent / first.name)
    home.run(obliging(otherwise=dear))
    stashed.rename(first)
    assert len(requests(home)) == 2
    home.run(obliging(otherwise=dear))
    assert len(requests(home)) == 1
    assert 0.15 < spent(home) <= 0.2

    edit(home, "quorum.toml", "total_usd = 0.2", "total_usd = 1.2")
    home.run(obliging(otherwise=dear))
    assert (len(home.events("task.done")), requests(home)) == (4, [])
