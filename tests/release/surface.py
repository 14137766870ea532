"""Lists Quorum's public names, one to a line, so that two versions can be compared.

To pin a new release: `python -m tests.release.surface > tests/release/VERSION.txt`.
"""

import ast
import dataclasses
import importlib
import inspect
import re
import tempfile
from pathlib import Path
from unittest.mock import patch

import click

import quorum
from quorum import Org, testing
from quorum.cli import quorum as command_line
from quorum.models.contract import Model, Usage
from quorum.search import Hit
from quorum.store import Event
from quorum.testing import answers, calls, says
from quorum.web import Server
from quorum.web.app import create_app
from scripts import command_reference
from tests.orgs import Home, obliging

MODULES = ("quorum", "quorum.testing", "quorum.web")
OPTIONAL_TOOLS = (
    "shell charge pull_logs pull_errors web_search web_fetch "
    "remember_context retrieve_context promote_context forget_context remember_knowledge search_knowledge read_concept"
)
EVENT_NOUNS = (
    "agent branch budget chain chat config context file goal history job knowledge mcp meeting memory message mission "
    "model notify org payment persona private project request result review search secret server sessions skill task "
    "token tool trigger watcher web work"
)
NOT_EVENTS = (".html", ".yaml", ".yml", ".json", ".md", ".git", ".lock", ".sqlite", ".safetensors", "_usd")


def public_names(folder):
    home = Home(Path(folder) / "org")
    model = live_in(home)
    with home.open() as org:
        names = [*exports(), *classes(org), *results(org), *commands(), *tools(home), *routes(org)]
        names += event_types(org)
    names += (f"purpose {request.purpose}" for request in model.requests)
    return sorted(set(names))


def live_in(home):
    """Give the org one of everything that its handles can list, in each way that it can end."""
    home.configure('[org]\nmission = "Sell bread."\n[work]\n[triggers.daily]\nevery = "1d"\ntask = "Look."')
    model = obliging(
        calls("write_file", path="workspace/docs/plan.md", content="# Plan"),
        calls("request", kind="question", text="Blue?"),
        calls("request", kind="question", text="Red?"),
        calls("request", kind="question", text="Green?"),
        says("Asked."),
        persona_study=answers(style=["Brief"], priorities=[], knowledge=[], decisions=[]),
    )
    home.run(model)
    home.write("letters/ovens.md", "Keep the ovens hot.")
    home.write("workspace/knowledge/good.md", "---\nstatus: proposed\n---\nBake early.")
    home.write("workspace/knowledge/bad.md", "---\nstatus: proposed\n---\nBake late.")
    home.write("skills/baking/SKILL.md", "---\nname: baking\ndescription: How to bake.\n---\nSlowly.")
    with home.open(model) as org:
        blue, red, green = (request["id"] for request in org.requests.list())
        org.requests.approve(blue)
        org.requests.deny(red)
        org.requests.answer(green, "No.")
        org.run(until_idle=True)
        org.tasks.cancel(org.tasks.add("Never mind.")["id"])
        org.goals.cancel(org.goals.add("Never mind.")["id"])
        org.knowledge.approve("good")
        org.knowledge.reject("bad", "Too late.")
        org.agents.hire("temp", "Intern", documents=str(home.root / "letters"))
        org.agent("temp").train()
        org.agent("temp").pause()
        org.agent("temp").resume()
        org.agent("temp").retire()
        org.agent("ceo").chat("Hello.")
        for number in range(60):
            org.agent("ceo").memory.add(f"Batch {number} of the rye bread sold out before noon. " * 8)
        org.agent("ceo").memory.compact()
        org.tokens.create("laptop", "remember")
        org.secrets.set("KEY", "not-for-others")
    return model


def exports():
    for name in MODULES:
        module = importlib.import_module(name)
        for export in module.__all__:
            yield f"export {name}.{export}"
            if inspect.isfunction(value := getattr(module, export)):
                yield from parameters(f"{name}.{export}", value)
    yield from parameters("quorum.merging.main", importlib.import_module("quorum.merging").main)


def classes(org):
    """Each handle is named by the way a program reaches it, so that its class may be renamed."""
    agent = org.agent("ceo")
    handles = {f"org.{name}": value for name, value in vars(org).items() if name[0] != "_" and name != "root"}
    with agent.conversation() as chat:
        handles |= {"org": org, "agent": agent, "agent.memory": agent.memory, "chat": chat, "Server": Server(org)}
    handles |= {"Scripted": testing.Scripted(), "Clock": testing.Clock(), "Model": Model}
    for label, handle in handles.items():
        yield from members(label, handle)
    for kind in (Org, Server, testing.Scripted, testing.Clock, testing.PassingFault, testing.LastingFault):
        yield from parameters(kind.__name__, kind)
    for shape in (Event, Hit, Usage, testing.Request, testing.Reply):
        yield from parameters(shape.__name__, shape)
        yield from (f"attribute {shape.__name__}.{field.name}" for field in dataclasses.fields(shape))
        yield from members(shape.__name__, shape)


