"""Reading the arguments of a tool call that a model wrote."""

import json

from quorum.json_types import Json

BAD_CALL = "so no call was run."  # ends the `detail` of a reply that was whole, but held a malformed call


def arguments(text: str) -> Json | None:
    """A tool call's arguments, or None if they are not one JSON object."""
    try:
        value = json.loads(text.strip() or "{}")
        json.dumps(value, allow_nan=False)  # NaN or 1e999 could not be sent back
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
