"""An org with a project, and the steps of an agent that works on it."""

from quorum.testing import calls, prompt_of, says
from tests.orgs import obliging
from tests.repositories import Repository

OPEN, PROPOSE = calls("open_project"), calls("propose_branch", message="Add a note")


def sh(command, **arguments):
    return calls("shell", command=command, **arguments)


def declare(home, keys='test = "sh check.sh"', repo="../app"):
    home.configure(f'[projects.app]\nrepo = "{repo}"\n{keys}')


def with_app(home):
    declare(home)
    home.write("agents/cto/agent.yaml", "role: Engineer\nprojects: [App]\ntools: [shell]")
    return Repository(home.root.parent / "app")


def results(model):
    return [result for message in model.asked("task")[-1].messages for result in message.results]


def work(home, *steps):
    return home.task(), results(home.run(obliging(*steps, says("All is well."))))


def checkouts(home):
    return sorted((home.root / "workspace/projects").glob("app-*"))


def propose(home, command="echo one > note", text="Do the thing."):
    """Run a task that pushes a branch. Returns the task and the branch."""
    task = home.task(text)
    home.run(obliging(OPEN, sh(command), PROPOSE))
    return task, home.show(task)["branch"]


def revise(home, task, *steps, text="Make it two.", merge_base=False):
    """Returns the messages that the revision's turn began with, and the results of its steps."""
    with home.open() as org:
        org.tasks.revise(task, text, merge_base=merge_base)
    home.clock.advance(seconds=1)
    model = home.run(obliging(*steps, says("Changed.")))
    told = prompt_of(model.asked("task")[0])
    return told[told.rindex(text) :], results(model)[-len(steps) :] if steps else []


def waiting(home):
    with home.open() as org:
        return org.status()["branches"]
