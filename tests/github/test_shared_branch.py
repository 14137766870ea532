"""People and bots push to a pull request's branch while its agent is at work."""

import pytest

from quorum.projects.checkouts import Checkouts
from quorum.testing import LastingFault, says
from tests.github.scenes import propose
from tests.orgs import obliging
from tests.projects.scenes import PROPOSE, checkouts, results, sh, waiting
from tests.tools.test_shell import sandboxed

pytestmark = sandboxed


@pytest.fixture
def branch(home, github):
    propose(home)
    github.comment("Sign it.")
    return github.pulls[0].branch


def after(action, step):
    def both(request):
        action()
        return step

    return both


def files(github, *names):
    return [github.git("show", f"{github.head(github.pulls[0])}:{name}") for name in names]


def test_their_commit_is_kept_and_the_work_stays_in_the_same_pull_request(home, github, branch):
    theirs = []
    sign = after(lambda: theirs.append(github.commit({"date": "Monday\n"}, branch)), sh("echo Bye >> note"))
    model = home.run(obliging(sign, PROPOSE, sh("echo Olga >> note"), PROPOSE))
    assert len(github.pulls) == 1
    assert files(github, "note", "date") == ["Hello\nBye\nOlga", "Monday"]
    assert [github.git("rev-parse", f"{branch}~2")] == theirs
    assert "Someone else has pushed" in results(model)[-3].text


def test_a_conflict_with_their_commit_is_the_agents_to_settle(home, github, branch):
    sign = after(lambda: github.commit({"note": "Howdy\n"}, branch), sh("echo Dear > note"))
    settle = sh("grep -q Howdy note && grep -q Dear note && echo Howdy, dear > note")
    model = home.run(obliging(sign, PROPOSE, PROPOSE, settle, PROPOSE))
    conflict, markers = results(model)[-4:-2]
    assert "- note" in conflict.text
    assert "Conflict markers remain in note" in markers.text
    assert (len(github.pulls), files(github, "note")) == (1, ["Howdy, dear"])


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_a_branch_that_is_updated_from_the_base_shows_only_its_own_changes(home, github, branch, how):
    def update():
        base = github.commit({"later": "x\n"})
        parents = ["-p", branch, "-p", base] if how == "merge" else ["-p", base]
        updated = github.git("commit-tree", github.merged_tree(github.pulls[0]), *parents, "-m", "Update")
        github.git("update-ref", f"refs/heads/{branch}", updated)

    home.run(obliging(after(update, sh("echo Dear > note")), PROPOSE))
    assert (len(github.pulls), files(github, "note", "later")) == (1, ["Dear", "x"])
    assert waiting(home)[0]["changes"] == "1 file changed, 1 insertion(+)"


def test_a_merge_of_the_base_that_is_under_way_survives_their_push(home, github):
    task = propose(home)
    branch = github.pulls[0].branch
    base = github.commit({"later": "x\n"})
    home.cli("task", "revise", task, "Sign it.", "--merge-base")
    theirs = []
    sign = after(lambda: theirs.append(github.commit({"date": "Monday\n"}, branch)), sh("echo Bye >> note"))
    home.run(obliging(sign, PROPOSE))
    assert github.git("rev-parse", f"{branch}^@").split() == [*theirs, base]
    assert files(github, "note", "date", "later") == ["Hello\nBye", "Monday", "x"]


def test_a_crash_after_their_changes_reach_the_files_doubles_nothing(home, github, branch, monkeypatch):
    def crash(*_):
        raise LastingFault("Stopped.")

    def push_and_arm():
        github.commit({"date": "Monday\n"}, branch)
        patch.setattr(Checkouts, "_save", crash)

    with monkeypatch.context() as patch, pytest.raises(LastingFault):
        home.run(obliging(after(push_and_arm, sh("echo Bye >> note")), PROPOSE))
    assert (checkouts(home)[0] / "date").exists()
    home.run(obliging(PROPOSE))
    assert (len(github.pulls), files(github, "note", "date")) == (1, ["Hello\nBye", "Monday"])


def test_a_commit_on_top_of_theirs_that_misses_the_merge_is_reported(home, github, branch):
    def merge():
        github.close()
        github.pulls[0].merged_at = github.now()

    github.commit({"date": "Monday\n"}, branch)
    home.run(obliging(sh("echo Bye >> note"), after(merge, PROPOSE), says("Signed.")))
    assert "was not merged" in home.cli("requests", "list").output
