import json
import sys

import pytest

from quorum.models.contract import LastingFault, Message, PassingFault, ToolCall, ToolResult, Usage
from tests.standins import Answer, Call, Fault, OpenAIStandIn, Verbatim
from tests.standins.asking import HELLO, answered, ask, model_for

SCHEMA = {"type": "object", "properties": {"why": {"type": "string", "maxLength": 80}}}


def stream(*deltas, finish="stop"):
    choices = [*({"delta": delta} for delta in deltas), {"finish_reason": finish}]
    return Verbatim("".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices))


def test_an_own_server_gets_max_tokens_and_the_schema_as_given():
    with OpenAIStandIn(["{}"]) as server:
        model = model_for(server)
        ask(model, system=("Org.", "", "Role."), tools=(), schema=SCHEMA, max_tokens=99)
    body = server.requests[0]
    assert (body["max_tokens"], model.context) == (99, 32_768)
    assert body["response_format"]["json_schema"]["schema"] == SCHEMA
    assert body["messages"][0] == {"role": "system", "content": "Org.\n\nRole."}


def test_the_address_in_the_environment_gets_chat_completions_in_openais_own_words(monkeypatch):
    with OpenAIStandIn(["{}"], hosted=True) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        model = model_for(server, name="gpt-5.1", base_url=None)
        ask(model, schema=SCHEMA, max_tokens=99)
    assert (server.requests[0]["max_completion_tokens"], model.context) == (99, 128_000)


def test_a_gateway_that_rejects_max_tokens_gets_the_other_name_next_time():
    with OpenAIStandIn(["Hi."], hosted=True) as server:
        model = model_for(server)
        with pytest.raises(PassingFault):
            ask(model)
        assert ask(model).text == "Hi."


def test_a_keyless_server_is_not_sent_the_key_from_the_environment(monkeypatch):
    with OpenAIStandIn() as server:
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        with pytest.raises(LastingFault, match="valid key"):
            ask(model_for(server, api_key=None))


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with OpenAIStandIn() as server, pytest.raises(LastingFault, match=r"quorum-org\[openai\]"):
        ask(model_for(server))


def test_cached_tokens_are_counted_apart():
    with OpenAIStandIn(["One.", "Two."]) as server:
        first, second = (ask(model_for(server)).usage for _ in range(2))
    assert (first.cache_read, second.input, second.cache_read) == (0, 0, first.input)


def test_usage_is_estimated_when_the_server_gives_none_and_reasoning_counts():
    with OpenAIStandIn([stream({"reasoning_content": "hm " * 100}, {"content": "Yes."})]) as server:
        reply = ask(model_for(server), system=("word " * 500,))
    assert reply.text == "Yes."
    assert 500 < reply.usage.input < 900 and 100 < reply.usage.output < 130


def test_missing_and_repeated_call_ids_are_replaced():
    answer = Answer(calls=tuple(Call("search", id=given) for given in ("", "call_0", "call_0")))
    with OpenAIStandIn([answer, answer]) as server:
        first = ask(model_for(server))
        second = ask(model_for(server), HELLO, *answered(first))
    assert len({call.id for call in first.calls + second.calls} - {""}) == 6


def test_calls_without_an_index_or_a_matching_finish_reason_are_told_apart():
    functions = [{"name": "a", "arguments": {"x": 1}}, {"name": "b"}, {"arguments": '{"y": 2}'}]
    with OpenAIStandIn([stream(*({"tool_calls": [{"function": part}]} for part in functions))]) as server:
        reply = ask(model_for(server))
    assert reply.stop == "tools"
    assert [(call.name, call.arguments) for call in reply.calls] == [("a", {"x": 1}), ("b", {"y": 2})]


