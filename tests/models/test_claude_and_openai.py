"""What both adapters must do alike."""

import asyncio
import gc
import socket
import threading
import traceback
from dataclasses import replace

import pytest

from quorum.models.contract import (
    HistoryRejected,
    LastingFault,
    PassingFault,
    Request,
    RequestRejected,
    Usage,
)
from tests.standins import Answer, AnthropicStandIn, Call, Fault, OpenAIStandIn, Verbatim, calls
from tests.standins.asking import HELLO, answered, ask, model_for

REQUEST = Request((), (HELLO,))


@pytest.fixture(params=[AnthropicStandIn, OpenAIStandIn])
def standin(request):
    return request.param


def test_a_tool_round_trip_streams_its_text(standin):
    shown = []
    with standin([calls("search", query="茶 and cake"), "It is in the cupboard."]) as server:
        model = model_for(server)
        first = ask(model)
        second = ask(model, HELLO, *answered(first), on_text=shown.append)
    assert (first.stop, first.calls[0].arguments) == ("tools", {"query": "茶 and cake"})
    assert (second.stop, second.text) == ("end", "It is in the cupboard.")
    assert len(shown) > 1 and "".join(shown) == second.text
    assert second.usage.prompt > first.usage.prompt > 0


@pytest.mark.parametrize("cut", ["end", "drop", Fault(529, "Overloaded")])
def test_a_stream_that_stops_early_gives_no_call_and_an_unknown_bill(standin, cut):
    with standin([Answer("Paying.", (Call("pay", {"usd": 5}),), cut=cut), "Again."]) as server:
        model = model_for(server)
        with pytest.raises(PassingFault) as caught:
            ask(model)
        assert ask(model).text == "Again."
    assert caught.value.usage is None


@pytest.mark.parametrize("data", ["{not json", "[1]", "null", '{"type": "message_start", "choices": 7}'])
def test_a_garbled_stream_is_a_passing_fault(standin, data):
    with standin([Verbatim(f"event: x\ndata: {data}\n\n")]) as server, pytest.raises(PassingFault) as caught:
        ask(model_for(server))
    assert caught.value.usage is None


@pytest.mark.parametrize(
    ("template", "kind"), [("event: error\ndata: %s\n\n", "text/event-stream"), ("%s", "application/json")]
)
def test_an_error_inside_a_200_is_sorted_by_its_type_and_is_free_before_any_output(standin, template, kind):
    step = Verbatim(template % '{"error": {"type": "billing_error", "message": "Card declined"}}', kind)
    with standin([step]) as server, pytest.raises(LastingFault, match="Add credit") as caught:
        ask(model_for(server))
    assert caught.value.usage == Usage()


@pytest.mark.parametrize(
    ("step", "fault", "words"),
    [
        (Fault(401), LastingFault, "valid key"),
        (Fault(402), LastingFault, "Add credit"),
        (Fault(403), LastingFault, "denied"),
        (Fault(404), LastingFault, "model's name"),
        (Fault(429, code="enforced_spend_limit_reached"), LastingFault, "spend limit"),
        (Fault(429, code="contract_spend_limit_reached"), LastingFault, "spend limit"),
        (Fault(429, code="insufficient_quota"), LastingFault, "Add credit"),
        (Fault(400, "You have reached your specified API usage limits."), LastingFault, "spend limit"),
        (Fault(400, "You reached your specified workspace API usage limits"), LastingFault, "spend limit"),
        (Fault(400, "Your credit balance is too low"), LastingFault, "Add credit"),
        (Fault(400, code="organization_on_hold"), LastingFault, "console"),
        (Fault(400, "gemma does not support tools"), LastingFault, "Change the model"),
        (Fault(429, "Reduce the prompt length or try later"), PassingFault, "rate limit"),
        (Fault(429, code="ramp_limit_exceeded"), PassingFault, "rate limit"),
        (Fault(408), PassingFault, "failing"),
        (Fault(409), PassingFault, "failing"),
        (Fault(500), PassingFault, "failing"),
        (Fault(529), PassingFault, "overloaded"),
        (Verbatim("<h1>Bad Gateway</h1>", "text/html", 502), PassingFault, "Bad Gateway"),
        (Fault(413), HistoryRejected, "too long"),
        (Fault(400, "the request exceeds the available context size"), HistoryRejected, "too long"),
        (Fault(500, "Context size has been exceeded."), HistoryRejected, "too long"),
        (Fault(400, "This model's maximum prompt length is 131072"), HistoryRejected, "too long"),
        (Fault(400, "max_tokens must be at least 1, got -186."), HistoryRejected, "too long"),
        (Fault(429, "Insufficient balance. Please recharge."), LastingFault, "Add credit"),
        (Fault(400, "Function calling is not enabled for this model"), LastingFault, "Change the model"),
        (Fault(400, "No models loaded."), LastingFault, "model's name"),
        (Fault(403, "Your input was flagged"), RequestRejected, "flagged"),
        (Fault(400, "Something new"), RequestRejected, "Something new"),
    ],
)
def test_an_error_goes_to_whoever_can_act_and_is_not_retried(standin, step, fault, words):
    with standin([step]) as server, pytest.raises(fault, match=words) as caught:
        ask(model_for(server))
    assert (caught.value.usage, len(server.requests)) == (Usage(), 1)


