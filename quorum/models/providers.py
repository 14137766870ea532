"""From an alias in the settings to a model that can be called."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from quorum.errors import QuorumError, suggestion
from quorum.extras import install_command
from quorum.models.budget import Account, Budget
from quorum.models.contract import LastingFault, Model, ModelSettings, Provider, ProviderUnavailable
from quorum.models.limits import Limits, mission_tokens
from quorum.models.prices import Rates, rates_for
from quorum.models.progress import Progress
from quorum.models.user_models import MissingModel, UserModel
from quorum.plugins import BUILT_IN_PROVIDERS, LONGEST_CAUSE, PROVIDERS, BrokenPlugin, Registry, described
from quorum.settings import Config
from quorum.settings.org import ID, ModelChoice
from quorum.store import Store
from quorum.text import one_line

RESERVED_NAMES = ("auto", "given", *BUILT_IN_PROVIDERS)
_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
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


@dataclass(frozen=True)
class Route:
    """The model behind an alias, with its prices and limits."""

    provider: str  # as in the settings, or "given" for a model passed to Org.open
    model: Model
    rates: Rates | None
    limits: Limits
    unusable: str = ""  # why no call can be made, with the remedy
    mission_problem: str = ""  # one such reason: the mission is too long for this model

    @property
    def plugin_problem(self) -> str:
        return self.model.problem if isinstance(self.model, MissingModel) else ""

    def require_usable(self) -> None:
        if self.unusable:
            raise LastingFault(self.unusable)
        if self.plugin_problem:
            raise ProviderUnavailable(self.plugin_problem)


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

    def route(self, alias: str = "") -> Route:
        """Cheap and offline: no SDK is imported and nothing is contacted until the model is called."""
        settings = self._config.settings
        choice = settings.choice(alias)
        if self._given:
            provider = "given"
            model = self._given
            unusable = ""
        else:
            provider, key = self._provider(choice)
            model = self._model(provider, choice, key)
            unusable = self._unusable(provider, choice, key)
        rates = rates_for(model.name, provider, settings)
        if rates is None and isinstance(model, UserModel):  # it may call itself otherwise than the settings do
            rates = rates_for(choice.name, provider, settings)
        most_tools = getattr(model, "most_tools", None)
        limits = Limits.of(settings, choice.context or model.context, choice.max_tokens, most_tools)
        too_long = _mission_problem(settings.org.mission, model, limits)
        return Route(provider, model, rates, limits, unusable or too_long, too_long)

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
                unpriced = route.rates is None and not route.plugin_problem
                if unpriced and (caps := self._budget.caps(agent.id, Account(task="any"))):
                    raise refuse_unpriced(route, caps[0].setting)
        if roster and all(self.plugin_problem(agent.model) for agent in roster):
            raise ProviderUnavailable(self.plugin_problem(roster[0].model))

    def describe(self) -> str:
        """The default model, and why it is the one."""
        route = self.route()
        why = _WHY_CHOSEN.get(route.provider, "") if self._config.settings.model.provider == "auto" else ""
        return f"{route.model.name} ({route.provider}{why})"

    async def close(self) -> None:
        for model in list(self._models.values()):
            await model.close()

    def _provider(self, choice: ModelChoice) -> tuple[str, str | None]:
        """The provider's name, and its key."""
        wanted = "anthropic" if choice.provider == "auto" else choice.provider
        if wanted == "local":
            return wanted, None
        key = None
        if choice.key:
            key = self._store.secrets.get(choice.key.removeprefix("secret:"))
        elif wanted in _KEYS:
            key = self._store.secrets.provider_key(_KEYS[wanted])
        # `auto` only moves up: a small model must never rewrite the memory of an org that has run on Claude.
        if choice.provider == "auto" and not key and not self._budget.ledger.has_used("anthropic"):
            return "local", None
        return wanted, key

    def _model(self, provider: str, choice: ModelChoice, key: str | None) -> Model:
        identity: tuple[object, ...] = (provider, choice, key)
        if provider == "local":
            # Under `auto`, the name is the Claude model to use when there is a key.
            choice = choice if choice.provider == "local" else ModelChoice()
            identity = (provider, choice.name, choice.context)
        if identity not in self._models:
            self._models[identity] = self._build(provider, choice, key)
        return self._models[identity]

    def _build(self, provider: str, choice: ModelChoice, key: str | None) -> Model:
        settings = ModelSettings(
            name=choice.name,
            base_url=choice.base_url,
            key=key,
            context=choice.context,
            effort=choice.effort,
            folder=self._store.root,
            progress=self._progress.report,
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
        if provider == "openai" and not choice.name:
            return 'With provider = "openai", say which model: set name under [model] in quorum.toml.'
        if provider == "local":
            from quorum.models.local import installed

            if not installed():
                return (
                    f"There is no model to run on. Either use Claude: {_SET_KEY}. "
                    f"Or use a free local model: install the `local` extra, with `{install_command('local')}`."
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


def refuse_unpriced(route: Route, setting: str) -> LastingFault:
    name = route.model.name
    return LastingFault(
        f'{name} has no known price, so {setting} cannot be kept. Add [prices."{name}"] to quorum.toml, '
        "with input and output in dollars per million tokens (0 for a server of your own), or remove the cap."
    )
