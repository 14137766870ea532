"""Measuring the thinking that is stored with a reply."""

from collections.abc import Iterable

from quorum.json_types import Json
from quorum.text import tokens

LAYER_REPLY = "pydantic_ai"  # the type of the one raw block in which the model layer stores a reply


def thinking_tokens(raw: Iterable[Json]) -> int:
    """About how much thinking the provider reads again when a reply's raw blocks are sent back."""
    count = 0
    for block in raw:
        if block.get("type") == LAYER_REPLY:
            count += block["thinking_tokens"]
        else:
            count += signed_tokens(block.get("thinking", ""), block.get("signature", ""))
    return count


def signed_tokens(shown: str, signature: str) -> int:
    """A provider that signs its thinking may show none of it. The signature's length then tells its size."""
    return max(tokens(shown), len(signature) // 6)
