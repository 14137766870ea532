"""Two clones work apart, and merge with plain git."""

import os
import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import pytest

import quorum
from quorum import QuorumError
from quorum.memory.clone_merge import join
from quorum.memory.document import Document
from quorum.memory.notes import Note
from quorum.testing import answers, says
from quorum.tools.grants import Grants
from tests.org.frozen import Copy, clone
from tests.orgs import obliging
from tests.stores import open_store

MEMORY, PANEL, ARCHIVE = (f"agents/ceo/{name}.md" for name in ("MEMORY", "panels/design", "archive/2026-01"))
SETTINGS = """
[panels.design]
members = ["ceo", "cto"]
[meetings]
max_rounds = 1
[memory]
keep_recent = 30
[prices.scripted]
input = 2.0
output = 10.0
"""
OLD = [f"Shelf {n} holds tins of kind {n}." for n in range(6)]
both_ways = pytest.mark.parametrize("how", ["--no-rebase", "--rebase"])


@pytest.fixture
def pair(home, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(quorum.__file__).parents[1]))  # for the merge driver
    home.configure(SETTINGS)
    note(ours := Copy(home.root, home.clock), *OLD)
    return ours, clone(ours, tmp_path / "theirs", "--config=core.autocrlf=true")


def note(home, *texts):
    with home.open() as org:
        for text in texts:
            home.clock.advance(seconds=1)
            org.agent("ceo").memory.add(text)


def compact(home, summary):
    with home.open(obliging(summary=says(summary))) as org:
        assert org.agent("ceo").memory.compact()


def delete(home, text):
    home.write(MEMORY, re.sub(rf".*{text}.*\n", "", home.read(MEMORY)))


def look(home):
    with home.open() as org:
        org.agents.memories()
        return org.agent("ceo").memory.inspect()["text"]


def exchange(ours, theirs, how):
    """Each pulls from the other, and both end on one commit with nothing left to say."""
    for into, source in ((ours, theirs), (theirs, ours), (ours, theirs)):
        assert into.git("status", "--porcelain") == ""
        into.git("pull", how, source.root, "main")
        look(into)
    assert ours.git("rev-parse", "HEAD") == theirs.git("rev-parse", "HEAD")
    for home in (ours, theirs):
        assert (home.git("status", "--porcelain"), home.cli("audit", "verify").exit_code) == ("", 0)
    for path in (ours.root / "agents").rglob("*.md"):
        structure = re.findall(r"(?m)^(?:<!-- rev|#+ .*|Covers)", path.read_text())
        assert len(structure) == len(set(structure)), path.read_text()


def kept(home):
    """How often each note is in the memory or its archive."""
    texts = home.read(MEMORY).partition("## Notes")[2] + (home.read(ARCHIVE) if (home.root / ARCHIVE).exists() else "")
    return sorted(re.findall(r"\[operator\] (.*) <!--", texts))


def replacing(request):
    earlier = re.findall(r"2026-01-05-which-colour-\w+", str(request.schema))
    return answers(rationale="Cheaper.", open_questions=[], action_items=[], replaces=earlier[0] if earlier else None)


@both_ways
def test_the_same_panel_debates_the_same_topic_in_both_and_then_again(pair, how):
    ours, theirs = pair
    for round in (1, 2):
        spent = []
        for home in pair:
            with home.open(obliging(minutes=replacing)) as org:
                spent.append(org.meet("Which colour?", panel="design")["cost_usd"])
                before = org.cost()["total_usd"]
            note(home, f"Round {round} in {home.root.name}.", f"Both say {round}.")
        exchange(ours, theirs, how)
        whole = r"\[meeting, decision\] Panel design debated: Which colour\?\n  Outcome: Blue\n.*\n.*\n  Minutes: "
        assert len(re.findall(whole, ours.read(PANEL))) == {1: 2, 2: 3}[round]  # the replaced one is archived
        with ours.open() as org:
            assert org.cost()["total_usd"] == pytest.approx(before + spent[0])
        ours, theirs = theirs, ours
    said = [f"Round {n} in {side}." for n in (1, 2) for side in ("org", "theirs")] + ["Both say 1.", "Both say 2."]
    assert kept(ours) == sorted([*OLD, *said])
    decisions = [path.read_text() for path in (ours.root / "workspace/docs/decisions").iterdir()]
    assert (len(decisions), sum("status: replaced" in text for text in decisions)) == (4, 1)
    assert ours.events("memory.edited") == []


