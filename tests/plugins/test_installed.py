"""Tools and providers that installed packages register."""

import sys

import pytest

from quorum import Org
from quorum.testing import calls
from tests.orgs import obliging

SHOP = '''
from tests.orgs import obliging
from quorum.testing import calls

def order_status(order: str) -> str:
    """Say where an order is."""
    return "It has shipped."

def undocumented(order: str): ...

def house(settings):
    return obliging(calls("order_status", order="A"))
'''
BROKEN = "import a_package_that_is_missing"


def findings(home):
    with Org.open(home.root) as org:
        return [(row["level"], row["text"]) for row in org.doctor() if row["id"] == "plugins"]


def test_commands_use_an_installed_tool_and_provider(home, install):
    install("acme-shop", SHOP, tools=["order_status"], providers=["house"])
    home.configure('[model]\nprovider = "house"')
    home.write("agents/cto/agent.yaml", "role: Engineer\ntools: [order_status]")
    assert home.cli("tell", "cto", "Where is A?").stdout.strip() == "Done."
    assert [event["data"]["failed"] for event in home.events("tool.called")] == [False]
    assert findings(home) == [
        ("ok", "The tool order_status, from the package acme-shop, is granted to cto."),
        ("ok", "The provider house, from the package acme-shop, loads."),
    ]


def test_code_is_imported_only_when_it_is_needed_and_never_from_the_orgs_folder(home, install, monkeypatch):
    install("acme-shop", SHOP, tools=["order_status"], providers=["house"])
    home.write("local_tools.py", SHOP)
    home.write("local_tools-1.0.dist-info/METADATA", "Name: local-tools\nVersion: 1.0")
    home.write("local_tools-1.0.dist-info/entry_points.txt", "[quorum.tools]\nlocal = local_tools:order_status")
    home.write("agents/cto/agent.yaml", "role: Engineer\ntools: [local]")
    monkeypatch.chdir(home.root)
    monkeypatch.syspath_prepend(home.root)  # as `python -m quorum` does, when it is run in the org
    home.task()
    assert "local" not in [spec.name for spec in home.run().requests[0].tools]
    assert not {"acme_shop", "local_tools"} & sys.modules.keys()


@pytest.mark.parametrize(
    ("code", "name", "cause"),
    [
        (BROKEN, "order_status", "failed to load (ModuleNotFoundError: No module named 'a_package_that_is_missing')"),
        ("raise SystemExit(2)", "order_status", "failed to load (SystemExit: 2)"),
        ("def (", "order_status", "failed to load (SyntaxError"),
        (SHOP, "absent", "failed to load (AttributeError"),
        (SHOP, "undocumented", "cannot be used: it has no docstring"),
    ],
    ids=["import", "exit", "syntax", "attribute", "docstring"],
)
def test_a_tool_that_fails_to_load_stops_only_the_agents_that_are_granted_it(home, install, code, name, cause):
    install("acme-shop", code, tools=[name])
    assert [level for level, _ in findings(home)] == ["warning"]
    home.write("agents/cto/agent.yaml", f"role: Engineer\ntools: [{name}]")
    stopped, other = home.task(), home.task(agent="ceo")
    home.run()
    assert (home.show(stopped)["status"], home.show(other)["status"]) == ("blocked", "done")
    assert f"The tool {name}, from the package acme-shop, {cause}" in home.show(stopped)["reason"]
    ((level, text),) = findings(home)
    assert level == "problem" and cause in text and text.endswith("wait: cto.")
    home.write("agents/cto/agent.yaml", "role: Engineer")
    home.run()
    assert home.show(stopped)["status"] == "done"


def test_a_provider_that_fails_to_load_stops_only_the_agents_that_run_on_it(home, install):
    install("acme-models", BROKEN, providers=["house"])
    home.configure('[work]\n[model]\nprovider = "mine"\n[models.house]\nprovider = "house"')
    home.write("agents/ceo/agent.yaml", "role: Chief\nmodel: house")
    home.write("agents/cfo/agent.yaml", "role: Accountant")
    stopped, other = home.task(agent="ceo"), home.task()
    with Org.open(home.root, providers={"mine": lambda settings: obliging()}) as org:
        org.run(until_idle=True)
        meeting = org.meet("Blue or red?")
        problems = [row["text"] for row in org.doctor() if row["level"] == "problem"]
        assert not org.status()["paused"]
    assert "The provider house, from the package acme-models, failed to load" in home.show(stopped)["reason"]
    assert (home.show(other)["status"], home.show(other)["reviewer"]) == ("done", "cfo")
    assert (meeting["decision"], set(meeting["votes"])) == ("Blue", {"cfo", "cto"})
    assert [text.endswith("wait: ceo.") for text in problems] == [True]


def test_two_packages_cannot_share_a_name_and_a_given_tool_wins_over_both(home, install):
    install("acme-shop", SHOP, tools=["order_status"])
    install("other-shop", SHOP, tools=["order_status"])
    home.write("agents/cto/agent.yaml", "role: Engineer\ntools: [order_status]")
    assert "The packages acme-shop and other-shop each have a tool called order_status" in findings(home)[0][1]

    def order_status() -> str:
        """Say where the order is."""
        return "It is here."

    with Org.open(home.root, model=(model := obliging(calls("order_status"))), tools=[order_status]) as org:
        org.tell("cto", "Where is it?")
    assert "It is here." in model.requests[-1].messages[-1].results[0].text


def test_a_package_cannot_replace_what_is_built_in(home, install):
    install("acme-shop", BROKEN, tools=["write_file"], providers=["anthropic"])
    home.configure('[model]\nprovider = "anthropic"')
    home.write("agents/cto/agent.yaml", "role: Engineer\ntools: [write_file]")
    assert [(level, "Quorum's own" in text) for level, text in findings(home)] == [("warning", True)] * 2
    with Org.open(home.root) as org:
        assert org.status()["model"]["name"].startswith("claude-")
    home.task()
    home.run(obliging(calls("write_file", path="workspace/docs/a.md", content="Mine.")))
    assert home.read("workspace/docs/a.md") == "Mine."
