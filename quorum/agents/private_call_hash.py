"""Hashing a private call's arguments, so that a request or a grant in history names them without revealing them."""

import hmac
import json
import secrets
from dataclasses import replace
from pathlib import Path

from quorum.models.contract import ToolCall
from quorum.store import RUNTIME, Store, files

KEY_BYTES = 32


def with_hashed_arguments(store: Store, agent: str, call: ToolCall) -> ToolCall:
    """The call with a hash in place of its arguments. The same arguments always give the same hash.

    The hash is keyed, because a short statement could be guessed from a plain one.
    """
    said = json.dumps([agent, call.name, call.arguments], sort_keys=True).encode()
    keyed_hash = hmac.new(_key(store), said, "sha256").hexdigest()[:24]
    return replace(call, arguments={"arguments": f"private, so not shown; their hash is {keyed_hash}"})


def key_file(store: Store) -> Path:
    return store.private / "approvals.key"


def _key(store: Store) -> bytes:
    path = key_file(store)
    with store.change(RUNTIME):
        key = files.read(path) or b""
        if len(key) != KEY_BYTES:
            key = secrets.token_bytes(KEY_BYTES)
            files.write(path, key, mode=0o600)
    return key
