"""What reaches the provider, and what comes back to the brain."""

import json

import anthropic
import openai
import pytest

from quorum import Org
from quorum.models.contract import LastingFault, PassingFault, RequestRejected
from quorum.models.faults import TooLong
from quorum.models.route import protocol_of
from tests.models.brought import CLAUDE, EVERY, GPT, spent
from tests.models.endpoint.served import HELLO, TOKEN, served, usd
from tests.standins import Answer, Fault, Verbatim, calls


def test_a_streamed_call_is_answered_and_costs_what_the_provider_billed(home):
    with served(home, ["Hi there, \u2028 and ünïcode."]) as gate:
        brain = gate.brain()
        assert brain.messages().content[-1].text == "Hi there, \u2028 and ünïcode."
        (reserved,) = gate.events("model.reserved")
        (called,) = gate.events("model.called")
        assert called["call"] == reserved["call"]
        assert called.items() >= {"purpose": "task", "brain": "coder", "task": "t1", "model": CLAUDE.name}.items()
        assert called["usd"] == pytest.approx(usd(gate.server.billed))
        assert not brain.faults
    assert spent(home)["by_agent"][0].items() >= {"id": "cto", "calls": 1}.items()


def test_a_call_that_is_not_streamed(home):
    with served(home, [calls("ls", path=".")]) as gate:
        client = gate.brain().anthropic
        reply = client.messages.create(model=CLAUDE.name, max_tokens=500, messages=HELLO, extra_query={"beta": "true"})
        assert reply.content[-1].input == {"path": "."}
        assert gate.server.paths == ["/v1/messages?beta=true"]
        assert gate.server.requests[0]["max_tokens"] == 500
        assert gate.spent == pytest.approx(usd(gate.server.billed))


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_both_openai_apis_are_billed_with_their_cache(home, api, stream):
    messages = [{"role": "user", "content": "A long prompt. " * 500}]
    with served(home, [Answer("Hi.", thinking=300)] * 2, GPT) as gate:
        client = gate.brain().openai
        for _ in range(2):
            if api == "chat":
                reply = client.chat.completions.create(model=GPT.name, messages=messages, stream=stream)
            else:
                reply = client.responses.create(model=GPT.name, input=messages, stream=stream)
            assert "Hi." in str(list(reply))
        assert gate.server.billed.cached and gate.server.billed.cache_writes
        assert gate.spent == pytest.approx(usd(gate.server.billed))
        assert gate.server.connections == 1


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("openai", "max_completion_tokens"),
        *((name, "max_tokens") for name in ("deepseek", "openrouter", "ollama", "own server", "gemini as openai")),
    ],
)
def test_each_chat_provider_gets_the_limit_under_the_name_it_heeds(home, name, limit):
    brought = EVERY[name]
    with served(home, [Answer("Hi.", thinking=50)], brought) as gate:
        gate.brain().chat(model=brought.name, max_completion_tokens=2000)
        assert {key: value for key, value in gate.server.requests[0].items() if "max_" in key} == {limit: 2000}
        (called,) = gate.events("model.called")
        assert called["output_tokens"] == gate.server.billed.output


@pytest.mark.parametrize("asked", [True, False])
def test_usage_is_always_asked_for_and_shown_only_to_a_brain_that_asked(home, asked):
    with served(home, ["Hi."], GPT) as gate:
        chunks = gate.brain().chat(**{"stream_options": {"include_usage": True}} if asked else {})
        assert any(chunk.usage for chunk in chunks) == asked
        assert gate.spent == pytest.approx(usd(gate.server.billed))


def test_the_provider_gets_its_key_and_only_safe_headers(home):
    given = {
        "anthropic-beta": "a-beta",
        "authorization": f"Bearer {TOKEN}",
        "cookie": "c",
        "anthropic-workspace-id": "w",
    }
    with served(home, ["Hi."], toml='headers = { x-team = "secret:KEY" }\n') as gate:
        gate.brain().messages(extra_headers=given)
        (headers,) = gate.server.headers
        assert headers["authorization"] == f"Bearer {headers['x-team']}" == f"Bearer {gate.server.key}"
        assert headers["anthropic-beta"] == "a-beta"
        assert TOKEN not in str(headers)
        assert not {"cookie", "anthropic-workspace-id"} & set(headers)


def test_stored_secrets_are_scrubbed_in_any_spelling(home):
    secret = 'pass"word\\é-123456'
    with served(home, ["Hi."]) as gate:
        gate.org.secrets.set("SHOP", secret)
        text = f"It is {secret}, or {json.dumps(secret)}."
        gate.brain().messages([{"role": "user", "content": text}], system=secret)
        (sent,) = gate.server.requests
        assert sent["messages"][0]["content"] == 'It is secret:SHOP, or "secret:SHOP".'
        assert sent["system"] == "secret:SHOP"


