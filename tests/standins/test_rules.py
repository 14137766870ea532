"""Each stand-in refuses what its provider refuses, in a form that the provider's SDK reads."""

import re

import anthropic
import httpx2
import openai
import pytest
from botocore.exceptions import ClientError
from google.genai.errors import APIError as GoogleError
from mistralai.client.errors import MistralError

from tests.standins import (
    THOUGHT,
    Answer,
    AnthropicStandIn,
    BedrockStandIn,
    Call,
    DeepSeekStandIn,
    Fault,
    GeminiStandIn,
    HostedOpenAIStandIn,
    MistralStandIn,
    OllamaStandIn,
    OpenAIStandIn,
    OpenRouterStandIn,
    calls,
    sdks,
)

HI = {"role": "user", "content": "Hi"}
LONG = {"role": "user", "content": "word " * 4000}
FUNCTION = {"name": "search", "parameters": {"type": "object", "properties": {"query": {"type": "string"}}}}
TOOL = {"type": "function", "function": FUNCTION}
SCHEMA = {"type": "json_schema", "json_schema": {"name": "reply", "schema": FUNCTION["parameters"], "strict": True}}
THINKING_CALL = Answer(calls=(Call("search"),), thinking=20)


def used_tool(call_id="abcDEF123", arguments="{}", **fields):
    call = {"id": call_id, "type": "function", "function": {"name": "search", "arguments": arguments}}
    result = {"role": "tool", "tool_call_id": call_id, "content": "Found."}
    return [HI, {"role": "assistant", "tool_calls": [call], **fields}, result]


def chat(server, **body):
    return sdks.for_openai(server).chat.completions.create(**{"model": server.model, "messages": [HI]} | body)


def respond(server, **body):
    return sdks.for_openai(server).responses.create(**{"model": server.model, "input": [HI], "store": False} | body)


@pytest.mark.parametrize(
    ("kind", "body", "status", "complaint"),
    [
        (HostedOpenAIStandIn, {"tools": [TOOL]}, 400, "use /v1/responses"),
        (HostedOpenAIStandIn, {"tools": [TOOL] * 129, "reasoning_effort": "none"}, 400, "maximum length 128"),
        (HostedOpenAIStandIn, {"max_tokens": 99}, 400, "max_completion_tokens"),
        (HostedOpenAIStandIn, {"reasoning_effort": "max"}, 400, "does not support 'max'"),
        (HostedOpenAIStandIn, {"reasoning_effort": "none", "model": "gpt-6-astra"}, 400, "does not support 'none'"),
        (HostedOpenAIStandIn, {"reasoning_effort": "low", "model": "gpt-4.1"}, 400, "unsupported_parameter"),
        (HostedOpenAIStandIn, {"temperature": 0}, 400, "temperature"),
        (HostedOpenAIStandIn, {"response_format": SCHEMA}, 400, "additionalProperties"),
        (HostedOpenAIStandIn, {"extra_body": {"cache_prompt": True}}, 400, "Unknown parameter"),
        (HostedOpenAIStandIn, {"model": "gpt-nine"}, 404, "model_not_found"),
        (HostedOpenAIStandIn, {"messages": [LONG]}, 400, "context_length_exceeded"),
        (GeminiStandIn, {"messages": used_tool()}, 400, "missing a thought_signature"),
        (GeminiStandIn, {"store": False}, 400, "Unknown name"),
        (DeepSeekStandIn, {"messages": used_tool()}, 400, "must be passed back"),
        (DeepSeekStandIn, {"response_format": SCHEMA}, 400, "unavailable now"),
        (DeepSeekStandIn, {"response_format": {"type": "json_object"}}, 400, "the word"),
        (DeepSeekStandIn, {"tools": [TOOL], "tool_choice": "required"}, 400, "this tool_choice"),
        (DeepSeekStandIn, {"model": "deepseek-nine"}, 400, "supported API model names"),
        (DeepSeekStandIn, {"max_tokens": 4000}, 400, "maximum context length"),
        (MistralStandIn, {"max_completion_tokens": 99}, 422, "extra_forbidden"),
        (MistralStandIn, {"messages": used_tool(reasoning_content="Hm.")}, 422, "reasoning_content"),
        (OpenRouterStandIn, {"messages": used_tool()}, 400, "Provider returned error.*details to be preserved"),
        (OpenRouterStandIn, {"messages": used_tool(reasoning_details=[{"data": "x"}])}, 400, "Corrupted"),
        (OpenRouterStandIn, {"model": "gemini-3.8-flash"}, 400, "not a valid model ID"),
        (OpenRouterStandIn, {"reasoning_effort": "none"}, 400, "mandatory"),
        (OpenRouterStandIn, {"messages": [LONG]}, 400, "maximum context length"),
        (OllamaStandIn, {"model": "qwen9"}, 404, "not found"),
        (OllamaStandIn, {"reasoning_effort": "xhigh"}, 400, "invalid reasoning value"),
        (OllamaStandIn, {"messages": used_tool(arguments='{"')}, 400, "invalid tool call arguments"),
        (OllamaStandIn, {"messages": [HI, {"role": "assistant"}, HI]}, 400, "content type"),
    ],
)
def test_chat_completions_refuse(kind, body, status, complaint):
    with kind(context=4000) as server, pytest.raises(openai.APIStatusError) as caught:
        chat(server, **body)
    assert caught.value.status_code == status
    assert re.search(complaint, caught.value.response.text)
    assert server.refused == server.requests


