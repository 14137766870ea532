"""A pydantic JSON schema, cut down to what hosted providers can enforce."""

import json

from quorum.json_types import Json
from quorum.models.contract import RequestRejected

_KEPT = ("type", "enum", "const", "description")
_STRUCTURE = ("properties", "required", "additionalProperties", "items", "prefixItems", "anyOf", "oneOf")
_DROPPED = ("title", "discriminator", "$defs", "$schema")
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


def enforceable(schema: Json) -> Json:
    """`schema` with no references, every object closed, and other limits (bounds, patterns) moved into descriptions.

    Every field becomes required: OpenAI insists on it, and Anthropic allows few optional ones.
    """
    return _node(schema, schema.get("$defs", {}), ())


def _node(node: Json, definitions: Json, expanding: tuple[str, ...]) -> Json:
    if "$ref" in node:
        name = node["$ref"].removeprefix("#/$defs/")
        if name in expanding or name not in definitions:
            raise _unenforceable(f"{name} contains itself or is not defined")
        siblings = {key: value for key, value in node.items() if key != "$ref"}
        return _node(definitions[name] | siblings, definitions, (*expanding, name))
    result = _own_keywords(node)
    if choices := node.get("anyOf") or node.get("oneOf"):
        result["anyOf"] = [_node(choice, definitions, expanding) for choice in choices]
    elif node.get("type") == "object":
        if not node.get("properties") and node.get("additionalProperties", "properties" not in node):
            raise _unenforceable("an object has no fixed fields; use a list of objects instead of a mapping")
        fields = {name: _node(part, definitions, expanding) for name, part in node.get("properties", {}).items()}
        result |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    elif node.get("type") == "array":
        items = {"anyOf": node["prefixItems"]} if "prefixItems" in node else node.get("items", {})
        result["items"] = _node(items, definitions, expanding)
    elif not result.keys() & {"type", "enum", "const"}:
        raise _unenforceable("a value has no type")
    return result


def _own_keywords(node: Json) -> Json:
    kept = {}
    hints = []
    for key, value in node.items():
        if key in _KEPT or (key == "format" and value in _FORMATS) or (key == "minItems" and value <= 1):
            kept[key] = value
        elif key not in _STRUCTURE and key not in _DROPPED:
            hints.append(f"{key}: {json.dumps(value, ensure_ascii=False)}")
    if hints:
        kept["description"] = f"{kept.get('description', '')} ({', '.join(hints)})".lstrip()
    return kept


def _unenforceable(problem: str) -> RequestRejected:
    return RequestRejected(f"The provider cannot enforce this reply schema: {problem}.")
