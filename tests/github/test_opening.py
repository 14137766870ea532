import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from quorum import Org
from quorum.scheduler.notifications import notification_text
from quorum.testing import answers, calls, says
from tests.github.scenes import change, poll, propose, stored_anywhere
from tests.orgs import obliging
from tests.standins.github_api import Reply
from tests.standins.github_repository import Pull
from tests.tools.test_shell import sandboxed

pytestmark = sandboxed
RUN = """
import sys
from pathlib import Path
from quorum import Org
from quorum.testing import Clock
from tests.orgs import obliging

with Org.open(Path(sys.argv[1]), model=obliging(), clock=Clock(sys.argv[2])) as org:
    org.run(until_idle=True)
"""


def posts(github):
    return [call for call in github.calls if call.method == "POST"]


def propose_with_github_off(home, github):
    home.configure(f'[projects.app]\nrepo = "{github.folder}"')
    task = propose(home)
    github.set_up(home)
    return task


def test_the_pull_request_opens_after_quorums_own_review_and_says_what_changed(home, github):
    github.set_up(home, 'test = "sh check.sh"\n[work]\nreview = true')
    verdicts = iter(["rework", "accept"])

    def review(request):
        assert github.calls == []
        return answers(verdict=next(verdicts), feedback="Be warmer.")

    task = home.task("Add a note. The customer is Initech.")
    home.run(obliging(*change(), *change("echo Dear > note", "Be warmer", "The note is warm now."), review=review))
    (pull,) = github.pulls
    assert (pull.title, pull.base, pull.branch) == ("Add a note", "main", home.show(task)["branch"])
    for part in ("Customers asked for one.", "The note is warm now.", "Tests: passed", "review by ceo", "note | 1 +"):
        assert pull.body.count(part) == 1
    assert "Initech" not in pull.body
    assert "Quorum-Task" not in pull.body
    assert "https://github.example/acme/app/pull/1" in home.cli("status").output
    assert poll(home) == ""
    assert len(posts(github)) == 1


def test_the_agents_words_ping_nobody_close_nothing_and_hold_no_secret(home, github):
    words = f"Fixes #12 for @alice with {github.token}"
    propose(home, message=f"{words}\n\nCloses https://github.com/acme/app/issues/7", reply=f"{words}, cc @acme/all")
    sent = github.pulls[0].title + github.pulls[0].body
    assert sent.replace("\u200b", "").count("Fixes #12 for @alice") == 2
    for active in ("#12", "@alice", "@acme", "issues/7", github.token):
        assert active not in sent
    assert stored_anywhere(home, github.token) == []


def test_github_is_not_asked_until_a_task_with_a_branch_is_done(home, github):
    home.task("Think.")
    home.run()
    home.task()
    home.run(obliging(*change()[:-1], calls("give_up", reason="It is no good.")))
    assert github.git("branch", "--list", "quorum/*")
    assert github.calls == []


def test_the_base_setting_is_the_target(home, github):
    github.git("branch", "release/1.x", "main")
    github.set_up(home, 'base = "release/1.x"')
    propose(home)
    assert github.pulls[0].base == "release/1.x"


def test_a_pull_request_that_a_person_opened_is_followed(home, github):
    task = propose_with_github_off(home, github)
    github.pulls.append(Pull(1, home.show(task)["branch"], "main", "Mine", ""))
    github.comment("Say more.")
    assert "Say more." in poll(home)
    assert posts(github) == []


@pytest.mark.parametrize("meanwhile", ["nothing", "pushed to and closed"])
def test_a_kill_between_opening_and_recording_opens_no_second_one(home, github, meanwhile):
    propose_with_github_off(home, github)
    github.after = lambda call: os.kill(process.pid, signal.SIGKILL) if call.method == "POST" else None
    command = [sys.executable, "-c", RUN, str(home.root), home.clock.now().isoformat()]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as process:
        assert process.wait(120) == -signal.SIGKILL
    github.after = lambda call: None
    assert (len(github.pulls), home.events("pull_request.opened")) == (1, [])
    if meanwhile != "nothing":
        github.commit({"more": "x"}, github.pulls[0].branch)
        github.close()
    home.run()
    assert len(posts(github)) == len(home.events("pull_request.opened")) == 1
    assert len(home.events("branch.closed")) == (meanwhile != "nothing")


