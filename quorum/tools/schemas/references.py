"""Makes each `$ref` point into `$defs`, so that it still holds once other parts are renamed or moved."""

import re
from typing import Any
from urllib.parse import unquote

from quorum.json_types import Json
from quorum.text import digest
from quorum.tools.schemas.walk import rewrite

DEFINITIONS = "#/$defs/"
_PLAIN = re.compile(r"#/\$defs/[\w.-]+")


def with_plain_references(schema: Json) -> Json:
    """A reference that leads nowhere, or out of the schema, is dropped."""
    copies: Json = {}

    def redirect(part: Json) -> Json:
        part.pop("definitions", None)  # what is used of them is copied
        reference = part.get("$ref")
        if not isinstance(reference, str):
            return part
        target = _target(schema, reference)
        if not isinstance(target, dict):
            del part["$ref"]
        elif not _PLAIN.fullmatch(reference):
            name = f"part_{digest(reference, 8)}"
            part["$ref"] = DEFINITIONS + name
            if name not in copies:
                copies[name] = {}  # first, because the target may refer to itself
                copies[name] = rewrite({key: each for key, each in target.items() if key != "$defs"}, redirect)
        return part

    plain: Json = rewrite(schema, redirect)
    if copies:
        existing = plain.get("$defs")
        plain["$defs"] = existing | copies if isinstance(existing, dict) else copies
    return plain


def _target(schema: Json, reference: str) -> Any:
    start, *steps = unquote(reference).split("/")
    found: Any = schema if start == "#" else None
    for step in steps:
        key = step.replace("~1", "/").replace("~0", "~")
        try:
            found = found[int(key) if isinstance(found, list) else key]
        except (LookupError, TypeError, ValueError):
            return None
    return found