@pytest.mark.parametrize(
    ("kind", "status", "complaint"),
    [
        (HostedOpenAIStandIn, 401, "invalid_api_key"),
        (GeminiStandIn, 400, "API_KEY_INVALID"),
        (DeepSeekStandIn, 401, "Authentication Fails"),
        (MistralStandIn, 401, "Unauthorized"),
        (OpenRouterStandIn, 401, "User not found"),
    ],
)
def test_a_wrong_key_is_refused(kind, status, complaint):
    with kind() as server, pytest.raises(openai.APIStatusError) as caught:
        chat(server, extra_headers={"Authorization": "Bearer wrong"})
    assert caught.value.status_code == status
    assert re.search(complaint, caught.value.response.text)


@pytest.mark.parametrize(
    ("form", "content"),
    [
        ("tags", f"<think>\n{THOUGHT}. P\n</think>\n\nYes."),
        ("closing tag", f"{THOUGHT}. P\n</think>\n\nYes."),
        ("reasoning_content", "Yes."),
        (
            "parts",
            [
                {"type": "thinking", "thinking": [{"type": "text", "text": f"{THOUGHT}. P"}]},
                {"type": "text", "text": "Yes."},
            ],
        ),
    ],
)
def test_an_open_models_thinking_takes_the_chosen_form(form, content):
    with OpenAIStandIn([Answer("Yes.", thinking=3)], thinking=form) as server:
        assert chat(server).choices[0].message.content == content


def test_openai_takes_tools_on_chat_completions_with_reasoning_off_and_bills_cache_writes():
    with HostedOpenAIStandIn([THINKING_CALL] * 2) as server:
        first, second = (chat(server, messages=[LONG], tools=[TOOL], reasoning_effort="none").usage for _ in range(2))
    assert first.prompt_tokens_details.cache_write_tokens == second.prompt_tokens_details.cached_tokens > 1024
    assert server.billed.thinking == 0


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({"max_output_tokens": 15}, ">= 16"),
        ({"reasoning": {"effort": "minimal"}}, "does not support 'minimal'"),
        ({"tools": [{"type": "function", "strict": True, **FUNCTION}]}, "additionalProperties"),
        ({"text": {"format": {"type": "json_object"}}, "instructions": "Answer in JSON."}, "the word"),
        ({"input": [{"type": "function_call_output", "call_id": "call_1", "output": ""}]}, "No tool call found"),
    ],
)
def test_responses_refuse(body, complaint):
    with HostedOpenAIStandIn() as server, pytest.raises(openai.BadRequestError, match=complaint):
        respond(server, **body)


def test_responses_want_their_items_back_whole():
    with HostedOpenAIStandIn([THINKING_CALL, "Done."]) as server:
        reasoning, call = (item.to_dict() for item in respond(server).output)
        result = {"type": "function_call_output", "call_id": call["call_id"], "output": "Found."}
        for items, complaint in [
            ([reasoning | {"encrypted_content": None}, call, result], "not persisted"),
            ([reasoning | {"encrypted_content": "torn"}, call, result], "could not be verified"),
            ([call, result], "required 'reasoning' item"),
            ([reasoning, HI], "required following item"),
            ([reasoning, call], "No tool output"),
        ]:
            with pytest.raises(openai.APIStatusError, match=complaint):
                respond(server, input=[HI, *items])
        assert respond(server, input=[HI, call | {"id": None}, result]).output_text == "Done."
    assert server.lost == ["search"]


def test_a_streamed_response_reports_size_and_quota_inside_a_200():
    with HostedOpenAIStandIn([HostedOpenAIStandIn.no_credit], context=4000) as server:
        for message, code in [(LONG, "context_length_exceeded"), (HI, "insufficient_quota")]:
            stream = respond(server, input=[message], stream=True)
            with pytest.raises(openai.APIError) as caught:
                list(stream)
            assert caught.value.code == code