def members(label, handle):
    for name in dir(handle):
        if name[0] != "_" or name in ("__enter__", "__exit__"):
            yield f"attribute {label}.{name}"
            if inspect.isroutine(value := getattr(handle, name)):
                yield from parameters(f"{label}.{name}", value)


def parameters(label, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        name = f"{label}({parameter.name})"
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"parameter {name} takes any number"
            continue
        yield f"required {name}" if parameter.default is parameter.empty else f"default {name} {parameter.default!r}"
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"parameter {name} at {position}"
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"parameter {name} by name"


def results(org):
    """The keys of what the handles return."""
    agent = org.agent("ceo")
    found = {"status": org.status("1d"), "cost": org.cost(), "agent.show": agent.show(), "doctor": org.doctor()[0]}
    found |= {"memory.size": agent.memory.size(), "memory.inspect": agent.memory.inspect()}
    found |= {"audit.verify": org.audit.verify(), "requests.list": org.requests.list(closed_too=True)[0]}
    for name in "goals tasks meetings agents audit triggers skills tokens secrets knowledge docs".split():
        found[f"{name}.list"] = getattr(org, name).list()[0]
    for name in "goals tasks meetings requests knowledge docs".split():
        found[f"{name}.show"] = getattr(org, name).show(found[f"{name}.list"]["id"])
    return [f"key {label} {key}" for label, row in found.items() for key in row]


def commands():
    for context in command_reference.contexts(command_line):
        path = " ".join(["quorum", *context.command_path.split()[1:]])
        yield f"command {path}"
        for position, parameter in enumerate(context.command.params):
            if isinstance(parameter, click.Argument):
                spellings = [f"argument {position}"]
            else:
                spellings = parameter.opts + parameter.secondary_opts
            for spelling in spellings:
                yield f"flag {path} {spelling}"
                yield from (f"flag {path} {spelling} {choice}" for choice in getattr(parameter.type, "choices", ()))
            if parameter.required:
                yield f"required {path}({spellings[0]})"


def tools(home):
    """The tools as a model is offered them: in a task with every grant, and in a meeting with a repository."""

    class Claude(testing.Scripted):
        def __init__(self, *_, **__):
            super().__init__(otherwise=says("Done."))
            offered.append(self)

    offered = []
    home = Home(home.root.with_name("tools"))
    home.configure('[model]\nprovider = "anthropic"\nkey = "KEY"\n[projects.app]\nrepo = "."')
    home.write("skills/baking/SKILL.md", "---\nname: baking\ndescription: How to bake.\n---\nSlowly.")
    home.write("agents/ceo/agent.yaml", f"role: Chief\nprojects: [app]\ntools: {OPTIONAL_TOOLS.split()}")
    with patch("quorum.models.claude.ClaudeModel", Claude), Org.open(home.root) as org:
        org.secrets.set("KEY", "not-a-real-key")
        org.tell("ceo", "Hello.")
    with home.open(speakers := obliging()) as org:
        org.meet("Blue or red?", repo=home.root / "skills")
    for spec in (spec for model in (*offered, speakers) for request in model.requests for spec in request.tools):
        yield f"tool {spec.name}"
        yield from (f"required {spec.name}({name})" for name in spec.schema.get("required", ()))
        for name, shape in spec.schema.get("properties", {}).items():
            yield f"tool {spec.name}({name})"
            yield from (f"tool {spec.name}({name}) {choice}" for choice in shape.get("enum", ()))


def routes(org):
    for route in create_app(org).routes:
        yield from (f"route {method} {route.path}" for method in getattr(route, "methods", None) or ["ANY"])


def event_types(org):
    """Those that this org recorded, and those that the source spells out. A list of the types does not count."""
    yield from (f"event {type}" for type in org.trail.types())
    shaped = re.compile(rf"({'|'.join(EVENT_NOUNS.split())})\.[a-z_]+")
    for path in Path(quorum.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())) if path.name != "event_types.py" else ():
            text = str(node.value) if isinstance(node, ast.Constant) else ""
            if shaped.fullmatch(text) and not text.endswith(NOT_EVENTS):
                yield f"event {text}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(*public_names(folder), sep="\n")
