"""Tool use for a model that has none: tools become text, and a JSON schema limits each step to one call.

Reading the prompt is most of a call's time, so a past step is rendered as it was asked and answered,
and each prompt extends the one before it.
"""

import json
import re
import secrets
from collections.abc import Container
from dataclasses import replace
from typing import Any

from quorum.json_types import Json
from quorum.models.contract import Message, Request, ToolCall, ToolSpec

# Inside a JSON string a small model writes one flat line, or copies the last tool result. So these
# arguments are left out of the call's JSON and asked for apart, as plain text.
DOCUMENT = "content"
NOTE = "text"

_LONGEST_LIST = 8
_FIXED_FORM = {"const", "enum", "pattern", "format"}
_SUBSCHEMAS = ("items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties")
_OPEN_CUE = 'If the task is now done, reply {"answer": TEXT}. If not, take the next step.'
_ARTICLE_CUE = "Write it now in Markdown: a short title and three sections, each of two short, specific sentences."
_ANSWER_CUE = "Now reply to me briefly: what is the result of the task?"


def choices(request: Request) -> tuple[ToolSpec, ...]:
    """The tools that this step may call."""
    if request.schema is not None:
        return ()
    return request.tools if request.next_tools is None else request.next_tools


def step_request(request: Request) -> Request:
    """The same request with no tools in it: plain messages, and a schema for what may come next."""
    tools = choices(request)
    messages = _history(request)
    schema = None
    if request.schema is not None:
        schema = bounded(request.schema, request.max_tokens)
    elif tools:
        schema = _step_schema(request)
        if request.next_tools:
            messages.append(Message("user", _call_cue(tools)))
    elif request.tools:
        messages.append(Message("user", _ANSWER_CUE))
    system = "\n\n".join(part for part in (*request.system, _tool_guide(request)) if part)
    return replace(
        request,
        system=(system,) if system else (),
        messages=_alternating(messages),
        tools=(),
        next_tools=None,
        schema=schema,
        on_text=None if tools else request.on_text,
    )


def writing_request(request: Request, call: ToolCall) -> Request:
    """What to ask next when the step's `call` still lacks its written argument."""
    messages = _alternating([*_history(request), _writing_cue(request, call)])
    return replace(step_request(request), messages=messages, schema=None)


def foregone_call(request: Request) -> ToolCall | None:
    """The call, if the request leaves nothing to choose but what to write."""
    if not request.next_tools or len(choices(request)) != 1:
        return None
    (tool,) = request.next_tools
    arguments = {}
    for name, field in tool.schema.get("properties", {}).items():
        values = [field["const"]] if "const" in field else field.get("enum", ())
        if len(values) == 1:
            arguments[name] = values[0]
        elif name in tool.schema.get("required", ()) and name != written_argument(request, tool):
            return None
    return _new_call(tool.name, arguments)


def read_step(text: str, tools: Container[str]) -> ToolCall | str:
    """The call or the final answer in a reply to the step schema."""
    step = json.loads(text, strict=False)
    if "answer" in step:
        return str(step["answer"])
    if step["tool"] not in tools:
        raise KeyError(step["tool"])
    return _new_call(step["tool"], dict(step["arguments"]))


def _new_call(name: str, arguments: Json) -> ToolCall:
    return ToolCall(f"call_{secrets.token_hex(6)}", name, arguments)


def tool_of(request: Request, call: ToolCall) -> ToolSpec | None:
    return next((tool for tool in (*choices(request), *request.tools) if tool.name == call.name), None)


def written_argument(request: Request, tool: ToolSpec | None) -> str | None:
    """The argument to ask for as plain text: a document, or a note if `next_tools` guides the model."""
    if not tool:
        return None
    required = tool.schema.get("required", ())
    name = NOTE if request.next_tools is not None and list(required) == [NOTE] else DOCUMENT
    if name not in required:
        return None
    field = tool.schema["properties"][name]
    return name if _is_free_text(field) else None


def _is_free_text(schema: Json) -> bool:
    return schema.get("type") == "string" and not schema.keys() & _FIXED_FORM


def wants_article(request: Request, call: ToolCall) -> bool:
    """Whether `call` writes Markdown while `next_tools` guides the model, which is then given a form to follow."""
    return request.next_tools is not None and str(call.arguments.get("path")).endswith(".md")


def finished_document(text: str, *, cut: bool, limit: int | None = None) -> str:
    """`text` without a code fence around the whole, and ending on a whole sentence or line if it was cut."""
    text = text.strip()
    if fenced := re.fullmatch(r"```(?:markdown|md)\n(.*?)(?:\n```)?", text, re.DOTALL):
        text = fenced[1]
    if limit is not None and len(text) >= limit:
        text = text[: limit - 1]
        cut = True
    if cut and (whole := re.match(r".*(?:(?<!\d)[.!?](?=\s|$)|\n)", text, re.DOTALL)):
        text = re.sub(r"(\n+#+ .*)+$", "", whole[0].rstrip())
    return text + "\n"


