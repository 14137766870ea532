"""Model calls spent on waiting and on a goal that goes well. The model is scripted."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.orgs import KEYWORDS_ONLY, NO_REVIEW, new_org, require
from quorum.testing import Reply, Request, Scripted, answers, calls, prompt_of, says

ROLES = {"lead": "Team lead", "writer": "Writer"}
PAGES = ("pricing", "features", "contact")
ARRIVED = "cobalt"  # only what a task waits for holds this word
WAITS = {
    "request": calls("request", kind="question", text="Which colour?"),
    "delegate": calls("delegate", to="writer", text="Choose a colour."),
}


def run(options: Options) -> Iterator[Figure]:
    for name, step in WAITS.items():
        yield Figure(
            f"Calls made only to say that the agent waits: {name}", _idle_calls(options.folder / name, step), at_most=0
        )
    purposes = _calls_of_a_goal(options.folder / "goal")
    yield Figure("Calls for a goal of three reviewed tasks", len(purposes))
    added = [purpose for purpose in purposes if purpose not in ("plan", "task", "review")]
    yield Figure("  of which not its plan, steps or reviews", len(added), at_most=1)


def _idle_calls(folder: Path, step: Reply) -> int:
    idle = []

    def work(request: Request) -> Reply:
        if request.agent == "writer":
            return says(f"It is {ARRIVED}.")
        if len(request.messages) == 1:
            return step
        if ARRIVED not in prompt_of(request):
            idle.append(request)
        return says("Nothing more for now.")

    with new_org(folder, KEYWORDS_ONLY + NO_REVIEW, roles=ROLES, model=Scripted(task=work)) as org:
        task = org.tasks.add("Paint the shop.")["id"]
        org.run(until_idle=True)
        for request in org.requests.list():
            org.requests.answer(request["id"], f"Make it {ARRIVED}.")
        org.run(until_idle=True)
        require(org.audit.list(type="task.waiting"), "the task never waited")
        require(org.tasks.show(task)["status"] == "done", "the task did not finish")
    return len(idle)


def _calls_of_a_goal(folder: Path) -> list[str]:
    def work(request: Request) -> Reply:
        page = next(page for page in PAGES if f"<task>\nWrite the {page} page." in prompt_of(request))
        if len(request.messages) == 1:
            return calls("write_file", path=f"workspace/docs/{page}.md", content=f"# {page}")
        return says("Written.")

    steps = [
        {"agent": "writer", "text": f"Write the {page} page.", "file": f"workspace/docs/{page}.md"} for page in PAGES
    ]
    model = Scripted(
        plan=answers(tasks=steps),
        task=work,
        review=answers(verdict="accept", feedback="Fine."),
        outcome=answers(outcome="met", reasons="All three pages are there."),
    )
    with new_org(folder, roles=ROLES, model=model) as org:
        goal = org.goals.add("Write the site.")["id"]
        org.run(until_idle=True)
        require(org.goals.show(goal)["status"] == "done", "the goal did not finish")
    require(len(model.asked("review")) == len(PAGES), "not every task was reviewed once")
    return [request.purpose for request in model.requests]
