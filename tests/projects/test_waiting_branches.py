"""A pushed branch waits for the operator until it is merged or dismissed."""

import json
import shutil

import pytest

from quorum import Org
from quorum.projects.mirror import Mirror
from quorum.scheduler.notifications import notification_text
from quorum.store import Store
from quorum.testing import LastingFault
from tests.orgs import obliging
from tests.projects.scenes import OPEN, PROPOSE, declare, propose, revise, sh, waiting
from tests.tools.test_shell import sandboxed

pytestmark = sandboxed
LINES = "".join(f"line {number}\n" for number in range(9))


def memory(home):
    return home.read("agents/cto/MEMORY.md")


def endings(home):
    return [event["data"]["how"] for event in home.events("branch.closed")]


def test_status_and_the_commands_show_a_branch_with_its_diff_and_tests(home, app):
    task, branch = propose(home, r"printf 'one\033[2J\n' > note")
    said = home.cli("status").output
    assert f"Branches waiting for you:\n  cto: Do the thing. [{task}]\n    {branch} into main of app" in said
    assert "note | 1 +\n    Tests: passed (`sh check.sh`)" in said
    (row,) = json.loads(home.cli("status", "--json").output)["branches"]
    assert json.loads(home.cli("branches", "--json").output) == [row]
    assert branch in home.cli("branches", "list").output
    assert "+one\\x1b[2J" in home.cli("branches", "show", branch).output
    assert "No waiting branch has the task or the name '../x'" in home.cli("branches", "show", "../x").output


def squash(app, branch):
    app.git("merge", "-q", "--squash", branch)
    app.git("commit", "-qm", "All of it")


def squash_and_change(app, branch):
    squash(app, branch)
    app.commit({"note": "Rewritten since.\n"})


def squash_and_delete(app, branch):
    squash_and_change(app, branch)
    app.git("branch", "-qD", branch)


def rebase(app, branch):
    app.git("cherry-pick", f"main..{branch}")
    app.commit({"note": "Rewritten since.\n"})


def amend_squash_and_delete(app, branch):
    app.git("merge", "-q", "--squash", branch)
    (app.folder / "note").write_text("Touched up.\n")
    app.git("commit", "-qa", "--no-edit")
    app.git("branch", "-qD", branch)


def merge(app, branch):
    app.git("merge", "-q", branch)


@pytest.mark.parametrize("how", [merge, squash, squash_and_change, squash_and_delete, rebase, amend_squash_and_delete])
def test_a_merge_of_any_kind_ends_the_wait_and_is_remembered_once(home, app, how):
    app.commit({"list": LINES})
    task = home.task()
    home.run(obliging(OPEN, sh("echo one > note"), PROPOSE, sh("sed -i s/4/four/ list"), PROPOSE))
    branch = home.show(task)["branch"]
    app.commit({"list": LINES.replace("2", "two")})
    assert len(waiting(home)) == 1
    how(app, branch)
    assert waiting(home) == []  # before any run
    assert home.run().requests == home.run().requests == []
    assert memory(home).count(f'[quorum] My branch {branch} of app for "Do the thing." was merged.') == 1
    assert (endings(home), list((home.root / ".quorum/branches").iterdir())) == (["merged"], [])


def test_trying_a_branch_out_or_taking_part_of_it_is_no_merge(home, app):
    task = home.task()
    home.run(obliging(OPEN, sh("echo one > note"), PROPOSE, sh("echo two > more"), PROPOSE))
    branch = home.show(task)["branch"]
    app.commit({"later": "x"})
    app.git("cherry-pick", f"{branch}~")
    for switch in ([branch], ["--detach", branch], ["-c", "trial", branch]):
        app.git("switch", "-q", *switch)
        home.run()
        assert (len(waiting(home)), endings(home)) == (1, [])
    app.git("branch", "-f", branch, "main~2")
    home.run()
    assert endings(home) == []


def test_a_deleted_branch_is_remembered_as_that(home, app):
    task, branch = propose(home)
    app.git("commit", "-q", "--allow-empty", "-m", f"Another's work\n\nQuorum-Task: {task}-2")
    app.git("branch", "-qD", branch)
    home.run()
    assert "was deleted, and no merge of it was found" in memory(home)


def test_a_dismissal_is_remembered_once_with_its_reason(home, app, monkeypatch):
    task, branch = propose(home)

    def crash(*_):
        raise LastingFault("Stopped.")

    with home.open() as org, monkeypatch.context() as patched, pytest.raises(LastingFault):
        patched.setattr(Store, "_commit", crash)
        org.branches.dismiss(task)
    assert len(waiting(home)) == 1
    assert f"Dismissed {branch}" in home.cli("branches", "dismiss", task, "We use the other cart.").output
    assert home.cli("branches", "dismiss", task).exit_code == 1
    home.run()
    assert memory(home).count("was dismissed without a merge (by the operator). We use the other cart.") == 1
    assert (waiting(home), endings(home), app.proposed()) == ([], ["dismissed"], [branch])


def test_a_persons_commits_show_in_the_diff_and_the_tests_are_marked_as_older(home, app):
    task, branch = propose(home)
    app.commit({"theirs": "By hand.\n"}, branch)
    home.run()
    assert "+By hand." in home.cli("branches", "show", task).output
    assert "before someone else pushed to it" in home.cli("status").output