def bounded(schema: Any, max_tokens: int, scope: str = "") -> Any:
    """`schema` with a length limit on every string and list, so that a model that rambles still closes its JSON.

    `scope` prefixes the names in `$defs`, so that the definitions of several tools can share one schema.
    """
    if isinstance(schema, list):
        return [bounded(part, max_tokens, scope) for part in schema]
    if not isinstance(schema, dict):
        return schema
    result = schema | {key: bounded(schema[key], max_tokens, scope) for key in _SUBSCHEMAS if key in schema}
    for key, prefix in (("properties", ""), ("$defs", scope)):
        if key in schema:
            result[key] = {prefix + n: bounded(part, max_tokens, scope) for n, part in schema[key].items()}
    if "$ref" in schema:
        result["$ref"] = schema["$ref"].replace("#/$defs/", f"#/$defs/{scope}")
    if _is_free_text(schema):
        # A token is about four characters, so by default one string takes a quarter of the reply.
        longest = schema.get("maxLength", max_tokens)
        result["maxLength"] = max(longest, schema.get("minLength", 0))
    if schema.get("type") == "array":
        result.setdefault("maxItems", max(_LONGEST_LIST, schema.get("minItems", 0)))
    return result


def _step_schema(request: Request) -> Json:
    options: list[Json] = []
    definitions: Json = {}
    for tool in choices(request):
        arguments = bounded({"properties": {}} | tool.schema, request.max_tokens, scope=f"{tool.name}-")
        definitions |= arguments.pop("$defs", {})
        if written := written_argument(request, tool):
            del arguments["properties"][written]
            arguments["required"] = [name for name in arguments["required"] if name != written]
        options.append(_object(tool={"const": tool.name}, arguments={"additionalProperties": False} | arguments))
    if request.next_tools is None:
        options.append(_object(answer=bounded({"type": "string"}, request.max_tokens * 2)))
    schema: Json = {"anyOf": options}
    if definitions:
        schema["$defs"] = definitions
    return schema


def _object(**fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _tool_guide(request: Request) -> str:
    """The tool list for the system prompt. A model guided by `next_tools` gets none: it would copy the list out."""
    if not request.tools or request.next_tools is not None:
        return ""
    lines = []
    for tool in request.tools:
        parameters = ", ".join(tool.schema.get("properties", ()))
        lines.append(f"- {tool.name}({parameters}): {_first_sentence(tool)}")
    how = 'To use one, reply {"tool": NAME, "arguments": {...}}. To finish, reply {"answer": TEXT}.'
    return "\n".join(("Tools:", *lines, how))


def _first_sentence(tool: ToolSpec) -> str:
    description = " ".join(tool.description.split())
    return re.split(r"(?<=\.)\s", description, maxsplit=1)[0]


def _call_cue(tools: tuple[ToolSpec, ...]) -> str:
    if len(tools) > 1:
        options = (f"{tool.name} ({_first_sentence(tool).rstrip('.')})" for tool in tools)
        return "Now use " + " or ".join(options) + "."
    return f"Now use {tools[0].name}. {tools[0].description.strip()}"


def _history(request: Request) -> list[Message]:
    called: dict[str, ToolCall] = {}
    messages = []
    for message in request.messages:
        for result in message.results:
            call = called.get(result.call_id)
            if call and not result.failed and _guided_writing(request, call):
                continue  # the result only says that the text was saved
            name = call.name if call else "The tool"
            verb = "failed" if result.failed else "gave"
            messages.append(Message("user", f"{name} {verb}: {result.text}"))
        if message.results and request.tools and request.next_tools is None and request.schema is None:
            messages.append(Message("user", _OPEN_CUE))
        messages.append(Message(message.role, message.text))
        for call in message.calls:
            called[call.id] = call
            if _guided_writing(request, call) != NOTE:  # the model would copy its note into its answer
                messages += _past_call(request, call)
    return messages


def _guided_writing(request: Request, call: ToolCall) -> str | None:
    """The written argument of a call of a model that `next_tools` guides."""
    return None if request.next_tools is None else written_argument(request, tool_of(request, call))


def _past_call(request: Request, call: ToolCall) -> list[Message]:
    tool = next((tool for tool in request.tools if tool.name == call.name), None)
    written = written_argument(request, tool)
    if written and written in call.arguments:
        return [_writing_cue(request, call), Message("assistant", str(call.arguments[written]))]
    cue = _call_cue((tool,)) if tool and request.next_tools is not None else ""
    return [Message("user", cue), _call_message(call.name, call.arguments)]


def _writing_cue(request: Request, call: ToolCall) -> Message:
    """The message that asks for the written argument. It replaces the call, whose JSON would leak into the text."""
    tool = tool_of(request, call)
    if tool and written_argument(request, tool) == NOTE:
        return Message("user", f"{_first_sentence(tool)} Say it in one short, specific sentence.")
    if wants_article(request, call):
        return Message("user", _ARTICLE_CUE)
    return Message(
        "user", f"Write the full text of {call.arguments.get('path', 'the document')} now, and nothing else."
    )


def _call_message(name: str, arguments: Json) -> Message:
    return Message("assistant", json.dumps({"tool": name, "arguments": arguments}, ensure_ascii=False))


def _alternating(messages: list[Message]) -> tuple[Message, ...]:
    """Many chat templates refuse two messages in a row from one side."""
    merged: list[Message] = []
    for message in messages:
        if message.text and merged and merged[-1].role == message.role:
            merged[-1] = Message(message.role, f"{merged[-1].text}\n\n{message.text}")
        elif message.text:
            merged.append(message)
    return tuple(merged)
