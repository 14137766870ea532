"""`quorum memory merge`, on the copies that sync tools leave."""

import json
import shutil

import pytest

from tests.org.frozen import Copy

MEMORY = "agents/cto/MEMORY.md"
DROPBOX = "agents/cto/MEMORY (conflicted copy 2026-03-02).md"
SYNCTHING = ".sync-conflict-20260302-101010-ABCDEFG.md"
THEIRS = "- 2026-01-03 [self, decision] Rye costs 31 euros. <!-- id:0badc0de at:09:00:00Z in:task:rye -->\n"


def add(home, *texts, **options):
    with home.open() as org:
        for text in texts:
            org.agent("cto").memory.add(text, **options)


def look(home):
    with home.open() as org:
        return org.agent("cto").memory.inspect()["text"]


def merge(home):
    result = home.cli("memory", "merge", "cto", "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_what_only_the_copy_has_is_added_once_with_its_source_date_and_section(home):
    add(home, "The van is leased.")
    copy = home.read(MEMORY).replace("## Pinned\n", "## Pinned\n- Never bake on Sundays.\n")
    home.write(DROPBOX, f"{copy}{THEIRS}\n## Suppliers\nThe mill is in Ely.\n".replace("\n", "\r\n").encode("utf-16"))
    add(home, "The oven is new.")
    [row] = merge(home)
    assert row["added"] == ["Never bake on Sundays.", "Rye costs 31 euros.", "The mill is in Ely."]
    text = home.read(MEMORY)
    assert "## Pinned\n- Never bake on Sundays.\n" in text
    assert (THEIRS in text, text.count("The van"), text.count("The oven")) == (True, 1, 1)
    assert text.index("The oven") < text.index("## Suppliers") < text.index("The mill")
    assert not (home.root / DROPBOX).exists()
    assert home.git("cat-file", "-t", f"HEAD^:{DROPBOX}") == "blob\n"
    assert (len(home.events("memory.merged")), merge(home)) == (1, [])
    assert "no conflict copies" in home.cli("memory", "merge", "cto").stdout


def test_what_was_deleted_replaced_or_archived_here_does_not_come_back(home):
    home.configure("[memory]\nkeep_recent = 0")
    add(home, "The van is leased.", "Pro is $75.", *(f"Shelf {n} holds {'tins, ' * 40}jars." for n in range(9)))
    home.write(MEMORY, home.read(MEMORY) + "- Typed by hand.\n")
    look(home)
    home.write(DROPBOX, home.read(MEMORY) + THEIRS)
    home.write(MEMORY, "".join(line for line in home.read(MEMORY).splitlines(True) if "The van" not in line))
    add(home, "Pro is $69.", replaces="Pro is $75")
    with home.open() as org:
        assert org.agent("cto").memory.compact(heuristic=True)
    shutil.rmtree(home.root / ".quorum/revisions")  # history alone tells what was deleted
    [row] = merge(home)
    assert (row["added"], row["left_out"]) == (["Rye costs 31 euros."], ["The van is leased."])


def test_notes_come_back_that_left_when_the_other_machines_file_took_this_ones_place(home, tmp_path):
    add(home, "The van is leased.")
    other = Copy(shutil.copytree(home.root, tmp_path / "other"), home.clock)
    add(other, "Noted over there.")
    add(home, "Noted right here.")
    (home.root / MEMORY).rename(home.root / DROPBOX)
    home.write(MEMORY, other.read(MEMORY))
    merge(home)
    assert [look(home).count(words) for words in ("The van", "over there", "right here")] == [1, 1, 1]


def test_copies_of_archive_files_and_panels_are_not_read_until_they_are_merged(home):
    add(home, "We use Twilio.")
    old = home.read(MEMORY).splitlines()[-1]
    replaced = f"{old} (replaced on 2026-01-06 by note 0000beef)\n"
    home.write(f"agents/cto/archive/2026-01{SYNCTHING}", f"# Archive: 2026-01\n\n{THEIRS}{replaced}")
    home.write(DROPBOX, "- 2026-01-06 [operator] We moved to Telnyx. <!-- id:0000beef -->\n")
    home.write(f"agents/cto/panels/design{SYNCTHING}", "## Notes\n- 2026-01-03 [meeting] Blue won.\n")
    with home.open() as org:
        assert (org.agent("cto").memory.search("rye"), org.memory_files.archive("cto")) == ([], [])
        assert [row["id"] for row in org.agents.memories()] == ["ceo", "cto"]
    assert [row["memory"] for row in merge(home)] == ["cto", "cto", "cto/design"]
    assert THEIRS in home.read("agents/cto/archive/2026-01.md")
    assert "[meeting] Blue won." in home.read("agents/cto/panels/design.md")
    assert ("Telnyx" in look(home), "Twilio" in look(home)) == (True, False)


def test_a_note_that_the_copy_words_differently_is_kept_in_both_wordings(home):
    add(home, "Pro is $75.")
    home.write(DROPBOX, home.read(MEMORY).replace("$75", "$69"))
    merge(home)
    ids = [line.partition("id:")[2][:8] for line in home.read(MEMORY).splitlines() if "Pro is" in line]
    assert len(set(ids)) == 2


@pytest.mark.parametrize("content", [b"\0\1\2\0\0\0\7", b"<<<<<<< a\n- one\n=======\n- two\n>>>>>>> b\n"])
def test_a_copy_that_cannot_be_read_is_named_and_nothing_changes(home, content):
    add(home, "The van is leased.")
    before = home.read(MEMORY)
    home.write(f"agents/cto/MEMORY{SYNCTHING}", THEIRS)
    home.write(DROPBOX, content)
    result = home.cli("memory", "merge", "cto")
    assert (result.exit_code, "conflicted copy" in result.stderr, home.read(MEMORY)) == (1, True, before)
    assert (home.root / DROPBOX).read_bytes() == content


def test_a_copy_that_history_leaves_out_is_kept_privately(home):
    home.write(".gitignore", "*conflict*\n")
    add(home, "The van is leased.")
    home.write(DROPBOX, THEIRS)
    [row] = merge(home)
    assert (home.read(row["kept_in"]), THEIRS in home.read(MEMORY)) == (THEIRS, True)
    assert not (home.root / DROPBOX).exists()
