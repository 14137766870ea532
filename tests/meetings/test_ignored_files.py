"""Speakers never see what git ignores in a repository, and `skill add` never copies it."""

import os

import pytest

from quorum.errors import QuorumError
from quorum.testing import calls
from tests.meetings.panels import meet
from tests.meetings.test_material import looked_up
from tests.orgs import obliging
from tests.repositories import Repository

SOURCE = ["Makefile", "cart.sh", "check.sh"]


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    app = Repository(tmp_path / "code" / "app")
    (app.folder / ".git/info").mkdir(exist_ok=True)
    (app.folder / ".git/info/exclude").write_text("local/\n")
    (app.folder / "local").mkdir()
    (app.folder / "local/passwords.txt").write_text("PIN=1234\n")
    return app


def listed(home, folder):
    (result,) = looked_up(home, folder, calls("list_repo"))
    return result.text.split("\n")


def test_a_global_ignore_file_counts(home, app, tmp_path):
    (tmp_path / "gitconfig").write_text(f"[core]\nexcludesFile = {tmp_path / 'ignore'}\n")
    (tmp_path / "ignore").write_text("*.private\n")
    (app.folder / "notes.private").write_text("PIN=1234\n")
    assert listed(home, app.folder) == SOURCE


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a folder away")
def test_another_users_checkout_is_listed_by_its_rules_and_nothing_in_it_is_run(home, app, tmp_path):
    app.git("config", "core.fsmonitor", f"touch {tmp_path / 'ran'}")
    for path in (app.folder, *app.folder.rglob("*")):
        os.chown(path, 12345, 12345)
    assert listed(home, app.folder) == SOURCE
    assert not (tmp_path / "ran").exists()


def test_an_ignored_folder_shows_nothing(home, app):
    assert listed(home, app.folder / "local") == ["There are no files there."]


def test_a_plain_folder_follows_its_own_rules_and_those_of_the_checkouts_in_it(home, app):
    code = app.folder.parent
    (code / ".gitignore").write_text("*.private\n")
    (code / "notes.private").write_text("PIN=1234\n")
    assert listed(home, code) == [f"app/{name}" for name in SOURCE]


@pytest.mark.parametrize("damaged", ["index", "config", "HEAD"])
def test_no_meeting_starts_if_git_cannot_tell(home, app, damaged):
    (app.folder / ".git" / damaged).write_text("[damaged")
    model = obliging()
    with pytest.raises(QuorumError, match=r"git cannot tell which files in .* are ignored: \w+"):
        meet(home, model, repo=app.folder)
    assert model.requests == []


@pytest.mark.parametrize(("rules", "own_rules"), [("token.json\n", ""), ("tools/\n", "token.json\n")])
def test_a_skill_is_added_without_its_ignored_files(home, app, rules, own_rules):
    skill = app.folder / "tools" / "mail"
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: mail\ndescription: Send mail.\n---\nSend it.\n")
    (skill / "send.sh").write_text("true\n")
    (skill / "token.json").write_text("{}")
    (skill / ".gitignore").write_text(own_rules)
    (app.folder / ".gitignore").write_text(rules)
    assert home.cli("skill", "add", str(skill)).exit_code == 0
    assert sorted(os.listdir(home.root / "skills/mail")) == [".gitignore", "SKILL.md", "send.sh"]
