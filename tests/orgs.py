"""Small orgs on real files and real git, and a scripted model that plays along with whatever it is asked."""

import subprocess
from pathlib import Path

from click.testing import CliRunner

from quorum import Org
from quorum.cli import quorum
from quorum.testing import Clock, Scripted, answers, says

TEAM = {"ceo": "role: Chief executive\n", "cto": "role: Chief engineer\nreports_to: ceo\n"}


def first_choice(request):
    return answers(choice=request.schema["properties"]["choice"]["enum"][0], reason=f"{request.agent} likes it.")


def obliging(*steps, **purposes):
    """`steps` script the task turns. Every other purpose gets a plain, valid reply unless it is given."""
    usual = {
        "otherwise": says("Done."),
        "plan": answers(tasks=[{"agent": "cto", "text": "Write the plan.", "after": []}]),
        "review": answers(verdict="accept", feedback="Fine."),
        "speech": lambda request: says(f"Position: {request.agent} wants the blue one.\nIt is cheaper."),
        "options": answers(options=["Blue", "Red"]),
        "ballot": first_choice,
        "minutes": answers(rationale="Blue is cheaper.", open_questions=[], action_items=[]),
        "extraction": answers(claims=["Blue is cheaper"], counter_arguments=["Red is faster"], still_open=[]),
        "summary": says("- Earlier things happened."),
    }
    return Scripted(*steps, **usual | purposes)


def as_the_local_model(model, monkeypatch):
    """Put a scripted model behind the `local` provider, which an org with no key and no given model runs on."""
    model.context = 8192
    monkeypatch.setattr("quorum.models.local.LocalModel", lambda *_, **__: model)
    return model


class Home:
    """An org's folder. `run` opens the org afresh each time, so every run is also a restart."""

    def __init__(self, root: Path):
        self.root, self.clock = root, Clock()
        self.configure()
        for id, definition in TEAM.items():
            self.write(f"agents/{id}/agent.yaml", definition)

    def configure(self, toml=""):
        """Set quorum.toml. Review is off unless `toml` has a [work] table of its own."""
        usual = {"[org]": 'name = "Acme"\nlead = "ceo"', "[work]": "review = false"}
        tables = "".join(f"{name}\n{keys}\n" for name, keys in usual.items() if name not in toml)
        self.write("quorum.toml", f"format = 1\n{tables}{toml}\n")

    def open(self, model=None):
        return Org.open(self.root, model=model or obliging(), clock=self.clock)

    def run(self, model=None, **options):
        model = model or obliging()
        with self.open(model) as org:
            org.run(**options or {"until_idle": True})
        return model

    def task(self, text="Do the thing.", agent="cto", **options):
        self.clock.advance(milliseconds=1)  # so that tasks keep the order they were added in
        with self.open() as org:
            return org.tasks.add(text, agent, **options)["id"]

    def show(self, task):
        with self.open() as org:
            return org.tasks.show(task)

    def events(self, type=""):
        with self.open() as org:
            return org.audit.list(type=type)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def read(self, name):
        return (self.root / name).read_text()

    def git(self, *arguments):
        return subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True, text=True).stdout

    def cli(self, *arguments, input=None):
        """Run a command in this process. A traceback fails the test."""
        return CliRunner().invoke(quorum, ["-C", str(self.root), *arguments], input=input, catch_exceptions=False)
