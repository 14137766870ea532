"""Git goes back to before a memory's first compaction, or before a goal's meeting."""

import shutil

from tests.habits.people import head
from tests.orgs import obliging
from tests.work.scenes import add_goal, goal


def compacted(home):
    """An org whose cto has an archive, and the commit from before it had one."""
    home.configure("[memory]\ncompact_above = 300\nkeep_recent = 100")
    with home.open() as org:
        org.agent("cto").memory.add("The oven is new.")
    before = head(home)
    with home.open() as org:
        for number in range(30):
            org.agent("cto").memory.add(f"Shelf {number} holds {number * 7} loaves of the kind that sells best.")
    home.run()
    assert "The oven is new." in archive(home)
    return before


def archive(home):
    return "".join(path.read_text() for path in home.root.glob("agents/cto/archive/*.md"))


def remembered(home):
    with home.open() as org:
        org.agent("cto").memory.add("One more.")
    return home.read("agents/cto/MEMORY.md").partition("## Notes")[2] + archive(home)


def test_a_reset_to_before_the_first_compaction_forgets_nothing(home):
    home.git("reset", "--hard", compacted(home))
    notes = remembered(home)
    assert (notes.count("The oven is new."), notes.count("Shelf ")) == (1, 30)


def test_an_archive_that_a_person_deletes_stays_deleted(home):
    compacted(home)
    shutil.rmtree(home.root / "agents/cto/archive")
    assert "The oven is new." not in remembered(home)


def test_a_goal_that_goes_back_to_before_its_meeting_holds_no_second_one(home):
    id = add_goal(home, debate=True)
    before = head(home)
    home.run(obliging(), cycles=1)
    assert (len(home.events("meeting.opened")), home.events("goal.planned")) == (1, [])
    home.git("reset", "--hard", before)
    assert home.run().requests == []
    assert goal(home, id)["status"] == "cancelled"
    assert home.cli("goal", "amend", id, "Do it after all.").exit_code == 0
    home.run()
    assert goal(home, id)["status"] == "done"
