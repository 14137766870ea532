"""The schemas of [sources.*] and [stripe]."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from quorum.settings.outside_tools import URL
from quorum.store.parsing import BadKey
from quorum.store.schema import Schema
from quorum.store.secrets import NAME


def _secret(name: str) -> str:
    name = name.removeprefix("secret:")
    if not NAME.fullmatch(name):
        raise ValueError("write the name of a stored secret, such as 'STRIPE_KEY'.")
    return name


def _address(url: str) -> str:
    if not URL.fullmatch(url):
        raise ValueError("write a whole address, such as 'https://example.com'.")
    return url


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"{name[:80]!r} is not an encoding like 'utf-8' or 'shift_jis'.") from None
    return name


def _texts(value: Any) -> Any:
    """One value or a list of them. Sentry's project ids are often written as numbers."""
    items = value if isinstance(value, list) else [value]
    return [str(item) if isinstance(item, int) else item for item in items]


SecretName = Annotated[str, AfterValidator(_secret)]
Address = Annotated[str, AfterValidator(_address)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]


class Source(Schema):
    """[sources.NAME] in quorum.toml: log files, with `files`, or a Sentry organisation, with `sentry`."""

    files: Texts = ()  # files, folders or patterns, from the org's root
    timezone: str = ""  # of times written without an offset; by default the org's
    encoding: Annotated[str, AfterValidator(_encoding)] = ""  # by default it is guessed for each file
    sentry: str = ""  # the organisation's slug
    project: Texts = ()
    environment: Texts = ()
    key: SecretName = "SENTRY_TOKEN"
    base_url: Address = "https://sentry.io"

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        from zoneinfo import ZoneInfo

        if not all(self.files) or bool(self.files) == bool(self.sentry):
            raise BadKey("files", "give a source either `files`, for log files, or `sentry`, an organisation's slug.")
        misplaced = {"timezone", "encoding"} if self.sentry else {"project", "environment", "key", "base_url"}
        for key in sorted(misplaced & self.model_fields_set):
            raise BadKey(key, f"{key!r} means nothing for {'Sentry' if self.sentry else 'log files'}. Remove it.")
        try:
            if self.timezone:
                ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise BadKey("timezone", f"{self.timezone[:80]!r} is not a time zone like 'Europe/Berlin'.") from None
        return self


class StripeSettings(Schema):
    """[stripe] in quorum.toml: the secret and the addresses used to take payments."""

    key: SecretName = "STRIPE_KEY"
    success_url: Address | None = None  # where the customer lands after paying
    base_url: Address = "https://api.stripe.com"
