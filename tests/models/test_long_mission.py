"""What the operator writes about the org and its agents reaches a prompt whole, or is refused."""

import pytest

from quorum.errors import QuorumError
from quorum.testing import calls, prompt_of, says
from tests.dashboard.scenes import served
from tests.orgs import obliging

PROHIBITION = "Never sell to a tobacco company."
MISSION = "We bake honest bread for the people of this town. " * 200 + PROHIBITION  # 2,000 words
TOO_LONG = r"The mission has about [\d,]+ tokens, and the limit on scripted is 1,024.*Shorten mission under \[org\]"


def configure(home, mission, context, more=""):
    home.configure(f'[org]\nname = "Acme"\nlead = "ceo"\nmission = "{mission}"\n[model]\ncontext = {context}\n{more}')


@pytest.mark.parametrize("context", [16_000, 200_000])
def test_a_mission_of_2000_words_is_whole_on_a_capable_model(home, context):
    configure(home, MISSION, context, "[work]\nreview = true\n[memory]\ncompact_above = 600\nkeep_recent = 150")
    with home.open(model := obliging(chat=says("Hello."))) as org:
        org.agent("cto").memory.import_file(home.write("old.md", "".join(f"- Oven {n} is hot.\n" for n in range(90))))
        org.run(until_idle=True)
        org.agent("ceo").chat("Hello.")
    for purpose in ("speech", "ballot", "plan", "task", "review", "chat"):
        assert MISSION in "".join(model.asked(purpose)[0].system), purpose
    assert any(MISSION in prompt_of(request) for request in model.asked("summary"))


def test_a_mission_within_a_small_models_limit_is_whole(home):
    mission = MISSION[-3500:].strip()
    configure(home, mission, 8192)
    with home.open(model := obliging(chat=says("Hello."))) as org:
        org.agent("ceo").chat("Hello.")
    assert mission in "".join(model.requests[0].system)


def test_past_the_limit_the_org_opens_but_no_call_is_made(home):
    configure(home, MISSION, 8192)
    task = home.task()
    with home.open(model := obliging()) as org:
        for attempt in (lambda: org.run(until_idle=True), lambda: org.agent("ceo").chat("Hi."), lambda: org.meet("?!")):
            with pytest.raises(QuorumError, match=TOO_LONG):
                attempt()
        assert "The mission has about" in org.status()["problems"][0]
        assert [row["id"] for row in org.doctor() if "The mission has about" in row["text"]] == ["model"]
        with served(org) as dashboard:
            assert "The mission has about" in dashboard.get("/").text
        assert org.tasks.show(task)["status"] == "todo"
    assert model.requests == []


def test_a_mission_that_outgrows_the_limit_during_a_run_pauses_the_org_and_fails_no_task(home):
    task = home.task()

    def lengthen(request):
        configure(home, MISSION * 2, 16_000)
        org._runtime.config.reload()
        return calls("list_files")

    with home.open(obliging(lengthen)) as org:
        with pytest.raises(QuorumError, match="The mission has about"):
            org.run(until_idle=True)
        assert org.tasks.show(task)["status"] == "doing"
    home.configure()
    home.run()
    assert home.show(task)["status"] == "done"


def test_a_long_role_stance_and_instructions_are_whole_and_doctor_warns_when_they_crowd_the_model(home):
    role = f"{'Keeps the ovens going. ' * 80}Never on Sundays."
    stance = f"{'Prefers old tools. ' * 300}Never rent."
    instructions = f"{'Check each loaf twice. ' * 800}Never guess."
    home.write("agents/cto/agent.yaml", f"role: {role}\nstance: {stance}\ninstructions: {instructions}\n")
    home.configure("[model]\ncontext = 200000\n[memory]\ncompact_above = 600\nkeep_recent = 150")
    home.task()
    with home.open(model := obliging()) as org:
        org.agent("cto").memory.import_file(home.write("old.md", "".join(f"- Oven {n} is hot.\n" for n in range(90))))
        org.run(until_idle=True)
        assert not [row for row in org.doctor() if "instructions take" in row["text"]]
    system = "".join(model.asked("task")[0].system)
    assert [text in system for text in (role, stance, instructions)] == [True] * 3
    assert role in prompt_of(model.asked("summary")[0])
    home.configure("[model]\ncontext = 8192")
    with home.open() as org:
        assert [row["level"] for row in org.doctor() if "instructions take" in row["text"]] == ["warning"]


def test_a_changed_mission_reaches_a_task_under_way(home):
    configure(home, "Sell bread.", 200_000)
    home.run()  # the mission's own goal
    task = home.task()

    def forbid(request):
        configure(home, f"Sell bread. {PROHIBITION}", 200_000)
        org._runtime.config.reload()
        return calls("list_files")

    with home.open(model := obliging(task=[forbid, says("Done.")])) as org:
        org.run(until_idle=True)
        assert org.tasks.show(task)["status"] == "done"
    assert [PROHIBITION in "".join(request.system) for request in model.asked("task")] == [False, True]
