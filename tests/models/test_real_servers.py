"""An org on servers that others wrote. The model is weak, so these tests check the protocol and not the answers."""

import json
import re

import pytest

from tests.models.real_servers import llama_cpp, ollama, weights  # noqa: F401 (fixtures)

pytestmark = pytest.mark.real_model

# With one tool the prompt is short, and reading the prompt is most of the time.
CLERK = """\
role: Clerk
reports_to: ceo
tools: {list_files: allow, remember: deny, recall: deny, read_file: deny, write_file: deny}
"""
ROUTES = {
    "llama.cpp as openai": ("llama_cpp", "openai", "/v1"),
    "llama.cpp as anthropic": ("llama_cpp", "anthropic", ""),
    "ollama as openai": ("ollama", "openai", "/v1"),
    "ollama": ("ollama", "ollama", "/v1"),
}


@pytest.fixture
def connect(home, request):
    """Points the org at a server. `changes` replace the right name, key or context."""

    def connect(route, **changes):
        fixture, provider, path = ROUTES[route]
        server = request.getfixturevalue(fixture)
        chosen = {"name": server.model, "key": server.key, "context": server.context} | changes
        home.write("agents/cto/agent.yaml", CLERK)
        home.configure(
            f'[model]\nprovider = "{provider}"\nname = "{chosen["name"]}"\nbase_url = "{server.url}{path}"\n'
            f'key = "SERVER_KEY"\ncontext = {chosen["context"]}\nmax_tokens = 64\n'
        )
        assert home.cli("secret", "set", "SERVER_KEY", input=chosen["key"]).exit_code == 0

    return connect


@pytest.mark.parametrize("route", ROUTES)
def test_a_task_calls_a_tool_and_ends_with_its_usage_booked(home, connect, route):
    connect(route)
    task = home.task("List the files.")
    run = home.cli("run", "--until-idle")
    assert run.exit_code == 0, run.output
    assert [event["data"]["tool"] for event in home.events("tool.called")] == ["list_files"]
    first, follow_up = (event["data"] for event in home.events("model.called"))
    assert (first["stop"], follow_up["stop"]) == ("tools", "end")
    assert all(100 < prompt_tokens(call) < 1000 for call in (first, follow_up))
    assert first["output_tokens"] > follow_up["output_tokens"] > 0
    assert home.show(task)["status"] == "done"


# llama.cpp takes any model name, and Ollama any key.
@pytest.mark.parametrize(
    ("route", "mistake", "cause"),
    [
        ("llama.cpp as openai", {"key": "wrong-dummy-key"}, "Invalid API Key"),
        ("llama.cpp as anthropic", {"key": "wrong-dummy-key"}, "Invalid API Key"),
        ("ollama as openai", {"name": "absent"}, "absent"),
        ("ollama", {"name": "absent"}, "absent"),
    ],
)
def test_a_wrong_key_or_name_pauses_the_org_and_fails_no_task(home, connect, route, mistake, cause):
    connect(route, **mistake)
    task = home.task("List the files.")
    assert home.cli("run", "--until-idle").exit_code != 0
    assert cause in json.loads(home.cli("status", "--json").stdout)["paused"]["reason"]
    assert home.show(task)["status"] == "doing"


def test_doctor_passes_a_server_that_is_as_configured(home, connect):
    connect("ollama")
    doctor = home.cli("doctor", "--models")
    assert doctor.exit_code == 0, doctor.output
    assert all(check in doctor.output for check in ("tool call", "structured reply", "4,096")), doctor.output


@pytest.mark.parametrize("route", ["llama.cpp as openai", "ollama as openai", "ollama"])
def test_doctor_finds_a_context_smaller_than_configured(home, connect, route):
    """llama.cpp refuses a prompt that is too long. Ollama shortens it and says nothing."""
    connect(route, context=32_768)
    doctor = home.cli("doctor", "--models")
    assert doctor.exit_code == 1, doctor.output
    assert re.search(r"context.*4,?096|4,?096.*context", doctor.output, re.IGNORECASE), doctor.output


def prompt_tokens(call):
    return call["input_tokens"] + call["cache_read_tokens"] + call["cache_write_tokens"]