def test_a_text_cut_inside_a_character_is_mended(home):
    body = {"model": CLAUDE.name, "max_tokens": 50, "messages": [{"role": "user", "content": "Cut \ud83d"}]}
    with served(home, ["Hi."]) as gate:
        assert gate.brain().http.post("/v1/messages", content=json.dumps(body)).status_code == 200
        assert gate.server.requests[0]["messages"][0]["content"] == "Cut ?"


def test_counting_tokens_is_free_even_at_the_cap(home):
    with served(home, cap=0) as gate:
        brain = gate.brain()
        assert brain.anthropic.messages.count_tokens(model=CLAUDE.name, messages=HELLO).input_tokens > 0
        assert not gate.events("model.reserved")
        assert not brain.faults


def test_the_providers_error_reaches_the_brain_in_its_own_words_and_is_free(home):
    with served(home, standin=CLAUDE.serve(context=5)) as gate:
        brain = gate.brain()
        with pytest.raises(anthropic.BadRequestError, match=r"prompt is too long: \d+ tokens > 5 maximum"):
            brain.messages()
        assert [type(fault) for fault in brain.faults] == [TooLong]
        assert gate.spent == 0


def test_a_rate_limit_keeps_its_retry_after(home):
    with served(home, [Fault(429, headers={"retry-after": "7", "anthropic-organization-id": "ours"})]) as gate:
        brain = gate.brain()
        reply = brain.http.post("/v1/messages", json={"model": CLAUDE.name, "messages": HELLO})
        assert (reply.status_code, reply.headers["retry-after"]) == (429, "7")
        assert "anthropic-organization-id" not in reply.headers
        assert [(type(fault), fault.retry_after) for fault in brain.faults] == [(PassingFault, 7)]


@pytest.mark.parametrize("inside", [False, True])
def test_a_key_that_the_provider_repeats_never_reaches_the_brain(home, inside):
    fault = Fault(401, f"Bad key: {CLAUDE.standin.key}")
    with served(home, [Answer("Hi.", cut=fault) if inside else fault]) as gate:
        brain = gate.brain()
        with pytest.raises(anthropic.APIStatusError, match=r"Bad key: \[key\]"):
            brain.messages()
        assert isinstance(brain.faults[0], LastingFault)
        assert gate.server.key not in str(brain.faults[0])


def test_a_response_that_fails_before_any_work_is_free(home):
    with served(home, [Fault(400, "Too long", "context_length_exceeded")], GPT) as gate:
        brain = gate.brain()
        reply = brain.http.post("/v1/responses", json={"model": GPT.name, "input": "Hello", "stream": True})
        assert "event: response.failed" in reply.text
        assert [type(fault) for fault in brain.faults] == [TooLong]
        assert gate.spent == 0


def test_a_redirect_is_not_followed_with_the_key(home):
    with CLAUDE.serve() as other:
        moved = Verbatim("", status=307, headers={"location": f"{other.url}/v1/messages"})
        with served(home, [moved]) as gate:
            brain = gate.brain()
            with pytest.raises(anthropic.BadRequestError):
                brain.messages()
            assert "base_url" in str(brain.faults[0])
        assert not other.requests


def test_a_stream_under_the_wrong_label_is_still_read(home):
    chunk = {"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}], "usage": {"completion_tokens": 1000}}
    with served(home, [Verbatim(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", "application/json")], GPT) as gate:
        assert gate.brain().chat()[0].choices[0].delta.content == "Hi."
        assert gate.spent == 0.01


def test_a_provider_that_cannot_be_reached_is_free_and_may_be_tried_again(home):
    with served(home, base_url="http://127.0.0.1:9") as gate:
        brain = gate.brain()
        reply = brain.http.post("/v1/messages", json={"model": CLAUDE.name, "messages": HELLO})
        assert (reply.status_code, reply.headers["x-should-retry"]) == (502, "true")
        assert [type(fault) for fault in brain.faults] == [PassingFault]
        assert gate.spent == 0


def test_a_protocol_that_the_provider_does_not_take(home):
    with served(home) as gate:
        brain = gate.brain()
        with pytest.raises(openai.BadRequestError):
            brain.responses()
        (fault,) = brain.faults
        assert isinstance(fault, RequestRejected)
        assert "coder made a call in the openai protocol, which the provider anthropic does not take" in str(fault)


def test_the_protocol_of_each_provider(home):
    protocols = {}
    for provider in ("anthropic", "openai", "openrouter", "deepseek", "ollama", "google", "bedrock", "mistral"):
        home.configure(f'[model]\nprovider = "{provider}"\nname = "any"')
        with Org.open(home.root) as org:
            protocols.setdefault(protocol_of(org._runtime.providers.route()), []).append(provider)
    assert protocols == {
        "anthropic": ["anthropic"],
        "openai": ["openai", "openrouter", "deepseek", "ollama"],
        "": ["google", "bedrock", "mistral"],
    }
