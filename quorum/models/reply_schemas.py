"""Building the JSON schemas of replies whose choices are known only when they are asked for."""

from collections.abc import Iterable

from quorum.json_types import Json


def table(**properties: Json) -> Json:
    """An object with exactly these fields, in this order."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def one_of(choices: Iterable[str]) -> Json:
    return {"type": "string", "enum": list(choices)}
