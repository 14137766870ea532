"""A script for the Anthropic stand-in that plays along with any org: `AnthropicStandIn(agreeable)`."""

import json

from tests.standins.script import calls

SPEECH = "Position: Blue.\nIt is cheaper."
_FILLED = ("tasks", "priorities", "points")  # lists that must not be empty


def agreeable(body):
    if [tool["name"] for tool in body.get("tools", ())] == ["stock"]:  # `doctor --models`
        return calls("stock", item="flour") if len(body["messages"]) == 1 else "731 kilos."
    schema = body.get("output_config", {}).get("format", {}).get("schema")
    return json.dumps(_instance(schema, schema, "")) if schema else SPEECH


def _instance(schema, root, name):
    """The first choice of each enum, and as little else as will do."""
    if "$ref" in schema:
        return _instance(root["$defs"][schema["$ref"].rpartition("/")[2]], root, name)
    if "anyOf" in schema:
        return _instance(schema["anyOf"][0], root, name)
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {key: _instance(schema["properties"][key], root, key) for key in schema.get("required", ())}
    if schema["type"] == "array":
        return ["Blue", "Red"] if name == "options" else [_instance(schema["items"], root, "")] * (name in _FILLED)
    return "" if name == "file" else {"string": "Blue is cheaper.", "boolean": True}.get(schema["type"], 1)
