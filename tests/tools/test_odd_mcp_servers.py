"""One odd tool never costs an agent its other tools or its task."""

import json
import socket
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import uvicorn

from quorum import Org
from quorum.testing import calls, says
from tests import standins
from tests.orgs import obliging
from tests.standins.shop_mcp_server import shop
from tests.work.scenes import requests

STANDINS = Path(standins.__file__).parent
TEXT = {"type": "string"}
SHOP = (
    f"[mcp.shop]\ncommand = {json.dumps(sys.executable)}\nargs = [{json.dumps(str(STANDINS / 'shop_mcp_server.py'))}]"
)


def tool(name, **schema):
    return {"name": name, "inputSchema": {"type": "object", **schema}}


CALLS = tool("calls", properties={"StartTime<": TEXT, "StartTime>": TEXT}, required=["StartTime<"])


def raw_server(home, tools, name="raw"):
    """The settings of a server that lists `tools`."""
    listing = home.root.parent / f"{name}.json"
    listing.write_text(json.dumps(tools))
    arguments = [str(STANDINS / "raw_mcp_server.py"), str(listing)]
    return f"[mcp.{name}]\ncommand = {json.dumps(sys.executable)}\nargs = {json.dumps(arguments)}\n"


def grant(home, toml, tools="[mcp__raw]"):
    home.configure(toml)
    home.write("agents/cto/agent.yaml", f"role: Engineer\ntools: {tools}")


def results_in(request):
    return [result for message in request.messages for result in message.results]


def work(home, *steps):
    home.task()
    return results_in(home.run(obliging(*steps, says("Done."))).requests[-1])


def inner(result):
    """A result's text, without the mark that says where it is from."""
    return "\n".join(result.text.split("\n")[1:-1])


def schemas(request):
    return {spec.name: spec.schema for spec in request.tools if spec.name.startswith("mcp__")}


def warnings(home, model=None):
    with home.open(model) as org:
        return [row["text"] for row in org.doctor() if row["id"] == "tools"]


@contextmanager
def claude(home, toml, script):
    with standins.AnthropicStandIn(script) as server:
        home.configure(f'{toml}[model]\nprovider = "anthropic"\nbase_url = "{server.url}"')
        home.cli("secret", "set", "ANTHROPIC_API_KEY", input=server.key)
        yield server


def run(home):
    with Org.open(home.root, clock=home.clock) as org:
        org.run(until_idle=True)


def test_renamed_arguments_reach_the_operator_and_the_server_by_their_real_names(home):
    def script(body):
        if len(body["messages"]) > 1:
            return "Done."
        (schema,) = (each["input_schema"] for each in body["tools"] if each["name"] == "mcp__raw__calls")
        (before,) = schema["required"]
        assert "StartTime<" in schema["properties"][before]["description"]
        return standins.calls("mcp__raw__calls", **{before: "noon"})

    grant(home, "", "{mcp__raw: ask}")
    with claude(home, raw_server(home, [CALLS]), script) as server:
        task = home.task()
        run(home)
        (request,) = requests(home)
        assert json.loads(request["arguments"]) == {"StartTime<": "noon"}
        home.cli("requests", "approve", request["id"])
        run(home)
    assert '{"StartTime<": "noon"}' in server.requests[-1]["messages"][-1]["content"][0]["content"]
    assert home.events("tool.called")[0]["data"]["arguments"] == {"StartTime<": "noon"}
    assert home.show(task)["status"] == "done"
    assert not server.rejections
    assert not (home.root / ".quorum/sessions/closed").exists()


def test_a_bad_tool_costs_only_itself_and_is_reported_once(home):
    usable = [
        {"name": "bare", "inputSchema": {}, "description": None, "annotations": "none", "outputSchema": {"type": 3}},
        tool("either", oneOf=[{"properties": {"id": TEXT}}, {"properties": {"$filter": TEXT}}]),
        tool("go", properties=None, required=None),
        tool("pair", properties={"at": {"type": "array", "items": [TEXT, TEXT]}}),
    ]
    bad = [tool("typo", properties={"a": {"type": "strng"}}), {"name": "schemaless"}, {"inputSchema": {}}, "text"]
    grant(home, "")
    with claude(home, raw_server(home, bad + usable), lambda body: "Done.") as server:
        for _ in range(2):
            home.task()
            run(home)
        offered = [each["name"] for each in server.requests[-1]["tools"] if "mcp" in each["name"]]
    assert offered == [f"mcp__raw__{each['name']}" for each in usable]
    assert len(home.events("task.done")) == 2
    said = [event["data"]["text"] for event in home.events("tool.skipped")]
    assert sorted(said) == sorted(warnings(home))
    assert len(said) == 3
    assert any("mcp__raw__typo: its schema is not valid JSON Schema at properties/a/type" in text for text in said)


