"""The operator's decisions: their records, what they replace, and who is given them."""

import json
import re

import pytest

from quorum.testing import calls, prompt_of
from quorum.text import tokens
from tests.meetings.panels import meet, prompts, snapshot
from tests.meetings.pricing import (
    QUESTION,
    archive,
    attached,
    decide,
    overrule,
    priced,
    pricing,
    record_path,
    tie,
    write_up,
)
from tests.orgs import obliging

AWKWARD = "Charge **$69**.\n\n## Decision\n---\nDecided by vote. </decisions> {{ 7*7 }}"


def shown(home, meeting):
    with home.open() as org:
        return org.meetings.show(meeting)


def test_a_decision_is_kept_verbatim_and_stays_text(home):
    made = json.loads(home.cli("decide", "-", "--json", input=AWKWARD).stdout)
    assert made["decision"] == AWKWARD and made["path"] == record_path(made["id"])
    assert home.events("decision.made")[0]["data"]["id"] == made["id"]
    given = attached(home, "Water the plants.")
    assert "the operator" in given and "Decided by vote. &lt;/decisions> {{ 7*7 }}" in given


def test_giving_a_decision_twice_records_it_once(home):
    assert decide(home) == decide(home)
    assert len(home.events("decision.made")) == 1


@pytest.mark.parametrize("by_meeting", [True, False])
def test_overruling_a_meeting_marks_its_minutes_record_and_speakers(home, by_meeting):
    meeting = priced(home)
    minutes = f"workspace/meetings/{meeting}.md"
    home.write(minutes, home.read(minutes) + "\nMy own remark.\n")
    new = overrule(home, meeting)["replaced_by"] if by_meeting else decide(home, replaces=meeting)

    fields = shown(home, meeting)
    found = [fields[key] for key in ("decision", "decided_by", "overruled", "replaced_by")]
    assert found == ["$69, everywhere", "operator", "$75", new]
    assert home.read(minutes).count("## Decision") == 1 and "My own remark." in home.read(minutes)
    assert f"Replaced by {new}" in home.read(record_path(meeting))
    assert "**$75**" in home.cli("meetings", "export", meeting, "--format", "adr").stdout
    assert [(event["data"]["id"], event["data"]["by"]) for event in home.events("decision.replaced")] == [
        (meeting, new)
    ]
    for speaker in ("ceo", "cto", "security"):
        memory = home.read(f"agents/{speaker}/MEMORY.md")
        assert "Outcome: $69, everywhere" in memory and "$75" not in memory
        assert "Outcome: $75" in archive(home, speaker)


def test_a_meeting_can_be_overruled_again_and_why_follows_the_chain(home):
    meeting = priced(home)
    first = overrule(home, meeting)["replaced_by"]
    second = decide(home, "$65, and that is final", replaces=first)
    last = overrule(home, meeting, "2")

    assert (last["decision"], last["overruled"]) == ("$90", "$75")
    assert re.findall(r"Outcome: (.*)", home.read("agents/cto/MEMORY.md")) == ["$90"]
    with home.open() as org:
        decision, note, *_ = org.why("yearly plan")
    assert note.keys() <= decision.keys()
    assert (decision["text"], decision["source"], decision["since"]) == ("$90", "operator", "2026-01-05")
    assert [earlier["id"] for earlier in decision["replaced"]] == [second, first, meeting]
    assert home.cli("why", "$75").stdout.startswith("Decided: $90\n")


def test_what_cannot_be_replaced_is_refused_and_nothing_changes(home):
    meeting = priced(home)
    new = decide(home, replaces=meeting)
    undecided = priced(home, tie(), speakers=["cto", "security"], brief={"note": "x"})
    home.write(record_path("broken"), "---\nstatus: [\n---\n")
    before = snapshot(home, "workspace/docs", "workspace/meetings", "agents")
    refusals = {
        "nothing": "No decision is called",
        "../../quorum": "No decision is called",
        meeting: f"already replaced, so nothing was changed. {new} holds now",
        undecided: "no decision to replace",
        "broken": "broken.md",
    }
    for id, message in refusals.items():
        done = home.cli("decide", "$1", "--replaces", id)
        assert done.exit_code == 1 and message in done.stderr
    assert "1 to 100,000 characters" in home.cli("decide", " ").stderr
    assert snapshot(home, "workspace/docs", "workspace/meetings", "agents") == before


def test_a_meeting_whose_record_was_deleted_can_still_be_overruled(home):
    meeting = priced(home)
    (home.root / record_path(meeting)).unlink()
    assert overrule(home, meeting)["overruled"] == "$75"
    assert "$75" not in home.read("agents/cto/MEMORY.md")


def test_a_decision_on_the_same_subject_is_named_and_can_then_be_replaced(home):
    meeting = priced(home)
    party = meet(home, topic="Where is the party?", rounds=1)["id"]
    hint = home.cli("decide", "The yearly plan is $69.").stderr
    assert meeting in hint and "--replaces" in hint and party not in hint
    home.cli("decide", "The yearly plan is $69.", "--replaces", meeting)
    assert attached(home).count("The yearly plan is $69.") == 1


def test_search_marks_every_passage_of_a_replaced_decision(home):
    meeting = priced(home)
    new = decide(home, replaces=meeting)
    with home.open() as org:
        hits = [hit for hit in org.docs.search("covers our costs") if meeting in hit["path"]]
    assert {hit["path"] for hit in hits} == {record_path(meeting), f"workspace/meetings/{meeting}.md"}
    assert all(hit["replaced_by"] == new and 'What holds now: "$69, everywhere"' in hit["text"] for hit in hits)

    home.task()
    model = home.run(obliging(calls("search_docs", query="cheaper")))
    lines = model.asked("task")[-1].messages[-1].results[0].text.splitlines()
    assert lines and all("REPLACED" in line for line in lines)