@both_ways
def test_both_compact_the_same_memory(pair, how):
    ours, theirs = pair
    note(ours, "Ours is first.", "Ours is last.")
    compact(ours, "- The shelves hold tins.\n- We were first.")
    note(theirs, "Theirs is first.", "Theirs comes second.", "Theirs is last.")
    compact(theirs, "- The shelves hold the tins.\n- Something came second.")
    exchange(ours, theirs, how)
    new = ["Ours is first.", "Ours is last.", "Theirs is first.", "Theirs comes second.", "Theirs is last."]
    assert kept(ours) == sorted([*OLD, *new])
    text = look(theirs)
    assert [text.count(words) for words in ("shelves hold", "We were first", "Something came second")] == [1, 1, 1]
    assert "Covers 2026-01-05 to 2026-01-05, in archive/2026-01.md." in text
    assert ours.events("memory.edited") == []


@both_ways
def test_a_deleted_note_stays_deleted_though_the_other_side_compacted_it(pair, how):
    ours, theirs = pair
    delete(ours, OLD[0])
    delete(ours, OLD[-1])
    look(ours)
    note(theirs, "Theirs is new.")
    compact(theirs, f"- {OLD[0]}")
    exchange(theirs, ours, how)
    assert kept(theirs) == sorted([*OLD[1:-1], "Theirs is new."])
    assert OLD[0] not in look(theirs)


def test_a_deletion_committed_by_hand_holds_next_to_a_new_note(pair):
    ours, theirs = pair
    delete(ours, OLD[-1])
    ours.git("commit", "-am", "Wrong shelf")
    note(theirs, "Theirs is new.")
    exchange(ours, theirs, "--rebase")
    assert kept(theirs) == sorted([*OLD[:-1], "Theirs is new."])


@pytest.mark.parametrize("opened", ["before the pull", "after the pull"])
@pytest.mark.parametrize("read_first", [True, False])
def test_an_edit_around_a_pull_deletes_only_what_the_person_deleted(pair, opened, read_first):
    ours, theirs = pair
    note(ours, "Ours is new.")
    note(theirs, "Theirs is new.")
    buffer = ours.read(MEMORY)
    ours.git("pull", "--no-rebase", theirs.root, "main")
    buffer = buffer if opened == "before the pull" else ours.read(MEMORY)
    if read_first:
        note(ours, OLD[0])
    ours.write(MEMORY, buffer)
    delete(ours, OLD[1])
    look(ours)
    assert kept(ours) == sorted([OLD[0], *OLD[2:], "Ours is new.", "Theirs is new."])
    assert not (ours.root / ARCHIVE).exists()


def test_a_union_merge_by_a_clone_with_no_driver_is_mended(pair, tmp_path):
    ours, theirs = pair
    note(ours, "Ours is new.")
    compact(ours, "- The shelves hold tins.")
    theirs.clock.advance(days=1)
    note(theirs, "Theirs is first.", "Theirs comes second.", "Theirs is last.")
    compact(theirs, "- The shelves hold tins.")
    third = clone(ours, tmp_path / "third")
    third.git("pull", "--no-rebase", theirs.root, "main")
    assert third.read(MEMORY).count("<!-- rev") == 2
    ours.git("pull", third.root, "main")
    look(ours)
    exchange(theirs, ours, "--no-rebase")
    assert kept(ours) == sorted([*OLD, "Ours is new.", "Theirs is first.", "Theirs comes second.", "Theirs is last."])
    assert (look(third), look(ours).count("shelves hold")) == (look(ours), 1)


def test_a_reset_in_one_clone_is_not_archived_by_the_other(pair):
    ours, theirs = pair
    with ours.open() as org:
        org.agent("ceo").panel("design").add("Blue is best.")
    exchange(theirs, ours, "--no-rebase")
    ours.clock.advance(seconds=1)
    with ours.open() as org:
        org.agent("ceo").memory.reset(notes=True)
    theirs.git("pull")
    with theirs.open() as org:
        assert "Blue" not in org.agent("ceo").panel("design").inspect()["text"]
    assert ("Shelf" in look(theirs), (theirs.root / "agents/ceo/archive").exists()) == (False, False)
    assert theirs.git("status", "--porcelain") == ""


