import json
from dataclasses import replace

import pytest
from pydantic import BaseModel, Field

from quorum.models.claude import ClaudeModel
from quorum.models.contract import (
    HistoryRejected,
    LastingFault,
    Message,
    PassingFault,
    ToolCall,
    ToolResult,
    ToolSpec,
    Usage,
)
from tests.standins import Answer, AnthropicStandIn, Call, Verbatim, calls
from tests.standins.asking import HELLO, answered, ask, model_for

SYSTEM = tuple(f"{part}. " * 500 for part in ("Org", "Role", "Skills", "Persona", "Memory"))
GO_ON = Message("user", "Go on.")
WHOLE, PARTIAL = Call("search", {"query": "a"}), Call("search", '{"query": "unfini')


def sse(*events):
    return Verbatim("".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events))


def test_signed_thinking_and_unknown_blocks_survive_storage_and_go_back_whole():
    novel = ({"type": "redacted_thinking", "data": "x"}, {"type": "hologram", "depth": {"z": [1, None]}})
    with AnthropicStandIn([Answer("Looking.", (WHOLE,), blocks=novel), "Done."]) as server:
        first = ask(model_for(server))
        stored = replace(first, raw=tuple(json.loads(json.dumps(first.raw))))
        assert ask(model_for(server), HELLO, *answered(stored)).text == "Done."
    assert first.raw[0]["signature"] and first.raw[1:3] == novel
    assert server.requests[1]["messages"][1]["content"] == list(first.raw)


def test_a_changed_system_prompt_asks_for_a_fresh_session():
    with AnthropicStandIn(["Hi."]) as server:
        first = ask(model_for(server))
        with pytest.raises(HistoryRejected, match="different conversation") as caught:
            ask(model_for(server), HELLO, first.message(), GO_ON, system=("You are Lin.",))
    assert caught.value.usage == Usage()


def test_an_untidy_history_from_another_provider_is_accepted():
    first, second = ToolCall("functions.search:0", "search", {}), ToolCall("b", "search", {})
    history = (
        HELLO,
        Message("assistant", " \n"),
        Message("user", "Half a pair: \ud83d"),
        Message("assistant", "One moment."),
        Message("assistant", calls=(first, second)),
        Message("user", "A note that came early."),
        Message("user", results=(ToolResult(first.id, "", failed=True), ToolResult("b", " "))),
        Message("assistant", "Nothing."),
        Message("user"),
    )
    with AnthropicStandIn(["Fine."]) as server:
        reply = ask(model_for(server), *history, system=("", "Role", " "), tools=(ToolSpec("search", "", {}),))
    assert reply.text == "Fine."
    assert [[block["type"] for block in turn["content"]] for turn in server.requests[0]["messages"]] == [
        ["text", "text"],
        ["text", "tool_use", "tool_use"],
        ["tool_result", "tool_result", "text"],
        ["text"],
        ["text"],
    ]


@pytest.mark.parametrize("width", [1, 9, 10, 30])
def test_each_step_reads_the_whole_previous_prompt_from_the_cache(width):
    with AnthropicStandIn(lambda body: Answer(calls=(WHOLE,) * width)) as server:
        model, history, previous = model_for(server), [HELLO], 0
        for _ in range(4):
            reply = ask(model, *history, system=SYSTEM)
            assert (reply.usage.input, reply.usage.cache_read) == (0, previous)
            history += answered(reply)
            previous = reply.usage.prompt
    assert "cache_control" not in json.dumps([message.raw for message in history])


def test_new_tasks_new_memory_and_other_agents_reuse_what_they_share():
    systems = [SYSTEM, (*SYSTEM[:4], "New memory."), (SYSTEM[0], "Another role.")]
    with AnthropicStandIn(lambda body: "Yes.") as server:
        model = model_for(server)
        first = ask(model, system=SYSTEM).usage
        task, memory, agent = (ask(model, GO_ON, system=system).usage.cache_read for system in systems)
    assert first.cache_write > task > memory > agent > 0


def test_a_schema_and_an_effort_go_in_output_config():
    class Ballot(BaseModel):
        confidence: int = Field(ge=1, le=5)

    with AnthropicStandIn(['{"confidence": 4}']) as server:
        reply = ask(model_for(server, effort="low"), schema=Ballot.model_json_schema(), agent="zed")
    output = server.requests[0]["output_config"]
    assert Ballot.model_validate_json(reply.text).confidence == 4
    assert (output["effort"], output["format"]["schema"]["required"]) == ("low", ["confidence"])
    assert "zed" not in json.dumps(server.requests)


