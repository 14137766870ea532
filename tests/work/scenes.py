"""Moments in an org's life that several tests start from."""

import re

from quorum.testing import answers, calls, says
from tests.orgs import obliging

PRICED = "[prices.scripted]\ninput = 10.0\noutput = 10.0\n"


def requests(home, **options):
    with home.open() as org:
        return org.requests.list(**options)


def tasks(home):
    with home.open() as org:
        return org.tasks.list()


def add_goal(home, text="Open the shop.", **options):
    with home.open() as org:
        return org.goals.add(text, **options)["id"]


def goal(home, id):
    with home.open() as org:
        return org.goals.show(id)


def plan(*texts, chained=False):
    steps = [{"agent": "cto", "text": t, "after": [n - 1] if chained and n else []} for n, t in enumerate(texts)]
    return answers(tasks=steps)


def asked(home, kind="question", text="Which colour?"):
    """A task that waits for its request. Returns both ids."""
    task = home.task()
    home.run(obliging(calls("request", kind=kind, text=text), says("Waiting.")))
    return task, requests(home)[-1]["id"]


def edit(home, name, old, new):
    text = home.read(name)
    assert old in text
    home.write(name, text.replace(old, new, 1))


def set_key(home, name, key, value):
    text, count = re.subn(rf"(?m)^{key}: .*$", f"{key}: {value}", home.read(name), count=1)
    assert count
    home.write(name, text)


def inbox_messages(home, agent="cto"):
    return [path.read_text() for path in sorted((home.root / "agents" / agent / "inbox").glob("*.md"))]


def results(model):
    """What the tools told the agents, in order."""
    return [result.text for request in model.asked("task") for result in request.messages[-1].results]


def snapshot(home):
    paths = (p for p in home.root.rglob("*") if p.is_file() and not {".git", ".quorum"} & set(p.parts))
    return {path: path.read_bytes() for path in [*paths, *home.root.glob(".quorum/secrets/*")]}
