"""Loopback servers that stand in for the model providers, so that tests go through the real SDKs.

    with AnthropicStandIn([calls("remember", text="Launch is Friday"), "Noted."]) as server:
        model = ClaudeModel("claude-sonnet-5-6", server.key, base_url=server.url)

A script is a list of steps, or a function from the request's body to a step. A step is a string,
an `Answer`, a `Fault` or a `Verbatim`. The function runs on the connection's thread, so it may block.
Each class has its provider's own faults as steps: `rate_limit`, `overloaded`, and for some `no_credit`.
`StandIn.__init__` lists what a server records.
"""

from tests.standins.anthropic_api import AnthropicStandIn
from tests.standins.bedrock_api import BedrockStandIn
from tests.standins.deepseek_api import DeepSeekStandIn
from tests.standins.gemini_api import GeminiStandIn
from tests.standins.mistral_api import MistralStandIn
from tests.standins.ollama_api import OllamaStandIn
from tests.standins.openai_api import OpenAIStandIn
from tests.standins.openai_hosted import HostedOpenAIStandIn
from tests.standins.openrouter_api import OpenRouterStandIn
from tests.standins.script import ENDLESS_PINGS, THOUGHT, Answer, Call, Fault, Verbatim, calls
from tests.standins.server import Bill

__all__ = [
    "ENDLESS_PINGS",
    "THOUGHT",
    "Answer",
    "AnthropicStandIn",
    "BedrockStandIn",
    "Bill",
    "Call",
    "DeepSeekStandIn",
    "Fault",
    "GeminiStandIn",
    "HostedOpenAIStandIn",
    "MistralStandIn",
    "OllamaStandIn",
    "OpenAIStandIn",
    "OpenRouterStandIn",
    "Verbatim",
    "calls",
]
