"""Firing a trigger from outside."""

from typing import Any

from quorum.errors import NotFound
from quorum.org import Org


def fire(org: Org, name: str, body: bytes) -> Any:
    raise NotFound(f"No trigger is called {name!r}.")
