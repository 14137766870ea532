"""A panel of three, and ways to script what it says."""

import itertools
from collections import Counter

from quorum.testing import answers, prompt_of, says
from tests.orgs import obliging

TOPIC = "Should we split the monolith?"
SPEAKERS = ["ceo", "cto", "security"]
PANELS = '[panels.design]\nmembers = ["ceo", "cto", "security"]\n[panels.money]\nmembers = ["ceo", "cto"]\n'


def meet(home, model=None, topic=TOPIC, **agenda):
    with home.open(model or obliging()) as org:
        return org.meetings.resume(org.meetings.call(topic, **agenda)["id"])


def resume(home, model=None):
    with home.open(model or obliging()) as org:
        (running,) = [meeting for meeting in org.meetings.list() if meeting["status"] == "running"]
        return org.meetings.resume(running["id"])


def each(**scripts):
    """Each agent's steps in turn, the last one repeating. Whoever has none holds a plain position."""
    steps = {agent: itertools.chain(script, itertools.repeat(script[-1])) for agent, script in scripts.items()}

    def step(request):
        next_step = next(steps[request.agent]) if request.agent in steps else "Position: Keep it whole."
        if isinstance(next_step, BaseException):
            raise next_step
        return says(next_step) if isinstance(next_step, str) else next_step

    return step


def vote(choice, reason="It seems best."):
    return answers(choice=choice, reason=reason)


def votes(**choices):
    return each(**{agent: [vote(c) if isinstance(c, str) else c] for agent, c in choices.items()})


def prompts(model, purpose="speech", agent=None):
    return [prompt_of(request) for request in model.asked(purpose) if agent in (None, request.agent)]


def headings(meeting):
    return [speech["heading"] for speech in meeting["transcript"]]


def snapshot(home, *folders):
    return {path: path.read_bytes() for name in folders for path in (home.root / name).rglob("*") if path.is_file()}


class Unscripted:
    """`obliging`, treated as a real model is: it is asked only what the meeting pays for."""

    def __init__(self, **purposes):
        script = obliging(**purposes)
        self.name = script.name
        self.context = script.context
        self.reply = script.reply
        self.close = script.close
        self.asked = script.asked
        self.requests = script.requests


def purposes(model):
    return Counter(request.purpose for request in model.requests)
