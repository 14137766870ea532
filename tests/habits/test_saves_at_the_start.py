"""A run that starts in the pause of a save, as a supervisor's restart can, waits for its end."""

import pytest

from quorum.store import saves
from tests.habits.people import PRICE, dear, finish, spent
from tests.orgs import obliging
from tests.work.scenes import asked, inbox_messages


@pytest.fixture
def when_waited_for(monkeypatch):
    """Ends a save once the org waits for it. Until then, the save looks fresh."""

    def arrange(path, text):
        def end_the_save(self, _):
            path.write_text(text)
            finish(path)

        monkeypatch.setattr(saves, "SHORT_REST", 60)
        monkeypatch.setattr(saves, "LONG_REST", 60)
        monkeypatch.setattr(saves.Saves, "_pause_or_raise", end_the_save)

    return arrange


@pytest.mark.parametrize(
    ("name", "cap"),
    [("quorum.toml", "[budget]\ntotal_usd = 0.2\n"), ("agents/cto/agent.yaml", "budget:\n  total_usd: 0.2\n")],
)
def test_half_of_the_settings_does_not_lift_a_cap(home, when_waited_for, name, cap):
    home.configure(PRICE)
    start = home.read(name)
    path = home.write(name, start + cap)
    for _ in range(4):
        home.task()
    path.write_text(start)
    when_waited_for(path, start + cap)
    home.run(obliging(otherwise=dear))
    assert 0.15 < spent(home) <= 0.2


def test_a_request_that_an_editor_has_renamed_away_is_not_deleted(home, when_waited_for):
    _, request = asked(home)
    path = home.root / f"workspace/requests/{request}.md"
    backup = path.rename(f"{path}~")
    when_waited_for(path, backup.read_text().replace("status: open", "status: answered") + "Blue.\n")
    home.run()
    assert [("Blue." in message, "deleted" in message) for message in inbox_messages(home)] == [(True, False)]


def test_half_of_a_request_is_not_reported_as_damaged(home, when_waited_for):
    task, request = asked(home)
    path = home.root / f"workspace/requests/{request}.md"
    text = path.read_text().replace("status: open", "status: answered") + "Blue.\n"
    path.write_text(text[:30])
    when_waited_for(path, text)
    home.run()
    assert (home.show(task)["status"], home.events("file.damaged")) == ("done", [])


def test_settings_that_are_renamed_away_as_the_run_starts_are_not_called_missing(home, when_waited_for):
    home.task()
    text = home.read("quorum.toml")
    path = home.root / "quorum.toml"

    def rename_away(event):
        if event.type == "org.running":
            path.rename(home.root / "quorum.toml~")
            when_waited_for(path, text)

    with home.open(obliging()) as org:
        org.run(until_idle=True, on_event=rename_away)
    assert (len(home.events("task.done")), home.events("file.damaged")) == (1, [])
