"""From an alias in the settings to a model that can be called."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, cast

from quorum.errors import QuorumError, suggestion
from quorum.extras import install_command, is_installed, needs_extra
from quorum.models.budget import Account, Budget
from quorum.models.builtin_providers import SERVICES, address, is_own_server
from quorum.models.connection import Connection
from quorum.models.contract import LastingFault, Model, ModelSettings, Provider, ProviderUnavailable
from quorum.models.limits import Limits, mission_tokens
from quorum.models.prices import FREE, Rates, own_rates
from quorum.models.progress import Progress
from quorum.models.route import Route
from quorum.models.user_models import MissingModel, UserModel
from quorum.plugins import BUILT_IN_PROVIDERS, LONGEST_CAUSE, PROVIDERS, BrokenPlugin, Registry, described
from quorum.settings import Config
from quorum.settings.org import HEADER_VALUE, ID, ModelChoice
from quorum.store import Store
from quorum.store.secrets import KEY_NAMES, MissingSecret
from quorum.text import one_line

if TYPE_CHECKING:
    import httpx2

RESERVED_NAMES = ("auto", "given", *BUILT_IN_PROVIDERS)
_SET_KEY = "set ANTHROPIC_API_KEY, or store it with `quorum secret set ANTHROPIC_API_KEY`"
_WHY_CHOSEN = {"anthropic": ", because ANTHROPIC_API_KEY is set", "local": ", because ANTHROPIC_API_KEY is not set"}


def provider_registry(given: Mapping[str, Provider], org: Path) -> Registry:
    """Raises `QuorumError` if a provider that was given to `Org.open` could never be used."""
    for name, provider in given.items():
        if not ID.fullmatch(name):
            raise QuorumError(f"Name the provider {name[:80]!r} with letters, digits and hyphens only.")
        if name.lower() in RESERVED_NAMES:
            raise QuorumError(f"The provider name {name!r} is Quorum's own. Choose another.")
        if not callable(provider):
            raise QuorumError(f"The provider {name} must be a function that takes the settings and returns a model.")
    return Registry(PROVIDERS, BUILT_IN_PROVIDERS, {name.lower(): provider for name, provider in given.items()}, org)


class Providers:
    """Makes each model once, from the provider that the settings name."""

    def __init__(
        self, store: Store, config: Config, budget: Budget, registry: Registry, progress: Progress, given: Model | None
    ) -> None:
        """`given` takes the place of every configured model."""
        self._store = store
        self._config = config
        self._budget = budget
        self._registry = registry
        self._progress = progress
        self._given = given
        self._models: dict[tuple[object, ...], Model] = {}
        self._connections: dict[tuple[object, ...], Connection[httpx2.AsyncClient]] = {}

    def route(self, alias: str = "") -> Route:
        """Cheap and offline: no SDK is imported and nothing is contacted until the model is called."""
        settings = self._config.settings
        choice = settings.choice(alias)
        if self._given:
            provider = "given"
            model = self._given
            key = None
            headers: dict[str, str] = {}
            unusable = ""
        else:
            provider, key = self._provider(choice)
            headers, headers_problem = self._headers(choice)
            model = self._model(provider, choice, key, headers)
            unusable = self._unusable(provider, choice, key) or headers_problem
        most_tools = getattr(model, "most_tools", None)
        limits = Limits.of(settings, provider, choice.context or model.context, choice.max_tokens, most_tools)
        too_long = _mission_problem(settings.org.mission, model, limits)
        return Route(provider, choice, model, limits, unusable or too_long, too_long, key, headers)

    def fallbacks(self, alias: str, usual: Model) -> list[Route]:
        """The fallbacks of `usual`, the alias's model, in order. The local one is among them only if it is named."""
        models = [usual]
        routes = []
        for spare in self._config.settings.fallbacks(alias):
            route = self.route(spare)
            if route.model not in models and not route.is_local_for_want_of_a_key:
                models.append(route.model)
                routes.append(route)
        return routes

    def rates(self, route: Route, name: str = "") -> Rates | None:
        """A model's prices now, or None if they are unknown. `name` is another model at the route's provider."""
        prices = self._config.settings.prices
        provider = route.provider
        names = [name or route.model.name]
        if isinstance(route.model, UserModel):  # a plug-in's model may call itself otherwise than the settings do
            names.append(route.choice.name)
        if price := next((prices[name] for name in names if name in prices), None):
            read_factor = 0.1 if provider == "anthropic" else 1
            write_factor = 1.25 if provider == "anthropic" or provider in SERVICES else 1
            return own_rates(price, read_factor=read_factor, write_factor=write_factor)
        if provider in ("local", "given") or (
            provider == "ollama" and is_own_server(provider, names[0], route.address)
        ):
            return FREE
        from quorum.models.price_list import listed_rates

        now = self._store.clock.now()
        return next(filter(None, (listed_rates(name, provider, route.address, now) for name in names)), None)

    def plugin_problem(self, alias: str) -> str:
        """Why the plug-in that an alias needs cannot be used, or "". Quick enough to ask for every open task."""
        provider = self._config.settings.choice(alias).provider
        return "" if provider == "auto" or provider in BUILT_IN_PROVIDERS else self.route(alias).plugin_problem

    def check(self, heuristic: bool = False) -> None:
        """Raise now what the first call of some agent would. A broken plug-in counts only if it stops every agent."""
        memory = self._config.settings.memory
        summariser = [] if heuristic or memory.summaries != "model" else [memory.model]
        roster = self._config.roster()
        for agent in roster:
            for route in map(self.route, dict.fromkeys([agent.model, *summariser])):
                if route.unusable:
                    raise LastingFault(route.unusable)
                unpriced = not route.plugin_problem and self.rates(route) is None
                if unpriced and (caps := self._budget.caps(agent.id, Account(task="any"))):
                    raise refuse_unpriced(route.model.name, caps[0].setting)
        if roster and all(self.plugin_problem(agent.model) for agent in roster):
            raise ProviderUnavailable(self.plugin_problem(roster[0].model))

    def describe(self) -> str:
        """The default model, and why it is the one."""
        route = self.route()
        why = _WHY_CHOSEN.get(route.provider, "") if self._config.settings.model.provider == "auto" else ""
        return f"{route.model.name} ({route.provider}{why})"

    def connection(self, route: Route) -> "Connection[httpx2.AsyncClient]":
        """A plain HTTP client for the route's provider. Every brain's calls share it."""
        identity = (route.model.name, route.address, route.key, *route.headers)
        if identity not in self._connections:
            self._connections[identity] = Connection(
                route.model.name, route.key, route.address, route.headers, lambda http: http, streams_only=False
            )
        return self._connections[identity]

    async def close(self) -> None:
        for model in list(self._models.values()):
            await model.close()
        for connection in list(self._connections.values()):
            await connection.close()

    def _provider(self, choice: ModelChoice) -> tuple[str, str | None]:
        """The provider's name, and its key."""
        wanted = "anthropic" if choice.provider == "auto" else choice.provider
        if wanted == "local":
            return wanted, None
        key = None
        if choice.key:
            key = self._store.secrets.get(choice.key.removeprefix("secret:"))
        elif not (wanted == "vertex" and os.environ.get("GOOGLE_CLOUD_PROJECT")):  # a project signs in without one
            key = next(filter(None, map(self._store.secrets.provider_key, KEY_NAMES.get(wanted, ()))), None)
        # `auto` only moves up: a small model must never rewrite the memory of an org that has run on Claude.
        if choice.provider == "auto" and not key and not self._budget.ledger.has_used("anthropic"):
            return "local", None
        return wanted, key

    def _headers(self, choice: ModelChoice) -> tuple[dict[str, str], str]:
        """The headers with their secrets filled in, and what is wrong with them, if anything."""
        try:
            headers = {name: self._store.secrets.filled(value) for name, value in choice.headers.items()}
        except MissingSecret as missing:
            return {}, f"The model's headers need a secret. {missing}"
        if stray := next((name for name, value in headers.items() if not HEADER_VALUE.fullmatch(value)), None):
            return {}, f"The secret in the model's header {stray} has a line break or a stray character. Set it again."
        return headers, ""

    def _model(self, provider: str, choice: ModelChoice, key: str | None, headers: dict[str, str]) -> Model:
        reached_by = (choice.name, choice.base_url, key, *headers.items())
        identity: tuple[object, ...] = (provider, choice.context, choice.effort, choice.timeout, *reached_by)
        if provider == "local":
            # Under `auto`, the name is the Claude model to use when there is a key.
            choice = choice if choice.provider == "local" else ModelChoice(timeout=choice.timeout)
            identity = (provider, choice.name, choice.context, choice.timeout)
        if identity not in self._models:
            self._models[identity] = self._build(provider, choice, key, headers)
        return self._models[identity]

    def _build(self, provider: str, choice: ModelChoice, key: str | None, headers: dict[str, str]) -> Model:
        settings = ModelSettings(
            name=choice.name,
            base_url=choice.base_url,
            key=key,
            context=choice.context,
            effort=choice.effort,
            folder=self._store.root,
            progress=self._progress.report,
            headers=headers,
            timeout=choice.timeout,
        )
        try:
            model = self._make(provider, settings)
            if provider in BUILT_IN_PROVIDERS:
                return model
            return UserModel(self._store, self._registry.label(provider), model)
        except BrokenPlugin as error:
            return MissingModel(choice.name or provider, choice.context, self._store.secrets.scrub(str(error)))

    def _make(self, provider: str, settings: ModelSettings) -> Model:
        if provider not in self._registry:
            raise BrokenPlugin(
                f"There is no provider called {provider!r}{suggestion(provider, self._registry.names())} "
                "Install the package that has it, or pass it to `Org.open`."
            )
        make = cast(Provider, self._registry.load(provider))
        try:
            return make(settings)
        except (Exception, SystemExit) as error:
            remedy = "Mend it or its settings, and start Quorum again."
            label = self._registry.label(provider)
            cause = one_line(self._store.secrets.scrub(described(error)), LONGEST_CAUSE)
            raise BrokenPlugin(f"{label} could not make a model ({cause}). {remedy}") from None

    def _unusable(self, provider: str, choice: ModelChoice, key: str | None) -> str:
        if choice.key and not key and provider != "local":
            return f"The model's key is not stored. Run `quorum secret set {choice.key}`."
        if provider == "anthropic" and not key:
            if choice.provider == "anthropic":
                return f"The model's provider is anthropic, and there is no key: {_SET_KEY}."
            return (
                f"This org has run on Claude, and now there is no key: {_SET_KEY}. "
                'To let a small local model take over its memory, set provider = "local" in quorum.toml.'
            )
        if provider in SERVICES:
            return _service_problem(provider, choice, key)
        if provider == "local":
            from quorum.models.local import installed

            if not installed():
                return (
                    f"There is no model to run on. Either use Claude: {_SET_KEY}. "
                    f"Or use a free local model: install the `local` extra, with `{install_command('local')}`."
                )
        return ""


