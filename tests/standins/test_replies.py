"""Each provider's SDK reads its stand-in's replies. pydantic-ai puts what the SDKs read into one form."""

import asyncio
import json
from contextlib import ExitStack
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from anthropic import AsyncAnthropic
from openai import AsyncOpenAI
from pydantic_ai import ModelRequest, ToolDefinition, ToolReturnPart, direct
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.mistral import MistralModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.bedrock import BedrockProvider
from pydantic_ai.providers.deepseek import DeepSeekProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.mistral import MistralProvider
from pydantic_ai.providers.ollama import OllamaProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openrouter import OpenRouterProvider

from tests import standins
from tests.standins import ENDLESS_PINGS, Answer, Call, Fault, sdks

HELLO = ModelRequest.user_text_prompt("Hello. " * 800)
SEARCH = ToolDefinition(name="search", description="Search.", parameters_json_schema={"type": "object"})


def through_openai(model, provider, name=None):
    return lambda server: model(
        name or server.model, provider=provider(openai_client=sdks.for_openai(server, AsyncOpenAI))
    )


def claude(server):
    provider = AnthropicProvider(anthropic_client=sdks.for_anthropic(server, AsyncAnthropic))
    return AnthropicModel("claude-sonnet-5-6", provider=provider)


def gemini(server):
    return GoogleModel(server.model, provider=GoogleProvider(client=sdks.for_gemini(server)))


def vertex(server):
    return GoogleModel(server.model, provider=GoogleProvider(client=sdks.for_vertex(server)))


def mistral(server):
    return MistralModel(server.model, provider=MistralProvider(mistral_client=sdks.for_mistral(server)))


def bedrock(server):
    return BedrockConverseModel(server.model, provider=BedrockProvider(bedrock_client=sdks.for_bedrock(server)))


APIS = {
    "anthropic": (standins.AnthropicStandIn, claude),
    "generic": (standins.OpenAIStandIn, through_openai(OpenAIChatModel, OpenAIProvider)),
    "responses": (standins.HostedOpenAIStandIn, through_openai(OpenAIResponsesModel, OpenAIProvider)),
    "gemini": (standins.GeminiStandIn, gemini),
    "vertex": (standins.GeminiStandIn, vertex),
    "deepseek": (standins.DeepSeekStandIn, through_openai(OpenAIChatModel, DeepSeekProvider)),
    "mistral": (standins.MistralStandIn, mistral),
    "openrouter-google": (standins.OpenRouterStandIn, through_openai(OpenRouterModel, OpenRouterProvider)),
    "openrouter-claude": (
        standins.OpenRouterStandIn,
        through_openai(OpenRouterModel, OpenRouterProvider, "anthropic/claude-sonnet-5.6"),
    ),
    "ollama": (standins.OllamaStandIn, through_openai(OpenAIChatModel, OllamaProvider)),
    "bedrock": (standins.BedrockStandIn, bedrock),
}


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def streamed(request):
    return request.param


@pytest.fixture(params=APIS)
def start(request, streamed):
    """Starts a stand-in with a script, and gives it with a function that asks it."""
    kind, model_for = APIS[request.param]

    async def reply(model, messages, limit):
        options = {
            "model_settings": {"max_tokens": limit},
            "model_request_parameters": ModelRequestParameters(function_tools=[SEARCH]),
        }
        if not streamed:
            return await direct.model_request(model, messages, **options)
        async with direct.model_request_stream(model, messages, **options) as stream:
            async for _ in stream:
                pass
            return stream.get()

    with ExitStack() as stack, asyncio.Runner() as runner:

        def start(*script):
            server = stack.enter_context(kind(script))
            model = model_for(server)
            return server, lambda *messages, limit=1000: runner.run(reply(model, list(messages), limit))

        yield start


def test_tool_calls_and_their_follow_up_are_read_and_billed(start):
    both = (Call("search", {"query": "the price of flour"}), Call("search"))
    server, ask = start(Answer("Looking.", both, thinking=200), Answer("Found it.", thinking=50))
    first = ask(HELLO)
    results = [ToolReturnPart("search", "Dear.", call.tool_call_id) for call in first.tool_calls]
    second = ask(HELLO, first, ModelRequest(results))
    assert [call.args_as_dict() for call in first.tool_calls] == [call.arguments for call in both]
    assert (first.text, second.text) == ("Looking.", "Found it.")
    assert (server.rejections, server.lost) == ([], [])
    used = first.usage + second.usage
    assert (used.input_tokens, used.output_tokens) == (server.billed.prompt, server.billed.output)
    assert (used.cache_read_tokens, used.cache_write_tokens) == (server.billed.cached, server.billed.cache_writes)
    assert server.billed.thinking == 250


def test_thinking_that_uses_up_the_limit_leaves_a_cut_off_reply(start):
    server, ask = start(Answer("Yes.", (Call("search"),), thinking=200))
    reply = ask(HELLO, limit=100)
    assert (reply.finish_reason, reply.text or "", reply.tool_calls) == ("length", "", [])
    assert reply.usage.output_tokens == server.billed.output == 100


def test_a_fault_after_the_reply_began_reaches_the_client(start, streamed):
    server, ask = start(Answer("Half", cut=Fault(503, "Out of machines")))
    if streamed and isinstance(server, standins.MistralStandIn):
        assert ask(HELLO).finish_reason == "error"
        return
    with pytest.raises(Exception, match="Out of machines"):
        ask(HELLO)


def test_pings_go_on_until_the_client_hangs_up(streamed):
    body = {"model": "any", "messages": [{"role": "user", "content": "Hi"}], "stream": streamed}
    with standins.OpenAIStandIn([ENDLESS_PINGS]) as server:
        connection = HTTPConnection(urlsplit(server.url).netloc, timeout=30)
        headers = {"content-type": "application/json", "authorization": f"Bearer {server.key}"}
        connection.request("POST", server.path, json.dumps(body), headers)
        with connection.getresponse() as response:
            assert all(response.readline() for _ in range(8))
        connection.close()
        assert server.hung_up.wait(30)
