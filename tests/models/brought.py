"""Each way in which a user may bring a model, with the stand-in that plays it."""

import json
from dataclasses import dataclass

import pytest

from quorum import Org, QuorumError
from tests import standins
from tests.standins.asking import model_for


@dataclass(frozen=True)
class Brought:
    standin: type
    provider: str
    name: str
    address: str = "url"  # the stand-in's attribute

    def serve(self, script=(), **options):
        if self.provider == "ollama":
            options.setdefault("context", 65_536)
        server = self.standin(script, **options)
        server.models = server.models and (*server.models, self.name)
        return server

    def model(self, server, **settings):
        return model_for(server, self.provider, self.name, base_url=getattr(server, self.address), **settings)

    def table(self, server, heading="model", **more):
        keys = {"provider": self.provider, "name": self.name, "base_url": getattr(server, self.address), "key": "KEY"}
        if self.provider == "ollama":
            keys["context"] = 65_536
        if self.provider == "mistral":  # it thinks only when asked to
            keys["effort"] = "high"
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in (keys | more).items())
        return f"[{heading}]\n{''.join(lines)}"

    def set_up(self, home, server, toml="", key=None, **more):
        """`toml` follows the [model] table, so it may begin with more of that table's keys."""
        home.configure(self.table(server, **more) + toml)
        with home.open() as org:
            org.secrets.set("KEY", key or server.key)


CLAUDE = Brought(standins.AnthropicStandIn, "anthropic", "claude-sonnet-5-6")
GPT = Brought(standins.HostedOpenAIStandIn, "openai", "gpt-6-sol")
GEMINI = Brought(standins.GeminiStandIn, "google", "gemini-3.8-flash")
OLLAMA = Brought(standins.OllamaStandIn, "ollama", "qwen3:8b")
OWN_SERVER = Brought(standins.OpenAIStandIn, "openai", "qwen")
HOSTED = {
    "anthropic": CLAUDE,
    "openai": GPT,
    "google": GEMINI,
    "vertex": Brought(standins.GeminiStandIn, "vertex", "gemini-3.8-flash"),
    "deepseek": Brought(standins.DeepSeekStandIn, "deepseek", "deepseek-flash"),
    "mistral": Brought(standins.MistralStandIn, "mistral", "mistral-medium-latest"),
    "openrouter": Brought(standins.OpenRouterStandIn, "openrouter", "anthropic/claude-sonnet-5.6"),
    "bedrock": Brought(standins.BedrockStandIn, "bedrock", "us.anthropic.claude-sonnet-5-6"),
    "gemini as openai": Brought(standins.GeminiStandIn, "openai", "gemini-3.8-flash", "openai_url"),
    "deepseek as openai": Brought(standins.DeepSeekStandIn, "openai", "deepseek-flash"),
}
EVERY = HOSTED | {"ollama": OLLAMA, "own server": OWN_SERVER}


def run(home, **options):
    """Run on the models in the settings. Each run opens the org afresh, as after a restart."""
    with Org.open(home.root, clock=home.clock) as org:
        org.run(**options or {"until_idle": True})


def assert_paused_without_harm(home, task, remedy):
    with pytest.raises(QuorumError, match="The org is paused"):
        run(home)
    with home.open() as org:
        assert remedy in org.status()["paused"]["reason"]
    assert home.show(task)["status"] in ("todo", "doing")
    assert spent(home)["total_usd"] == 0


def spent(home):
    with home.open() as org:
        return org.cost()