def test_a_misspelt_effort_is_for_the_operator():
    with AnthropicStandIn() as server, pytest.raises(LastingFault, match="effort"):
        ask(model_for(server, effort="hihg"))


@pytest.mark.parametrize(
    ("answer", "stop", "detail"),
    [
        (Answer(), "end", ""),
        (Answer(" \n"), "end", ""),
        (Answer("Up to", stop="stop_sequence"), "end", ""),
        (Answer("No calls.", stop="tool_use"), "end", ""),
        (Answer("Done.", (WHOLE,), "end_turn"), "end", ""),
        (Answer(stop="max_tokens"), "length", "max_tokens"),
        (Answer("Let me", (WHOLE, PARTIAL), "max_tokens"), "length", "max_tokens"),
        (Answer(calls=(WHOLE, PARTIAL)), "length", "A tool call was not valid JSON, so no call was run."),
        (Answer("I", (WHOLE,), "refusal"), "refusal", "general_harms: Declined by the script."),
        (Answer("Hm", (WHOLE,), "not_invented_yet"), "length", "not_invented_yet"),
    ],
)
def test_any_other_stop_runs_no_call_and_the_conversation_can_go_on(answer, stop, detail):
    with AnthropicStandIn([answer, "Second.", "Third."]) as server:
        model = model_for(server)
        reply = ask(model)
        history = (HELLO, reply.message(), GO_ON)
        assert ask(model, *history, ask(model, *history).message(), GO_ON).text == "Third."
    assert (reply.text, reply.calls, reply.stop, reply.detail) == (answer.text, (), stop, detail)


def test_a_paused_turn_is_resumed_by_sending_it_back():
    search = {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {"query": "tea"}}
    with AnthropicStandIn([Answer(blocks=(search,), stop="pause_turn"), "Found.", "Yes."]) as server:
        model = model_for(server)
        paused = ask(model)
        resumed = ask(model, HELLO, paused.message())
        assert ask(model, HELLO, paused.message(), resumed.message(), GO_ON).text == "Yes."
    assert (paused.stop, paused.calls, paused.raw[-1]) == ("pause", (), search)


@pytest.mark.parametrize(
    ("reason", "fault"),
    [
        ("model_context_window_exceeded", HistoryRejected),
        ("schema_enforcement_failed", PassingFault),
        ("server_timeout", PassingFault),
    ],
)
def test_an_unusable_reply_is_a_fault_that_carries_its_bill(reason, fault):
    with AnthropicStandIn([Answer("Some", (WHOLE,), reason)]) as server, pytest.raises(fault) as caught:
        ask(model_for(server))
    assert caught.value.usage == Usage(server.usages[0]["input_tokens"], server.usages[0]["output_tokens"])


def test_thinking_is_kept_but_not_shown_and_late_usage_figures_win():
    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)

    thought = [{"type": "thinking_delta", "thinking": part} for part in ("Let me ", "see.")]
    signed, cited = {"type": "signature_delta", "signature": "s"}, {"type": "citations_delta", "citation": {}}
    late = {"input_tokens": 7, "output_tokens": 3, "cache_read_input_tokens": None}
    stream = sse(
        {"type": "message_start", "message": {"usage": {"input_tokens": 5, "cache_read_input_tokens": 9}}},
        *block(0, {"type": "thinking", "thinking": ""}, *thought, signed),
        {"type": "event_not_invented_yet"},
        *block(1, {"type": "text", "text": ""}, cited, {"type": "text_delta", "text": "Tea."}),
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": late},
    )
    shown = []
    with AnthropicStandIn([stream]) as server:
        reply = ask(model_for(server), on_text=shown.append)
    assert (shown, reply.usage) == (["Tea."], Usage(7, 3, 9))
    assert reply.raw == (
        {"type": "thinking", "thinking": "Let me see.", "signature": "s"},
        {"type": "text", "text": "Tea.", "citations": [{}]},
    )


def test_with_no_base_url_the_environment_gives_it(monkeypatch):
    with AnthropicStandIn([calls("search")]) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        assert ask(model_for(server, base_url=None)).calls[0].arguments == {}


@pytest.mark.parametrize(
    ("name", "context"),
    [
        ("claude-opus-5-6", 1_000_000),
        ("claude-fable-5", 1_000_000),
        ("claude-sonnet-4-6", 1_000_000),
        ("claude-haiku-4-5-20251001", 200_000),
        ("something-else", 200_000),
    ],
)
def test_the_context_follows_the_model_unless_it_is_set(name, context):
    assert ClaudeModel(name, "dummy").context == context
    assert ClaudeModel(name, "dummy", context=9000).context == 9000
