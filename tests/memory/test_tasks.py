"""Memory as an agent meets it in a task."""

import shutil

import pytest

from quorum.testing import calls, says
from quorum.text import tokens
from tests.memory.desk import SMALL, chatter, without
from tests.orgs import obliging

VAULT = "The vault combination is kept in Basel."


def editing(desk, change):
    """A step during which a person saves the memory."""

    def step(request):
        desk.path.write_text(change(desk.text()))
        return calls("list_files", path="workspace/docs")

    return step


def test_saving_a_note_twice_makes_one_note_and_no_message(desk):
    desk.restart(obliging(calls("remember", text=VAULT), calls("remember", text=VAULT.lower())))
    assert "just added" not in desk.work()[-1]
    assert desk.memory.size()["notes"] == 1


def test_a_note_added_during_a_task_arrives_once_as_a_message(desk):
    desk.restart(obliging(editing(desk, lambda text: text + "- Use metric units.\n"), calls("recall", query="zebra")))
    desk.add(VAULT)
    _, _, last = desk.work()
    first, second, _ = desk.model.asked("task")
    assert second.system == first.system
    assert "Use metric units." in second.messages[-1].text
    assert last.count("Use metric units.") == 1


def test_the_operators_note_arrives_even_if_the_task_has_the_same_words(desk):
    def approve(request):
        desk.add("Deploy the site")
        return calls("recall", query="zebra")

    desk.restart(obliging(approve))
    assert "[operator] Deploy the site" in desk.work("Deploy the site once the operator says so.")[-1]


def test_a_note_deleted_during_a_task_is_gone_from_the_next_prompt(desk):
    steps = [calls("remember", text=VAULT), calls("recall", query="vault")]
    steps += [calls("read_file", path="agents/cto/MEMORY.md"), editing(desk, lambda text: without(text, VAULT))]
    desk.restart(obliging(*steps, calls("recall", query="vault")))
    desk.add("Keep this one.")
    prompts = desk.work()
    assert "Basel" in prompts[3]
    assert "Basel" not in prompts[4] + prompts[5]
    assert "You called read_file" in prompts[4]
    assert "Keep this one." in prompts[4]
    assert "Basel" not in "".join(path.read_text() for path in desk.path.parent.rglob("*.md"))
    (event,) = desk.events("context.truncated")
    assert event["data"]["reason"] == "the operator deleted or corrected a note"


@pytest.mark.parametrize("archived", [False, True])
def test_a_deleted_note_is_not_recalled_from_a_worklog_that_quotes_it(desk, archived):
    desk.restart(obliging(says(f"Audit finished. {VAULT}")))
    desk.add(VAULT)
    desk.work()
    if archived:
        desk.bury()
    path = desk.archive / "2026-01.md" if archived else desk.path
    desk.save(without(path.read_text(), VAULT), path)
    found = desk.found("vault audit")
    assert "Audit finished. [deleted note]" in found
    assert "Basel" not in found


def test_old_notes_are_attached_only_when_they_bear_on_the_task(desk):
    desk.save(f"- 2025-03-02 [self] {VAULT}\n{chatter(80)}")
    assert f"<recalled>\n- 2025-03-02 [self] {VAULT}\n</recalled>" in desk.work("Change the vault combination.")[0]
    assert "<recalled>" not in desk.work("Write a poem about autumn.")[0]


def test_attached_notes_keep_within_the_budget(desk):
    desk.restart(settings=SMALL + "recall = 90")
    towns = ["Basel", "Bern", "Geneva", "Zurich", "Lugano", "Chur", "Sion", "Thun", "Biel", "Zug"]
    desk.save("".join(f"- 2025-03-02 [self] A vault combination is in {town}.\n" for town in towns) + chatter(80))
    attached = desk.work("Change the vault combination.")[0].partition("<recalled>")[2].partition("</recalled>")[0]
    assert 45 < tokens(attached.strip()) <= 90


def test_no_agent_sees_anothers_notes(desk):
    desk.restart(obliging(says(VAULT), calls("recall", query="vault"), calls("search_docs", query="vault")))
    desk.add(VAULT)
    desk.bury()
    desk.add("The vault in Basel is open.")
    desk.work()
    assert desk.found("vault").count("Basel") == 3
    prompts = desk.work("Change the vault combination.", "ceo")
    assert len(prompts) == 3
    assert "Basel" not in prompts[-1]


@pytest.mark.parametrize("harm", ["corrupt", "stale", "missing"])
def test_the_cache_is_rebuilt_from_the_files(desk, harm, tmp_path):
    cache = desk.home.root / ".quorum/cache"
    desk.add(VAULT)
    assert desk.found("vault") == VAULT
    desk.restart()
    shutil.copytree(cache, tmp_path / "old")
    desk.save(desk.text().replace("Basel", "Bern"))
    desk.bury()
    files = desk.text(), desk.archived()
    desk.org.close()
    shutil.rmtree(cache)
    if harm != "missing":
        shutil.copytree(tmp_path / "old", cache)
    if harm == "corrupt":
        (cache / "search.sqlite").write_bytes(b"not a database" * 500)
    desk.restart()
    assert desk.found("vault combination").split("\n")[0] == VAULT.replace("Basel", "Bern")
    assert (desk.text(), desk.archived()) == files
