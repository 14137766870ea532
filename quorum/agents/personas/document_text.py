"""The text of a document, a page or an email, whatever it was saved as."""

import re
import warnings
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from quorum.errors import DamagedFile
from quorum.text import tidy

_UNSEEN = "script, style, title, nav, template, noscript"
_QUOTES = "blockquote, .gmail_quote, .yahoo_quoted, .moz-cite-prefix"
_BLOCKS = "p, div, br, li, tr, pre, blockquote, section, article, hr, h1, h2, h3, h4, h5, h6"


class NeedsExtra(DamagedFile):
    """The file may be fine: the library that reads it is not installed."""


class Person(NamedTuple):
    """The sender or a recipient of an email."""

    address: str
    name: str = ""


@dataclass(frozen=True)
class DocumentText:
    """The text of one document, page or email, with where it comes from."""

    text: str
    place: str = ""  # a page, or an email's subject
    at: datetime | None = None
    sender: Person | None = None
    recipients: tuple[Person, ...] = ()


def html_text(html: str, *, without_quotes: bool = False) -> str:
    from bs4 import BeautifulSoup

    with warnings.catch_warnings(action="ignore"):  # about markup that looks like XML or an address
        page = BeautifulSoup(re.sub(r"\s+", " ", html), "html.parser")
    for element in page.select(f"{_UNSEEN}, {_QUOTES}" if without_quotes else _UNSEEN):
        element.extract()
    for element in page.select(f"{_BLOCKS}, td, th"):
        gap = {"br": "\n", "td": " ", "th": " "}.get(element.name, "\n\n")
        element.insert(0, gap)
        element.append("" if element.name == "br" else gap)
    lines = (" ".join(line.split()) for line in page.get_text().split("\n"))
    return tidy(re.sub(r"\n{3,}", "\n\n", "\n".join(lines))).strip()
