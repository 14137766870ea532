"""Faults that are particular to one provider or one kind of server."""

import itertools
import json
import subprocess
import sys
import threading

import pytest

from quorum import Org, QuorumError
from quorum.models.contract import PassingFault
from tests.models.brought import CLAUDE, EVERY, GPT, OLLAMA, OWN_SERVER, Brought, assert_paused_without_harm, run
from tests.standins import THOUGHT, Answer, Call, Fault, MistralStandIn, Verbatim, calls
from tests.standins.asking import ask, model_for

LONG_TASK = "Count the rye loaves. " * 700


def test_a_key_that_is_tied_to_no_workspace_pauses_the_org_and_a_header_mends_it(home):
    task = home.task()
    with CLAUDE.serve(["Done."], workspace="wrkspc_123456") as server:
        CLAUDE.set_up(home, server)
        assert_paused_without_harm(home, task, "headers = { anthropic-workspace-id =")
        CLAUDE.set_up(home, server, 'headers = { anthropic-workspace-id = "secret:WORKSPACE" }')
        home.cli("resume")
        with pytest.raises(QuorumError, match="quorum secret set WORKSPACE"):
            run(home)
        home.cli("secret", "set", "WORKSPACE", input="wrkspc_123456")
        run(home)
    assert home.show(task)["result"] == "Done."


def test_an_alias_on_another_server_is_not_sent_the_default_models_headers(home):
    home.task()
    home.write("agents/cto/agent.yaml", "role: Engineer\nmodel: other")
    with CLAUDE.serve() as usual, CLAUDE.serve(["Done."]) as other:
        CLAUDE.set_up(home, usual, f'headers = {{ x-gate = "open" }}\n[models.other]\nbase_url = "{other.url}"')
        run(home)
    assert "x-gate" not in other.headers[0]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ('headers = { "x y" = "a" }', "not a header's name"),
        ('headers = { x = "a\\nb" }', "line break"),
        ('fallback = "spair"\n[models.spare]', "did you mean 'spare'"),
        ("timeout = 0", "timeout"),
        ('provider = "gogle"', "did you mean 'google'"),
    ],
)
def test_a_bad_model_setting_is_named_with_its_line(home, setting, words):
    home.configure(f"[model]\n{setting}")
    with pytest.raises(QuorumError, match=words) as caught:
        Org.open(home.root)
    assert "quorum.toml" in str(caught.value)


@pytest.mark.parametrize(
    ("table", "remedy"),
    [
        ('provider = "google"\nname = "gemini-3.8-flash"', "quorum secret set GOOGLE_API_KEY"),
        ('provider = "deepseek"', 'such as name = "deepseek-'),
    ],
)
def test_a_missing_key_or_name_is_said_before_any_call(home, table, remedy):
    home.configure(f"[model]\n{table}")
    assert remedy in home.cli("run", "--until-idle").stderr
    assert remedy in home.cli("doctor").stdout


def test_bedrock_without_credentials_pauses_the_org(home):
    task = home.task()
    with EVERY["bedrock"].serve() as server:
        home.configure(EVERY["bedrock"].table(server, key=""))
        assert_paused_without_harm(home, task, "no valid credentials")
    assert server.requests == []


