"""The providers that come with Quorum. Each imports its adapter only when it is used."""

import os
import re
from dataclasses import dataclass
from functools import partial

from quorum.models.connection import host_of
from quorum.models.contract import Model, ModelSettings
from quorum.models.layer.target import Target

DEFAULT_CLAUDE = "claude-sonnet-5-6"
HOSTED_CONTEXT = 128_000
OWN_SERVER_CONTEXT = 32_768
OLLAMA_CONTEXT = 4096  # what Ollama gives a model on most machines
_CLOSED = re.compile(r"(?i)claude|gemini|(^|/)(gpt-\d|o\d\b|deepseek-(chat|reasoner|flash))")


@dataclass(frozen=True)
class Service:
    """A provider that the model layer speaks to."""

    sdk: str  # the module that it needs, besides pydantic-ai
    example: str  # a model's name, for messages
    base_url: str | None = None  # None leaves it to the SDK
    extra: str = "providers"
    needs_key: bool = True
    most_tools: int | None = 128


SERVICES = {
    "openai": Service("openai", "gpt-6-sol", "https://api.openai.com/v1", extra="openai"),
    "google": Service("google.genai", "gemini-3.5-flash", most_tools=512),
    "openrouter": Service("openai", "anthropic/claude-sonnet-5.6", "https://openrouter.ai/api/v1"),
    "deepseek": Service("openai", "deepseek-flash", "https://api.deepseek.com"),
    "mistral": Service("mistralai", "mistral-large-latest"),
    "ollama": Service("openai", "qwen3:14b", "http://127.0.0.1:11434/v1", needs_key=False, most_tools=None),
    "bedrock": Service("boto3", "us.anthropic.claude-sonnet-5-6", needs_key=False, most_tools=None),
    "vertex": Service("google.genai", "gemini-3.5-flash", needs_key=False, most_tools=512),
}


def anthropic(settings: ModelSettings) -> Model:
    from quorum.models.claude import ClaudeModel

    return ClaudeModel(
        settings.name or DEFAULT_CLAUDE,
        settings.key or "",
        base_url=address("anthropic", settings.base_url),
        context=settings.context,
        effort=settings.effort,
        headers=settings.headers,
    )


def local(settings: ModelSettings) -> Model:
    """The name is a file of weights, relative to the org, or else a model on Hugging Face."""
    from quorum.models.local import LocalModel

    file = settings.folder / settings.name
    name = str(file) if settings.name and file.is_file() else settings.name
    return LocalModel(name or None, context=settings.context, progress=settings.progress, timeout=settings.timeout)


def _through_the_layer(provider: str, settings: ModelSettings) -> Model:
    from quorum.models.layer.model import LayerModel

    return LayerModel(_target(provider, settings))


openai = partial(_through_the_layer, "openai")
google = partial(_through_the_layer, "google")
openrouter = partial(_through_the_layer, "openrouter")
deepseek = partial(_through_the_layer, "deepseek")
mistral = partial(_through_the_layer, "mistral")
ollama = partial(_through_the_layer, "ollama")
bedrock = partial(_through_the_layer, "bedrock")
vertex = partial(_through_the_layer, "vertex")


def _target(provider: str, settings: ModelSettings) -> Target:
    service = SERVICES[provider]
    base_url = address(provider, settings.base_url)
    own_server = is_own_server(provider, settings.name, base_url)
    if provider == "ollama" and own_server:
        context = OLLAMA_CONTEXT
    else:
        context = OWN_SERVER_CONTEXT if provider == "openai" and settings.base_url and own_server else HOSTED_CONTEXT
    return Target(
        provider,
        settings.name,
        settings.key,
        base_url,
        settings.context or context,
        service.extra,
        own_server=own_server,
        most_tools=service.most_tools,
        effort=settings.effort,
        headers=settings.headers,
        timeout=settings.timeout,
    )


def address(provider: str, base_url: str | None) -> str | None:
    """Where a provider is reached: by the settings, then by its usual variable, then by its default."""
    if provider == "anthropic":
        return base_url or os.environ.get("ANTHROPIC_BASE_URL") or None
    if provider == "openai":
        base_url = base_url or os.environ.get("OPENAI_BASE_URL")
    if provider == "ollama" and (base_url := base_url or os.environ.get("OLLAMA_BASE_URL") or _ollama_host()):
        return base_url.rstrip("/").removesuffix("/v1") + "/v1"
    return base_url or (SERVICES[provider].base_url if provider in SERVICES else None)


def _ollama_host() -> str:
    """OLLAMA_HOST as an address. People set it to where the server listens, such as 0.0.0.0 or myhost:11434."""
    host = os.environ.get("OLLAMA_HOST", "").strip().replace("0.0.0.0", "127.0.0.1")
    if not host or "://" in host:
        return host
    name, colon, port = host.rpartition(":")
    return f"http://{name or '127.0.0.1'}:{port}" if colon and port.isdigit() else f"http://{host}:11434"


def is_own_server(provider: str, name: str, base_url: str | None) -> bool:
    """Whether the model is on a server of unknown make, and not on the service that the provider is named after."""
    host = host_of(base_url)
    if provider == "ollama":
        return host != "ollama.com" and not name.endswith((":cloud", "-cloud"))
    return provider == "openai" and not f".{host}".endswith(".api.openai.com")


def is_closed_model(name: str) -> bool:
    """Whether only its maker serves this model. Behind any gateway, it is then the same model at about one price."""
    return bool(_CLOSED.search(name))
