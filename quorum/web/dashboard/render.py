"""Turning facts into HTML. Text is escaped, secrets are scrubbed, and nothing is loaded from elsewhere."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from jinja2 import Environment, FileSystemLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from starlette.responses import Response

from quorum.models.budget import dollars
from quorum.org import Org
from quorum.text import printable
from quorum.web.dashboard import charts

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
# With no referrer at all, a browser would send `Origin: null` with each form.
HEADERS = {"Content-Security-Policy": POLICY, "Referrer-Policy": "same-origin", "X-Frame-Options": "DENY"}
# The audit page has these; in a feed they would only repeat the line next to them.
QUIET = ("model.reserved", "model.called", "file.written", "org.started")
_TONES = {
    "bad": "failed damaged crashed stuck reached held conflict delayed denied deny rejected rework",
    "warn": "raised blocked paused deferred missed fallback degraded skipped ask proposed unread undecided",
    "good": "done closed approved accepted allow accept answered",
    "busy": "doing running truncated opened planned",
}
_markdown = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])


def markdown(text: str) -> Markup:
    tokens = _markdown.parse(printable(text))
    for token in tokens:
        token.attrs.pop("style", None)  # a table's alignment; the policy allows no inline style
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"  # below the page's own headings
        token.children = token.children and [_inert(child) for child in token.children]
    return Markup(_markdown.renderer.render(tokens, _markdown.options, {}))


def _inert(token: Token) -> Token:
    if token.type == "image":
        return Token("text", "", 0, content=f"[image: {token.content} {token.attrs.get('src', '')}]")
    if token.type == "link_open":
        token.attrs["rel"] = "noreferrer"
    return token


@pass_context
def _when(context: Context, at: str | None, shape: str = "") -> str:
    """In the org's time zone. Today's moments show only the time."""
    org = context["org"]
    zone, now = UTC if org["timezone"] == "UTC" else ZoneInfo(org["timezone"]), datetime.fromisoformat(org["now"])
    try:
        moment = datetime.fromisoformat(at or "")
        moment = moment.astimezone(zone) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return at or ""
    usual = "%H:%M" if moment.date() == now.date() else "%b %-d, %H:%M" if moment.year == now.year else "%b %-d, %Y"
    return moment.strftime(shape or usual)


def _tone(word: str | None) -> str:
    verb = (word or "").rpartition(".")[2]
    return next((tone for tone, verbs in _TONES.items() if verb in verbs.split()), "plain")


def _file_address(path: str) -> str:
    if path.startswith("workspace/meetings/"):
        return f"/meetings/{quote(Path(path).stem, safe='')}"
    return f"/docs/{quote(path)}"


def _subject_address(event: dict[str, Any]) -> str:
    """The page of what an event is about; empty if it has none."""
    data = event["data"]
    if event["type"].startswith("memory.") and data.get("agent"):
        panel = f"?panel={quote(str(data['panel']))}" if data.get("panel") else ""
        return f"/memory/{quote(str(data['agent']), safe='')}{panel}"
    places = {"concept": "knowledge", "task": "tasks", "meeting": "meetings", "goal": "goals"}
    found = (f"/{place}/{quote(str(data[key]), safe='')}" for key, place in places.items() if data.get(key))
    return "" if event["type"] == "context.truncated" else next(found, "")


_pages = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_pages.filters |= {"markdown": markdown, "when": _when, "tone": _tone, "dollars": dollars, "printable": printable}
_pages.filters |= {"file_address": _file_address, "subject_address": _subject_address, "commas": "{:,}".format}
_pages.filters["pretty"] = lambda data: printable(json.dumps(data, indent=2, ensure_ascii=False))
_pages.globals |= {"charts": charts}


class _Cleaned(dict[Any, Any]):
    """Keys can be outside text, so they are cleaned too. A template still finds `status` if that is a password."""

    def __init__(self, data: dict[Any, Any], clean: Callable[[str], str]) -> None:
        self._names = {key: _cleaned(key, clean) for key in data}
        super().__init__((self._names[key], _cleaned(value, clean)) for key, value in data.items())

    def __missing__(self, key: Any) -> Any:
        return self[self._names[key]]


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return _Cleaned(value, clean)
    if isinstance(value, list | tuple):
        return [_cleaned(item, clean) for item in value]
    # A file's name need not be valid Unicode, and an address must be.
    return clean(value).encode("utf-8", "replace").decode() if isinstance(value, str) else value


def text(org: Org, template: str, facts: dict[str, Any]) -> str:
    clean = org.overview.scrubber()
    return _pages.get_template(template).render({name: _cleaned(fact, clean) for name, fact in facts.items()})


def page(org: Org, template: str, facts: dict[str, Any], status: int = 200) -> Response:
    return Response(text(org, template, facts).encode("utf-8", "replace"), status, HEADERS, "text/html")
