import subprocess
import sys

import pytest

from quorum.memory import revisions
from tests.memory.desk import without

VAULT, LAUNCH = "The vault is in Basel.", "The launch is on Friday."


@pytest.fixture
def buffer(desk):
    """What an editor holds after opening a memory of two notes."""
    desk.add(VAULT, LAUNCH)
    return desk.text()


def test_an_edit_is_an_event_and_a_commit_by_the_operator(desk, buffer):
    assert "- Typed by hand." in desk.save(buffer + "- Typed by hand.\n")
    (event,) = desk.events("memory.edited")
    assert (event["actor"], event["data"]["added"]) == ("operator", 1)
    latest = desk.memory.log()[0]
    assert (latest["author"], latest["subject"]) == ("operator", "cto's memory was edited by hand (1 added)")
    assert without(desk.text(), "<!-- rev") == without(buffer, "<!-- rev") + "- Typed by hand.\n"


@pytest.mark.parametrize("compacted", [False, True])
def test_a_stale_save_deletes_its_line_and_keeps_what_arrived(desk, buffer, compacted):
    if compacted:
        desk.bury()
        assert VAULT in desk.archived()
        assert VAULT in desk.seen()
    desk.add("First arrival.", "Second arrival.")
    desk.restart()
    seen = desk.save(without(buffer, VAULT))
    assert "First arrival." in seen
    assert "Second arrival." in seen
    assert LAUNCH in desk.found("launch")
    assert "Basel" not in desk.text() + desk.archived() + desk.found("vault")


def test_saving_an_old_buffer_unchanged_changes_nothing(desk, buffer):
    desk.bury()
    desk.add("An arrival.")
    before = desk.seen(), desk.archived()
    assert (desk.save(buffer), desk.archived()) == before


def test_an_editor_that_never_reloads_can_save_again_and_again(desk, buffer):
    desk.add("First arrival.")
    desk.save(buffer := without(buffer, VAULT) + "- Keep this.\n- Drop this later.\n")
    desk.add("Second arrival.")
    desk.save(buffer := without(buffer, "Drop this"))
    seen = desk.save(buffer + "- One more.\n")
    for text in (LAUNCH, "First arrival.", "Second arrival.", "Keep this.", "One more."):
        assert seen.count(text) == 1
    assert VAULT not in seen
    assert "Drop this" not in seen + desk.archived()


@pytest.mark.parametrize("both_delete", [False, True])
def test_two_editors_lose_nothing_to_each_other(desk, buffer, both_delete):
    section = "\n## Suppliers\nFlour comes on Mondays.\n\n- Ask about rye.\n"
    desk.save(without(buffer, VAULT) + section)
    seen = desk.save((without(buffer, VAULT) if both_delete else buffer) + "- From the second editor.\n")
    assert section.rstrip() in seen
    assert "From the second editor." in seen
    assert VAULT not in seen
    assert not desk.events("memory.conflict")


def test_a_line_typed_by_hand_can_be_replaced_by_hand(desk, buffer):
    desk.save(buffer + "- The party is on.\n")
    assert "party" not in desk.save(desk.text().replace("The party is on.", "Stay home.")) + desk.found("party")


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_true_conflict_keeps_the_last_save_and_reports_the_other(desk, by_hand):
    desk.save(f"<!-- rev 1 -->\n- {LAUNCH}\n") if by_hand else desk.add(LAUNCH)
    buffer = desk.text()
    desk.save(buffer.replace("on Friday", "in March"))
    seen = desk.save(buffer.replace("Friday", "Tuesday"))
    assert "Tuesday" in seen
    assert "March" not in seen
    (event,) = desk.events("memory.conflict")
    assert "The launch is in March." in event["data"]["other"]


def test_correcting_a_note_that_was_archived_meanwhile_replaces_it(desk, buffer):
    desk.bury()
    assert "Geneva" in desk.save(buffer.replace("Basel", "Geneva"))
    assert "Basel" not in desk.text() + desk.archived()


@pytest.mark.parametrize("marker", ["", "<!-- rev 999 -->\n", "<!-- rev 1 -->\n<!-- rev 2 -->\n"])
def test_with_no_usable_marker_what_vanished_is_archived(desk, buffer, marker):
    text = marker + without(without(buffer, "<!-- rev"), VAULT)
    assert VAULT not in desk.save(text)
    assert desk.text() == text
    assert VAULT in desk.found("vault")


def test_a_removed_file_leaves_its_notes_in_the_archive(desk, buffer):
    desk.path.unlink()
    desk.add("A new start.")
    assert VAULT not in desk.seen()
    assert VAULT in desk.archived()


def test_old_revisions_are_dropped_and_a_save_from_one_still_loses_nothing(desk, buffer, monkeypatch):
    monkeypatch.setattr(revisions, "KEPT_BYTES", 1000)
    desk.add(*(f"Arrival {n}." for n in range(6)))
    assert len(list((desk.home.root / ".quorum/revisions/cto/own").glob("*.md"))) <= 3
    desk.save(buffer)
    assert desk.archived().count("Arrival") == 6


def test_a_note_deleted_from_the_archive_leaves_recall_and_the_summary(desk, buffer):
    desk.bury()
    assert VAULT in desk.found("vault")
    seen = desk.save(without(desk.archived(), VAULT), desk.archive / "2026-01.md")
    assert "Basel" not in seen + desk.found("vault")
    assert LAUNCH in seen
    assert desk.events("memory.edited")[-1]["data"]["deleted"] == 1


def test_removing_the_whole_archive_removes_the_summary(desk, buffer):
    desk.bury()
    (desk.archive / "2026-01.md").unlink()
    assert "Covers" not in desk.seen()
    assert not desk.found("vault")


def test_a_stale_save_of_an_archive_file_keeps_what_was_archived_meanwhile(desk, buffer):
    desk.bury()
    old = desk.archived()
    desk.add("An arrival.")
    desk.bury()
    expected = without(desk.archived(), VAULT)
    for _ in range(2):
        desk.save(without(old, VAULT), desk.archive / "2026-01.md")
        assert desk.archived() == expected


def test_tidying_the_archive_leaves_the_summary_alone(desk, buffer):
    desk.bury()
    before = desk.text()
    desk.save(desk.archived().replace("# Archive", "# Old notes") + "- Filed by hand.\n", desk.archive / "2026-01.md")
    assert desk.text() == before
    assert "Filed by hand." in desk.found("filed")


def test_a_note_moved_to_the_archive_by_hand_stays_there(desk, buffer):
    desk.archive.mkdir()
    (desk.archive / "mine.md").write_text(next(line for line in buffer.splitlines() if VAULT in line))
    desk.save(without(buffer, VAULT))
    assert VAULT in desk.found("vault")


def test_a_corrected_summary_line_survives_the_next_compaction(desk, buffer):
    desk.bury()
    desk.save(desk.text().replace("Basel", "Bern"))
    desk.bury()
    assert "The vault is in Bern." in desk.seen()


def test_two_processes_each_add_a_hundred_notes(desk):
    script = "import sys, quorum\nwith quorum.Org.open(sys.argv[1]) as org:\n"
    script += "    for n in range(100): org.agent('cto').memory.add(f'Note {n} from {sys.argv[2]}')"
    writers = [subprocess.Popen([sys.executable, "-c", script, desk.home.root, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert desk.memory.size()["notes"] == 200
    assert not desk.events("memory.edited")
