import pytest

from quorum.agents.inbox import InboxMessageFields
from quorum.errors import DamagedFile
from quorum.knowledge.concepts import ConceptFields
from quorum.meetings.minutes import MeetingFields
from quorum.memory.decision_records import DecisionFields
from quorum.store.records import Folder
from quorum.work.board import GoalFields, RequestFields, TaskFields

KINDS = [TaskFields, GoalFields, RequestFields, MeetingFields, ConceptFields, DecisionFields, InboxMessageFields]
OWN_KEYS = """
    related reviewed reviews reviewers files parents tags aliases updated modified id date models agents started_on
    starred authors sources topics titles goals notes plan preview mode writing cssclasses publish creator due
""".split()


@pytest.fixture
def folder(home, store):
    def folder(kind, front_matter):
        home.write("workspace/notes/a.md", f"---\n{front_matter}\n---\nText.\n")
        return Folder(store, store.workspace / "notes", kind)

    return folder


@pytest.mark.parametrize("kind", KINDS)
def test_a_note_apps_keys_are_the_persons_own(home, store, folder, kind):
    own = "\n".join(f'{key}: ["[[x]]"]' for key in OWN_KEYS)
    records = folder(kind, own)
    assert records.get("a").fields == kind()
    with store.change("cto"):
        records.update("a", created="2026-01-05")
    assert own in home.read("workspace/notes/a.md")


@pytest.mark.parametrize(
    ("kind", "typos", "meant"),
    [
        *((kind, "stauts staus statu stats statuss tatus", "status") for kind in KINDS),
        (TaskFields, "budget_ud budget_usds budgetusd bugdet_usd", "budget_usd"),
        (TaskFields, "agnet agen agentt", "agent"),
        (TaskFields, "not_befor", "not_before"),
        (TaskFields, "afetr", "after"),
        (GoalFields, "reveiw", "review"),
        (MeetingFields, "max_ud", "max_usd"),
        (RequestFields, "anwser", "answer"),
        (ConceptFields, "visable_to", "visible_to"),
    ],
)
def test_a_typo_is_still_an_error(folder, kind, typos, meant):
    for typo in typos.split():
        with pytest.raises(DamagedFile, match=f"a.md:2: .*did you mean '{meant}'"):
            folder(kind, f"{typo}: 1").get("a")


@pytest.mark.parametrize(
    ("kind", "line", "value"),
    [
        (TaskFields, "status:\n  - Done", "done"),
        (TaskFields, "status: []", "todo"),
        (TaskFields, "budget_usd: [2]", 2),
        (TaskFields, 'agent: "[[cto]]"', "cto"),
        (TaskFields, "goal: [[goals/shop|The shop]]", "shop"),
        (TaskFields, 'after:\n  - "[[tasks/a#Result]]"\n  - [[b]]', ("a", "b")),
        (TaskFields, 'after: "[[a]], [[b|B]]"', ("a", "b")),
        (TaskFields, "created: 2026-03-02", "2026-03-02"),
        (TaskFields, "created: [[2026-03-02]]", "2026-03-02"),
        (TaskFields, "created: Monday, March 2, 2026", "2026-03-02T00:00:00.000Z"),
        (TaskFields, "created: last spring", ""),
        (RequestFields, 'answer: "[[prices]]"', "[[prices]]"),
        (ConceptFields, "author: [Ada, Lin]", "Ada, Lin"),
        (ConceptFields, "visible_to: [[CTO]]", ("cto",)),
    ],
)
def test_a_note_apps_values_are_read(folder, kind, line, value):
    assert getattr(folder(kind, line).get("a").fields, line.partition(":")[0]) == value


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        (TaskFields, "status: [todo, done]"),
        (TaskFields, "budget_usd: [1, 2]"),
        (TaskFields, "agent: [ceo, cto]"),
        (ConceptFields, "visible_to: [null]"),
    ],
)
def test_a_list_with_no_one_meaning_is_an_error(folder, kind, line):
    with pytest.raises(DamagedFile, match=f"a.md:2: {line.partition(':')[0]}"):
        folder(kind, line).get("a")
