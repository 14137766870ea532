import os

import pytest

from tests.stores import open_store


@pytest.fixture(autouse=True)
def _a_persons_git(monkeypatch, tmp_path):
    config = tmp_path / "gitconfig"
    config.write_text("[user]\nname = person\nemail = person@example.invalid\n[init]\ndefaultBranch = main\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """Only a power cut could tell the difference, and these tests sync thousands of times."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def store(home):
    return open_store(home.root, home.clock)