def test_a_gateway_timeout_may_have_been_billed(standin):
    with standin([Fault(504)]) as server, pytest.raises(PassingFault) as caught:
        ask(model_for(server))
    assert caught.value.usage is None


def test_a_prompt_past_the_context_asks_for_a_fresh_session(standin):
    with standin(context=100) as server, pytest.raises(HistoryRejected):
        ask(model_for(server), system=("word " * 200,))


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "3600"}, 3600),
        ({"retry-after": "2", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "soon"}, 0),
        ({"retry-after": "inf"}, 0),
    ],
)
def test_retry_after_is_reported_and_not_waited_for(standin, headers, seconds):
    with standin([Fault(429, headers=headers)]) as server, pytest.raises(PassingFault) as caught:
        ask(model_for(server))
    assert caught.value.retry_after == seconds


@pytest.mark.parametrize("key", ["dummy-revoked", "dummy-two\nlines", "dummy-“curly”"])
def test_a_bad_key_is_lasting_and_never_repeated(standin, key):
    with standin([Fault(401, f"Incorrect API key provided: {key}")]) as server:
        server.key = None
        with pytest.raises(LastingFault, match="key") as caught:
            ask(model_for(server, api_key=key))
    assert "dummy-" not in "".join(traceback.format_exception(caught.value))


def test_a_server_that_is_down_costs_nothing(standin):
    with standin() as server, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(PassingFault, match=f"Cannot reach .* at {address}") as caught:
            ask(model_for(server, base_url=f"http://{address}"))
    assert caught.value.usage == Usage()


def test_a_wrong_base_url_names_the_setting(standin):
    with standin([Verbatim("<html>Welcome</html>", "text/html")]) as server:
        for url in (server.url, f"{server.url}/v2", server.url.removeprefix("http://"), "http://127.0.0.1:x"):
            with pytest.raises(LastingFault, match="base_url"):
                ask(model_for(server, base_url=url))


def test_a_hundred_calls_are_in_flight_together_and_connections_are_reused(standin):
    everyone = threading.Barrier(100, timeout=60)

    async def crowd(model):
        replies = [await asyncio.gather(*(model.reply(REQUEST) for _ in range(100))) for _ in range(2)]
        await model.close()
        return replies[0] + replies[1]

    with standin(lambda body: str(everyone.wait())) as server:
        replies = asyncio.run(crowd(model_for(server)))
    assert len({reply.text for reply in replies}) == 100
    assert server.connections < 200


def test_a_cancelled_call_leaves_the_model_usable(standin):
    async def cancel_then_ask(model):
        call = asyncio.create_task(model.reply(replace(REQUEST, on_text=lambda piece: call.cancel())))
        await asyncio.wait([call])
        reply = await model.reply(REQUEST)
        await model.close()
        return call.cancelled(), reply.text

    with standin(["First.", "Second."]) as server:
        assert asyncio.run(cancel_then_ask(model_for(server))) == (True, "Second.")


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_model_left_open_works_quietly_on_the_next_loop(standin, caplog):
    async def twice(model):
        await model.reply(REQUEST)
        gc.collect()
        await model.reply(REQUEST)

    with standin(lambda body: "Hi.") as server:
        model = model_for(server)
        asyncio.run(twice(model))
        asyncio.run(twice(model))
        assert ask(model).text == "Hi."
    gc.collect()
    assert "never retrieved" not in caplog.text


def test_a_local_server_is_not_reached_through_a_proxy(standin, monkeypatch):
    with standin(["Hi."]) as server, AnthropicStandIn() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert (ask(model_for(server)).text, proxy.connections) == ("Hi.", 0)
