"""Only a finished save counts."""

import sys

import pytest

from quorum.errors import BeingSaved
from quorum.store import files, linux, saves
from quorum.testing import calls, prompt_of, says
from tests.habits.people import PRICE, dear, eventually, finish, running, spent
from tests.orgs import obliging
from tests.stores import open_store
from tests.work.scenes import asked, edit, inbox_messages

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")
MEMORY = "agents/cto/MEMORY.md"
DOC = "workspace/docs/a.md"


@pytest.fixture(params=["the system tells", "only time tells"])
def any_system(request, monkeypatch, long_rests):
    if request.param == "only time tells":
        monkeypatch.setattr(linux, "is_open_for_writing", lambda path: None)


def settle(home):
    for path in home.root.rglob("*"):
        finish(path)


def forty_notes(home):
    notes = "".join(f"- Fact number {n} holds.\n" for n in range(40))
    home.write(MEMORY, f"# Memory\n\n## Pinned\n- Never work on Sundays.\n\n## Notes\n{notes}")
    with home.open() as org:
        org.agent("cto").memory.add("The last fact.")
    settle(home)
    return home.read(MEMORY)


def test_a_task_that_is_written_after_a_pause_runs_with_its_text(home, any_system):
    home.write("workspace/tasks/.keep", "\n")
    home.run()
    settle(home)
    model = obliging()
    path = home.root / "workspace/tasks/new.md"
    with running(home, model) as run:
        with path.open("w") as file:
            run.until_it_waits_for(path)
            file.write("Write the menu.\n")
        finish(path)
        run.until("task.done")
    assert "Write the menu." in prompt_of(model.asked("task")[0])
    assert "Write the menu." in path.read_text()
    assert not {"task.blocked", "file.damaged"} & {event.type for event in run.seen}


@pytest.mark.parametrize("share", [0, 0.5, 0.95])
@pytest.mark.parametrize("stays_open", [True, False])
def test_a_memory_that_is_saved_in_two_parts_loses_nothing(home, any_system, share, stays_open):
    text = forty_notes(home) + "- A new fact.\n"
    path = home.root / MEMORY
    split = int(len(text) * share)
    with running(home, obliging()) as run:
        run.until("org.idle")
        with path.open("w") as file:
            file.write(text[:split])
            file.flush() if stays_open else file.close()
            run.until_it_waits_for(path)
            with path.open("a") as rest:
                rest.write(text[split:])
        finish(path)
        edit = run.until("memory.edited")
    assert (edit.data["added"], edit.data["deleted"], edit.data["archived"]) == (1, 0, 0)
    assert home.read(MEMORY).count("\n- ") == 43
    assert home.git("log", "--format=%s", "-S", "Fact number 39", "--", MEMORY).count("\n") == 1


def test_half_of_the_settings_never_takes_effect(home, any_system):
    home.configure(f"{PRICE}[budget]\ntotal_usd = 0.2")
    for _ in range(6):
        home.task()
    settle(home)
    path = home.root / "quorum.toml"
    start, cap, rest = path.read_text().partition("[budget]")
    file = None

    def begin_the_save(request):
        nonlocal file
        if file is None:
            file = path.open("w")
            file.write(start)
            file.flush()
        return dear(request)

    with running(home, obliging(otherwise=begin_the_save)) as run:
        run.until_it_waits_for(path)
        run.until("task.done")
        file.write(cap + rest)
        file.close()
        finish(path)
        run.until("budget.reached")
    settle(home)
    assert 0.15 < spent(home) <= 0.2


def test_a_request_that_is_briefly_gone_is_a_save(home, long_rests):
    _, request = asked(home)
    path = home.root / f"workspace/requests/{request}.md"
    with running(home, obliging()) as run:
        run.until("org.idle")
        backup = path.rename(f"{path}~")
        run.until_it_waits_for(path)
        path.write_text(backup.read_text().replace("status: open", "status: answered") + "Blue.\n")
        run.until("task.done")
    assert [("Blue." in message, "deleted" in message) for message in inbox_messages(home)] == [(True, False)]


def test_a_request_that_stays_gone_is_deleted(home, long_rests):
    _, request = asked(home)
    path = home.root / f"workspace/requests/{request}.md"
    with running(home, obliging()) as run:
        run.until("org.idle")
        path.unlink()
        run.until_it_waits_for(path)
        finish(path)
        run.until("task.done")
    assert "was deleted" in inbox_messages(home)[0]


def test_a_note_waits_for_an_editor_that_has_the_memory_open(home):
    forty_notes(home)
    home.task()
    path = home.root / MEMORY
    model = obliging(calls("remember", text="The oven is new"), says("Noted."))
    with path.open("a") as file, running(home, model) as run:
        run.until_it_waits_for(path)
        file.write("- Typed meanwhile.\n")
        file.close()
        run.until("task.done")
    assert [home.read(MEMORY).count(note) for note in ("The oven is new", "Typed meanwhile.")] == [1, 1]
    assert len(model.requests) == 2


