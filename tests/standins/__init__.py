"""Loopback servers that stand in for the model providers, so that tests go through the real SDKs.

    with AnthropicStandIn([calls("remember", text="Launch is Friday"), "Noted."]) as server:
        model = ClaudeModel("claude-sonnet-5-6", server.key, base_url=server.url)

A script is a list of steps, or a function from the request's body to a step. A step is a string,
an `Answer` or a `Fault`. The function runs on the connection's thread, so it may block.
"""

from tests.standins.anthropic_api import AnthropicStandIn
from tests.standins.openai_api import OpenAIStandIn
from tests.standins.server import Answer, Call, Fault, Verbatim, calls

__all__ = ["Answer", "AnthropicStandIn", "Call", "Fault", "OpenAIStandIn", "Verbatim", "calls"]