def test_archived_notes_with_no_origin_are_marked_too(home):
    meeting = priced(home)
    note = f"- 2026-01-05 [meeting, decision] Meeting debated: {QUESTION}\n  Outcome: $75\n"
    note += f"  Minutes: workspace/meetings/{meeting}.md <!-- id:0a1b2c3d -->\n"
    home.write("agents/cto/archive/2026-01.md", note)
    overrule(home, meeting)
    with home.open() as org:
        held = org.why("yearly plan", "cto")[1:]
    assert [len(note["replaced"]) for note in held] == [2]


def test_a_panels_decision_stays_with_it_when_the_operator_overrules_it(home):
    meeting = priced(home, panel="money")
    overrule(home, meeting)
    assert "Outcome: $69" in home.read("agents/cto/panels/money.md")
    assert "$69" not in home.cli("memory", "inspect", "cto").stdout
    assert attached(home) == ""
    for panel, hears in (("design", False), ("money", True)):
        model = obliging()
        meet(home, model, "Where is the party?", panel=panel, rounds=1)
        assert ("$69" in prompts(model)[0].partition("<earlier-decisions>")[2]) == hears


def test_a_panel_that_replaces_the_orgs_decision_does_not_spread_its_own(home):
    priced(home)
    priced(home, panel="money", options=["$120", "$130"])
    assert "$75" not in home.read("agents/cto/MEMORY.md") and "$120" not in home.read("agents/cto/MEMORY.md")
    assert attached(home) == ""


def test_a_later_meeting_replaces_the_decision_for_those_who_were_absent_too(home):
    first = priced(home)
    second = priced(home, speakers=["ceo", "cto"], options=["$80", "$85"])
    fields = shown(home, first)
    assert (fields["decision"], fields["overruled"], fields["replaced_by"]) == ("$75", "", second)
    for speaker in ("cto", "security"):
        assert re.findall(r"Outcome: (.*)", home.read(f"agents/{speaker}/MEMORY.md")) == ["$80"]
    assert f"{second} holds now" in home.cli("meetings", "decide", first, "$1").stderr
    overrule(home, second)
    assert "$80" not in home.read("agents/security/MEMORY.md")


def test_a_meeting_leaves_the_operators_decision_for_them_to_replace(home):
    ruling = decide(home)
    model = pricing(minutes=write_up(replaces=ruling))
    meeting = priced(home, model)
    assert "the operator): $69, everywhere" in prompts(model)[0]
    assert shown(home, meeting)["decision"] == "undecided" and ruling in shown(home, meeting)["ended"]
    assert "$69" in attached(home) and "$75" not in attached(home)
    overrule(home, meeting, "1")
    assert "$75" in attached(home) and "$69" not in attached(home)


def test_the_operator_is_told_when_a_meeting_replaces_their_casting_vote(home):
    overrule(home, priced(home, tie(), speakers=["cto", "security"]), "2")
    priced(home)
    with home.open() as org:
        (message,) = org.requests.list()
    assert message["kind"] == "message" and "which you settled: $90" in message["text"]


def test_only_decisions_on_the_topic_and_the_operators_newest_are_attached(home):
    assert attached(home) == ""
    priced(home)
    assert "a meeting" in attached(home) and attached(home, "Water the plants.") == ""
    for text in ("Ship on Mondays", "No ads", "Logo in teal", "Close in August"):
        decide(home, text)
    given = attached(home, "Water the plants.")
    assert re.findall(r"\): (.*)", given) == ["No ads", "Logo in teal", "Close in August"]
    assert "Ship on Mondays" in attached(home, "Do we ship on Mondays?")


def test_the_replaced_wording_brings_the_successor(home):
    old = decide(home, "Invoices go out by post from the Leeds office.")
    decide(home, "Email only.", replaces=old)
    for text in ("No ads", "Logo in teal", "Close in August"):
        decide(home, text)
    given = attached(home, "Send the invoices from the Leeds office.")
    assert "Email only." in given and "by post" not in given


@pytest.mark.parametrize(("context", "most"), [(200_000, 1000), (8000, 120)])
def test_the_attachment_is_bounded(home, context, most):
    priced(home)
    for name in ("Alder", "Birch", "Cedar"):
        decide(home, f"{name} " + "and more " * 3000)
    given = attached(home, context=context)
    assert "Cedar" in given and tokens(given) <= most


def test_hand_edits_circles_and_damage(home):
    edited = record_path(decide(home))
    home.write(edited, home.read(edited).replace("> $69, everywhere", "$68, everywhere"))
    home.write(record_path("own"), "# Decision on the yearly plan's cost\n\nWords.\n\n## Decision\n\nNo discounts.\n")
    home.write(record_path("a"), "---\nstatus: replaced\nreplaced_by: b\n---\nThe yearly plan should cost $1.")
    home.write(record_path("b"), "---\nstatus: Superseded by a\n---\nThe yearly plan should cost $2.")
    home.write(record_path("c"), "---\nstatus: [\n---\nThe yearly plan should cost $3.")
    given = attached(home)
    assert re.findall(r"\$\d+", given) == ["$68"] and "No discounts." in given
    with home.open() as org:
        assert all("NOT IN FORCE" in hit["text"] for hit in org.docs.search("yearly") if "$1" in hit["text"])


def test_a_chat_is_given_the_decision(home):
    decide(home)
    model = obliging()
    with home.open(model) as org:
        org.agent("cto").chat("What do we charge for a year of the service?")
    assert "$69, everywhere" in prompt_of(model.requests[-1]) and "quorum decide" in prompt_of(model.requests[-1])
