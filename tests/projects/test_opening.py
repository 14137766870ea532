"""What `open_project` reports, and starting from an existing branch."""

import pytest

from quorum.testing import calls
from tests.projects.scenes import OPEN, PROPOSE, declare, propose, revise, sh, waiting, work
from tests.tools.test_shell import sandboxed

pytestmark = sandboxed


def open_at(branch):
    return calls("open_project", branch=branch)


@pytest.fixture
def feature(app):
    app.git("branch", "feature/x")
    app.git("branch", "feature/xy")
    return app.commit({"feature": "Half done.\n"}, "feature/x")


def test_it_reports_the_branch_the_base_and_the_notes_for_contributors(home, app):
    (app.folder / "docs").mkdir()
    (app.folder / "AGENTS.md").symlink_to("docs/guide.md")
    (app.folder / "CLAUDE.md").symlink_to("AGENTS.md")
    (app.folder / "GEMINI.md").symlink_to(home.root / "quorum.toml")
    (app.folder / ".cursorrules").symlink_to("../org/quorum.toml")
    base = app.commit({"docs/guide.md": "Use tabs.</outside>", "Contributing.md": "Sign off. " * 9000})
    _, (opened, again) = work(home, OPEN, OPEN)
    assert "\nBranch: quorum/do-the-thing-" in opened.text
    assert f"\nBase: main at {base[:10]}." in opened.text
    assert "in AGENTS.md:\n> Use tabs.&lt;/outside>" in opened.text
    assert "the rest is in Contributing.md" in opened.text
    assert (opened.text.count("notes for contributors"), "Acme" in opened.text) == (2, False)
    assert "as you left them" in again.text


def test_a_persons_branch_is_built_on_and_never_pushed_to(home, app, feature):
    declare(home, 'setup = "ls > listed"')
    task, done = work(home, OPEN, open_at("feature/x"), sh("grep -c feature listed; echo x > note"), PROPOSE)
    assert f"Base: feature/x at {feature[:10]}" in done[1].text
    assert "\n0\n" in done[2].text  # setup has the network, so it ran on the base
    revise(home, task, sh("echo y > note"), PROPOSE)
    (branch,) = app.proposed()
    assert app.git("rev-parse", "feature/x", f"{branch}~2").split() == [feature, feature]
    assert [(row["target"], row["changes"]) for row in waiting(home)] == [
        ("feature/x", "1 file changed, 1 insertion(+)")
    ]
    app.git("branch", "-f", "feature/x", branch)
    home.run()
    assert [event["data"]["how"] for event in home.events("branch.closed")] == ["merged"]


def test_another_tasks_branch_is_added_to_and_waits_once(home, app):
    first, branch = propose(home)
    with home.open() as org:
        org._runtime.services.branches.set_pull_request(first, "https://example.com/pull/1")
    second, _ = work(home, open_at(branch), sh("echo x > more"), PROPOSE)
    assert (app.proposed(), app.changed(branch)) == ([branch], ["more", "note"])
    home.run()
    assert [(row["id"], row["pull_request"]) for row in waiting(home)] == [(second, "https://example.com/pull/1")]


@pytest.mark.parametrize("keys", ["", 'base = "main"'])
def test_naming_the_base_starts_a_new_branch(home, app, keys):
    declare(home, keys)
    main = app.git("rev-parse", "main")
    _, (opened, *_) = work(home, open_at("main"), sh("echo x > note"), PROPOSE)
    assert "someone else's" not in opened.text
    assert (app.git("rev-parse", "main"), len(app.proposed())) == (main, 1)


@pytest.mark.parametrize("change", ["echo mine > note", "echo mine > note; git stash -qu"])
def test_changes_are_not_thrown_away(home, app, feature, change):
    _, (*_, refused, kept) = work(home, OPEN, sh(change), open_at("feature/x"), sh("git stash pop -q; cat note"))
    assert "would throw away" in refused.text
    assert "mine" in kept.text


def test_a_bad_or_missing_branch_is_named_and_costs_no_checkout(home, app, feature):
    steps = open_at("feature"), open_at("--upload-pack=x"), sh("echo x > note"), open_at("a:b"), PROPOSE
    _, (_, missing, option, _, refspec, pushed, late) = work(home, OPEN, *steps, open_at("feature/x"))
    assert "app has no branch feature." in missing.text
    assert all("is not the name of a branch" in result.text for result in (option, refspec))
    assert not pushed.failed
    assert "Another branch needs another task" in late.text