def test_a_reply_that_is_lost_opens_no_second_one(home, github):
    github.after = lambda call: Reply(b"<h1>Bad gateway</h1>", 502) if call.method == "POST" else None
    propose(home)
    home.run()
    assert len(posts(github)) == len(home.events("pull_request.opened")) == 1


@pytest.mark.parametrize("how", ["merged", "closed"])
def test_the_end_goes_into_memory_and_polling_stops(home, github, how):
    propose(home)
    github.comment("Too late for this.")
    github.merge(by="bob") if how == "merged" else github.close(by="bob")
    assert poll(home) == ""
    (note,) = [line for line in home.read("agents/cto/MEMORY.md").splitlines() if "pull/1" in line]
    assert how in note
    assert "bob" in note
    github.calls.clear()
    home.run()
    assert github.calls == []


@pytest.mark.parametrize("how", ["merged", "closed"])
def test_work_that_is_revised_after_the_end_gets_a_new_pull_request(home, github, how):
    task = propose(home)
    github.merge() if how == "merged" else github.close()
    home.run()
    home.cli("task", "revise", task, "Sign it.")
    home.run(obliging(*change("echo Bye >> note", "Sign the note")))
    assert [pull.state for pull in github.pulls] == ["closed", "open"]
    assert "pull/2" in home.cli("status").output


def test_the_operator_hears_of_a_commit_that_missed_the_merge(home, github):
    propose(home)
    github.comment("Sign it.")
    *before, push, reply = change("echo Bye >> note", "Sign the note")

    def merge_and_push(request):
        github.close()
        github.pulls[0].merged_at = github.now()
        return push

    home.run(obliging(*before, merge_and_push, reply))
    assert "came after the merge" in home.read("agents/cto/MEMORY.md")
    assert "was not merged" in home.cli("requests", "list").output


def test_a_fork_leaves_the_real_pull_request_alone_even_when_it_is_switched_on(home, github, tmp_path):
    propose(home)
    github.comment("Sign it.")
    github.calls.clear()
    assert home.cli("fork", str(tmp_path / "fork")).exit_code == 0
    settings = tmp_path / "fork/quorum.toml"
    settings.write_text(settings.read_text().replace("\n# off: ", "\n"))
    assert f'\ngithub = "{github.name}"' in settings.read_text()
    model = obliging(says("Nothing."))
    with Org.open(tmp_path / "fork", model=model, clock=home.clock) as fork:
        fork.secrets.set("GITHUB_TOKEN", github.token)
        fork.resume()
        fork.run(until_idle=True)
    assert (github.calls, model.requests) == ([], [])


def test_a_second_task_on_the_branch_takes_over_its_pull_request_and_what_was_seen(home, github):
    propose(home)
    github.comment("Sign it.")
    poll(home)
    second = home.task("Date the note.")
    home.run(obliging(calls("open_project", branch=github.pulls[0].branch), *change("echo Today >> note")[1:]))
    github.comment("In blue.")
    told = poll(home)
    assert "In blue." in told
    assert "Sign it." not in told
    assert home.events("pull_request.feedback")[-1]["data"]["task"] == second
    assert len(github.pulls) == 1


def test_work_on_a_persons_branch_is_proposed_to_that_branch(home, github):
    github.git("branch", "olga/cart", "main")
    github.commit({"draft": "x"}, "olga/cart")
    home.task()
    home.run(obliging(calls("open_project", branch="olga/cart"), *change()[1:]))
    assert (github.pulls[0].base, github.pulls[0].title) == ("olga/cart", "Add a note")


def test_a_new_pull_request_is_one_notification_and_so_is_each_later_push(home, github):
    def notifications(*steps):
        heard = []
        home.run(obliging(*steps), until_idle=True, on_event=heard.append)
        return [event.type for event in heard if notification_text(event)]

    home.task()
    assert notifications(*change()) == ["pull_request.opened"]
    github.comment("Sign it.")
    assert notifications(*change("echo Bye >> note")) == ["branch.waiting"]
    home.task()
    assert notifications(*change()[:-1], calls("give_up", reason="No good.")).count("branch.waiting") == 1


def test_a_merge_is_seen_after_the_tasks_file_is_deleted(home, github):
    task = propose(home)
    (home.root / f"workspace/tasks/{task}.md").unlink()
    github.merge()
    home.run()
    assert [event["data"]["how"] for event in home.events("branch.closed")] == ["merged"]
