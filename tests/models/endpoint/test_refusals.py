"""What is taken out of a request, and what is refused."""

import gzip

import pytest

from quorum.models.contract import RequestRejected
from quorum.models.endpoint import request
from tests.models.brought import CLAUDE, GPT
from tests.models.endpoint.served import HELLO, served

MESSAGES = "/v1/messages"
CHAT = "/v1/chat/completions"
RESPONSES = "/v1/responses"
ADDRESS = "http://127.0.0.1:9/picture.png"
LS = {"name": "ls", "input_schema": {"type": "object"}}
SEARCH = {"type": "web_search_20260318", "name": "web_search"}
FUNCTION = {"type": "function", "name": "ls", "parameters": {"type": "object"}, "strict": False}


def provider_of(path):
    return CLAUDE if path == MESSAGES else GPT


def body_for(path, **fields):
    return {"model": provider_of(path).name, "input" if path == RESPONSES else "messages": HELLO} | fields


def says(*blocks):
    return [{"role": "user", "content": list(blocks)}]


def result(*blocks):
    return {"type": "tool_result", "tool_use_id": "a", "content": list(blocks)}


DEAR = {
    MESSAGES: {"speed": "fast", "inference_geo": "us", "fallbacks": "default", "mcp_servers": [{"url": ADDRESS}]},
    CHAT: {"web_search_options": {}, "prediction": {}, "modalities": ["audio"], "plugins": [], "models": ["dear"]},
    RESPONSES: {"context_management": [{"type": "compaction"}], "prompt_cache_retention": "24h"},
}


@pytest.mark.parametrize("path", DEAR)
def test_fields_that_could_raise_the_bill_are_taken_out_and_logged(home, path):
    fields = DEAR[path] | {"service_tier": "priority", "not_invented_yet": True}
    with served(home, ["Hi."], provider_of(path)) as gate:
        assert gate.brain().http.post(path, json=body_for(path, **fields)).status_code == 200
        assert not fields.keys() & gate.server.requests[0].keys()
        assert gate.events("model.called")[0]["removed"] == list(fields)


@pytest.mark.parametrize(
    ("path", "given", "sent"),
    [
        (MESSAGES, {"tools": [SEARCH, LS, {"type": "code_execution_20260521"}]}, {"tools": [LS]}),
        (
            MESSAGES,
            {"context_management": {"edits": [{"type": "compact_20260112"}, {"type": "clear_thinking_20251015"}]}},
            {"context_management": {"edits": [{"type": "clear_thinking_20251015"}]}},
        ),
        (RESPONSES, {"tools": [FUNCTION, {"type": "web_search"}, {"type": "mcp"}]}, {"tools": [FUNCTION]}),
        (RESPONSES, {"tools": [FUNCTION, {"type": "shell", "environment": {"type": "auto"}}]}, {"tools": [FUNCTION]}),
        (RESPONSES, {"reasoning": {"effort": "low", "mode": "pro"}}, {"reasoning": {"effort": "low"}}),
        (RESPONSES, {"store": True}, {"store": False}),
        (CHAT, {"reasoning": {"max_tokens": 90_000}}, {"reasoning": {"max_tokens": 12_288}}),
    ],
)
def test_parts_of_fields_are_changed(home, path, given, sent):
    with served(home, ["Hi."], provider_of(path)) as gate:
        gate.brain().http.post(path, json=body_for(path, **given))
        assert gate.server.requests[0].items() >= sent.items()


def test_no_cache_mark_keeps_its_longer_lifetime(home):
    mark = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    text = {"type": "text", "text": "Hi"} | mark
    messages = [*says(text), *says(text), *says(result(text)), *says(text)]
    with served(home) as gate:
        brain = gate.brain()
        for _ in range(2):
            brain.http.post(
                MESSAGES, json=body_for(MESSAGES, system=[text], tools=[LS | mark], messages=messages, **mark)
            )
        assert [str(body).count("{'type': 'ephemeral'}") for body in gate.server.requests] == [7, 7]


