"""What `git revert` does to a memory."""

import shlex
import subprocess
import sys
from contextlib import suppress

import pytest

from quorum.errors import DamagedFile
from quorum.testing import calls, prompt_of, says
from tests.org.frozen import PERSON, clone
from tests.orgs import obliging

MEMORY = "agents/cto/MEMORY.md"
TWILIO = "We send texts through Twilio."
TELNYX = "Telnyx carries all our messages now."
OVEN = "The oven is serviced in March."
VAN = "The van is leased until June."


def git(home, *arguments):
    return home.git(*PERSON, *arguments)


def noted(home, text, **options):
    """Run a task that saves a note, and return the commit that holds the note."""
    home.clock.advance(minutes=1)
    home.task("Look into it.")
    home.run(obliging(calls("remember", text=text, **options), says("Done.")))
    return home.git("log", "-1", "--format=%H", "--", MEMORY).strip()


def revert(home, *commits, message="Take that back"):
    """Revert only what the commits did to memories, with a message that does not say so."""
    for commit in commits:
        with suppress(subprocess.CalledProcessError):  # a task's file may have changed since
            git(home, "revert", "-n", commit)
        assert "agents/" not in home.git("diff", "--name-only", "--diff-filter=U")
        git(home, "checkout", "HEAD", "--", "workspace")
    git(home, "commit", "-m", message)
    return home.git("rev-parse", "HEAD").strip()


def everywhere(home):
    """All that the memory holds or gives: its files, its prompt, recall and `why`."""
    with home.open() as org:
        memory = org.agent("cto").memory
        texts = [memory.inspect()["text"]]
        for query in (TWILIO, TELNYX, OVEN, VAN):
            texts += [hit.text for hit in memory.search(query)]
            texts += [str(row) for row in org.why(query)]
    archive = (home.root / "agents/cto/archive").glob("*.md")
    return "\n".join([*texts, home.read(MEMORY), *(path.read_text() for path in archive)])


def shown(home):
    with home.open() as org:
        return org.agent("cto").memory.inspect()["text"]


def compact(home):
    home.configure("[memory]\nkeep_recent = 0")
    with home.open() as org:
        memory = org.agent("cto").memory
        for number in range(12):
            memory.add(f"Shelf {number} holds {'tins and jars and boxes, ' * 8}nothing else.")
        assert memory.compact(heuristic=True)


@pytest.fixture
def home(home):
    noted(home, VAN)
    return home


@pytest.mark.parametrize("later", [False, True])
def test_a_reverted_note_is_gone_and_reverting_the_revert_brings_it_back(home, later):
    commit = noted(home, TWILIO)
    if later:
        noted(home, OVEN)
    taken_back = revert(home, commit)
    assert "Twilio" not in everywhere(home)
    assert (VAN in shown(home), OVEN in shown(home)) == (True, later)
    assert "reverts" not in home.read(MEMORY)
    assert len(home.events("memory.reverted")) == 1
    assert home.events("memory.edited") == []
    home.task()
    assert "Twilio" not in prompt_of(home.run().requests[0])
    revert(home, taken_back)
    assert shown(home).count(TWILIO) == 1


@pytest.mark.parametrize("through_quorum", [False, True])
def test_a_plain_revert_of_two_commits_with_an_agents_first_note(home, through_quorum):
    first = home.git("log", "-1", "--format=%H", "--", MEMORY).strip()
    noted(home, OVEN)
    last = noted(home, TWILIO)
    arguments = [*PERSON, "revert", "--no-edit", last, first]
    assert home.cli("git", *arguments).exit_code == 0 if through_quorum else home.git(*arguments)
    assert [text for text in (VAN, OVEN, TWILIO) if text in home.cli("memory", "inspect", "cto").stdout] == [OVEN]
    assert home.run().requests == []
    assert [text for text in (VAN, OVEN, TWILIO) if text in everywhere(home)] == [OVEN]


def test_a_command_during_the_editing_of_the_message_changes_nothing(home, tmp_path, monkeypatch):
    commit = noted(home, TWILIO)
    look = shlex.join([sys.executable, "-m", "quorum", "memory", "inspect", "cto"])
    monkeypatch.setenv("GIT_EDITOR", f"{look} 2> {shlex.quote(str(tmp_path / 'said'))}; echo Not true >")
    git(home, "revert", "--edit", commit)
    assert "git is reverting it" in (tmp_path / "said").read_text()
    assert (home.git("log", "-1", "--format=%B").strip(), "Twilio" in everywhere(home)) == ("Not true", False)


def test_a_revert_while_the_org_runs_reaches_the_task_under_way(home):
    commit = noted(home, TWILIO)

    def revert_meanwhile(request):
        assert home.cli("git", *PERSON, "revert", "--no-edit", commit).exit_code == 0
        return calls("remember", text=OVEN)

    home.task()
    model = home.run(obliging(revert_meanwhile, says("Done.")))
    assert ["Twilio" in prompt_of(request) for request in model.requests if request.purpose == "task"] == [True, False]
    assert ("Twilio" in everywhere(home), OVEN in shown(home)) == (False, True)


