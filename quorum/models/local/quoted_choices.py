"""Stand-ins for a schema's choices that hold quotation marks or backslashes.

llama.cpp's JSON grammar cuts the end off a long choice that needs escaping, so the model could never give it.
"""

import json
from collections.abc import Iterator
from typing import Any

from quorum.json_types import Json

_UNESCAPED = str.maketrans('"\\', "'/")


def replaced(schema: Json) -> Json:
    """`schema` with a stand-in for each such choice."""
    text = _json(schema)
    for choice, stand_in in _stand_ins(schema):
        text = text.replace(choice, stand_in)
    return dict(json.loads(text))


def restored(reply: str, schema: Json) -> str:
    """A reply to the `replaced` schema, as a reply to `schema`."""
    for choice, stand_in in _stand_ins(schema):
        reply = reply.replace(stand_in, choice)
    return reply


def _stand_ins(schema: Json) -> Iterator[tuple[str, str]]:
    """Each such choice and its stand-in, both as JSON."""
    choices = list(_choices(schema))
    for choice in choices:
        stand_in = choice.translate(_UNESCAPED)
        if stand_in not in choices:
            yield _json(choice), _json(stand_in)


def _choices(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        yield from (choice for choice in schema.get("enum", ()) if isinstance(choice, str))
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from _choices(part)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
