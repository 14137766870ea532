"""Work keeps its identity."""

import re
import shutil

import pytest

from quorum.store import conflict_copies, files, saves
from quorum.testing import calls, prompt_of, says
from quorum.work.board import Board
from tests.habits.people import PRICE, Till, dear, head, pays_and_asks, running, spent, story
from tests.org import frozen
from tests.orgs import obliging
from tests.stores import open_store
from tests.work.scenes import add_goal, asked, goal, inbox_messages, plan, requests, set_key, tasks


def rename(home, kind, old, new):
    folder = home.root / "workspace" / kind
    return (folder / f"{old}.md").rename(folder / f"{new}.md")


def as_the_release_wrote_them(home):
    for path in (home.root / "workspace").rglob("*.md"):
        path.write_text(re.sub(r"(?m)^quorum_id: .*\n", "", path.read_text()))


def capped_goal(home):
    home.configure(PRICE)
    id = add_goal(home, budget_usd=0.25)
    model = obliging(otherwise=dear, plan=plan(*(f"Step {n}." for n in range(8))))
    home.run(model, cycles=2)
    return id, model


@pytest.mark.parametrize("old", [False, True])
def test_a_renamed_goal_keeps_its_cap_and_its_cost(home, old):
    id, model = capped_goal(home)
    if old:
        as_the_release_wrote_them(home)
    rename(home, "goals", id, "The shop")
    shutil.rmtree(home.root / ".quorum/cache")
    home.run(model)
    assert 0.2 < spent(home) <= 0.25
    assert (goal(home, "The shop")["id"], goal(home, id)["cost_usd"]) == (id, spent(home))
    assert "workspace/goals/The shop.md" in requests(home)[0]["text"]
    assert len(model.asked("plan")) == 1


@pytest.mark.parametrize("renamed_first", [False, True])
def test_the_tasks_of_a_vanished_goal_keep_its_cap(home, renamed_first):
    id, model = capped_goal(home)
    path = home.root / f"workspace/goals/{id}.md"
    if renamed_first:
        path = rename(home, "goals", id, "shop")
        home.run(model, cycles=1)
    path.unlink()
    home.run(model)
    assert 0.2 < spent(home) <= 0.25
    assert "that file is gone" in requests(home)[-1]["text"]


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("by_hand", [False, True])
def test_a_renamed_task_repeats_neither_its_payment_nor_its_question(home, by_hand, old):
    till = Till(home)
    id = home.write("workspace/tasks/flour.md", "---\nagent: cto\n---\nBuy.").stem if by_hand else home.task("Buy.")
    later = home.task("Then bake.", "ceo", after=[id])
    model = obliging(task=lambda request: pays_and_asks(request) if request.agent == "cto" else says("Baked."))
    till.run(model)
    if old:
        as_the_release_wrote_them(home)
    path = rename(home, "tasks", id, "urgent")
    till.run(model)
    (request,) = requests(home)
    assert home.cli("requests", "answer", request["id"], "The low one.").exit_code == 0
    till.run(model)
    assert till.payments == [40]
    assert {task["id"]: task["status"] for task in tasks(home)} == {id: "done", later: "done"}
    assert ("Shelved." in path.read_text(), path.with_name(f"{id}.md").exists()) == (True, False)
    assert [event["data"]["task"] for event in home.events("file.renamed")] == [id]


def test_a_task_that_is_renamed_in_the_middle_of_a_step_goes_on(home, monkeypatch, long_rests):
    id = home.task()

    def renaming(request):
        rename(home, "tasks", id, "mine")
        return calls("remember", text="Half way")

    def ending(request):
        monkeypatch.setattr(saves, "LONG_REST", 0)  # so that the stop does not wait for the old name
        return says("All done.")

    model = home.run(obliging(renaming, ending))
    assert (len(model.requests), home.show("mine")["id"], home.show(id)["result"]) == (2, id, "All done.")


def test_a_renamed_approval_still_covers_its_call(home):
    home.write("agents/cto/agent.yaml", "role: Engineer\ntools: {write_file: ask}\n")
    task = home.task()
    home.run(obliging(calls("write_file", path="workspace/docs/a.md", content="a\n")))
    rename(home, "requests", requests(home)[0]["id"], "read me first")
    home.run()
    assert home.cli("requests", "approve", "read me first").exit_code == 0
    home.run()
    assert (home.read("workspace/docs/a.md"), home.show(task)["status"]) == ("a\n", "done")
    assert len(home.events("request.raised")) == 1


def test_a_rename_while_it_runs_is_one_commit(home, long_rests):
    task, request = asked(home)
    before = head(home)
    with running(home, obliging()) as run:
        run.until("org.idle")
        rename(home, "requests", request, "colour")
        event = run.until("file.renamed")
    with home.open() as org:
        assert org.trail.commit_of(event.id) == head(home)
    assert (len(story(home, before)), home.show(task)["status"], inbox_messages(home)) == (1, "blocked", [])
    assert home.git("show", "--name-status", "--format=", "--", "workspace/requests").startswith("R100")


