"""The schemas of [server] and [retention] in quorum.toml."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveInt

from quorum.store.schema import Name, Names, Schema


def _hosts(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if not re.fullmatch(r"([\w.-]+|\[[0-9a-f:]+\])(:\d+)?", name):
            raise ValueError(f"write {name[:80]!r} as a host name alone, such as 'quorum.example.com'.")
    return names


class ServerSettings(Schema):
    """[server] in quorum.toml: where the HTTP server listens, and which requests it accepts."""

    host: Annotated[Name, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65_535)] = 8420  # 0 takes any free port
    allowed_hosts: Annotated[Names, AfterValidator(_hosts)] = ()  # the server's host names, besides loopback
    requests_per_minute: PositiveInt = 12_000  # for each member


class Retention(Schema):
    """[retention] in quorum.toml: how long private context is kept."""

    private_context_days: Annotated[int, Field(ge=1, le=36_500)] | None = None
