import pytest

from quorum.store.git.history import History


@pytest.fixture
def uncommitted(monkeypatch):
    """Changes stay queued for git. Commits are most of the time of a test that restarts its org often."""
    monkeypatch.setattr(History, "_drain", lambda *_: None)
