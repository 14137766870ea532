"""A model's thinking: keeping it out of the reply's text, and measuring what is stored of it."""

import re
from collections.abc import Iterable

from quorum.json_types import Json
from quorum.text import tokens

LAYER_REPLY = "pydantic_ai"  # the type of the one raw block in which the model layer stores a reply

_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
# Some chat templates write the opening tag into the prompt, so that the reply has only the closing one.
# A tag that is talked about has a space or a quotation mark on each side.
_CLOSED_ONLY = re.compile(r"""(?<![`'" ])</think>|</think>(?=\n)""")


def without_thinking(text: str) -> str:
    """`text` without the thinking that an open model puts before its answer. A tag within the answer is only text."""
    start = text.lstrip()
    for opening, closing in _TAGS.items():
        if start.startswith(opening):
            return without_thinking(start.partition(closing)[2].lstrip())
    closed = _CLOSED_ONLY.search(text)
    before = text[: closed.start()] if closed else ""
    if closed and "<think>" not in before and before.count("```") % 2 == 0:
        return text[closed.end() :].lstrip()
    return text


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
