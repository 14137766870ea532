"""What api.openai.com refuses on both of its APIs, from its SDK's types and its errors in public reports."""

import json
import re

from tests.standins.server import require

_NOT_STRICT = {
    *("oneOf", "allOf", "not", "if", "dependentRequired", "patternProperties", "propertyNames"),
    *("unevaluatedProperties", "minProperties", "maxProperties", "unevaluatedItems", "contains", "uniqueItems"),
}
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_ALWAYS_REASONING = ("gpt-6-astra", "gpt-6.1-sol", "gpt-6.2", "gpt-6.3")


def is_reasoning_model(model):
    return not model.startswith("gpt-4")


def reasons(model, effort):
    return is_reasoning_model(model) and effort != "none"


def check_model(server, model):
    missing = f"The model `{model}` does not exist or you do not have access to it."
    require(server.knows(model), missing, 404, "model_not_found")


def check_names(body, shape):
    """`shape` is the SDK's type of the request."""
    for name in body.keys() - {"stream"}:
        require(name in shape.__annotations__, f"Unknown parameter: '{name}'.", 400, "unknown_parameter", name)


def check_effort(body, effort, name):
    """`name` is the field that holds the effort. Only the Responses API's field takes "max"."""
    if reasons(body["model"], effort):
        for sampling in ("temperature", "top_p"):
            _require_supported(body.get(sampling) in (None, 1), sampling)
    if effort is None:
        return
    _require_supported(is_reasoning_model(body["model"]), name)
    levels = [] if body["model"].startswith(_ALWAYS_REASONING) else ["none"]
    levels += ["low", "medium", "high", "xhigh"]
    levels += ["max"] if name == "reasoning.effort" else []
    problem = f"Unsupported value: '{name}' does not support '{effort}' with this model."
    advice = f"Supported values are: {', '.join(map(repr, levels))}."
    require(effort in levels, f"{problem} {advice}", 400, "unsupported_value", name)


def check_limit_name(body):
    _require_supported("max_tokens" not in body, "max_tokens", " Use 'max_completion_tokens' instead.")


def check_functions(functions):
    too_many = f"Expected an array with maximum length 128, but got an array with length {len(functions)} instead."
    require(len(functions) <= 128, f"Invalid 'tools': array too long. {too_many}", 400, "array_above_max_length")
    for function in functions:
        name = function["name"]
        require(re.fullmatch("[a-zA-Z0-9_-]{1,64}", name), "Invalid 'tools.name': string does not match pattern.")
        schema = function.get("parameters") or {"type": "object"}
        invalid = f"Invalid schema for function '{name}'"
        _check_root(schema, invalid)
        for node in _nodes(schema):
            require(node.get("type") != "array" or "items" in node, f"{invalid}: array schema missing items.")
        if function.get("strict"):
            _check_strict(schema, invalid)


def check_format(kind, shape, messages):
    """`shape` holds the name and the schema, where `kind` is "json_schema"."""
    if kind == "json_object":
        require("json" in json.dumps(messages).lower(), "'messages' must contain the word 'json' in some form.")
    if kind == "json_schema":
        require(re.fullmatch("[a-zA-Z0-9_-]{1,64}", shape.get("name", "")), "Invalid 'name' of the response format.")
        if shape.get("strict"):
            invalid = f"Invalid schema for response_format '{shape['name']}'"
            _check_root(shape["schema"], invalid)
            _check_strict(shape["schema"], invalid)


def check_chat_format(body):
    wanted = body.get("response_format") or {}
    check_format(wanted.get("type"), wanted.get("json_schema", {}), body["messages"])


def check_pairing(messages):
    waiting = set()
    unanswered = "An assistant message with 'tool_calls' must be followed by a tool message for each"
    for message in messages:
        if message["role"] == "tool":
            require(message["tool_call_id"] in waiting, "A tool message must answer a preceding tool call")
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, unanswered)
        for call in message.get("tool_calls") or ():
            require(call["id"] and call["id"] not in waiting, "Tool call ids must be present and unique")
            require(isinstance(call["function"]["arguments"], str), "'arguments' must be a string")
            waiting.add(call["id"])
    require(not waiting, unanswered)


def _require_supported(condition, name, advice=""):
    message = f"Unsupported parameter: '{name}' is not supported with this model.{advice}"
    require(condition, message, 400, "unsupported_parameter", name)


def _check_root(schema, invalid):
    plain = schema.get("type") == "object" and not schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}
    require(plain, f"{invalid}: schema must have type 'object' and no union at the top level.")


def _check_strict(schema, invalid):
    for node in _nodes(schema):
        for keyword in node:
            require(keyword not in _NOT_STRICT, f"{invalid}: '{keyword}' is not permitted.")
        require(node.keys() & {"type", "anyOf", "$ref", "enum", "const"}, f"{invalid}: schema must have a 'type' key.")
        require("$ref" not in node or len(node) == 1, f"{invalid}: $ref cannot have keywords.")
        require(node.get("format", "date") in _FORMATS, f"{invalid}: '{node.get('format')}' is not a valid format.")
        if node.get("type") == "object":
            require(node.get("additionalProperties") is False, f"{invalid}: 'additionalProperties' must be false.")
            complete = set(node.get("required", ())) == set(node.get("properties", ()))
            require(complete, f"{invalid}: 'required' must include every key in properties.")


def _nodes(node):
    if not isinstance(node, dict):
        return
    yield node
    named = [*node.get("properties", {}).values(), *node.get("$defs", {}).values()]
    for child in [*named, *node.get("anyOf", ()), node.get("items")]:
        yield from _nodes(child)