@pytest.mark.parametrize("renamed", [False, True])
def test_a_copy_of_a_task_is_new_work_even_after_the_original_is_deleted(home, renamed):
    id, _ = asked(home)
    original = home.root / f"workspace/tasks/{id}.md"
    if renamed:
        original = rename(home, "tasks", id, "zebra")
        home.run()
    shutil.copy(original, original.with_name("again.md"))
    model = home.run()
    assert {task["id"]: task["status"] for task in tasks(home)} == {id: "blocked", "again": "done"}
    assert "Which colour" not in prompt_of(model.asked("task")[0])
    original.unlink()
    assert [task["id"] for task in tasks(home)] == ["again"]


def test_a_copy_of_a_goal_is_planned_afresh(home):
    id = add_goal(home)
    home.run()
    shutil.copy(home.root / f"workspace/goals/{id}.md", home.root / "workspace/goals/second.md")
    assert home.run().requests == []
    set_key(home, "workspace/goals/second.md", "status", "todo")
    home.run()
    first, second = goal(home, id), goal(home, "second")
    assert (second["status"], len(second["tasks"])) == ("done", 1)
    assert second["tasks"] != first["tasks"]
    assert second["report"] != first["report"]


@pytest.mark.parametrize("under_way", [False, True])
def test_a_name_that_came_free_can_be_used_for_new_work(home, under_way):
    home.write("workspace/tasks/daily.md", "Count the flour.")
    home.run(obliging(calls("request", kind="question", text="Which?") if under_way else says("Six sacks.")))
    rename(home, "tasks", "daily", "monday")
    home.write("workspace/tasks/daily.md", "Count the eggs.")
    model = home.run()
    states = {task["title"]: task["status"] for task in tasks(home)}
    assert states == {"Count the flour.": "blocked" if under_way else "done", "Count the eggs.": "done"}
    assert len(model.requests) == 1
    assert home.show("daily")["title"] == ("Count the flour." if under_way else "Count the eggs.")


def test_a_task_of_the_release_can_be_renamed(tmp_path):
    home = frozen.thaw(tmp_path / "org")
    rename(home, "tasks", frozen.WAITING, "hours")
    rename(home, "requests", frozen.APPROVAL, "may I")
    with home.open() as org:
        assert (org.tasks.show("hours")["id"], org.requests.show("may I")["id"]) == (frozen.WAITING, frozen.APPROVAL)


@pytest.mark.parametrize(
    "name",
    [
        "invoice (conflicted copy 2026-03-02).md",
        "invoice (laptop's conflicted copy 2026-03-02).md",
        "invoice (Conflicted copy phone 202603021010).md",
        "invoice.sync-conflict-20260302-101010-ABCDEFG.md",
        "invoice_conflict-20260302-101010.md",
        "invoice (SFConflict me 2026-03-02-10-10-10).md",
        "invoice_LAPTOP_Mar-02-101010-2026_Conflict.md",
        "invoice (conflicted).md",
    ],
)
def test_a_conflict_copy_is_named_once_and_not_run(home, name):
    home.write("workspace/tasks/invoice.md", "Send the invoice.")
    home.write(f"workspace/tasks/{name}", "Send the invoice, please.")
    model = home.run()
    home.run(model)
    assert (len(model.requests), [task["id"] for task in tasks(home)]) == (1, ["invoice"])
    (notice,) = home.events("file.conflict_copy")
    assert f"{name} is a sync tool's conflict copy of workspace/tasks/invoice.md" in notice["data"]["text"]
    assert name in home.cli("status").stdout
    (home.root / "workspace/tasks" / name).unlink()
    assert name not in home.cli("status").stdout


@pytest.mark.parametrize("name", ["resolve-the-conflict.md", "conflict (notes).md", "a (conflict of interest).md"])
def test_a_name_about_conflicts_is_no_copy(name):
    assert conflict_copies.original_of(name) is None


def test_a_conflict_copy_of_a_memory_says_how_to_merge_it(home):
    home.write("agents/cto/MEMORY (conflicted copy 2026-03-02).md", "- A note.\n")
    home.run()
    assert "quorum memory merge cto" in home.events("file.conflict_copy")[0]["data"]["text"]


@pytest.mark.parametrize("change", ["create", "update"])
def test_a_record_that_is_renamed_between_a_crash_and_its_recovery_gets_its_write(home, monkeypatch, change):
    store = open_store(home.root, home.clock)
    folder = Board(store).tasks
    if change == "update":
        with store.change("operator"):
            folder.create("a", "Do it.")
    victim = (store.audit, "append") if change == "create" else (files, "write")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(*victim, lambda *_, **__: exit())
        with store.change("cto"):
            folder.create("a", "Do it.", agent="cto") if change == "create" else folder.update("a", agent="cto")
            store.event("task.changed", "cto", "Changed")
    rename(home, "tasks", "a", "b")
    assert [(task["id"], task["agent"]) for task in tasks(home)] == [("a", "cto")]
