"""Provider keys and local servers that the environment names, and the settings that would use them."""

import os

from quorum.models.builtin_providers import SERVICES
from quorum.store.secrets import KEY_NAMES, SecretStore

_SERVER_VARIABLES = {
    "OLLAMA_HOST": "ollama",
    "OLLAMA_BASE_URL": "ollama",
    "OPENAI_BASE_URL": "openai",
    "GOOGLE_CLOUD_PROJECT": "vertex",
    "AWS_PROFILE": "bedrock",
    "AWS_ACCESS_KEY_ID": "bedrock",
}


def providers_at_hand(secrets: SecretStore | None = None) -> dict[str, str]:
    """Each provider besides Anthropic that seems to be set up on this machine, with the variable that says so."""
    stored = secrets.names() if secrets else []
    variables = {name: provider for provider in reversed(SERVICES) for name in KEY_NAMES[provider]}
    found: dict[str, str] = {}
    for name, provider in (variables | _SERVER_VARIABLES).items():
        if os.environ.get(name, "").strip() or name in stored:
            found.setdefault(provider, name)
    return {provider: found[provider] for provider in SERVICES if provider in found}


def unused_providers(secrets: SecretStore) -> list[str]:
    """A line for each of those. Quorum never spends on one of them until the settings name it."""
    return [
        f"{variable} is set, but not used. To use it, write under [model] in quorum.toml: "
        f'provider = "{provider}" and a name, such as name = "{SERVICES[provider].example}"'
        for provider, variable in providers_at_hand(secrets).items()
    ]