@pytest.mark.parametrize(
    ("step", "stop", "detail"),
    [
        (Answer(calls=(Call("search"), Call("pay", '{"usd": '))), "length", "pay was not valid JSON"),
        (Answer(calls=(Call("pay", "[5]"),)), "length", "pay was not valid JSON"),
        (Answer(calls=(Call("pay"),), stop="length"), "length", "length"),
        (Answer(calls=(Call("pay"),), stop="not_invented_yet"), "length", "not_invented_yet"),
        (Answer(calls=(Call("pay"),), stop="content_filter"), "refusal", "content_filter"),
        (stream({"refusal": "I cannot "}, {"refusal": "help."}), "refusal", "I cannot help."),
    ],
)
def test_a_doubtful_reply_runs_no_call(step, stop, detail):
    with OpenAIStandIn([step]) as server:
        reply = ask(model_for(server))
    assert (reply.stop, reply.calls) == (stop, ())
    assert detail in reply.detail


def test_an_aborted_reply_is_a_passing_fault_that_carries_its_bill():
    with OpenAIStandIn([Answer("Half", stop="abort")]) as server, pytest.raises(PassingFault) as caught:
        ask(model_for(server))
    assert caught.value.usage.output > 0


def test_an_untidy_history_alternates_with_results_next_to_their_calls():
    history = (
        HELLO,
        Message("assistant"),
        Message("user", "Anyone?"),
        Message("assistant", "One moment.", raw=({"type": "thinking"},)),
        Message("assistant", calls=(ToolCall("a", "search", {}),)),
        Message("user", "A note."),
        Message("user", "And more.", results=(ToolResult("a", "No index.", failed=True),)),
    )
    with OpenAIStandIn(["Fine."]) as server:
        ask(model_for(server), *history, system=())
    assert [(turn["role"], turn["content"].strip()) for turn in server.requests[0]["messages"]] == [
        ("user", "Hello.\n\nAnyone?"),
        ("assistant", "One moment."),
        ("tool", "Error: No index."),
        ("user", "A note.\n\nAnd more."),
    ]


def test_a_call_whose_name_follows_its_id_is_read():
    parts = [{"id": "a", "type": "function"}, {"id": "a", "function": {"name": "search", "arguments": "{}"}}]
    with OpenAIStandIn([stream(*({"tool_calls": [{"index": 0, **part}]} for part in parts))]) as server:
        assert ask(model_for(server)).calls == (ToolCall("a", "search", {}),)


def test_a_last_chunk_of_zeros_does_not_wipe_out_the_usage():
    counts = [{"prompt_tokens": 1000, "completion_tokens": 500}, {"prompt_tokens": 0, "completion_tokens": 0}]
    chunks = "".join(f"data: {json.dumps({'choices': [], 'usage': usage})}\n\n" for usage in counts)
    with OpenAIStandIn([Verbatim(stream({"content": "Yes."}).body + chunks)]) as server:
        assert ask(model_for(server)).usage == Usage(1000, 500)


def test_a_server_that_does_not_stream_or_mislabels_its_stream_is_still_read():
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Whole."}}
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11}
    whole = {"id": "1", "object": "chat.completion", "created": 1, "model": "qwen", "choices": [choice], "usage": usage}
    steps = [json.dumps(whole), stream({"content": "Streamed."}).body, '{"hello": "world"}']
    with OpenAIStandIn([Verbatim(step, "application/json") for step in steps]) as server:
        first, second = ask(model_for(server)), ask(model_for(server))
        with pytest.raises(LastingFault, match="base_url"):
            ask(model_for(server))
    assert (first.text, first.usage, second.text, len(server.requests)) == ("Whole.", Usage(9, 2), "Streamed.", 3)


@pytest.mark.parametrize(
    ("step", "stop"),
    [
        (Fault(400, "The arguments lack the property 'effort'", "tool_use_failed"), "length"),
        (Fault(500, "error parsing tool call: raw='a credit balance of'"), "length"),
        (Answer("Half", cut=Fault(400, "Token limit reached")), "length"),
        (Fault(400, "The prompt was filtered", "content_filter"), "refusal"),
    ],
)
def test_an_error_that_is_about_the_reply_is_an_unusable_reply(step, stop):
    with OpenAIStandIn([step]) as server:
        assert ask(model_for(server)).stop == stop
