from quorum import Org
from quorum.testing import Clock, answers, calls, prompt_of, says
from tests.orgs import obliging


def test_the_starter_org_goes_from_its_mission_to_finished_work(tmp_path):
    Org.init(tmp_path / "shop").close()
    plan = [
        {"agent": "cto", "text": "Write the design.", "after": [], "file": "workspace/docs/design.md"},
        {"agent": "customer", "text": "Write the guide.", "after": [0]},
    ]
    model = obliging(
        calls("write_file", path="workspace/docs/design.md", content="# Design\n"),
        calls("remember", text="The design has one screen."),
        says("The design is written."),
        plan=answers(tasks=plan),
    )
    feed = []
    with Org.open(tmp_path / "shop", model=model, clock=Clock()) as org:
        org.run(until_idle=True, on_event=feed.append)

        (goal,) = org.goals.list()
        (meeting,) = org.meetings.list()
        assert goal["status"] == "done"
        assert "bakeries" in goal["text"]
        assert meeting["decision"] == "Blue"
        assert "### Round 2: customer" in org.meetings.export(meeting["id"])
        assert [(task["agent"], task["status"]) for task in org.tasks.list()] == [("cto", "done"), ("customer", "done")]
        assert "The design is written." in prompt_of(model.asked("task")[-1])
        assert (org.root / "workspace/docs/design.md").read_text() == "# Design\n"
        assert "[self] The design has one screen." in org.agent("cto").memory.inspect()["text"]
        assert "design.md" in (org.root / goal["report"]).read_text()
        assert org.audit.verify()["ok"]
    assert "quorum goal add" in next(event.text for event in feed if event.type == "org.idle")


def test_a_mission_is_never_closed_on_an_empty_plan(home):
    home.configure('[org]\nmission = "Sell bread."')
    model = home.run(obliging(plan=answers(tasks=[])))
    with home.open() as org:
        assert [goal["status"] for goal in org.goals.list()] == ["blocked"]
        assert "could not plan" in org.requests.list()[0]["text"]
    assert model.asked("plan")[0].schema["properties"]["tasks"]["minItems"] == 1


def test_a_paused_org_holds_no_meeting(home):
    home.cli("pause")
    assert "The org is paused" in home.cli("meet", "Blue or red?").stderr
    assert not (home.root / "workspace/meetings").exists()
