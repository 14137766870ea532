"""From `brain: NAME` to a program that can be started."""

import os
from dataclasses import dataclass

from quorum.brains.ready import Ready, ready_for
from quorum.errors import QuorumError
from quorum.extras import is_installed, needs_extra
from quorum.models.providers import Providers
from quorum.models.route import Route, protocol_of
from quorum.sandbox import installed
from quorum.sandbox.installed import Installed
from quorum.settings import Agent, Config
from quorum.settings.brains import BrainSettings
from quorum.store.secrets import KEY_NAMES, MissingSecret, SecretStore

_PROVIDERS_OF = {"anthropic": "Anthropic", "openai": "OpenAI or a server like it"}


class BrainUnavailable(QuorumError):
    """A brain cannot be started as it is set up. Only the tasks of its agents wait."""


@dataclass(frozen=True)
class Program:
    """A brain that was found on this machine."""

    name: str
    settings: BrainSettings
    ready: Ready
    installed: Installed
    environment: dict[str, str]  # its `env`, with the secrets filled in
    route: Route | None  # where its model calls go; None if it has its own account


@dataclass(frozen=True)
class Programs:
    """Finds each agent's brain."""

    config: Config
    secrets: SecretStore
    providers: Providers

    def find(self, agent: Agent, model: str = "") -> Program:
        """Raises `BrainUnavailable`. `model` overrides the agent's own."""
        name = agent.brain
        if not is_installed("acp"):
            raise BrainUnavailable(needs_extra(f"The brain {name}", "brains"))
        if problem := self.config.settings.unknown_brain(name):
            raise BrainUnavailable(f"{agent.id} has no brain: {problem}")
        settings = self.config.settings.brain(name)
        ready = ready_for(settings.words(name))
        found = self._installed(name, settings, ready)
        route = self._route(name, ready, settings.model or model or agent.model) if settings.metered else None
        return Program(name, settings, ready, found, self._environment(name, settings, route), route)

    def problem(self, agent: Agent, model: str = "") -> str:
        """Why the agent's brain cannot be started, or ""."""
        try:
            if agent.brain:
                self.find(agent, model)
        except BrainUnavailable as error:
            return str(error)
        return ""

    def _installed(self, name: str, settings: BrainSettings, ready: Ready) -> Installed:
        program, *arguments = settings.words(name)
        if "/" in program:
            program = str(self.config.root / program)
        first = (os.path.expanduser(folder) for folder in self.config.settings.sandbox.path)
        # A relative folder would be looked for in the checkout, where agents write.
        folders = filter(os.path.isabs, [*first, *os.get_exec_path()])
        try:
            return installed.find([program, *arguments], ":".join(folders))
        except FileNotFoundError as missing:
            remedy = f"Install it, or correct `command` under [brains.{name}] in quorum.toml."
            if str(missing) != program:
                remedy = f"Install it: {program} is written for it."
            elif ready.package:
                remedy = f"Run `npm install -g {ready.package}`, or set `command` under [brains.{name}] in quorum.toml."
            raise BrainUnavailable(f"The brain {name} needs {missing}, which is not a program here. {remedy}") from None

    def _route(self, name: str, ready: Ready, alias: str) -> Route:
        route = self.providers.route(alias)
        if protocol_of(route) not in ready.protocols:
            wanted = ", or on ".join(_PROVIDERS_OF[protocol] for protocol in ready.protocols)
            why = (
                "there is no ANTHROPIC_API_KEY" if route.is_local_for_want_of_a_key else f"its own is {route.provider}"
            )
            raise BrainUnavailable(
                f"The brain {name} needs a model on {wanted}, and {why}. "
                f"Set `model` under [brains.{name}] in quorum.toml to one from [models]."
            )
        return route

    def _environment(self, name: str, settings: BrainSettings, route: Route | None) -> dict[str, str]:
        try:
            values = {variable: self.secrets.filled(value) for variable, value in settings.env.items()}
        except MissingSecret as missing:
            raise BrainUnavailable(f"The brain {name} needs a secret. {missing}") from None
        if route is None or not values:
            return values
        names = [route.choice.key.removeprefix("secret:")] if route.choice.key else KEY_NAMES.get(route.provider, ())
        for key in filter(None, map(self.secrets.provider_key, names)):
            if any(key in value for value in values.values()):
                raise BrainUnavailable(
                    f"`env` under [brains.{name}] holds the provider's key, with which the brain could pass every cap. "
                    "Remove it, or set `metered = false`."
                )
        return values