def test_a_file_that_stays_open_is_named_and_stops_only_its_own_work(home, monkeypatch):
    monkeypatch.setattr(saves, "PATIENCE", 0.1)
    other = home.task()
    with (home.root / "workspace/tasks/slow.md").open("w") as file:
        file.write("Half a")
        file.flush()
        home.run()
    assert home.show(other)["status"] == "done"
    assert home.read("workspace/tasks/slow.md") == "Half a"
    assert "slow.md: a program is still writing it" in home.events("file.damaged")[0]["data"]["text"]
    assert "slow.md" not in home.git("ls-files")


def test_an_ordinary_save_needs_no_rest(home, long_rests):
    with running(home, obliging()) as run:
        run.until("org.idle")
        home.write("quorum.toml", home.read("quorum.toml").replace("Acme", "Ace"))
        run.until("config.reloaded")
        home.write("workspace/tasks/new.md", "Say hello.")
        assert run.until("task.done").data["task"] == "new"


@pytest.mark.parametrize("how", ["in place", "by renaming"])
@pytest.mark.parametrize("exists", [True, False])
def test_a_save_at_the_instant_of_a_write_ends_up_in_the_file(home, monkeypatch, how, exists):
    path = home.write(DOC, "one\ntwo\nthree\n")
    if not exists:
        path.unlink()
    store = open_store(home.root)
    rename = linux.rename

    def overtaken(*arguments):
        monkeypatch.setattr(linux, "rename", rename)
        target = path if how == "in place" else path.with_name("draft")
        target.write_text("ONE\ntwo\nthree\n")
        target.replace(path)
        return rename(*arguments)

    monkeypatch.setattr(linux, "rename", overtaken)
    with store.change("cto"):
        store.add_text(path, "four\n")
    assert sorted(path.read_text().split()) == ["ONE", "four", "three", "two"]
    assert not list(path.parent.glob(f"{files.TEMPORARY}*"))


def test_a_change_that_met_a_save_is_dropped_whole_even_if_it_went_on(home):
    path = home.write(DOC, "one\n")
    store = open_store(home.root)
    with path.open("w"), saves.waiting(False), pytest.raises(BeingSaved), store.change("cto"):
        with pytest.raises(BeingSaved):
            store.read(path)
        store.write(path.with_name("b.md"), "There was no a.md.\n")
    assert not path.with_name("b.md").exists()


def test_a_half_saved_document_is_not_committed(home):
    path = home.write(DOC, "one\ntwo\n")
    with running(home, obliging()) as run:
        run.until("org.idle")
        with path.open("w") as file:
            file.write("one\n")
            file.flush()
            run.until_it_waits_for(path)
            file.write("two\nthree\n")
        eventually(lambda: "three" in home.git("show", f"HEAD:{DOC}"))
    assert home.git("log", "--format=%s", "--", DOC).splitlines() == [f"Edit {DOC} by hand", "Start the org's history"]


def test_a_task_gets_no_turn_on_its_old_text_while_it_is_saved(home):
    home.configure("[work]\nconcurrency = 1")
    home.write("workspace/tasks/z.md", "---\nagent: cto\nafter: first\n---\nDo it.\n")
    home.write("workspace/tasks/first.md", "---\nagent: ceo\nnot_before: 2999-01-01\n---\nPrepare.\n")
    settle(home)
    path = home.root / "workspace/tasks/z.md"
    with running(home, obliging()) as run:
        run.until("org.idle")
        with path.open("w") as file:
            run.until_it_waits_for(path)
            edit(home, "workspace/tasks/first.md", "2999", "2000")
            run.until("task.done")
            other = run.org.tasks.add("Sweep up.", agent="ceo")["id"]
            assert run.until("task.done").data["task"] == other
            file.write("---\nagent: cto\nafter: nothing\n---\nDo it.\n")
        assert run.until("task.blocked").data["task"] == "z"
    assert [event.data["task"] for event in run.seen if event.type == "task.started"] == ["first", other]
    assert "file.damaged" not in {event.type for event in run.seen}


def test_a_task_under_way_waits_for_an_earlier_one_that_is_still_being_written(home):
    home.write("workspace/tasks/z.md", "---\nagent: cto\n---\nDo it.\n")
    settle(home)
    path = home.root / "workspace/tasks/figures.md"
    files_open = []

    def step(request):
        if files_open:
            return says("Done.")
        files_open.append(path.open("w"))
        edit(home, "workspace/tasks/z.md", "agent: cto", "agent: cto\nafter: figures")
        return calls("list_files")

    with running(home, obliging(step)) as run:
        run.until_it_waits_for(path)
        other = run.org.tasks.add("Sweep up.", agent="ceo")["id"]
        assert run.until("task.done").data["task"] == other
        with files_open[0] as file:
            file.write("---\nagent: ceo\n---\nGet the figures.\n")
        assert [run.until("task.done").data["task"] for _ in range(2)] == ["figures", "z"]
    assert "task.blocked" not in {event.type for event in run.seen}
