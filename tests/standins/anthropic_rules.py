"""What the Messages API refuses with a 400, from its documentation and its SDK's types."""

import json
import re
from functools import cache

from jsonschema import Draft202012Validator

from tests.standins.server import require

THINKING = ("thinking", "redacted_thinking")
_PARAMETERS = {
    *("model", "max_tokens", "messages", "system", "tools", "tool_choice", "stream", "stop_sequences"),
    *("thinking", "output_config", "cache_control", "metadata", "service_tier", "diagnostics"),
}
_BETA_PARAMETERS = {"context_management": "context-management-"}  # each with the start of its anthropic-beta header
_KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "items", "minItems", "enum", "const"),
    *("anyOf", "allOf", "$ref", "$defs", "format", "description", "title", "default"),
}
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")
_PROPERTY = "[a-zA-Z0-9_.-]{1,64}"
_FIELDS = {
    "text": {"text", "citations"},
    "tool_use": {"id", "name", "input", "caller"},
    "tool_result": {"tool_use_id", "content", "is_error", "status"},
    "thinking": {"thinking", "signature"},
}


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def check(body, betas=""):
    _check_parameters(body, betas)
    _check_tools(body.get("tools", []))
    system, turns = blocks_of(body.get("system") or []), _turns(body["messages"])
    blocks = [*system, *(block for _, content in turns for block in content)]
    for block in blocks:
        _check_block(block)
    marks = sum("cache_control" in part for part in [body, *body.get("tools", []), *blocks])
    require(marks <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")
    _check_pairing(turns)
    role, content = turns[-1]
    paused = re.search("server_tool_use|_tool_result", content[-1]["type"])
    require(role != "assistant" or paused, "This model does not support assistant message prefill.")


def _check_parameters(body, betas):
    known = _PARAMETERS | {name for name, beta in _BETA_PARAMETERS.items() if beta in betas}
    for name in body:
        require(name in known, f"{name}: Extra inputs are not permitted")
    for name in ("model", "messages", "max_tokens"):
        require(body.get(name), f"{name}: Field required")
    require(0 < body["max_tokens"] <= 128_000, "max_tokens: must be between 1 and 128000")
    choice = body.get("tool_choice", {}).get("type", "auto")
    require(choice in ("auto", "none"), f"tool_choice: type {choice} is not supported for this model")
    thinking = body.get("thinking", {}).get("type", "adaptive")
    require(thinking == "adaptive", f"thinking.type: {thinking} is not supported for this model")
    output = body.get("output_config", {})
    levels = ("low", "medium", "high", "xhigh", "max")
    require(output.get("effort", "low") in levels, f"output_config.effort: Input should be one of {levels}")
    if "format" in output:
        require(output["format"].get("type") == "json_schema", "output_config.format.type: not json_schema")
        _check_schema(output["format"]["schema"], output["format"]["schema"])


def _check_tools(tools):
    require(len({tool["name"] for tool in tools}) == len(tools), "tools: Tool names must be unique.")
    for tool in tools:
        require(re.fullmatch("[A-Za-z0-9_-]{1,64}", tool["name"]), "tools.name: String should match pattern")
        if tool["name"] in ("web_search", "web_fetch") and "type" in tool:
            _check_server_tool(tool)
            continue
        schema = tool.get("input_schema", {})
        _check_input_schema(json.dumps(schema))
        if tool.get("strict"):
            _check_schema(schema, schema)


@cache  # validation is slow, and each request repeats its tools
def _check_input_schema(encoded):
    schema = json.loads(encoded)
    require(schema.get("type") == "object", "tools.input_schema.type: Input should be 'object'")
    unions = schema.keys() & {"anyOf", "oneOf", "allOf"}
    require(not unions, "input_schema does not support oneOf, allOf, or anyOf at the top level")
    valid = Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(schema)
    require(valid, "input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12")
    for name in _property_names(schema):
        complaint = f"input_schema.properties: Property keys should match pattern '^{_PROPERTY}$'"
        require(re.fullmatch(_PROPERTY, name), complaint)


def _property_names(node):
    """At every depth. Only the top is known to be checked, so this errs on the strict side."""
    if isinstance(node, list):
        for child in node:
            yield from _property_names(child)
    elif isinstance(node, dict):
        for keyword, value in node.items():
            if keyword == "properties" and isinstance(value, dict):
                yield from value
                yield from _property_names(list(value.values()))
            elif keyword not in ("default", "const", "enum", "examples"):
                yield from _property_names(value)


def _check_server_tool(tool):
    from anthropic.types import WebFetchTool20260318Param, WebSearchTool20260318Param

    shape = WebSearchTool20260318Param if tool["name"] == "web_search" else WebFetchTool20260318Param
    require(tool["type"] == f"{tool['name']}_20260318", "tools.type: Input tag does not match")
    require(tool.keys() <= shape.__annotations__.keys(), "tools: Extra inputs are not permitted")
    require(not {"allowed_domains", "blocked_domains"} <= tool.keys(), "tools: Use only one list of domains")


def _check_schema(node, root, inside=()):
    for keyword in node:
        require(keyword in _KEYWORDS, f"Invalid schema: '{keyword}' is not supported")
    if reference := node.get("$ref"):
        target = root.get("$defs", {}).get(reference.removeprefix("#/$defs/"))
        require(target and reference not in inside, "Invalid schema: recursive or undefined reference")
        _check_schema(target, root, (*inside, reference))
    require(node.keys() & {"type", "enum", "const", "anyOf", "allOf", "$ref"}, "Invalid schema: no type")
    require(node.get("minItems", 0) <= 1, "Invalid schema: 'minItems' must be 0 or 1")
    require(node.get("format", "date") in _FORMATS, "Invalid schema: this 'format' is not supported")
    closed = node.get("type") != "object" or node.get("additionalProperties") is False
    require(closed, "Invalid schema: 'additionalProperties' must be explicitly set to false")
    children = [*node.get("properties", {}).values(), *node.get("anyOf", ()), *node.get("allOf", ())]
    for child in children + ([node["items"]] if "items" in node else []):
        _check_schema(child, root, inside)


def _turns(messages):
    """The API merges neighbours with the same role."""
    turns = []
    for message in messages:
        role, content = message["role"], blocks_of(message["content"])
        require(role in ("user", "assistant", "system"), f"messages: Unexpected role {role!r}")
        require(role != "system" or (turns and turns[-1][0] == "user"), "system must follow a user message")
        require(content, "messages: all messages must have non-empty content")
        require(content[-1]["type"] not in THINKING, "The final block in a message cannot be `thinking`.")
        if turns and turns[-1][0] == role:
            turns[-1][1].extend(content)
        else:
            turns.append((role, list(content)))
    return turns


def _check_block(block):
    kind = block["type"]
    if kind in _FIELDS:
        extra = block.keys() - _FIELDS[kind] - {"type", "cache_control"}
        require(not extra, f"{kind}.{extra}: Extra inputs are not permitted")
    if kind == "text":
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    elif kind in THINKING:
        require("cache_control" not in block, "thinking.cache_control: Extra inputs are not permitted")
    elif kind == "tool_use":
        require(re.fullmatch("[A-Za-z0-9_-]+", block["id"]), "tool_use.id: String should match pattern")
        require(isinstance(block["input"], dict), "tool_use.input: Input should be a valid dictionary")
    elif kind == "tool_result":
        content = block.get("content") or []
        require(content or not block.get("is_error"), "content cannot be empty if `is_error` is true")
        for part in blocks_of(content):
            _check_block(part)


def _check_pairing(turns):
    seen, waiting = set(), []
    for role, content in [*turns, ("user", [])]:
        answers = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        require(set(answers) <= set(waiting), "unexpected `tool_use_id` found in `tool_result` blocks")
        require(len(set(answers)) == len(answers), "each `tool_use` must have a single result")
        leading = [block.get("tool_use_id") for block in content[: len(waiting)]]
        missing = "`tool_use` ids were found without `tool_result` blocks immediately after"
        require(set(leading) == set(waiting), missing)
        waiting = [block["id"] for block in content if block["type"] == "tool_use"]
        require(role == "assistant" or not waiting, "`tool_use` blocks can only be in assistant messages")
        for call_id in waiting:
            require(call_id not in seen, "`tool_use` ids must be unique")
            seen.add(call_id)
