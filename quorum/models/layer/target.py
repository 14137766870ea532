"""What the model layer needs to know of a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from quorum.json_types import Json


@dataclass(frozen=True)
class Target:
    """The model to call, and how to reach it."""

    provider: str
    name: str
    key: str | None = field(repr=False)
    base_url: str | None
    context: int
    extra: str  # the one that installs what it needs
    own_server: bool = False  # not the provider's service, so its context may be anything
    most_tools: int | None = None
    effort: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    timeout: float = 1200
    extra_body: Json = field(default_factory=dict)