@pytest.mark.parametrize("one_commit", [False, True])
def test_several_reverts_in_a_row(home, one_commit):
    commits = [noted(home, text) for text in (TWILIO, "Rye is dear.", OVEN, TELNYX)]
    del commits[1]
    for each in [commits[::-1]] if one_commit else [[commit] for commit in commits[::-1]]:
        revert(home, *each)
    held = everywhere(home)
    assert [text for text in (TWILIO, OVEN, TELNYX, VAN, "Rye") if text in held] == [VAN, "Rye"]


def test_a_note_that_was_compacted_since_leaves_the_archive_and_the_summary(home):
    commit = noted(home, TWILIO, kind="decision")
    compact(home)
    assert TWILIO in home.read(MEMORY).partition("## Notes")[0]
    taken_back = revert(home, commit)
    assert "Twilio" not in everywhere(home)
    assert VAN in home.read("agents/cto/archive/2026-01.md")
    again = revert(home, taken_back)
    assert shown(home).count(TWILIO) == 1
    revert(home, again)
    assert "Twilio" not in everywhere(home)


@pytest.mark.parametrize("since", ["nothing", "a note", "a compaction"])
def test_a_note_that_the_reverted_one_replaced_stands_again(home, since):
    compact(home)
    noted(home, TWILIO)
    commit = noted(home, TELNYX, replaces="through Twilio")
    if since == "a note":
        noted(home, OVEN)
    if since == "a compaction":
        compact(home)
    taken_back = revert(home, commit)
    held = everywhere(home)
    assert ("Telnyx" in held, "replaced on" in held, shown(home).count(TWILIO)) == (False, False, 1)
    revert(home, taken_back)
    assert (TELNYX in shown(home), TWILIO in shown(home)) == (True, False)
    assert "replaced on" in home.read("agents/cto/archive/2026-01.md")


def test_an_old_note_stays_replaced_if_later_work_replaced_the_reverted_one(home):
    compact(home)
    noted(home, TWILIO)
    commit = noted(home, TELNYX, replaces="through Twilio")
    noted(home, "Pigeons deliver the post.", replaces="Telnyx carries")
    revert(home, commit)
    assert "Telnyx" not in everywhere(home)
    assert ("Pigeons" in shown(home), TWILIO in shown(home)) == (True, False)


def test_a_hand_edit_after_the_revert_is_kept_too(home):
    revert(home, noted(home, TWILIO))
    home.write(MEMORY, home.read(MEMORY) + "- Typed by hand.\n")
    assert ("Twilio" in everywhere(home), "Typed by hand." in shown(home)) == (False, True)


def test_an_editor_that_was_open_before_the_revert_does_not_bring_the_note_back(home):
    commit = noted(home, TWILIO)
    buffer = home.read(MEMORY)
    revert(home, commit)
    shown(home)
    home.write(MEMORY, buffer + "- Typed by hand.\n")
    assert ("Twilio" in everywhere(home), "Typed by hand." in shown(home)) == (False, True)


@pytest.mark.parametrize("sign", ["REVERT_HEAD", "MERGE_MSG"])
def test_the_memory_waits_for_an_unfinished_revert(home, sign):
    commit = noted(home, TWILIO)
    with home.open() as org:
        memory = org.agent("cto").memory
        git(home, "revert", "-n", commit)
        git(home, "checkout", "HEAD", "--", "workspace")
        if sign == "MERGE_MSG":  # as while the message is being edited
            (home.root / ".git/REVERT_HEAD").unlink()
        with pytest.raises(DamagedFile, match="git is reverting it"):
            memory.inspect()
        git(home, "commit", "--no-edit")
        assert "Twilio" not in memory.inspect()["text"]


def test_an_aborted_revert_takes_nothing_back(home):
    commit = noted(home, TWILIO)
    git(home, "revert", "-n", commit)
    git(home, "revert", "--abort")
    assert (TWILIO in shown(home), home.events("memory.reverted")) == (True, [])


@pytest.mark.parametrize("how", ["reset", "checkout of the file", "an old buffer, committed"])
def test_going_back_in_any_other_way_forgets_nothing(home, how):
    buffer = home.read(MEMORY)
    commit = noted(home, TWILIO)
    if how == "reset":
        git(home, "reset", "--hard", f"{commit}^")
    elif how == "checkout of the file":
        git(home, "checkout", f"{commit}^", "--", MEMORY)
    else:
        home.write(MEMORY, buffer + "- Typed by hand.\n")
        git(home, "commit", "-am", "My edit")
    assert TWILIO in everywhere(home)


def test_a_revert_reaches_a_clone_that_pulls_it_before_quorum_has_looked(home, tmp_path):
    commit = noted(home, TWILIO, kind="decision")
    compact(home)
    other = clone(home, tmp_path / "other")
    shown(other)
    revert(home, commit)
    other.git("pull", "--no-rebase")
    assert "Twilio" not in everywhere(other)
    assert "Twilio" not in everywhere(clone(home, tmp_path / "third"))
