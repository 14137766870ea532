"""What a decision does to goals and tasks, and how the operator's later words reach it."""

import pytest

from quorum.testing import calls, prompt_of, says
from tests.meetings.panels import PANELS, meet, prompts
from tests.meetings.pricing import (
    CHANGE,
    QUESTION,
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
from tests.work.scenes import add_goal, asked, goal, requests, tasks

ASK = calls("request", kind="question", text="Shall I print $75, or drop it to $10?")
PAGE = write_up(action_items=[{"agent": "cto", "text": "Print the leaflet."}])


def waiting_goal(home):
    """A goal whose meeting chose $75, and whose task has a question. Returns the goal's id and the meeting's."""
    id = add_goal(home, QUESTION, debate=True)
    home.run(pricing(ASK, says("Waiting.")))
    return id, goal(home, id)["meeting"]


def answer(home, text):
    with home.open() as org:
        (request,) = org.requests.list()
        org.requests.answer(request["id"], text)


def overruling(home, *arguments):
    """Run the org, with an agent that calls `overrule` once for each set of arguments. Returns the results."""
    model = home.run(obliging(*(calls("overrule", **each) for each in arguments)))
    asked = model.asked("task")[len(arguments)]
    return [result for message in asked.messages for result in message.results][-len(arguments) :]


def test_overruling_a_goals_meeting_has_it_planned_again(home):
    id, meeting = waiting_goal(home)
    assert f"plan goal {id}" in home.cli("meetings", "decide", meeting, "$69, everywhere").stderr
    assert [(word["kind"], word["text"]) for word in goal(home, id)["operator_said"]] == [
        ("decision", "$69, everywhere")
    ]
    assert "$69, everywhere" in prompt_of(home.run().asked("plan")[0])


def test_a_speaker_is_told_which_note_is_overruled_before_its_price_and_where_the_facts_are(home):
    _, meeting = waiting_goal(home)
    home.cli("meetings", "decide", meeting, "$69, everywhere")
    home.task(QUESTION)
    lines = prompt_of(home.run().asked("task")[0]).splitlines()
    marked = next(number for number, line in enumerate(lines) if "OUT OF DATE" in line)
    assert "Meeting debated:" in lines[marked] and "$75" in lines[marked + 1]
    assert f"facts that the meeting weighed are in workspace/meetings/{meeting}.md" in home.read("agents/cto/MEMORY.md")


def test_a_closed_goal_is_not_reopened_but_its_report_changes(home):
    id = add_goal(home, QUESTION, debate=True)
    home.run(pricing())
    done = home.cli("decide", "$69, everywhere", "--replaces", goal(home, id)["meeting"])
    assert f"quorum goal amend {id}" in done.stderr
    assert goal(home, id)["status"] == "done" and "$69, everywhere" in home.read(goal(home, id)["report"])


def test_a_task_under_way_hears_at_its_next_step(home):
    def working(request):
        decide(home)
        return calls("list_files")

    home.task("Print the leaflet.")
    first, second = home.run(obliging(working)).asked("task")
    assert "$69" not in prompt_of(first) and "$69, everywhere" in prompt_of(second)


def test_a_panels_decision_is_not_sent_to_other_tasks(home):
    meeting = priced(home, panel="money")
    asked(home)
    overrule(home, meeting)
    decide(home, "Ask me first.", replaces=overrule(home, meeting, "$70")["replaced_by"])
    answer(home, "Teal.")
    prompt = prompt_of(home.run().asked("task")[-1])
    assert "Ask me first." in prompt and "$69" not in prompt and "$70" not in prompt


@pytest.mark.parametrize("started", [True, False])
def test_an_action_item_does_not_run_on_the_old_decision(home, started):
    with home.open(pricing(minutes=PAGE)) as org:
        meeting = org.meet(QUESTION, panel="money", scheduled=True)["id"]
    if started:
        home.run(obliging(ASK, says("Waiting.")))
    overrule(home, meeting)
    if started:
        answer(home, "Go on.")
    prompt = prompt_of(home.run().asked("task")[-1])
    assert "> $69, everywhere" in prompt and 'no longer holds: "$75"' in prompt


def test_later_words_go_wherever_the_decision_goes(home):
    _, meeting = waiting_goal(home)
    answer(home, CHANGE)
    home.run()
    assert "outrank it where they differ.\n\n### 2026-01-05 09:00 UTC\n\nAbout: cto asked" in home.read(
        record_path(meeting)
    )
    assert CHANGE in attached(home) and CHANGE in attached(home, context=8000)
    assert CHANGE in home.cli("why", "yearly plan").stdout.partition("\n\n")[0]
    with home.open() as org:
        hits = [hit for hit in org.docs.search("covers our costs") if meeting in hit["path"]]
    assert hits and all(CHANGE in hit["text"] for hit in hits)
    model = obliging()
    meet(home, model, "Should the yearly plan cost less for students?", rounds=1)
    assert CHANGE in prompts(model)[0].partition("<earlier-decisions>")[2]


def test_a_damaged_record_does_not_stop_an_answer(home):
    id, meeting = waiting_goal(home)
    home.write(record_path(meeting), "---\nstatus: [\n---\n")
    answer(home, CHANGE)
    assert goal(home, id)["operator_said"][0]["text"] == CHANGE
    assert home.read(record_path(meeting)) == "---\nstatus: [\n---\n"


def test_an_agent_records_the_operators_whole_words_once(home):
    id, meeting = waiting_goal(home)
    answer(home, "Do not charge $75. Make it $69.")
    results = overruling(home, {"quotation": "“charge $75”"}, {"quotation": "charge $75", "decision": meeting})

    (event,) = home.events("decision.made")
    assert results[0].text == results[1].text and event["data"]["id"] in results[0].text
    written = home.read(record_path(event["data"]["id"]))
    assert "## Decision\n\n> Do not charge $75. Make it $69." in written and "cto recorded it" in written
    assert len(goal(home, id)["operator_said"]) == 1
    assert "Recorded by cto" in home.cli("why", "yearly plan").stdout


def test_a_recording_asks_for_no_new_plan(home):
    id, _ = waiting_goal(home)
    answer(home, CHANGE)
    advice = []

    def look(request):
        advice.append(goal(home, id)["advice"])
        return says("Done.")

    home.run(obliging(calls("overrule", quotation="$69"), look))
    assert home.events("decision.made") and advice == [""]


def test_only_the_operators_later_words_can_be_quoted(home):
    asked(home)
    answer(home, "Perhaps $50 one day.")
    home.run()
    meeting = priced(home)
    home.task()
    home.run(obliging(calls("remember", text="The operator wants $20."), ASK, says("Waiting.")))
    answer(home, "yes")
    quotations = ["Perhaps $50", "drop it to $10", "wants $20", "yes", "."]
    attempts = [{"quotation": each, "decision": meeting} for each in quotations]
    results = overruling(home, *attempts, {"quotation": "yes", "decision": "nothing"}, {"quotation": "yes"})
    assert all(result.failed for result in results) and not home.events("decision.made")


def test_a_message_from_the_operator_can_be_quoted_but_not_a_colleagues(home):
    meeting = priced(home)
    home.task(agent="ceo")
    home.run(obliging(calls("send_message", to="cto", text="Make it $5.")))
    with home.open() as org:
        org.tell("cto", CHANGE, wait=False)
    forged, real = overruling(home, *({"quotation": each, "decision": meeting} for each in ("Make it $5", "$69")))
    assert forged.failed and not real.failed
    assert home.events("decision.made")[0]["data"]["decision"] == CHANGE


def test_an_amendment_can_be_quoted_and_the_words_after_it_still_count(home):
    id, _ = waiting_goal(home)
    with home.open() as org:
        org.goals.amend(id, CHANGE)
    answer(home, "And students pay half.")
    home.run(obliging(calls("overrule", quotation="$69")))
    written = home.read(record_path(home.events("decision.made")[0]["data"]["id"]))
    assert f"## Decision\n\n> {CHANGE}" in written and "> And students pay half." in written


def test_the_tool_is_offered_only_once_there_is_a_decision(home):
    def offered():
        home.task()
        return "overrule" in [tool.name for tool in home.run().asked("task")[-1].tools]

    assert not offered()
    decide(home)
    assert offered()


@pytest.mark.parametrize(("said", "decision"), [("2", "$90"), ("$90.", "$90"), ("Try $80 first", "Try $80 first")])
@pytest.mark.parametrize("by_request", [True, False])
def test_a_settled_tie_has_a_true_record_and_a_task(home, said, decision, by_request):
    with home.open(tie()) as org:
        meeting = org.meet(QUESTION, speakers=["cto", "security"], scheduled=True)["id"]
    if by_request:
        answer(home, said)
    else:
        overrule(home, meeting, said)

    minutes = home.read(f"workspace/meetings/{meeting}.md")
    assert f"### Casting vote: operator\n\n> Vote: {decision}\n" in minutes
    for text in (minutes, home.read(record_path(meeting))):
        assert "Neither side" not in text and "Carry out" in text
    assert "undecided" not in home.read("agents/cto/MEMORY.md")
    home.run()
    (task,) = tasks(home)
    assert task["status"] == "done" and decision in task["text"] and not requests(home)


def test_a_goals_tie_goes_to_its_plan(home):
    home.configure(PANELS)
    id = add_goal(home, QUESTION, debate=True)
    home.run(tie())
    answer(home, "2")
    assert not tasks(home) and "said later" not in home.read(record_path(goal(home, id)["meeting"]))
    plan = prompt_of(home.run().asked("plan")[0])
    assert "Carry out what the operator decided" in plan and "Neither side" not in plan


def test_a_trigger_whose_meetings_stay_undecided_asks_once(home):
    home.configure(f'{PANELS}[triggers.price]\nevery = "1h"\nmeeting = "{QUESTION}"\n')
    for _ in range(4):
        home.run(tie())
        home.clock.advance(hours=1)
    assert len(home.events("meeting.closed")) >= 3 and len(home.events("request.raised")) == 1
    home.run(pricing())
    assert not requests(home)


def answer_later(home, text, then=None):
    home.clock.advance(minutes=5)
    with home.open() as org:
        org.requests.answer(requests(home)[0]["id"], text)
    if then:
        home.run(obliging(calls("request", kind="question", text=then)))


def test_answers_about_other_things_do_not_hide_a_change_of_mind(home):
    waiting_goal(home)
    for text, then in [(CHANGE, "Colour?"), ("Blue", "Font?"), ("Helvetica", "Publish?"), ("yes", "More?")]:
        answer_later(home, text, then)
    with home.open() as org:
        assert org.status()["decisions"][0]["since_said"]["text"] == CHANGE
    assert CHANGE in attached(home)


def test_words_said_before_an_agent_recorded_older_ones_can_still_overrule_them(home):
    meeting = priced(home)
    asked(home, text="For the page?")
    asked(home, text="For the leaflet?")
    answer_later(home, CHANGE)
    answer_later(home, "Final answer: $65.")

    def quote(words):
        return lambda request: calls("overrule", quotation=words, decision=org.status()["decisions"][0]["id"])

    with home.open(obliging(quote("$69"), quote("$65"), quote("$69"))) as org:
        org.run(until_idle=True)
        (row,) = org.status()["decisions"]
    assert (row["decision"], row["replaced"][-1]["id"]) == ("Final answer: $65.", meeting)


def test_a_meeting_that_chooses_the_operators_price_in_other_words_is_decided(home):
    overrule(home, priced(home))
    assert meet(home, pricing(), QUESTION, options=["Charge $69 a year", "$90"])["decision"] == "Charge $69 a year"


@pytest.mark.parametrize(("status", "given"), [("Accepted", True), ("**Rejected**", False), ("Superseded by 2", False)])
def test_a_hand_written_record_is_read_with_its_own_status_and_subheading(home, status, given):
    record = f"# Yearly plan cost\n\n## Status\n\n{status}\n\n## Decision\n\n### Price\n\nThe yearly plan costs $55.\n"
    home.write(record_path("1"), record)
    assert ("$55" in attached(home)) is given
