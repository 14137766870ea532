"""Anthropic's server-side search and fetch: how to ask for them, and what a reply says that they did."""

import re
from dataclasses import dataclass

from quorum.json_types import Json
from quorum.models.contract import ServerTool
from quorum.settings.outside_tools import WebSettings

SEARCH_TOKENS = 25_000  # allowed for the results of one search; the API has no setting that bounds them
_TYPES = {"web_search": "web_search_20260318", "web_fetch": "web_fetch_20260318"}


@dataclass(frozen=True)
class Use:
    """One search or fetch that the provider ran, and its result."""

    subject: str  # the query or the address
    error: str = ""
    sources: tuple[str, ...] = ()
    page: str = ""


def served(model: str, base_url: str | None) -> bool:
    """Whether a model on Anthropic's protocol has these tools. Bedrock has none, also behind a gateway."""
    return not re.search(r"(?i)bedrock|anthropic\.claude|\.amazonaws\.com", f"{model} {base_url}")


def server_tool(name: str, settings: WebSettings) -> ServerTool:
    # Called directly: by default these versions run inside code execution, whose steps have no bound.
    declared: Json = {"type": _TYPES[name], "name": name, "allowed_callers": ["direct"]}
    for key in ("allowed_domains", "blocked_domains"):
        if domains := getattr(settings, key):
            declared[key] = list(domains)
    if name == "web_search":
        declared["max_uses"] = settings.max_uses
        return ServerTool(declared, settings.max_uses, SEARCH_TOKENS, searches=True)
    declared["max_uses"] = 1
    declared["max_content_tokens"] = settings.page_tokens
    # The provider keeps to max_content_tokens only roughly, so twice as many are allowed for.
    return ServerTool(declared, 1, settings.page_tokens * 2)


def uses(earlier: list[Json], blocks: tuple[Json, ...]) -> list[Use]:
    """The search and fetch results in `blocks`. After a pause, a result's call is among the `earlier` blocks."""
    inputs = {block["id"]: block["input"] for block in (*earlier, *blocks) if block["type"] == "server_tool_use"}
    results = (block for block in blocks if block["type"].removesuffix("_tool_result") in _TYPES)
    return [_use(inputs.get(block["tool_use_id"], {}), block["content"]) for block in results]


def _use(asked: Json, content: Json | list[Json]) -> Use:
    subject = str(asked.get("query") or asked.get("url") or "")
    if isinstance(content, list):
        return Use(subject, sources=tuple(f"{hit.get('title', '')} {hit.get('url', '')}".strip() for hit in content))
    if "error_code" in content:
        return Use(subject, error=content["error_code"])
    source = content.get("content", {}).get("source", {})
    if source.get("type") == "text":
        return Use(subject, page=source["data"])
    return Use(subject, error="not_text")
