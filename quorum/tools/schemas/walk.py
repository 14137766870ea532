"""Visits the parts of a JSON Schema that are schemas themselves, and never data such as a `default`."""

from collections.abc import Callable
from typing import Any

from quorum.json_types import Json

_ONE_OR_A_LIST = frozenset(
    "additionalItems additionalProperties allOf anyOf contains contentSchema else if items not oneOf prefixItems "
    "propertyNames then unevaluatedItems unevaluatedProperties".split()
)
_BY_NAME = frozenset("$defs definitions dependencies dependentSchemas patternProperties properties".split())


def rewrite(schema: Any, change: Callable[[Json], Json]) -> Any:
    """A copy of `schema`, with `change` applied to it and then to each schema inside it."""
    if isinstance(schema, list):
        return [rewrite(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    changed = change(dict(schema))
    for keyword, value in changed.items():
        if keyword in _ONE_OR_A_LIST:
            changed[keyword] = rewrite(value, change)
        elif keyword in _BY_NAME and isinstance(value, dict):
            changed[keyword] = {name: rewrite(each, change) for name, each in value.items()}
    return changed
