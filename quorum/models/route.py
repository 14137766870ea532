"""`Route`: the model behind an alias, and what may be asked of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from quorum.models import claude_web_tools
from quorum.models.builtin_providers import SERVICES, address, is_closed_model, is_own_server
from quorum.models.contract import LastingFault, Model, ProviderUnavailable
from quorum.models.limits import Limits
from quorum.models.user_models import MissingModel
from quorum.settings.org import ModelChoice

MOST_REPLY = 32_000  # tokens for a second try at a reply that was cut off, unless `max_tokens` is set


@dataclass(frozen=True)
class Route:
    """The model behind an alias, with its settings and limits."""

    provider: str  # as in the settings, or "given" for a model passed to Org.open
    choice: ModelChoice
    model: Model
    limits: Limits
    unusable: str = ""  # why no call can be made, with the remedy
    mission_problem: str = ""  # one such reason: the mission is too long for this model
    key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # with each `secret:NAME` filled in

    @property
    def plugin_problem(self) -> str:
        return self.model.problem if isinstance(self.model, MissingModel) else ""

    @property
    def address(self) -> str | None:
        return address(self.provider, self.choice.base_url)

    @property
    def on_own_server(self) -> bool:
        return is_own_server(self.provider, self.model.name, self.address)

    @property
    def is_local_for_want_of_a_key(self) -> bool:
        return self.provider == "local" and self.choice.provider == "auto"

    @property
    def has_web_tools(self) -> bool:
        return self.provider == "anthropic" and claude_web_tools.served(self.model.name, self.address)

    @property
    def may_think_aloud(self) -> bool:
        """Whether its thinking may come inside its text. A test's reply is taken as it was written."""
        return self.provider != "given" and not is_closed_model(self.model.name)

    @property
    def thinking_room(self) -> int:
        """Tokens that are added to the room for an answer. The small local model would fill them with rambling."""
        return 0 if self.provider == "local" and self.limits.tier.guided else self.limits.reply * 3 // 4

    @property
    def most_reply(self) -> int:
        """The room for a second try. A `max_tokens` that the operator has set is never passed."""
        allowed = self.choice.max_tokens if "max_tokens" in self.choice.model_fields_set else MOST_REPLY
        return min(allowed, self.limits.context // 2)

    @property
    def retries_cut_replies(self) -> bool:
        """On a processor a second try takes minutes, and a script has no reply for one."""
        return self.provider not in ("local", "given")

    def require_usable(self) -> None:
        if self.unusable:
            raise LastingFault(self.unusable)
        if self.plugin_problem:
            raise ProviderUnavailable(self.plugin_problem)


def protocol_of(route: Route) -> Literal["anthropic", "openai", ""]:
    """The protocol in which a brain's calls can be passed to the route's provider, or "" if there is none."""
    if route.provider == "anthropic":
        return "anthropic"
    service = SERVICES.get(route.provider)
    return "openai" if service and service.sdk == "openai" else ""
