"""Files that go back to an earlier version while their work is under way, or before git has finished."""

import pytest

from quorum.errors import NotFound
from quorum.store import saves
from quorum.testing import calls, prompt_of, says
from tests.habits.people import (
    PRICE,
    Till,
    commit_of,
    dear,
    eventually,
    finish,
    head,
    pays_and_asks,
    running,
    spent,
    story,
    three_steps,
    verdict,
)
from tests.org import frozen
from tests.orgs import obliging
from tests.work.scenes import asked, goal, plan, requests, tasks

TASK = "workspace/tasks/flour.md"
BUFFER = "---\nagent: cto\n---\nBuy flour.\n"


def answer(home):
    with home.open() as org:
        org.requests.answer(requests(home)[0]["id"], "The low one.")


@pytest.mark.parametrize("when", ["in a step", "while it waits"])
def test_a_task_that_is_saved_again_from_an_open_editor_goes_on(home, when):
    till = Till(home)
    home.write(TASK, BUFFER)

    def step(request):
        if when == "in a step" and len(request.messages) == 3:
            home.write(TASK, BUFFER + "Rye, please.\n")
        return pays_and_asks(request)

    model = obliging(task=step)
    till.run(model)
    if when == "while it waits":
        home.write(TASK, BUFFER + "Rye, please.\n")
        till.run(model)
    answer(home)
    till.run(model)
    assert (till.payments, home.show("flour")["status"], len(home.events("request.raised"))) == ([40], "done", 1)
    assert "Rye, please." in prompt_of(model.requests[-1])


def test_a_goal_that_is_saved_again_from_an_open_editor_keeps_its_plan(home):
    till = Till(home)
    home.write("workspace/goals/shop.md", "Open the shop.\n")
    model = obliging(task=pays_and_asks, plan=[plan("Buy flour."), plan()])
    till.run(model)
    home.write("workspace/goals/shop.md", "Open the shop.\nBy June.\n")
    till.run(model)
    answer(home)
    till.run(model)
    assert (till.payments, len(tasks(home)), goal(home, "shop")["status"]) == ([40], 1, "done")
    assert "By June." in prompt_of(model.asked("plan")[-1])


def test_a_task_whose_own_file_was_committed_late_is_not_run_again_after_a_rebase(home):
    home.cli("pause"), home.cli("resume")
    home.write(TASK, BUFFER)
    home.run()
    dropped = head(home)
    home.cli("memory", "add", "ceo", "A later note")
    home.git("rebase", "--onto", f"{dropped}~1", dropped)
    assert (home.run().requests, home.show("flour")["status"]) == ([], "cancelled")


def test_reverting_a_task_that_waits_stops_it(home):
    till = Till(home)
    id = home.task("Buy flour.")
    till.run(obliging(task=pays_and_asks))
    home.git("revert", "--no-edit", commit_of(home, id))
    assert (home.run().requests, home.show(id)["status"]) == ([], "cancelled")


@pytest.mark.parametrize("way", [("revert", "--no-edit", "HEAD"), ("reset", "--hard", "HEAD~1")])
def test_going_back_in_a_new_clone_loses_no_spend(home, tmp_path, way):
    home.configure(PRICE)
    id = home.task()
    home.run(obliging(otherwise=dear))
    clone = frozen.clone(home, tmp_path / "clone")
    clone.git(*way)
    assert (clone.run().requests, clone.show(id)["status"]) == ([], "cancelled")
    assert (spent(clone), verdict(clone)["problems"]) == (pytest.approx(0.08), [])


@pytest.mark.parametrize("end", ["--abort", "--continue"])
def test_a_revert_that_is_halfway_can_still_be_finished_or_given_up(home, monkeypatch, end):
    monkeypatch.setenv("GIT_EDITOR", "true")
    id = home.task("Write about rye.")
    home.run(obliging(task=three_steps))
    home.git("revert", "--no-commit", "HEAD")
    assert home.run().requests == []
    home.git("revert", end)
    assert home.run().requests == []
    assert (home.show(id)["status"], verdict(home)["problems"]) == ("done" if end == "--abort" else "cancelled", [])


