"""An org that is copied or cloned carries on, and `doctor` names what stayed behind."""

import os
import shutil

import pytest

from quorum.testing import LastingFault, calls, prompt_of, says
from tests.org.frozen import APPROVAL, UNDER_WAY, WAITING, Copy, clone, thaw
from tests.orgs import obliging

WRITE_HOURS = {"path": "workspace/docs/hours.md", "content": "Open from six.\n"}


@pytest.fixture
def origin(tmp_path):
    return thaw(tmp_path / "origin")


def copy(home, root, *without):
    """As an archive that keeps neither modes nor times would."""
    shutil.copytree(home.root, root, ignore=shutil.ignore_patterns(*without), copy_function=shutil.copyfile)
    for folder, _, _ in os.walk(root):
        os.chmod(folder, 0o755)
    return Copy(root, home.clock)


def writes_hours(request):
    fresh = "Write the opening hours" in request.messages[0].text and not any(m.calls for m in request.messages)
    return calls("write_file", **WRITE_HOURS) if fresh else says("Done.")


@pytest.mark.parametrize(
    "move",
    [
        lambda home, root: copy(home, root, ".git"),
        lambda home, root: copy(home, root, ".quorum"),
        lambda home, root: clone(home, root, "--depth=1", "--config=core.autocrlf=true"),
    ],
    ids=["without git", "without the private folder", "shallow clone with autocrlf"],
)
def test_it_carries_on_and_does_nothing_twice(origin, tmp_path, move):
    home = move(origin, tmp_path / "moved")
    with home.open() as org:
        assert org.cost()["total_usd"] == 0.026772
        assert org.agent("cto").show()["granted"]["secrets"] == ["TILL_KEY"]
        org.requests.approve(APPROVAL)
    model = home.run(obliging(task=writes_hours))
    assert "remember" in prompt_of(next(request for request in model.asked("task") if request.agent == "ceo"))
    assert [home.show(id)["status"] for id in (UNDER_WAY, WAITING)] == ["done", "done"]
    assert home.read("workspace/docs/hours.md") == "Open from six.\n"
    counts = {type: len(home.events(type)) for type in ("trigger.fired", "mission.adopted", "request.raised")}
    assert counts == {"trigger.fired": 1, "mission.adopted": 1, "request.raised": 2}
    assert (home.events("memory.edited"), home.cli("audit", "verify").exit_code) == ([], 0)
    assert (home.root / ".quorum").stat().st_mode & 0o777 == 0o700
    assert not (home.root / ".quorum/history.git").exists()
    assert home.git("status", "--porcelain") == ""
    assert "crlf" not in home.git("ls-files", "--eol")


def test_a_task_without_its_session_is_told_what_it_did(origin, tmp_path):
    model = clone(origin, tmp_path / "clone").run()
    first = next(request for request in model.asked("task") if request.agent == "ceo")
    assert "do not repeat what they did. One more may have been under way.\n- ceo: remember(" in prompt_of(first)


@pytest.mark.parametrize(("approved_here", "writes"), [(True, 1), (False, 0)])
def test_an_approval_covers_one_call_and_only_where_it_was_given(origin, tmp_path, approved_here, writes):
    if not approved_here:
        origin.cli("requests", "approve", APPROVAL)
    home = clone(origin, tmp_path / "clone")
    home.cli("requests", "approve", APPROVAL)
    home.cli("goal", "cancel", "win-the-regional-bread-prize-650973")
    home.run(obliging(task=lambda r: calls("write_file", **WRITE_HOURS) if r.agent == "cto" else says("Done.")))
    assert (len(home.events("file.written")), home.show(WAITING)["status"]) == (writes, "blocked")


def test_doctor_names_what_stayed_behind_until_it_is_mended(origin, tmp_path):
    origin.write("quorum.toml", origin.read("quorum.toml") + '[notify]\nurls = ["secret:PAGER"]\n')
    origin.cli("secret", "set", "SPARE", input="a-spare-value")
    with origin.open() as org:
        org.agent("ceo").chat("Hello")
        org.meetings.call("Which oven?", brief={"offer.md": "Two decks."})
        org.pause()
        org.audit.git(["status"])  # commits the hand edit
    home = clone(origin, tmp_path / "clone")
    expected = [
        "Secret PAGER is not on this machine (quorum.toml names it). Store it with `quorum secret set PAGER`.",
        "Secret SPARE is not on this machine (it was stored in another copy",
        "Secret TILL_KEY is not on this machine (agents/cto/grants.yaml grants it)",
        f"Task {WAITING} was begun, but its session is not on this machine",
        f"Task {UNDER_WAY} was begun",
        "Meeting 2026-01-06-which-oven",
        "The remember token of laptop does not work on this machine",
        "Any private context of cto, member:laptop is not on this machine",
        "Proposals that await review are not on this machine: concept-6c3dc718",
        "Your chat with ceo is not on this machine",
        "The org was paused in the copy that it came from",
    ]
    said = home.left_behind()
    assert [text[: len(start)] for text, start in zip(said, expected, strict=False)] == expected
    assert len(said) == len(expected)
    for name in ("secrets", "sessions", "meetings", "context", "chats"):
        shutil.copytree(origin.root / ".quorum" / name, home.root / ".quorum" / name)
    shutil.copy(origin.root / ".quorum/tokens.json", home.root / ".quorum")
    shutil.copy(origin.root / "workspace/knowledge/concept-6c3dc718.md", home.root / "workspace/knowledge")
    home.cli("secret", "set", "PAGER", input="json://127.0.0.1:9")
    home.cli("pause")
    assert home.left_behind() == []