def test_a_session_and_a_cache_that_hold_an_unchecked_schema_are_mended(home):
    grant(home, raw_server(home, [CALLS]))
    task = home.task()
    home.run(obliging(calls("request", kind="question", text="When?")))
    session = home.root / f".quorum/sessions/{task}.jsonl"
    first, *rest = session.read_text().splitlines(keepends=True)
    opening = json.loads(first)
    del opening["schemas"]
    opening["tools"][-1]["schema"] = CALLS["inputSchema"]
    session.write_text("".join([json.dumps(opening) + "\n", *rest]))
    home.cli("requests", "answer", requests(home)[0]["id"], "At noon.")
    assert "StartTime<" not in schemas(home.run().requests[-1])["mcp__raw__calls"]["properties"]

    (cache,) = home.root.glob(".quorum/**/mcp/raw-*.json")
    cache.write_text(json.dumps([{"name": "typo", "description": "", "schema": {"type": "strng"}}]))
    assert "without mcp__raw__typo" in warnings(home)[0]


@pytest.mark.parametrize("code", [-32603, -32000, -32001, 42])
def test_an_error_from_a_call_leaves_the_server_running(home, code):
    grant(home, raw_server(home, [tool("any")]))
    error = {"code": code, "message": "No such row", "data": {"row": 4}}
    plain = calls("mcp__raw__any")
    before, failed, after = work(home, plain, calls("mcp__raw__any", reply={"error": error}), plain)
    assert failed.failed
    assert inner(failed) == f'No such row (error {code}) {{"row": 4}}'
    assert inner(before) == inner(after)


def test_no_part_of_an_odd_result_is_lost(home):
    counts = tool("any") | {"outputSchema": {"type": "object", "required": ["count"]}}
    grant(home, raw_server(home, [counts]))
    found = {"type": "text", "text": "Found one."}
    expected = {
        'Found one.\n{"rows": [4]}': {"content": [found], "structuredContent": {"rows": [4]}},
        '{ "a":1, "b":2 }': {"content": [found | {"text": '{ "a":1, "b":2 }'}], "structuredContent": {"b": 2, "a": 1}},
        "[1, 2]": {"structuredContent": [1, 2]},
        "Found one.\n[video, not shown]": {"content": [found, {"type": "video"}]},
        "Found one.": {"content": "Found one.", "isError": None},
    }
    results = work(home, *(calls("mcp__raw__any", reply={"result": result}) for result in expected.values()))
    assert [inner(result) for result in results] == list(expected)
    assert not any(result.failed for result in results)


def test_a_changed_list_reaches_the_next_step(home):
    grant(home, raw_server(home, [tool("any"), tool("old")]))
    renamed = [tool("any"), tool("new")]
    reshaped = [tool("any"), tool("new", properties={"id": TEXT})]
    home.task()
    steps = [calls("mcp__raw__any", relist=tools) for tools in (renamed, reshaped, reshaped, None)]
    _, second, third, _, last = home.run(obliging(*steps, says("Done."))).asked("task")
    assert list(schemas(second)) == ["mcp__raw__any", "mcp__raw__new"]
    assert schemas(third)["mcp__raw__new"]["properties"] == {"id": TEXT}
    assert len(home.events("mcp.changed")) == 2
    assert schemas(last) == schemas(third)
    assert "The catalogue is offline" in home.events("mcp.failed")[0]["data"]["text"]


def test_an_agent_with_more_tools_than_its_model_takes_keeps_the_most_wanted(home):
    large = raw_server(home, [tool(f"t{number:03}") for number in range(203)])
    small = raw_server(home, [tool("a"), tool("b")], "small")
    grant(home, large + small, "[mcp__raw, mcp__raw__t199, mcp__small]")
    home.task()
    everything = {spec.name for spec in home.run().requests[-1].tools}
    for _ in range(2):
        home.task()
        model = obliging()
        model.most_tools = 128
        offered = {spec.name for spec in home.run(model).requests[-1].tools}
    assert len(offered) == 128
    assert {"mcp__raw__t199", "mcp__small__a", "mcp__small__b"} < offered
    assert all(name.startswith("mcp__raw__") for name in everything - offered)
    unlisted, excess = (event["data"] for event in home.events("tool.skipped"))
    assert "mcp__raw__t201 and 1 more: Quorum uses only the first 200" in unlisted["text"]
    assert excess["tools"] == sorted(everything - offered)
    assert "at most 128 tools. In agents/cto/agent.yaml" in excess["text"]
    assert warnings(home, model) == [unlisted["text"], excess["text"]]


