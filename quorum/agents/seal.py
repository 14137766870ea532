"""Naming a private call's arguments in a request or a grant, which history keeps, without giving them away."""

import hmac
import json
import secrets
from dataclasses import replace

from quorum.models.contract import ToolCall
from quorum.store import RUNTIME, Store, files


def sealed(store: Store, agent: str, call: ToolCall) -> ToolCall:
    """The same arguments get the same seal. It is keyed, because a short statement could be guessed from its hash."""
    said = json.dumps([agent, call.name, call.arguments], sort_keys=True).encode()
    return replace(call, arguments={"private": hmac.new(_key(store), said, "sha256").hexdigest()[:24]})


def _key(store: Store) -> bytes:
    path = store.private / "approvals.key"
    with store.change(RUNTIME):
        if not (key := files.read(path)):
            files.write(path, key := secrets.token_bytes(32), mode=0o600)
    return key