def test_deepseek_takes_empty_thinking_back_and_ignores_the_newer_limit():
    with DeepSeekStandIn([THINKING_CALL, "Done."]) as server:
        first = chat(server, max_completion_tokens=5)
        second = chat(server, messages=used_tool(first.choices[0].message.tool_calls[0].id, reasoning_content=""))
    assert first.usage.completion_tokens > 5
    assert second.usage.prompt_cache_miss_tokens == second.usage.prompt_tokens
    assert server.lost == ["search"]


def test_geminis_compatible_endpoint_signs_calls_and_shows_thinking_only_in_the_total():
    with GeminiStandIn([THINKING_CALL, calls("search")]) as server:
        first = chat(server)
        message = first.choices[0].message
        result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Found."}
        chunks = list(chat(server, messages=[HI, message.to_dict(), result], stream=True))
    assert first.usage.total_tokens - first.usage.prompt_tokens - first.usage.completion_tokens == 20
    assert chunks[1].choices[0].delta.tool_calls[0].extra_content
    assert (chunks[-1].choices[0].finish_reason, server.lost) == ("stop", [])


def gemini_history(**fields):
    call = {"role": "model", "parts": [{"function_call": {"name": "search", "args": {}}, **fields}]}
    result = {"role": "user", "parts": [{"function_response": {"name": "search", "response": {}}}]}
    return [{"role": "user", "parts": [{"text": "Hi"}]}, call, result]


TOOLS_AND_JSON = {"tools": [{"function_declarations": [FUNCTION]}], "response_mime_type": "application/json"}


@pytest.mark.parametrize("client_for", [sdks.for_gemini, sdks.for_vertex])
@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({"contents": gemini_history()}, "400.*missing a thought_signature"),
        ({"contents": gemini_history(thought_signature=b"torn")}, "400.*Corrupted"),
        ({"contents": gemini_history()[:2]}, "400.*number of function response parts"),
        ({"model": "gemini-2.5-flash", "config": TOOLS_AND_JSON}, "400.*response mime type"),
        ({"config": {"thinking_config": {"thinking_level": "MINIMAL"}}}, "400.*MINIMAL"),
        ({"contents": LONG["content"]}, "400.*input token count"),
        ({"model": "gemini-nine"}, "404"),
        ({"config": TOOLS_AND_JSON}, "429 RESOURCE_EXHAUSTED.*RetryInfo"),
    ],
)
def test_gemini_refuses(client_for, body, complaint):
    server = GeminiStandIn([GeminiStandIn.rate_limit], context=4000)
    with server, client_for(server) as client, pytest.raises(GoogleError, match=complaint):
        client.models.generate_content(**{"model": server.model, "contents": "Hi"} | body)


@pytest.mark.parametrize(
    ("client_for", "complaint"), [(sdks.for_gemini, "400.*API_KEY_INVALID"), (sdks.for_vertex, "401")]
)
def test_gemini_refuses_a_wrong_key(client_for, complaint):
    with GeminiStandIn() as server, client_for(server) as client, pytest.raises(GoogleError, match=complaint):
        server.key = "another"
        client.models.generate_content(model=server.model, contents="Hi")


def test_gemini_takes_a_placeholder_for_a_signature_and_notes_the_loss():
    with GeminiStandIn([calls("search"), "Done."]) as server, sdks.for_gemini(server) as client:
        client.models.generate_content(model=server.model, contents="Hi")
        history = gemini_history(thought_signature=b"skip_thought_signature_validator")
        assert client.models.generate_content(model=server.model, contents=history).text == "Done."
    assert server.lost == ["search"]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({"messages": used_tool("call_0")}, "length of 9"),
        ({"messages": [*used_tool(), HI]}, "role 'user' after role 'tool'"),
        ({"messages": [*used_tool()[:2], HI]}, "same number of function calls"),
        ({"messages": [HI, {"role": "assistant", "content": "Hello."}]}, "Expected last role"),
        ({"messages": [HI, {"role": "assistant", "content": ""}, HI]}, "either content or tool_calls"),
        ({"messages": [LONG]}, "too large for model"),
        ({"model": "mistral-small-latest", "reasoning_effort": "low"}, "not supported"),
        ({"model": "mistral-nine"}, "Invalid model"),
    ],
)
def test_mistral_refuses(body, complaint):
    with MistralStandIn(context=4000) as server, pytest.raises(MistralError, match=complaint):
        sdks.for_mistral(server).chat.complete(**{"model": server.model, "messages": [HI]} | body)


