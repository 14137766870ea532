"""A server's list of tools, as it is cached: a name, a description, a schema and a problem for each."""

from typing import Any

from quorum.json_types import Json
from quorum.tools.schemas.portable import schema_problem

MOST_TOOLS = 200
_MEND = "Ask the server's authors to mend that."
_TOO_MANY = f"Quorum uses only the first {MOST_TOOLS} tools of a server. Set the server to list fewer."


def name_of(tool: Any) -> str:
    """The name of a tool as a server listed it, or "" if it has none."""
    name = tool.get("name") if isinstance(tool, dict) else None
    return name if isinstance(name, str) else ""


def entries(tools: list[Any], refused: set[str]) -> list[Json]:
    """An entry for each tool as the server listed it. `refused` names the tools that the SDK will not call."""
    usable = [_entry(tool, refused) for tool in tools[:MOST_TOOLS]]
    return usable + [_unusable(name_of(tool), _TOO_MANY) for tool in tools[MOST_TOOLS:]]


def checked(entry: Json) -> Json:
    """The entry, with its `problem`. One that an earlier version cached has yet to be checked."""
    if "problem" in entry:
        return entry
    if problem := schema_problem(entry["schema"]):
        return _unusable(entry["name"], f"{problem}. {_MEND}")
    return entry | {"problem": ""}


def _entry(tool: Any, refused: set[str]) -> Json:
    name = name_of(tool)
    if not name:
        return _unusable(name, f"the server lists a tool that has no name. {_MEND}")
    if name in refused:
        return _unusable(name, f"its schema has an x-mcp-header that the protocol forbids. {_MEND}")
    description = tool.get("description")
    if not isinstance(description, str):
        description = ""
    return checked({"name": name, "description": description, "schema": tool.get("inputSchema")})


def _unusable(name: str, problem: str) -> Json:
    return {"name": name, "description": "", "schema": {}, "problem": problem}
