"""Prompts are the Jinja files beside this one. Text from elsewhere goes through the `data` filter."""

import re
from datetime import datetime, timedelta, tzinfo
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quorum.dates import spoken_span
from quorum.text import clip, one_line, quoted

if TYPE_CHECKING:
    from jinja2 import Environment

_FOLDER = Path(__file__).parent


@cache
def _section_tags() -> re.Pattern[str]:
    """Matches the `<` of any tag that opens or closes a section in a prompt."""
    names = {"system"}
    for path in _FOLDER.rglob("*.j2"):
        names.update(re.findall(r"</([\w-]+)>", path.read_text("utf-8")))
    any_name = "|".join(sorted(names))
    return re.compile(rf"<(?=\s*/?\s*(?:{any_name})(?![\w-]))", re.IGNORECASE)


def data(text: object) -> str:
    """Escape `text` so that it can neither close nor open any section that a prompt uses."""
    return _section_tags().sub("&lt;", str(text))


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.clear()  # none is used, and each rendering copies them
    environment.filters |= {"data": data, "clip": clip, "line": one_line, "quoted": quoted}
    return environment


def render(name: str, /, **values: Any) -> str:
    return _environment().get_template(f"{name}.j2").render(values).strip()


def time_line(now: datetime, zone: tzinfo, waited: timedelta = timedelta()) -> str:
    """Tells a model the date, time and zone. It belongs in a message, since a system prompt is cached."""
    return render("time", now=now.astimezone(zone), zone=zone, waited=spoken_span(waited))