UNBOUNDED = {
    MESSAGES: [
        {"tools": [SEARCH]},
        {"thread": {"type": "continue", "previous_message_id": "m"}},
        {"messages": says({"type": "image", "source": {"type": "url", "url": ADDRESS}})},
        {"messages": says(result({"type": "document", "source": {"type": "url", "url": ADDRESS}}))},
        {"messages": says({"type": "document", "source": {"type": "file", "file_id": "f"}})},
        {"messages": says({"type": "tool_addition", "tool": {"type": "tool_definition", "definition": SEARCH}})},
        {"messages": says({"type": "compaction", "content": "Before."})},
    ],
    CHAT: [
        {"n": 2},
        {"model": "openai/gpt-6-sol:online"},
        {"messages": says({"type": "image_url", "image_url": {"url": ADDRESS}})},
        {"messages": says({"type": "file", "file": {"file_data": ADDRESS}})},
        {"messages": says({"type": "input_audio", "input_audio": {"data": "AAAA"}})},
    ],
    RESPONSES: [
        {"previous_response_id": "r"},
        {"conversation": "c"},
        {"background": True},
        {"input": [{"type": "item_reference", "id": "i"}]},
        {"input": [{"id": "i"}]},
        {"input": says({"type": "input_file", "file_url": ADDRESS})},
        {"input": [{"type": "function_call_output", "output": [{"type": "input_image", "image_url": ADDRESS}]}]},
        {"input": [{"type": "additional_tools", "role": "developer", "tools": [{"type": "mcp"}]}]},
        {"input": [{"type": "configuration_update", "tools": {"add": [{"type": "web_search"}]}}]},
    ],
}


@pytest.mark.parametrize("path", UNBOUNDED)
def test_a_request_whose_cost_has_no_bound_is_refused(home, path):
    with served(home, brought=provider_of(path)) as gate:
        brain = gate.brain()
        for fields in UNBOUNDED[path]:
            reply = brain.http.post(path, json=body_for(path, **fields))
            assert (reply.status_code, reply.headers.get("x-should-retry")) == (400, "false"), fields
            assert "cannot bound the cost" in reply.json()["error"]["message"], fields
        assert {type(fault) for fault in brain.faults} == {RequestRejected}
        assert not gate.server.requests


def test_a_malformed_request_is_told_what_is_wrong(home):
    cases = [
        ({"content": b"{"}, "not valid JSON"),
        ({"content": b"\xff"}, "not valid JSON"),
        ({"content": b'{"max_tokens": NaN}'}, "not valid JSON"),
        ({"content": b"[" * 100_000}, "not valid JSON"),
        ({"content": gzip.compress(b"{}"), "headers": {"content-encoding": "gzip"}}, "compressed"),
        ({"json": []}, "JSON object"),
        ({"json": {"messages": HELLO}}, "`model`"),
        ({"json": {"model": CLAUDE.name}}, "shape"),
        *(({"json": body_for(MESSAGES, max_tokens=bad)}, "`max_tokens`") for bad in (0, -5, "9", 1.5, True)),
        *(
            ({"json": body_for(MESSAGES, **{name: [7]})}, "shape")
            for name in ("messages", "tools", "system", "thinking")
        ),
    ]
    with served(home) as gate:
        brain = gate.brain()
        for options, problem in cases:
            reply = brain.http.post(MESSAGES, **options)
            assert reply.status_code == 400
            assert problem in reply.json()["error"]["message"]
        assert not gate.events("model.reserved")


def test_a_body_over_the_limit(home, monkeypatch):
    monkeypatch.setattr(request, "MOST_BYTES", 1000)
    with served(home) as gate:
        reply = gate.brain().http.post(MESSAGES, json=body_for(MESSAGES, system="x" * 1000))
        assert (reply.status_code, reply.json()["error"]["type"]) == (413, "request_too_large")


def test_no_other_path_is_passed_on(home):
    with served(home) as gate:
        brain = gate.brain()
        batches = brain.http.post("/v1/messages/batches", json={})
        assert (batches.status_code, batches.json()["error"]["type"]) == (404, "not_found_error")
        files = brain.http.post("/v1/files", json={})
        assert (files.status_code, files.json()["error"]["type"]) == (404, "invalid_request_error")
        assert brain.http.get(MESSAGES).status_code == brain.http.head("/").status_code == 404
        assert not (gate.server.connections or brain.faults)
