"""A busy org, made by running a scripted model, and a served one."""

import re
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace

import httpx2

from benchmarks.kit.serving import running
from quorum import Org
from quorum.models.contract import Usage
from quorum.testing import answers, calls, prompt_of, says
from quorum.web import Server
from tests.orgs import obliging

SETTINGS = """[org]
name = "Corner Shop Software"
lead = "ceo"
[work]
review = true
[memory]
compact_above = 600
keep_recent = 150
summaries = "heuristic"
[panels.product]
members = ["ceo", "cto", "customer"]
[prices.scripted]
input = 3
output = 15
[budget]
daily_usd = 5.0  # about a lunch
monthly_usd = 60
"""
FORECAST, MARKDOWNS = "A daily bake forecast", "End-of-day discounts"
POSITIONS = {
    "ceo": ["End-of-day discounts bring money in at once.", "A daily bake forecast stops waste before it is baked."],
    "cto": ["A daily bake forecast needs only the till's export."] * 2,
    "customer": ["End-of-day discounts are what bakers ask for."] * 2,
}
DESIGN = "# The forecast screen\n\nOne screen, read at **4 am**.\n\n| Loaf | Bake |\n|---|--:|\n| Rye | 18 |\n"
WORK = {
    "Design the forecast": [calls("write_file", path="workspace/docs/design.md", content=DESIGN)],
    "Publish the price": [calls("write_file", path="workspace/docs/prices.md", content="$19 a month for each shop")],
    "Recruit five": [calls("request", kind="question", text="May I offer the pilot bakeries three months free?")],
    "Connect billing": [calls("request", kind="credential", text="I need a Stripe test key to try the checkout.")],
    "Import the old": [calls("read_file", path="workspace/docs/till.csv")] * 3,
}
PLAN = [
    {"agent": "cto", "text": "Design the forecast screen", "after": [], "file": "workspace/docs/design.md"},
    {"agent": "customer", "text": "Recruit five pilot bakeries", "after": []},
    {"agent": "cto", "text": "Connect billing", "after": [0]},
    {"agent": "growth", "text": "Write the launch email", "after": [0, 1]},
]


def script():
    turns = defaultdict(int)

    def task(request):
        name = next((name for name in WORK if f"<task>\n{name}" in request.messages[0].text), "")
        step, turns[name] = turns[name], turns[name] + 1
        steps = WORK.get(name, [])
        reply = steps[step] if step < len(steps) else says("That is done, as far as it can be for now.")
        return replace(reply, usage=Usage(9000 + len(prompt_of(request)) * 37 % 30_000, 900))

    def speech(request):
        step, turns[request.agent] = turns[request.agent], turns[request.agent] + 1
        return says(f"Position: {POSITIONS[request.agent][min(step, 1)]}\n\nThe pilot shops waste {11 + step}% a day.")

    def ballot(request):
        against = request.agent == "customer"
        return answers(
            choice=[FORECAST, MARKDOWNS][against], reason="Bakers trust their own eye." * against or "Cheap."
        )

    return obliging(
        task=task,
        speech=speech,
        ballot=ballot,
        plan=answers(tasks=PLAN),
        options=answers(options=[FORECAST, MARKDOWNS]),
        minutes=answers(rationale="Bread that is not baked is not wasted.", open_questions=[], action_items=[]),
    )


def make_busy(home, days=1):
    home.configure(SETTINGS)
    home.write("agents/customer/agent.yaml", "role: Speaks for the bakers who use the app\nreports_to: ceo\n")
    home.write("agents/growth/agent.yaml", "role: Marketing\nreports_to: customer\ntools: {write_file: ask}\n")
    with home.open(script()) as org:
        for day in range(days):
            for loaf in ("rye", "sourdough", "spelt"):
                home.clock.advance(hours=8)
                note = f"On day {day + 1} the pilot shop baked {40 + day} {loaf} loaves, and threw away {day % 7 + 2}."
                org.agent("cto").memory.add(f"{note} Rain in the afternoon kept the street quiet.")
            org.tasks.add(f"Summarise the sales of day {day + 1}", "ceo")
            org.run(until_idle=True)
        if days == 1:
            org.agent("cto").memory.import_file(
                home.write("old.md", "".join(f"- Oven {n} is hot.\n" for n in range(60)))
            )
        org.meet("Which one feature should the first app have?", panel="product")
        org.goals.add("Launch the bake forecast to five pilot bakeries", debate=False)
        org.tasks.add("Publish the price list", "growth")
        org.tasks.add("Import the old till data", "customer")
        org.tell("cto", "Keep the screen readable from two metres.", wait=False)
        org.run(until_idle=True)
        org.knowledge.add("A pilot bakery is one with a single shop and its own oven.")
        token = org.tokens.create("laptop", "remember")
        org.knowledge.call(token, "remember_knowledge", {"statement": "Waste is counted in loaves, at closing time."})
        org.knowledge.call(token, "remember_context", {"items": [{"statement": "My private word is quince."}]})


def every_page(org):
    """The address of each kind of page that this org has."""
    fixed = "/ /agents /agents/cto /work /meetings /memory /memory/cto /memory/cto/archive?q=rye /memory/cto/history "
    fixed += "/memory/cto/edit /docs /decisions /knowledge /search?q=forecast /cost /audit /settings"
    kinds = {
        "goals": org.goals.list(),
        "tasks": [task for task in org.tasks.list() if task["written"] or task["status"] == "failed"],
        "meetings": org.meetings.list(),
        "docs": org.docs.list() + org.docs.list(decisions=True),
        "knowledge": org.knowledge.list(),
        "audit": org.trail.page("context.truncated", limit=1),
    }
    return fixed.split() + [f"/{kind}/{row['id']}" for kind, rows in kinds.items() for row in rows]


class Dashboard:
    """A served org, and a client that has followed the link."""

    def __init__(self, org, server, client):
        self.org, self.server, self.client, self.get = org, server, client, client.get
        client.get(server.link)

    def post(self, path, **fields):
        proof = re.search(r'name="proof" value="(\w+)"', self.get("/frame").text)[1]
        return self.client.post(path, data={"proof": proof, **fields})


@contextmanager
def served(org, port=0):
    with Server(org, port=port) as server, httpx2.Client(base_url=server.url, timeout=60, trust_env=False) as client:
        yield Dashboard(org, server, client)


@contextmanager
def at_work(home, model=None):
    """Served while its scheduler runs. On the real clock, because a test's clock would never let it rest."""
    with Org.open(home.root, model=model or obliging()) as org, running(org), served(org) as dashboard:
        yield dashboard
