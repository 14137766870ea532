"""Short ways to put requests to an adapter."""

import asyncio

from quorum.models.claude import ClaudeModel
from quorum.models.contract import Message, Request, ToolResult, ToolSpec
from quorum.models.openai_compatible import OpenAIModel
from tests.standins import AnthropicStandIn

SEARCH = ToolSpec("search", "Find things.", {"type": "object", "properties": {"query": {"type": "string"}}})
HELLO = Message("user", "Hello.")


def model_for(server, **settings):
    claude = isinstance(server, AnthropicStandIn)
    kind, name = (ClaudeModel, "claude-sonnet-5-6") if claude else (OpenAIModel, "qwen")
    return kind(name, **{"api_key": server.key, "base_url": server.url} | settings)


def ask(model, *messages, system=("You are Ada.",), tools=(SEARCH,), **options):
    async def once():
        try:
            return await model.reply(Request(system, messages or (HELLO,), tools, **options))
        finally:
            await model.close()

    return asyncio.run(once())


def answered(reply, text="Found it."):
    """The two messages that a reply with tool calls adds to a history."""
    return reply.message(), Message("user", results=tuple(ToolResult(call.id, text) for call in reply.calls))