def test_a_run_on_an_old_commit_leaves_no_false_history(home):
    id = home.task()
    home.run()
    before = head(home)
    home.git("checkout", "HEAD~1")
    assert home.run().requests == []
    home.git("checkout", "--force", "main")
    home.run()
    assert (home.show(id)["status"], [line.partition(":")[0] for line in story(home, before)]) == ("done", ["quorum"])


def test_files_with_conflicts_are_not_committed(home):
    name = "workspace/docs/a.md"
    for text, command in (("one\n", "status"), ("two\n", None), ("three\n", "status")):
        home.write(name, text)
        home.cli("git", command) if command else home.git("stash")
    with pytest.raises(Exception, match="stash"):
        home.git("stash", "pop")
    home.run()
    assert (home.git("show", f"HEAD:{name}"), "UU" in home.git("status", "--short")) == ("three\n", True)


def test_a_task_is_told_of_the_document_that_cleaning_took(home):
    home.task()
    write = calls("write_file", path="workspace/docs/x.md", content="x\n")

    def clean(request):
        home.git("clean", "-fdx")
        return calls("remember", text="It is written")

    model = home.run(obliging(write, clean, says("Done.")))
    assert "workspace/docs/x.md" in home.events("org.private_lost")[0]["data"]["text"]
    assert "Write them again: workspace/docs/x.md" in prompt_of(model.requests[-1])


def test_a_deleted_document_is_committed_without_waiting_for_a_rescan(home, long_rests):
    path = home.write("workspace/docs/a.md", "one\n")
    with running(home, obliging()) as run:
        run.until("org.idle")
        path.unlink()
        run.until_it_waits_for(path)
        finish(path)
        eventually(lambda: story(home)[-1] == "operator: Delete workspace/docs/a.md by hand")


def test_a_new_task_that_is_written_in_two_parts_is_run_whole(home, monkeypatch):
    monkeypatch.setattr(saves, "NEW_WORK_REST", 60)
    home.task()
    model = obliging()
    with running(home, model) as run:
        run.until("org.idle")
        path = home.write(TASK, "Pay the invoice\n")
        run.until_it_waits_for(path)
        with path.open("a") as file:
            file.write("but only after Friday.\n")
        finish(path)
        run.until("task.done")
    assert "but only after Friday." in prompt_of(model.requests[1])


def test_a_small_file_that_still_ends_as_before_needs_only_the_short_rest(home, monkeypatch):
    monkeypatch.setattr(saves, "LONG_REST", 60)
    home.write("agents/cto/agent.yaml", "tools: [shell, web_search, web_fetch]\nrole: Engineer\n")
    with running(home, obliging()) as run:
        run.until("org.idle")
        home.write("agents/cto/agent.yaml", "role: Engineer\n")
        assert run.until("config.reloaded").data["path"] == "agents/cto/agent.yaml"


def test_each_rename_is_logged_also_back_to_the_first_name(home):
    path = home.write(TASK, "---\nstatus: blocked\nquorum_id: flour\n---\nBuy flour.\n")
    with running(home, obliging()) as run:
        run.until("org.idle")
        for name in ("b.md", "flour.md", "b.md"):
            old = path.name
            path = path.rename(path.with_name(name))
            assert f"{old} to {name}" in run.until("file.renamed").text


def test_a_request_whose_file_goes_during_a_command_is_said_to_be_gone(home):
    _, id = asked(home)
    with home.open() as org:
        folder = org._runtime.board.requests
        assert folder.ids() == [id]
        folder.file(id).unlink()
        with pytest.raises(NotFound, match="its file is gone"):
            folder.get(id)
        assert folder.ids() == []
