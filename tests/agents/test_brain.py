"""A task needs nothing from its brain but the `Brain` protocol."""

from quorum.agents.brain import Outcome
from quorum.runtime import wiring
from quorum.testing import prompt_of


class OtherBrain:
    """Works by itself, with no model call and no session, as an outside program would."""

    def __init__(self, *_):
        pass

    async def take_turn(self, task, session):
        work = task.current()
        (work.context.store.workspace / "docs").mkdir()
        (work.context.store.root / work.file).write_text(f"About: {work.title}")
        return Outcome("answered", "Written.", steps=("edited the plan",), written=(work.file,))


def test_another_brains_steps_and_files_reach_the_worklog_and_the_review(home, monkeypatch):
    monkeypatch.setattr(wiring, "BuiltinBrain", OtherBrain)
    home.configure("[work]")
    task = home.task("Plan the launch.", file="workspace/docs/plan.md")
    (review,) = home.run().requests
    assert "About: Plan the launch." in prompt_of(review)
    shown = home.show(task)
    assert (shown["status"], shown["result"], shown["written"]) == ("done", "Written.", ["workspace/docs/plan.md"])
    assert "- edited the plan" in home.read(f"agents/cto/worklog/{task}.md")
