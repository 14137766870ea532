import pytest

from quorum.store import saves


@pytest.fixture(autouse=True)
def _a_persons_git(monkeypatch, tmp_path):
    config = tmp_path / "gitconfig"
    config.write_text("[user]\nname = person\nemail = person@example.invalid\n[init]\ndefaultBranch = main\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))


@pytest.fixture
def long_rests(monkeypatch):
    """A file that must rest never has, until `finish` makes it old."""
    monkeypatch.setattr(saves, "SHORT_REST", 60)
    monkeypatch.setattr(saves, "LONG_REST", 60)