def _service_problem(provider: str, choice: ModelChoice, key: str | None) -> str:
    service = SERVICES[provider]
    if not choice.name:
        return f'With provider = "{provider}", say which model in quorum.toml, such as name = "{service.example}".'
    if not (is_installed("pydantic_ai") and is_installed(service.sdk)):
        return needs_extra(choice.name, service.extra)
    own_server = is_own_server(provider, choice.name, address(provider, choice.base_url))
    if service.needs_key and not (key or own_server or choice.headers):
        name = KEY_NAMES[provider][0]
        return (
            f"The model's provider is {provider}, and there is no key: "
            f"set {name}, or store it with `quorum secret set {name}`."
        )
    return ""


def _mission_problem(mission: str, model: Model, limits: Limits) -> str:
    size = mission_tokens(mission)
    if size <= limits.mission or isinstance(model, MissingModel):  # a missing model's context is not known
        return ""
    return (
        f"The mission has about {size:,} tokens, and the limit on {model.name} is {limits.mission:,}, because every "
        "prompt holds all of it. Shorten mission under [org] in quorum.toml and put the rest in workspace/docs/, "
        f"or use a model whose context is longer than {limits.context:,} tokens."
    )


def refuse_unpriced(name: str, setting: str) -> LastingFault:
    return LastingFault(
        f'{name} has no known price, so {setting} cannot be kept. Add [prices."{name}"] to quorum.toml, '
        "with input and output in dollars per million tokens (0 for a server of your own), or remove the cap."
    )
