"""Translates older drafts of JSON Schema, and the habits of some generators, into draft 2020-12."""

import math
import re
import warnings
from typing import Any

from quorum.json_types import Json
from quorum.tools.schemas.walk import rewrite

_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}


def in_current_draft(schema: Json) -> Json:
    translated: Json = rewrite(schema, _translate)
    return translated


def _translate(part: Json) -> Json:
    part = {keyword: value for keyword, value in part.items() if not _dispensable(keyword, value)}
    _translate_bounds(part)
    _translate_items(part)
    _translate_required(part)
    return part


def _dispensable(keyword: str, value: Any) -> bool:
    if value is None:  # as Go writes an empty list or map
        return keyword not in ("default", "const")
    if isinstance(value, float):  # JSON has no infinity
        return not math.isfinite(value)
    if keyword == "properties":  # as PHP writes an empty map
        return bool(value == [])
    if keyword == "pattern":  # OpenAI refuses what Python's `re` cannot read, such as \p{L}
        return not _compiles(value)
    if keyword == "required":  # draft 3 marks the property itself, and its parent has taken that over
        return isinstance(value, bool)
    return keyword in ("$schema", "$id")


def _compiles(pattern: Any) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, TypeError, OverflowError):
        return False
    return True


def _translate_bounds(part: Json) -> None:
    """Draft 4 has a flag beside the bound."""
    for exclusive, inclusive in _BOUNDS.items():
        if isinstance(part.get(exclusive), bool) and part.pop(exclusive) and inclusive in part:
            part[exclusive] = part.pop(inclusive)


def _translate_items(part: Json) -> None:
    """Draft 7 writes a tuple as a list of `items`. OpenAI refuses an array that has no `items`."""
    if isinstance(part.get("items"), list):
        if first_items := part.pop("items"):
            part["prefixItems"] = first_items
        part["items"] = part.pop("additionalItems", {})
    kind = part.get("type")
    if kind == "array" or (isinstance(kind, list) and "array" in kind):
        part.setdefault("items", {})


def _translate_required(part: Json) -> None:
    properties = part.get("properties")
    required = part.get("required", [])
    if not (isinstance(properties, dict) and isinstance(required, list)):
        return
    marked = [name for name, each in properties.items() if isinstance(each, dict) and each.get("required") is True]
    if names := [*required, *marked]:
        part["required"] = [name for number, name in enumerate(names) if name not in names[:number]]
