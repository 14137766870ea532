"""What a person's ignore rules hold out of history, and what they cannot."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.orgs import Home
from tests.stores import open_store

ENV = "skills/x/.env"
OWN = {
    "agents/cto/MEMORY.md",
    "agents/cto/archive/2026.md",
    "skills/x/SKILL.md",
    "skills/x/run.sh",
    "workspace/docs/plan.md",
    "workspace/tasks/rotate-the-secret.md",
}


@pytest.fixture(autouse=True)
def _no_rules_of_this_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def inside_a_project(tmp_path, rules):
    project = tmp_path / "project"
    append(project / ".gitignore", rules)
    git(project, "init")
    return Home(project / "team" / "org")


def committed(home, *names):
    """Write the org's own files and `names`, and return what history then has, and the notices."""
    for name in (*OWN, *names):
        home.write(name, "PIN=1234\n")
    store = open_store(home.root, home.clock)
    store.history.flush()
    notices = [event.text for event in store.events.find(type="history.held")]
    store.close()
    found = set(store.history.committed(""))
    assert found >= {*OWN, "quorum.toml", "agents/cto/agent.yaml"}
    return found, notices


@pytest.mark.parametrize(
    "file", ["org/.gitignore", "org/skills/x/.gitignore", "org/.git/info/exclude", "config/git/ignore", "named"]
)
def test_an_ignored_file_is_held_with_one_notice_until_the_rule_goes(home, tmp_path, file):
    committed(home)
    if file == "named":
        append(Path(os.environ["GIT_CONFIG_GLOBAL"]), f"[core]\nexcludesFile = {tmp_path / file}\n")
    append(tmp_path / file, "# Mine\r\n.env\r\n")
    committed(home, ENV)
    found, (notice,) = committed(home, ENV)
    assert ENV not in found
    assert notice.startswith(f"{ENV} is left out of history: ")
    assert file.removeprefix("org/") in notice
    append(tmp_path / file, "!.env\n")
    assert ENV in committed(home, ENV)[0]


@pytest.mark.parametrize("file", [".gitignore", "team/.gitignore", ".git/info/exclude"])
@pytest.mark.parametrize("blanket", ["", "workspace/\n*.toml\n*.md\n", "team/\n", "*\n", "**/org/*/*\n"])
def test_an_outer_repositorys_rules_hold_single_files_and_never_the_org(tmp_path, file, blanket):
    home = inside_a_project(tmp_path, blanket)
    append(tmp_path / "project" / file, "credentials.json\nprivate/\n*secret*\n")
    secret = {"skills/x/credentials.json", "workspace/docs/private/ü b.md", "agents/cto/secrets.yaml"}
    found, notices = committed(home, *secret)
    assert not secret & found
    assert len(notices) == len(secret)


def test_an_env_file_under_a_blanket_rule_is_held(tmp_path):
    found, notices = committed(inside_a_project(tmp_path, "skills/\n"), ENV, "skills/x/.env.example")
    assert (ENV in found, "skills/x/.env.example" in found, len(notices)) == (False, True, 1)


def test_the_orgs_own_rule_overrides_an_outer_one(tmp_path):
    home = inside_a_project(tmp_path, "*.csv\n")
    home.write(".gitignore", "!/workspace/docs/prices.csv\n")
    found, _ = committed(home, "workspace/docs/prices.csv", "workspace/docs/people.csv")
    assert {name for name in found if name.endswith(".csv")} == {"workspace/docs/prices.csv"}


def test_a_large_ignored_folder_takes_one_notice_and_one_question_to_git(home, monkeypatch):
    home.write(".gitignore", "build/\n")
    for number in range(50):
        home.write(f"skills/x/build/{number}/a.js", "x")
    commands = []
    run = subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **more: commands.append(command) or run(command, **more))
    store = open_store(home.root, home.clock)
    store.history.flush()
    assert sum("check-ignore" in command for command in commands) == 1
    assert len(store.events.find(type="history.held")) == 1


def test_an_edit_is_held_once_a_committed_file_is_ignored(home):
    committed(home, ENV)
    home.write(".gitignore", ".env\n")
    home.write(ENV, "PIN=9999\n")
    committed(home)
    assert home.git("show", f"HEAD:{ENV}") == "PIN=1234\n"


def test_broken_git_settings_stop_no_commit(home):
    home.write(".gitignore", ".env\n")
    Path(os.environ["GIT_CONFIG_GLOBAL"]).write_text("[core\n")
    assert ENV not in committed(home, ENV)[0]