def test_openrouter_reports_a_late_fault_with_a_200():
    with OpenRouterStandIn([Answer(cut=Fault(502, "Gone"))]) as server:
        assert chat(server).error == {"message": "Gone", "code": 502}


def test_ollama_drops_old_messages_in_silence_and_shows_its_context_once_loaded():
    system = {"role": "system", "content": "Be brief."}
    with (
        OllamaStandIn(lambda body: body["messages"][1]["content"][:2]) as server,
        httpx2.Client(trust_env=False) as web,
    ):
        assert web.get(f"{server.root}/api/ps").json() == {"models": []}
        reply = chat(server, messages=[system, LONG, HI])
        assert (reply.choices[0].message.content, server.shortened) == ("Hi", 1)
        assert reply.usage.prompt_tokens < 50
        assert chat(server, messages=[system, LONG]).usage.prompt_tokens == 4096
        assert web.get(f"{server.root}/api/ps").json()["models"][0]["context_length"] == 4096
        shown = web.post(f"{server.root}/api/show", json={"model": "llama3.2"}).json()
    assert shown["model_info"]["llama.context_length"] == 131_072


@pytest.mark.parametrize(
    ("body", "complaint"), [({"tools": [TOOL]}, "tools"), ({"reasoning_effort": "low"}, "thinking")]
)
def test_ollama_refuses_what_a_model_cannot_do(body, complaint):
    with OllamaStandIn(capabilities=()) as server, pytest.raises(openai.BadRequestError, match=f"support {complaint}"):
        chat(server, **body)


def turns(*contents):
    return [{"role": ("user", "assistant")[index % 2], "content": blocks} for index, blocks in enumerate(contents)]


TEXT = {"text": "Hi"}
USE = {"toolUse": {"toolUseId": "a", "name": "search", "input": {}}}
RESULT = {"toolResult": {"toolUseId": "a", "content": [TEXT]}}
CONFIG = {"tools": [{"toolSpec": {"name": "search", "inputSchema": {"json": {"type": "object"}}}}]}
UNSIGNED = {"reasoningContent": {"reasoningText": {"text": "Hm."}}}


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({"messages": turns([TEXT], [USE], [RESULT])}, "ValidationException.*toolConfig field must be defined"),
        ({"messages": turns([TEXT], [USE], [TEXT]), "toolConfig": CONFIG}, "Expected toolResult"),
        ({"messages": turns([TEXT], [UNSIGNED, TEXT], [TEXT])}, "signature"),
        ({"messages": turns([{"text": ""}])}, "is blank"),
        ({"messages": turns([{"text": " "}])}, "non-whitespace"),
        ({"messages": turns([{"text": LONG["content"]}])}, "Input is too long"),
        ({"toolConfig": CONFIG | {"toolChoice": {"any": {}}}}, "tool_choice"),
        ({"modelId": "claude-nine"}, "ValidationException.*model identifier is invalid"),
        ({"modelId": "anthropic.claude-sonnet-5-6"}, "inference profile"),
        ({}, "ThrottlingException"),
    ],
)
def test_bedrock_refuses(body, complaint):
    with (
        BedrockStandIn([BedrockStandIn.rate_limit], context=4000) as server,
        pytest.raises(ClientError, match=complaint),
    ):
        sdks.for_bedrock(server).converse(**{"modelId": server.model, "messages": turns([TEXT])} | body)


def test_bedrock_takes_its_key_as_a_bearer_token():
    with BedrockStandIn(["Hello."]) as server, httpx2.Client(trust_env=False) as web:
        url = f"{server.url}/model/{server.model}/converse"
        body = {"messages": turns([TEXT])}
        replies = [
            web.post(url, json=body, headers={"authorization": f"Bearer {key}"}) for key in ("wrong", server.key)
        ]
    assert [reply.status_code for reply in replies] == [403, 200]


def test_a_claude_key_without_a_workspace_needs_the_header():
    body = {"model": "claude-sonnet-5-6", "max_tokens": 99, "messages": [HI]}
    with AnthropicStandIn(["Hello."], workspace="wrkspc_1") as server:
        messages = sdks.for_anthropic(server).messages
        with pytest.raises(anthropic.BadRequestError, match="anthropic-workspace-id"):
            messages.create(**body)
        with pytest.raises(anthropic.NotFoundError):
            messages.create(**body, workspace_id="wrkspc_2")
        assert messages.create(**body, workspace_id="wrkspc_1").content[-1].text == "Hello."
    assert server.headers[-1]["anthropic-workspace-id"] == "wrkspc_1"