def test_what_nothing_asks_for_stops_mattering(origin, tmp_path):
    home = clone(origin, tmp_path / "clone", "--depth=1")
    with home.open() as org:
        org.tasks.cancel(WAITING)
    home.run()
    said = "\n".join(home.left_behind())
    assert ("git fetch --unshallow" in said, "was begun" in said) == (True, False)
    home.clock.advance(days=31)
    assert [text[:15] for text in home.left_behind()] == ["Secret TILL_KEY"]
    home.write("agents/cto/grants.yaml", "")
    assert home.left_behind() == []


def test_doctor_names_lost_history_working_folders_and_modes(home, tmp_path):
    home.write("skills/bake/run.sh", "echo\n").chmod(0o755)
    home.task()
    home.run(obliging(calls("write_file", path="workspace/projects/site/index.html", content="Hello")))
    (files, history) = copy(home, tmp_path / "bare", ".git", "projects").left_behind()
    assert files.startswith("Agents wrote to workspace/projects/site, which git does not carry")
    assert history.startswith("The org's earlier git history is not on this machine")
    (mode,) = copy(home, tmp_path / "whole").left_behind()
    assert mode.startswith("skills/bake/run.sh can no longer be run")


def test_doctor_names_a_job_a_watched_file_a_held_file_and_a_token_revoked_elsewhere(home, tmp_path):
    home.configure('[triggers.post]\nwatch = "in"\ntask = "Read it."')
    home.cli("token", "create", "laptop", "--scope", "read")
    home.cli("trigger", "run", "post", "--file", str(home.write("in/a.txt", "A")))
    home.write("workspace/tasks/pay.md", "---\nagent: cto\nstatus: blocked\nwaiting: ['job:abc']\n---\nPay.\n")
    home.write("workspace/docs/keys.md", "sk-ant-" + "madeup" * 5)
    home.cli("git", "status")
    moved = clone(home, tmp_path / "clone")
    moved.cli("status")
    shutil.copy(home.root / ".quorum/tokens.json", moved.root / ".quorum")
    home.cli("token", "revoke", "laptop")
    moved.git("pull")
    job, watched, token, held = moved.left_behind()
    assert job.startswith("Task pay waits for background job abc, which is not on this machine")
    assert "is about workspace/projects/incoming/post/" in watched
    assert "of laptop was revoked in another copy, and still works here" in token
    assert held.startswith("workspace/docs/keys.md was kept out of history")
    moved.run()
    assert "outcome is unknown" in moved.read("agents/cto/inbox/job-abc.md")
    assert moved.left_behind() == [token, held]


def test_a_log_that_was_copied_before_its_history_is_mended_as_doctor_says(origin, tmp_path):
    home = copy(origin, tmp_path / "moved", ".git")
    origin.task()
    shutil.copytree(origin.root / ".git", home.root / ".git")
    (text,) = home.left_behind()
    assert home.cli(*text.split("`")[1].split()[1:]).exit_code == 0
    verdict = home.cli("audit", "verify")
    assert (home.left_behind(), verdict.exit_code) == ([], 0), verdict.stdout


def test_a_meeting_goes_on_in_a_clone_from_its_minutes(home, tmp_path):
    with home.open(obliging(ballot=LastingFault("No credit."))) as org, pytest.raises(LastingFault):
        org.meetings.resume(id := org.meetings.call("Which colour?", rounds=1)["id"])
    with clone(home, tmp_path / "clone").open(model := obliging()) as org:
        assert org.meetings.resume(id)["decision"] == "Blue"
    assert (len(model.asked("speech")), len(model.asked("ballot"))) == (0, 2)


def test_a_watched_file_that_had_not_fired_does_so_whatever_its_times(home, tmp_path):
    home.configure('[triggers.post]\nwatch = "workspace/docs/in"\ntask = "Read it."')
    home.run()
    home.write("workspace/docs/in/a.txt", "A")
    home.run()
    home.write("workspace/docs/in/b.txt", "B")
    moved = copy(home, tmp_path / "moved", ".quorum")
    os.utime(moved.root / "quorum.toml", (2**31, 2**31))
    moved.run()
    assert [event["data"]["text"][-5:] for event in moved.events("trigger.fired")] == ["a.txt", "b.txt"]


def test_a_shallow_clone_of_someones_repository_is_still_not_touched(origin, tmp_path):
    theirs = copy(origin, tmp_path / "theirs", ".git", ".quorum")
    theirs.write("src/main.c", "")
    for command in (["init"], ["add", "."], ["commit", "-m", "One"], ["commit", "--allow-empty", "-m", "Two"]):
        theirs.git(*command)
    home = clone(theirs, tmp_path / "clone", "--depth=1")
    home.task()
    assert (home.git("log", "--format=%s"), "quorum" in home.read(".git/config").split()) == ("Two\n", False)
    assert (home.root / ".quorum/history.git").exists()