def test_bedrock_signs_with_the_credentials_in_the_environment(home, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    task = home.task()
    with EVERY["bedrock"].serve(["Done."]) as server:
        home.configure(EVERY["bedrock"].table(server, key=""))
        run(home)
    assert home.show(task)["result"] == "Done."
    assert server.headers[0]["authorization"].startswith("AWS4-HMAC-SHA256")


@pytest.mark.parametrize(
    "said",
    [
        "max_tokens: 8000 > 4096, which is the maximum allowed number of output tokens",
        "max_tokens is too large: 8000. This model supports at most 4096 completion tokens.",
        "The maximum tokens you requested exceeds the model limit of 2048.",
    ],
)
def test_a_reply_limit_that_the_model_refuses_pauses_the_org(home, said):
    task = home.task()
    with CLAUDE.serve([Fault(400, said)]) as server:
        CLAUDE.set_up(home, server)
        assert_paused_without_harm(home, task, "Set max_tokens")


def test_a_context_that_is_set_too_high_pauses_the_org_once_a_fresh_session_is_refused_too(home):
    task = home.task()
    with OWN_SERVER.serve(context=500) as server:
        OWN_SERVER.set_up(home, server)
        assert_paused_without_harm(home, task, "Set `context`")


@pytest.mark.parametrize("provider", ["ollama", "openai"])
def test_a_prompt_that_ollama_shortened_pauses_the_org_and_its_reply_is_not_used(home, provider):
    task = home.task(LONG_TASK)
    brought = Brought(OLLAMA.standin, provider, OLLAMA.name)
    with brought.serve(["I see no task.", "Done."], context=4096) as server:
        brought.set_up(home, server, context=32_768)
        assert_paused_without_harm(home, task, "OLLAMA_CONTEXT_LENGTH=32768")
        server.context = 32_768
        home.cli("resume")
        run(home)
    assert (home.show(task)["result"], server.shortened) == ("Done.", 1)


def test_ollama_as_it_is_installed_does_a_task_for_free_and_drops_nothing(home):
    task = home.task()
    with OLLAMA.serve([calls("list_files"), "Done."], context=4096) as server:
        model = f'[model]\nprovider = "ollama"\nname = "qwen3:8b"\nbase_url = "{server.root}"\n'
        home.configure(f"{model}[budget]\ndaily_usd = 1")
        run(home)
    assert (home.show(task)["result"], server.shortened) == ("Done.", 0)


@pytest.mark.parametrize("form", ["tags", "closing tag", "reasoning_content", "reasoning", "parts"])
def test_an_open_models_thinking_stays_out_of_results_and_speeches(home, form):
    task = home.task()
    with OWN_SERVER.serve(lambda body: Answer("Position: Rye.\nIt sells.", thinking=300), thinking=form) as server:
        OWN_SERVER.set_up(home, server)
        run(home)
        home.cli("meet", "Rye or wheat?", "--heuristic-memory")
    assert home.show(task)["result"] == "Position: Rye.\nIt sells."
    assert {"speech", "task"} <= {event["data"]["purpose"] for event in home.events("model.called")}
    assert THOUGHT not in home.git("log", "-p")


def test_a_server_that_refuses_a_form_of_request_is_asked_in_another(home):
    task = home.task()
    mistral = Brought(MistralStandIn, "openai", "mistral-medium-latest")
    with mistral.serve([calls("list_files"), "Done."]) as server:
        mistral.set_up(home, server)
        run(home)
    assert home.show(task)["result"] == "Done."
    assert ["no stream_options" in event["data"]["text"] for event in home.events("model.failed")] == [True]


def test_an_effort_that_the_model_lacks_is_left_out_and_the_log_says_so(home):
    task = home.task()
    with OLLAMA.serve(["Done."], capabilities=("tools",)) as server:
        OLLAMA.set_up(home, server, effort="high")
        run(home)
    assert home.show(task)["result"] == "Done."
    assert "does not take this effort" in home.events("model.failed")[0]["data"]["text"]


def test_a_gateway_without_the_responses_api_gets_chat_completions():
    with OWN_SERVER.serve(["Hi."]) as server:
        model = model_for(server, name=GPT.name)
        with pytest.raises(PassingFault, match="no Responses API"):
            ask(model)
        assert ask(model).text == "Hi."


def test_openai_gets_the_responses_api_and_is_asked_to_keep_nothing():
    with GPT.serve(["Hi."]) as server:
        ask(GPT.model(server))
    assert (server.paths, server.requests[0]["store"]) == (["/v1/responses"], False)


@pytest.mark.parametrize(
    ("first", "second"), [*itertools.product(["anthropic"], EVERY), *itertools.product(EVERY, ["anthropic", "openai"])]
)
def test_a_session_goes_on_with_another_provider(home, first, second):
    task = home.task()
    with EVERY[first].serve([Answer(calls=(Call("list_files"),), thinking=100), Fault(401)]) as server:
        EVERY[first].set_up(home, server)
        with pytest.raises(QuorumError):
            run(home)
    home.cli("resume")
    with EVERY[second].serve(["Done."]) as server:
        EVERY[second].set_up(home, server)
        run(home)
    assert (home.show(task)["result"], home.events("context.truncated")) == ("Done.", [])
    sent = server.requests[-1]
    assert first == second or THOUGHT not in json.dumps(sent)
    assert "list_files" in json.dumps([sent.get(name) for name in ("messages", "input", "contents")])


@pytest.mark.parametrize(
    ("name", "offered"),
    [("claude-sonnet-5-6", True), ("anthropic/claude-sonnet-5-6", True), ("us.anthropic.claude-sonnet-5-6", False)],
)
def test_web_tools_are_not_offered_on_bedrock(home, name, offered):
    home.write("agents/cto/agent.yaml", "role: Engineer\ntools: {web_search: allow}")
    home.configure(f'[model]\nprovider = "anthropic"\nname = "{name}"')
    with Org.open(home.root) as org:
        assert ("web_search" in org.agent("cto").show()["tools"]) == offered


@pytest.mark.parametrize("provider", ["anthropic", "openai", "google", "bedrock", "ollama"])
def test_help_and_status_import_no_provider(home, provider):
    home.configure(f'[model]\nprovider = "{provider}"\nname = "any"')
    sdks = "anthropic openai pydantic_ai google.genai boto3 mistralai genai_prices httpx2".split()
    code = (
        "import sys; from quorum.cli import quorum\n"
        "for words in (['--help'], ['-C', sys.argv[1], 'status']): quorum(words, standalone_mode=False)\n"
        f"print(sorted(sys.modules.keys() & {sdks}))"
    )
    shown = subprocess.check_output([sys.executable, "-c", code, home.root], text=True)
    assert shown.splitlines()[-1] == "[]"


@pytest.mark.parametrize(
    "refusal",
    [
        "Invalid schema for function 'list_files': In context=('properties', 'max_tokens'), it has no type.",
        "tools.{position}.custom.input_schema: JSON schema is invalid.",
        "* GenerateContentRequest.tools[0].function_declarations[{position}].parameters: only allowed for STRING type",
    ],
)
def test_a_tool_that_the_provider_refuses_costs_only_that_tool(home, refusal):
    tasks = [home.task("One."), home.task("Two.")]

    def answer(body):
        names = [tool["name"] for tool in body["tools"]]
        return Fault(400, refusal.format(position=names.index("list_files"))) if "list_files" in names else "Done."

    with CLAUDE.serve(answer) as server:
        CLAUDE.set_up(home, server, "[work]\nreview = false\nconcurrency = 1")
        run(home)
    assert [home.show(task)["result"] for task in tasks] == ["Done.", "Done."]
    offered = [len(body["tools"]) for body in server.requests]
    assert offered == [offered[0], offered[0] - 1, offered[0] - 1]
    assert [event["data"]["tools"] for event in home.events("tool.skipped")] == [["list_files"]]


@pytest.mark.parametrize("brought", [CLAUDE, OWN_SERVER])
def test_headers_follow_no_redirect_to_another_server(brought):
    with brought.serve(["Hi."]) as other:
        other.key = None
        moved = Verbatim("", status=307, headers={"location": other.root + other.path})
        with brought.serve([moved]) as server:
            assert ask(brought.model(server, headers={"x-gate": "dummy-token"})).text == "Hi."
    assert ("x-gate" in server.headers[0], "x-gate" in other.headers[0]) == (True, False)


def test_a_bedrock_call_to_a_silent_server_ends_soon_after_its_deadline():
    release = threading.Event()
    with EVERY["bedrock"].serve(lambda body: str(release.wait())) as server:
        with pytest.raises(PassingFault):
            ask(EVERY["bedrock"].model(server, timeout=0.1))
        release.set()


def test_openais_commentary_is_not_part_of_its_answer():
    def message(id, phase, text):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        return {
            "type": "message",
            "id": id,
            "role": "assistant",
            "status": "completed",
            "phase": phase,
            "content": content,
        }

    output = [message("msg_1", "commentary", '{"ok": false}'), message("msg_2", "final_answer", '{"ok": true}')]
    whole = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": GPT.name,
        "status": "completed",
        "output": output,
    }
    with GPT.serve([Verbatim(json.dumps(whole), "application/json")]) as server:
        assert ask(GPT.model(server)).text == '{"ok": true}'
