"""The official client, over both transports."""

import asyncio
import os
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth

import quorum
from quorum.knowledge.operations import OPERATIONS


async def use_every_tool(client, org):
    async def call(tool, **arguments):
        result = await client.call_tool(tool, arguments)
        assert not result.is_error, result
        return result.structured_content

    tools = (await client.list_tools()).tools
    assert [tool.name for tool in tools] == list(OPERATIONS)
    assert not {key for tool in tools for key in tool.input_schema} & {"not", "anyOf", "oneOf", "allOf"}
    (item,) = (await call("remember_context", items=[{"statement": "Ship on Tuesdays, 周二."}]))["items"]
    id = (await call("promote_context", context_id=item["context_id"]))["concept_id"]
    assert (await call("remember_knowledge", statement="Never ship."))["status"] == "proposed"
    assert await call("search_knowledge", query="ship") == {"results": []}
    org.knowledge.approve(id)
    found = await call("retrieve_context", query="ship")
    assert (found["private"], [match["concept_id"] for match in found["reference"]]) == ([item], [id])
    assert (await call("read_concept", concept_id=id))["statement"] == item["statement"]
    assert await call("forget_context", context_id=item["context_id"]) == {"deleted": 1}
    refused = await client.call_tool("remember_context", {"items": [{"statement": "x" * 2001}]})
    assert (refused.is_error, "not transcripts" in refused.content[0].text) == (True, True)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_over_http(site, mode):
    async def session():
        async with Client(f"{site.url}/mcp", auth=BearerAuth(token), mode=mode) as client:
            await use_every_tool(client, site.org)

    token = site.org.tokens.create("alice", "remember")
    asyncio.run(session())


def test_over_http_each_request_stands_on_its_own_token(site):
    def call(headers, tool, **arguments):
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        return site.client.post("/mcp", json=body, headers=headers | {"Accept": "application/json, text/event-stream"})

    alice, reader = site.bearer("alice"), site.bearer("reader", "read")
    assert not call(alice, "remember_context", items=[{"statement": "Mine."}]).json()["result"]["isError"]
    assert call(reader, "retrieve_context", query="").json()["result"]["structuredContent"]["private"] == []
    assert "forbidden" in call(reader, "remember_context", items=[{"statement": "Mine."}]).text
    site.org.tokens.revoke("alice")
    assert [call(who, "retrieve_context", query="").status_code for who in (alice, {})] == [401, 401]


def test_over_stdio_until_the_token_is_revoked(home):
    async def session():
        source = os.fspath(Path(quorum.__file__).parents[1])
        environment = {"QUORUM_TOKEN": org.tokens.create("alice", "remember"), "PYTHONPATH": source}
        arguments = ["-m", "quorum", "-C", str(home.root), "mcp"]
        async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=environment)) as client:
            await use_every_tool(client, org)
            org.tokens.revoke("alice")
            return await client.call_tool("retrieve_context", {"query": ""})

    home.configure('[memory]\nembeddings = "off"')
    with home.open() as org:
        refused = asyncio.run(session())
    assert (refused.is_error, "revoked" in refused.content[0].text) == (True, True)


@pytest.mark.parametrize(("token", "cause"), [("", "Set QUORUM_TOKEN"), ("qrm_wrong", "unknown or revoked")])
def test_stdio_does_not_start_without_a_good_token(home, monkeypatch, token, cause):
    monkeypatch.setenv("QUORUM_TOKEN", token)
    result = home.cli("mcp")
    assert (result.exit_code, result.stdout, cause in result.stderr) == (1, "", True)
