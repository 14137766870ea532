"""From an alias in the settings to a model that can be called."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from quorum.extras import install_command
from quorum.models.budget import Account, Budget
from quorum.models.contract import LastingFault, Model
from quorum.models.limits import Limits
from quorum.models.prices import Rates, rates_for
from quorum.settings import Config
from quorum.settings.org import ModelChoice
from quorum.store import Store

DEFAULT_CLAUDE = "claude-sonnet-5-6"
_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}
_SET_KEY = "set ANTHROPIC_API_KEY, or store it with `quorum secret set ANTHROPIC_API_KEY`"


@dataclass(frozen=True)
class Route:
    provider: str  # anthropic, openai, local, or "given" for a model passed to Org.open
    model: Model
    rates: Rates | None
    limits: Limits
    unusable: str = ""  # why no call can be made, with the remedy


class Providers:
    def __init__(self, store: Store, config: Config, budget: Budget, given: Model | None = None) -> None:
        self._store, self._config, self._budget, self._given = store, config, budget, given
        self._models: dict[tuple[object, ...], Model] = {}
        self.progress: Callable[[str], None] = lambda line: None  # downloads and loading
        self.on_close: list[Callable[[], Awaitable[None]]] = []  # what else must end before the event loop does

    def route(self, alias: str = "") -> Route:
        """Cheap and offline: nothing is imported, loaded or contacted until the model is called."""
        settings = self._config.settings
        choice = settings.choice(alias)
        if self._given:
            provider, model, unusable = "given", self._given, ""
        else:
            provider, key = self._provider(choice)
            model, unusable = self._model(provider, choice, key), self._unusable(provider, choice, key)
        limits = Limits.of(settings, choice.context or model.context, choice.max_tokens)
        return Route(provider, model, rates_for(model.name, provider, settings), limits, unusable)

    def check(self, heuristic: bool = False) -> None:
        """Raise now what the first call of some agent would."""
        memory = self._config.settings.memory
        for agent in self._config.roster():
            summariser = [] if heuristic or memory.summaries != "model" else [memory.model]
            for route in map(self.route, dict.fromkeys([agent.model, *summariser])):
                if route.unusable:
                    raise LastingFault(route.unusable)
                if route.rates is None and (caps := self._budget.caps(agent.id, Account(task="any"))):
                    raise refuse_unpriced(route, caps[0].setting)

    def describe(self) -> str:
        """The default model, and why it is the one."""
        route, auto = self.route(), self._config.settings.model.provider == "auto"
        why = {"anthropic": ", because ANTHROPIC_API_KEY is set", "local": ", because ANTHROPIC_API_KEY is not set"}
        return f"{route.model.name} ({route.provider}{why.get(route.provider, '') if auto else ''})"

    async def close(self) -> None:
        for model in list(self._models.values()):
            await model.close()
        for close in self.on_close:
            await close()

    def _provider(self, choice: ModelChoice) -> tuple[str, str | None]:
        wanted, secrets = "anthropic" if choice.provider == "auto" else choice.provider, self._store.secrets
        if wanted == "local":
            return wanted, None
        key = secrets.get(choice.key.removeprefix("secret:")) if choice.key else secrets.provider_key(_KEYS[wanted])
        # `auto` only moves up: a small model must never rewrite the memory of an org that has run on Claude.
        if choice.provider == "auto" and not key and not self._budget.ledger.has_used("anthropic"):
            return "local", None
        return wanted, key

    def _model(self, provider: str, choice: ModelChoice, key: str | None) -> Model:
        if provider == "local":
            # Under `auto`, the name is the Claude model to use when there is a key.
            choice = choice if choice.provider == "local" else ModelChoice()
            identity: tuple[object, ...] = (provider, choice.name, choice.context)
        else:
            identity = (provider, choice, key)
        if identity not in self._models:
            self._models[identity] = self._build(provider, choice, key)
        return self._models[identity]

    def _build(self, provider: str, choice: ModelChoice, key: str | None) -> Model:
        if provider == "anthropic":
            from quorum.models.claude import ClaudeModel

            name = choice.name or DEFAULT_CLAUDE
            return ClaudeModel(name, key or "", base_url=choice.base_url, context=choice.context, effort=choice.effort)
        if provider == "openai":
            from quorum.models.openai_compatible import OpenAIModel

            return OpenAIModel(choice.name, key, base_url=choice.base_url, context=choice.context)
        from quorum.models.local import LocalModel

        return LocalModel(self._local_name(choice.name), context=choice.context, progress=lambda s: self.progress(s))

    def _local_name(self, name: str) -> str | None:
        beside = self._store.root / name
        return str(beside) if name and beside.is_file() else name or None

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


def refuse_unpriced(route: Route, setting: str) -> LastingFault:
    name = route.model.name
    return LastingFault(
        f'{name} has no known price, so {setting} cannot be kept. Add [prices."{name}"] to quorum.toml, '
        "with input and output in dollars per million tokens (0 for a server of your own), or remove the cap."
    )