def test_a_running_org_notices_a_merge_and_stays_quiet_until_then(home, app):
    _, branch = propose(home)
    started = home.clock.now()
    heard = []
    with home.open() as org:

        def listen(event):
            heard.append(event.type)
            if event.type == "org.idle" and heard.count("org.idle") == 1:
                assert "1 branch" in event.text
                app.git("merge", "-q", branch)
            if event.type == "branch.closed":
                org.stop()

        org.run(on_event=listen)
    assert "org.started" not in heard
    assert 60 <= (home.clock.now() - started).total_seconds() <= 180


def test_nothing_is_fetched_while_no_branch_waits(home, app, monkeypatch):
    task, _ = propose(home)
    home.cli("branches", "dismiss", task)
    fetches = []
    monkeypatch.setattr(Mirror, "fetch", lambda *arguments: fetches.append(arguments))
    home.run()
    assert (fetches, home.events("work.crashed")) == ([], [])


def test_a_repository_that_is_away_is_reported_once_and_fails_no_run(home, app):
    propose(home)
    shutil.rmtree(app.folder)
    home.run()
    home.run()
    assert (len(waiting(home)), len(home.events("branch.unchecked"))) == (1, 1)


def test_the_operator_is_notified_once_when_the_task_has_ended(home, app):
    task = home.task()
    heard = []
    steps = OPEN, sh("echo one > note"), PROPOSE, sh("echo two > note"), PROPOSE
    home.run(obliging(*steps), until_idle=True, on_event=heard.append)
    (line,) = filter(None, map(notification_text, heard))
    assert line.endswith(f"of app waits. Tests: passed (`sh check.sh`). See: quorum branches show {task}")


def test_branches_from_before_they_were_followed_are_taken_from_the_log(home, app):
    with home.open() as org:
        for name in ("open", "merged", "gone"):
            app.git("branch", f"quorum/{name}")
            commit = app.commit({name: "x\n"}, f"quorum/{name}")
            said = f"cto proposes quorum/{name} in app. Tests: passed (`make`)"
            facts = {"task": name, "project": "app", "branch": f"quorum/{name}", "commit": commit}
            org._runtime.store.event("branch.proposed", "cto", said, **facts)
    app.git("merge", "-q", "quorum/merged")
    app.git("branch", "-qD", "quorum/gone")
    home.run()
    home.run()
    (row,) = waiting(home)
    assert (row["branch"], row["tests"]) == ("quorum/open", "passed (`make`)")
    assert "+++ b/open" in home.cli("branches", "show", "open").output
    assert sorted(endings(home)) == ["deleted", "merged"]
    assert not (home.root / "agents/cto/MEMORY.md").exists() or "My branch" not in memory(home)


def test_a_damaged_record_is_named_and_comes_back_from_the_log_once_it_is_deleted(home, app):
    task, branch = propose(home)
    record = home.write(f".quorum/branches/{task}.json", "{")
    assert f"{task}.json" in home.cli("status").output
    record.unlink()
    home.run()
    assert [row["branch"] for row in waiting(home)] == [branch]


def test_a_fork_leaves_the_branches_to_the_original(home, app, tmp_path):
    propose(home)
    with home.open() as org:
        org.fork(tmp_path / "fork")
    with Org.open(tmp_path / "fork") as fork:
        assert fork.branches.list() == []
    assert len(waiting(home)) == 1


def test_a_remote_is_asked_by_a_run_and_never_by_status(home, app, tmp_path, monkeypatch):
    settings = tmp_path / "gitconfig"
    settings.write_text(f'[url "{app.folder}"]\ninsteadOf = forge:app\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    declare(home, repo="forge:app")
    _, branch = propose(home)
    squash_and_delete(app, branch)
    assert len(waiting(home)) == 1
    home.run()
    assert (waiting(home), endings(home)) == ([], ["merged"])


def test_a_conflict_with_the_target_is_shown_at_once_and_until_it_is_settled(home, app):
    task, _ = propose(home)
    app.commit({"other": "x\n"})
    assert "Then merge it" in home.cli("status").output
    app.commit({"note": "theirs\n"})
    objects = app.git("count-objects")
    said = home.cli("status").output
    assert "Conflicts with main: note\n" in said
    assert f"quorum task revise {task} " in said
    assert "Then merge it" not in said
    assert "Conflicts with main: note\n" in home.cli("branches", "show", task).output
    assert app.git("count-objects") == objects
    revise(home, task, sh("echo both > note"), PROPOSE)
    assert waiting(home)[0]["conflicts"] == []


def test_a_run_records_conflicts_for_a_repository_that_status_cannot_read(home, app, monkeypatch):
    propose(home)
    app.commit({"note": "theirs\n"})
    monkeypatch.setattr("quorum.org.branches.PATIENCE", -1)
    assert waiting(home)[0]["conflicts"] == []
    home.run()
    assert waiting(home)[0]["conflicts"] == ["note"]
    app.git("revert", "--no-edit", "HEAD")
    home.run()
    assert waiting(home)[0]["conflicts"] == []
