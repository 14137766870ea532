"""Memory as an agent meets it in a task."""

import shutil

import pytest

from quorum.testing import calls, says
from quorum.text import tokens
from tests.memory.editor import SMALL, chatter, without
from tests.orgs import obliging

VAULT = "The vault combination is kept in Basel."


def editing(editor, change):
    """A step during which a person saves the memory."""

    def step(request):
        editor.path.write_text(change(editor.text()))
        return calls("list_files", path="workspace/docs")

    return step


def test_saving_a_note_twice_makes_one_note_and_no_message(editor):
    editor.restart(obliging(calls("remember", text=VAULT), calls("remember", text=VAULT.lower())))
    assert "just added" not in editor.work()[-1]
    assert editor.memory.size()["notes"] == 1


def test_a_note_added_during_a_task_arrives_once_as_a_message(editor):
    editor.restart(
        obliging(editing(editor, lambda text: text + "- Use metric units.\n"), calls("recall", query="zebra"))
    )
    editor.add(VAULT)
    _, _, last = editor.work()
    first, second, _ = editor.model.asked("task")
    assert second.system == first.system
    assert "Use metric units." in second.messages[-1].text
    assert last.count("Use metric units.") == 1


def test_the_operators_note_arrives_even_if_the_task_has_the_same_words(editor):
    def approve(request):
        editor.add("Deploy the site")
        return calls("recall", query="zebra")

    editor.restart(obliging(approve))
    assert "[operator] Deploy the site" in editor.work("Deploy the site once the operator says so.")[-1]


def test_a_note_deleted_during_a_task_is_gone_from_the_next_prompt(editor):
    steps = [calls("remember", text=VAULT), calls("recall", query="vault")]
    steps += [calls("read_file", path="agents/cto/MEMORY.md"), editing(editor, lambda text: without(text, VAULT))]
    editor.restart(obliging(*steps, calls("recall", query="vault")))
    editor.add("Keep this one.")
    prompts = editor.work()
    assert "Basel" in prompts[3]
    assert "Basel" not in prompts[4] + prompts[5]
    assert "You called read_file" in prompts[4]
    assert "Keep this one." in prompts[4]
    assert "Basel" not in "".join(path.read_text() for path in editor.path.parent.rglob("*.md"))
    (event,) = editor.events("context.truncated")
    assert event["data"]["reason"] == "the operator deleted or corrected a note"


@pytest.mark.parametrize("archived", [False, True])
def test_a_deleted_note_is_not_recalled_from_a_worklog_that_quotes_it(editor, archived):
    editor.restart(obliging(says(f"Audit finished. {VAULT}")))
    editor.add(VAULT)
    editor.work()
    if archived:
        editor.bury()
    path = editor.archive / "2026-01.md" if archived else editor.path
    editor.save(without(path.read_text(), VAULT), path)
    found = editor.found("vault audit")
    assert "Audit finished. [deleted note]" in found
    assert "Basel" not in found


def test_old_notes_are_attached_only_when_they_bear_on_the_task(editor):
    editor.save(f"- 2025-03-02 [self] {VAULT}\n{chatter(80)}")
    assert f"<recalled>\n- 2025-03-02 [self] {VAULT}\n</recalled>" in editor.work("Change the vault combination.")[0]
    assert "<recalled>" not in editor.work("Write a poem about autumn.")[0]


def test_attached_notes_keep_within_the_budget(editor):
    editor.restart(settings=SMALL + "recall = 90")
    towns = ["Basel", "Bern", "Geneva", "Zurich", "Lugano", "Chur", "Sion", "Thun", "Biel", "Zug"]
    editor.save("".join(f"- 2025-03-02 [self] A vault combination is in {town}.\n" for town in towns) + chatter(80))
    attached = editor.work("Change the vault combination.")[0].partition("<recalled>")[2].partition("</recalled>")[0]
    assert 45 < tokens(attached.strip()) <= 90


def test_no_agent_sees_anothers_notes(editor):
    editor.restart(obliging(says(VAULT), calls("recall", query="vault"), calls("search_docs", query="vault")))
    editor.add(VAULT)
    editor.bury()
    editor.add("The vault in Basel is open.")
    editor.work()
    assert editor.found("vault").count("Basel") == 3
    prompts = editor.work("Change the vault combination.", "ceo")
    assert len(prompts) == 3
    assert "Basel" not in prompts[-1]


@pytest.mark.parametrize("harm", ["corrupt", "stale", "missing"])
def test_the_cache_is_rebuilt_from_the_files(editor, harm, tmp_path):
    cache = editor.home.root / ".quorum/cache"
    editor.add(VAULT)
    assert editor.found("vault") == VAULT
    editor.restart()
    shutil.copytree(cache, tmp_path / "old")
    editor.save(editor.text().replace("Basel", "Bern"))
    editor.bury()
    files = editor.text(), editor.archived()
    editor.org.close()
    shutil.rmtree(cache)
    if harm != "missing":
        shutil.copytree(tmp_path / "old", cache)
    if harm == "corrupt":
        (cache / "search.sqlite").write_bytes(b"not a database" * 500)
    editor.restart()
    assert editor.found("vault combination").split("\n")[0] == VAULT.replace("Basel", "Bern")
    assert (editor.text(), editor.archived()) == files