@pytest.mark.parametrize("seed", range(40))
def test_a_join_keeps_exactly_what_neither_side_removed_each_note_whole(seed):
    random = Random(seed)

    def lines(side, count):
        at = datetime(2026, 1, 5, tzinfo=UTC)
        texts = (f"Debated.\nOutcome: {random.choice('AB')}\nMinutes: {side}{n}" for n in range(count))
        return [Note.new(text, "meeting", at + timedelta(hours=random.randrange(99))).line() for text in texts]

    def changed(side):
        gone = random.sample(base.notes, random.randrange(4))
        pinned = [block.raw for block in gone[:1] if random.random() < 0.3]
        return base.without(gone).adding("pinned", pinned).adding("notes", lines(side, random.randrange(4)))

    base = Document.blank("Memory").adding("notes", lines("base", 5)).marked(5)
    ours, theirs = changed("ours").marked(7), changed("theirs").marked(6)
    old, mine, other = ({(block.raw, block.section) for block in d.contents} for d in (base, ours, theirs))
    for joined in (join(base, ours, theirs), join(base, theirs, ours)):
        assert sorted((b.raw, b.section) for b in joined.contents) == sorted((mine & other) | ((mine | other) - old))
        assert joined.markers == [8]


def test_grants_and_inboxes_from_both_sides_are_kept(pair):
    for home in pair:
        with (store := open_store(home.root)).change("operator"):
            Grants(store).add_secret("cto", home.root.name.upper())
        store.close()
        with home.open() as org:
            org.tell("cto", f"Hello from {home.root.name}.")
    exchange(*pair, "--no-rebase")
    with pair[1].open() as org:
        assert sorted(org.agent("cto").show()["granted"]["secrets"]) == ["ORG", "THEIRS"]
    assert len(os.listdir(pair[1].root / "agents/cto/inbox")) == 2


def test_a_running_org_takes_in_a_pull_in_the_middle_of_a_task(pair):
    ours, theirs = pair
    note(theirs, "Theirs is new.")
    added, own = theirs.task("Sent from afar."), ours.task()

    def pulls(request):
        ours.git("config", "user.name", "Operator")
        ours.git("config", "user.email", "operator@example.com")
        assert ours.cli("git", "pull", "--rebase", str(theirs.root), "main").exit_code == 0
        return says("Done.")

    ours.run(obliging(pulls))
    assert [ours.show(id)["status"] for id in (own, added)] == ["done", "done"]
    exchange(theirs, ours, "--no-rebase")


def test_writes_wait_from_the_start_of_a_pull_until_it_has_merged_or_gone_quiet(pair):
    ours, theirs = pair
    note(theirs, "Theirs is new.")
    git, heads = open_store(ours.root).git_activity, ours.root / ".git/FETCH_HEAD"
    ours.git("fetch", theirs.root, "main")
    lock = ours.write(".git/index.lock", "")
    assert git.merging()
    lock.unlink()
    ours.git("merge", "FETCH_HEAD")
    assert not git.merging()
    ours.git("fetch", theirs.root, "main")
    lock.touch()
    assert git.merging()
    os.utime(heads, (0, 0))
    assert not git.merging()


def test_nothing_is_written_while_a_rebase_has_the_log_wound_back(pair):
    ours, theirs = pair
    for home in pair:
        home.write("workspace/docs/plan.md", f"The plan of {home.root.name}.\n")
        home.cli("git", "status")
        home.task()
    with pytest.raises(subprocess.CalledProcessError):
        ours.git("pull", "--rebase", theirs.root, "main")
    with pytest.raises(QuorumError, match="halfway through a rebase"):
        ours.task()
    assert ours.cli("git", "rebase", "--abort").exit_code == 0
    ours.task()
    assert ours.cli("audit", "verify").exit_code == 0


@pytest.mark.parametrize("first", ["changer", "compactor"])
@pytest.mark.parametrize("how", ["replaced", "corrected"])
def test_a_note_that_one_clone_changed_while_the_other_compacted_it_stays_out_of_date(home, tmp_path, how, first):
    home.configure("[memory]\nkeep_recent = 30\n")
    changer = Copy(home.root, home.clock)
    note(changer, "Maria owns the Northside account.", *(f"Shelf {n} holds tins of kind {n}." for n in range(6)))
    compactor = clone(changer, tmp_path / "theirs")
    with compactor.open() as org:
        org.agent("ceo").memory.compact(heuristic=True)
    if how == "corrected":
        changer.write(MEMORY, changer.read(MEMORY).replace("Maria", "Tom"))
        look(changer)
    else:
        with changer.open() as org:
            org.agent("ceo").memory.add("Tom owns the Northside account.", replaces="Maria owns")
    one, other = (changer, compactor) if first == "changer" else (compactor, changer)
    for into, source in ((one, other), (other, one), (one, other)):
        into.git("pull", "--no-rebase", source.root, "main")
        look(into)
    for copy in (one, other):
        with copy.open() as org:
            assert "Maria" not in org.agent("ceo").memory.inspect()["text"]
            assert [belief["text"] for belief in org.why("Northside")] == ["Tom owns the Northside account."]
