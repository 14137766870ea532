"""An agent that proposes a branch, and answers feedback with another commit."""

from quorum.testing import calls, says
from tests.orgs import obliging

OPEN = calls("open_project")


def change(command="echo Hello > note", message="Add a note\n\nCustomers asked for one.", reply="I added the note."):
    return [OPEN, calls("shell", command=command), calls("propose_branch", message=message), says(reply)]


def propose(home, text="Add a note.", **options):
    """Run a new task to its end, which opens its pull request."""
    task = home.task(text)
    home.run(obliging(*change(**options)))
    return task


def everything_in(model):
    """All that the model was sent."""
    texts = []
    for request in model.requests:
        texts += request.system
        for message in request.messages:
            texts += [message.text, *(result.text for result in message.results)]
    return "\n".join(texts)


def poll(home, *steps):
    """Run once, and return what the agent was newly told. Empty if no model was called."""
    model = home.run(obliging(*steps))
    if not model.requests:
        return ""
    return model.asked("task")[0].messages[-1].text


def stored_anywhere(home, text):
    """The org's files that hold `text`, the secrets aside."""
    paths = (path for path in home.root.rglob("*") if path.is_file() and path.parent.name != "secrets")
    return [path for path in paths if text.encode() in path.read_bytes()]
