"""A meeting that sets a price, and ways to look at what follows from it."""

from quorum.testing import LastingFault, answers, prompt_of
from tests.meetings.panels import meet, votes
from tests.orgs import obliging

QUESTION = "What should the yearly plan cost?"
CHANGE = "I changed my mind: $69, everywhere"
PRICES = ["$75", "$90"]


def write_up(**fields):
    return answers(**{"rationale": "It covers our costs.", "open_questions": [], "action_items": []} | fields)


def pricing(*steps, **purposes):
    return obliging(*steps, **{"options": answers(options=PRICES), "minutes": write_up()} | purposes)


def tie(*steps, **purposes):
    ballot = votes(cto="$75", security="$90", ceo=LastingFault("No key."))
    return pricing(*steps, ballot=ballot, minutes=write_up(rationale="Neither side gave way."), **purposes)


def priced(home, model=None, **agenda):
    """Hold a meeting that decides on $75. Returns its id."""
    return meet(home, model or pricing(), QUESTION, **{"rounds": 1, "options": PRICES} | agenda)["id"]


def decide(home, text="$69, everywhere", **options):
    home.clock.advance(minutes=1)
    with home.open() as org:
        return org.decide(text, **options)["id"]


def overrule(home, meeting, text="$69, everywhere"):
    home.clock.advance(minutes=1)
    with home.open() as org:
        return org.meetings.decide(meeting, text)


def record_path(id):
    return f"workspace/docs/decisions/{id}.md"


def attached(home, text="Say what the yearly plan should cost.", **model):
    """The decisions that a new task is given."""
    home.task(text)
    prompt = prompt_of(home.run(obliging(**model)).asked("task")[-1])
    return prompt.partition("<decisions>")[2].partition("</decisions>")[0]


def archive(home, agent="cto"):
    return "".join(path.read_text() for path in (home.root / "agents" / agent / "archive").rglob("*.md"))
