"""Anthropic's server-side search and fetch: how to ask for them, and what a reply says that they did."""

from dataclasses import dataclass

from quorum.json_types import Json
from quorum.models.contract import ServerTool
from quorum.settings.outside import WebSettings

SEARCH_TOKENS = 25_000  # allowed for the results of one search; the API has no setting that bounds them
_TYPES = {"web_search": "web_search_20260318", "web_fetch": "web_fetch_20260318"}


@dataclass(frozen=True)
class Use:
    subject: str  # the query or the address
    error: str = ""
    sources: tuple[str, ...] = ()
    page: str = ""


def server_tool(name: str, settings: WebSettings) -> ServerTool:
    # Called directly: by default these versions run inside code execution, whose steps have no bound.
    declared: Json = {"type": _TYPES[name], "name": name, "allowed_callers": ["direct"]}
    declared |= {
        key: list(value) for key in ("allowed_domains", "blocked_domains") if (value := getattr(settings, key))
    }
    if name == "web_search":
        return ServerTool(declared | {"max_uses": settings.max_uses}, settings.max_uses, SEARCH_TOKENS, searches=True)
    # The provider keeps to max_content_tokens only roughly.
    return ServerTool(
        declared | {"max_uses": 1, "max_content_tokens": settings.page_tokens}, 1, settings.page_tokens * 2
    )


def uses(earlier: list[Json], blocks: tuple[Json, ...]) -> list[Use]:
    """The results among `blocks`. After a pause, the call that one answers is among the `earlier` blocks."""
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
    return Use(subject, page=source["data"]) if source.get("type") == "text" else Use(subject, error="not_text")
