"""Short ways to put requests to an adapter."""

import asyncio
from pathlib import Path

from quorum.models import builtin_providers
from quorum.models.contract import Message, ModelSettings, Request, ToolResult, ToolSpec
from tests.standins import AnthropicStandIn

SEARCH = ToolSpec("search", "Find things.", {"type": "object", "properties": {"query": {"type": "string"}}})
HELLO = Message("user", "Hello.")


def model_for(server, provider=None, name=None, **settings):
    """The model that the settings would give, pointed at a stand-in."""
    claude = isinstance(server, AnthropicStandIn)
    provider = provider or ("anthropic" if claude else "openai")
    name = name or ("claude-sonnet-5-6" if claude else "qwen")
    key = settings.pop("api_key", server.key)
    usual = {"base_url": server.url, "context": None, "effort": None, "folder": Path(), "progress": print}
    return getattr(builtin_providers, provider)(ModelSettings(name, key=key, **usual | settings))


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
