"""What a chat completions server of unknown make may refuse, and how that shows in its error."""

import re
from collections.abc import Collection
from enum import Enum

from quorum.models.faults import ProviderError


class Quirk(Enum):
    """Each value finishes the sentence "The server for MODEL ...", for the log."""

    NEW_LIMIT_NAME = "wants max_completion_tokens, so the next call sends that"
    RESPONSES_ONLY = "wants the Responses API, so the next call uses that"
    NO_RESPONSES = "has no Responses API, so the next call uses chat completions"
    NO_SCHEMA = "takes no JSON schema, so the next call puts it in the prompt"
    NO_STREAM_OPTIONS = "takes no stream_options, so the next call leaves them out"
    ALWAYS_REASONING = "wants reasoning_content with every tool call, so the next call sends it even if empty"
    SIGNED_CALLS = "wants a signature with every tool call, so the next call marks those that have none"
    NO_EFFORT = "does not take this effort, so the next call leaves it out"


_WORDING = {
    Quirk.NEW_LIMIT_NAME: r"max_tokens'? is not supported",
    Quirk.RESPONSES_ONLY: r"v1/responses",
    Quirk.NO_SCHEMA: r"response_format type is unavailable|(json_schema|response.format)\W[^.]{0,40}not supported"
    r"|(not support|unsupported)[^.]{0,30}(json_schema|response.format)",
    Quirk.ALWAYS_REASONING: r"reasoning_content.{0,60}(passed back|missing)|missing .?reasoning_content",
    Quirk.SIGNED_CALLS: r"missing a thought.signature",
    Quirk.NO_STREAM_OPTIONS: r"stream_options",
    Quirk.NO_EFFORT: r"reasoning.effort|thinking.level|does not support thinking|invalid (think|reasoning) value",
}


class Refused(Exception):
    """The server refused a call, at no cost, for a reason that the next call can avoid."""

    def __init__(self, quirk: Quirk) -> None:
        self.quirk = quirk


def quirk_shown(error: ProviderError, possible: Collection[Quirk]) -> Quirk | None:
    if error.status not in (400, 404, 405, 422, 501):
        return None
    for quirk, wording in _WORDING.items():
        if quirk in possible and re.search(wording, error.message[:2000], re.IGNORECASE):
            return quirk
    no_such_path = error.status in (404, 405, 501) and "model" not in f"{error.codes} {error.message}".lower()
    return Quirk.NO_RESPONSES if no_such_path and Quirk.NO_RESPONSES in possible else None