class Gateway:
    """Stands before an HTTP server, and answers a request that holds a key of `refusals` with that status."""

    def __init__(self, app):
        self.app = app
        self.refusals = {}

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        waiting = [await receive()]
        while waiting[-1].get("more_body"):
            waiting.append(await receive())
        body = b"".join(message.get("body", b"") for message in waiting).decode()
        for words, status in self.refusals.items():
            if words in body:
                await send({"type": "http.response.start", "status": status})
                return await send({"type": "http.response.body"})

        async def replay():
            return waiting.pop(0) if waiting else await receive()

        return await self.app(scope, replay, send)


@pytest.fixture
def gateway(home):
    gateway = Gateway(shop().streamable_http_app())
    http = uvicorn.Server(uvicorn.Config(gateway, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=http.run, args=([listener],))
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        grant(home, f'[mcp.shop]\nurl = "{url}"\nheaders.Authorization = "Bearer secret:SHOP_KEY"', "[mcp__shop]")
        home.cli("secret", "set", "SHOP_KEY", input="a-dummy-token")
        yield gateway
        http.should_exit = True
        thread.join()


@pytest.fixture(params=["stdio", "http"])
def official_server(home, request):
    if request.param == "http":
        request.getfixturevalue("gateway")
    else:
        grant(home, SHOP, "[mcp__shop]")


def test_the_official_servers_results_are_given_once_and_its_errors_keep_the_connection(home, official_server):
    steps = [calls(f"mcp__shop__{name}") for name in ("order", "breads", "fail", "pid")]
    order, breads, failed, pid, stock = work(home, *steps, calls("mcp__shop__stock", region="north"))
    assert json.loads(inner(order)) == {"id": 7, "state": "shipped"}
    assert inner(breads) == "rye\nspelt"
    assert failed.failed and "The till is jammed" in failed.text
    assert inner(pid).isdigit()
    assert inner(stock) == "12 in north"
    assert len(home.events("mcp.connected")) == 1


def test_the_official_servers_new_tool_is_offered(home, official_server):
    def step(request):
        """The notice travels apart from the result, so it may come a step later."""
        if any("Refunded." in result.text for result in results_in(request)):
            return says("Done.")
        return calls("mcp__shop__refund" if "mcp__shop__refund" in schemas(request) else "mcp__shop__pid")

    task = home.task()
    home.run(obliging(calls("mcp__shop__sign_in"), otherwise=step))
    assert home.show(task)["status"] == "done"
    assert len(home.events("mcp.changed")) == 1


@pytest.mark.parametrize(("words", "status"), [("", 401), ("tools/list", 403)])
def test_a_refused_token_is_named_with_its_remedy(home, gateway, words, status):
    gateway.refusals[words] = status
    (result,) = work(home, calls("mcp__shop"))
    for text in (result.text, home.events("mcp.failed")[0]["data"]["text"]):
        assert f"it answered {status}" in text
        assert "quorum secret set SHOP_KEY" in text


def test_an_http_error_from_one_call_leaves_the_other_tools(home, gateway):
    gateway.refusals = {'"order"': 403, '"breads"': 504}
    refused, late, fine = work(home, *(calls(f"mcp__shop__{name}") for name in ("order", "breads", "pid")))
    assert "403 Forbidden" in refused.text and "taken effect" not in refused.text
    assert "HTTP 504" in late.text and "may have taken effect" in late.text
    assert not fine.failed
    assert [len(home.events(type)) for type in ("mcp.connected", "mcp.failed")] == [1, 1]


@pytest.mark.parametrize("status", [400, 404])
def test_a_session_that_the_server_has_forgotten_is_replaced(home, gateway, status):
    gateway.refusals = {"server/discover": 400, '"order"': status}  # without discovery, the SDK falls back on sessions
    lost, fine = work(home, calls("mcp__shop__order"), calls("mcp__shop__pid"))
    assert "The next one reconnects" in lost.text
    assert not fine.failed
    assert len(home.events("mcp.connected")) == 2


def test_a_denied_tool_stays_denied_when_the_server_adds_one_that_is_spelt_alike(home):
    grant(
        home,
        raw_server(home, [tool("delete"), tool("Delete"), tool("echo")]),
        "{mcp__raw: allow, mcp__raw__delete: deny}",
    )
    home.task()
    offered = [spec.name for spec in home.run().requests[0].tools]
    assert [name for name in offered if name.startswith("mcp__")] == ["mcp__raw__echo"]
