"""What note apps such as Obsidian, and the people who use them, put in a record's front matter."""

import re
from datetime import UTC
from typing import Any

from quorum.dates import parse_moment, utc_stamp

# Ordinary words that are spelt almost like a key of some record. None is a likely slip of the fingers.
_ORDINARY_KEYS = frozenset(
    """
    abort alter around artworks awaiting captions create creative creature credited death delegate deliveries delivery
    depot dept device export filed gender greeting later lender modal mode networks notes opinions option optional
    pane patent plan plane planner plant planted plants plays preview previewed queue related render repeated resort
    reviewed reviewers reviews revise round season secure sounds sourced speaker starred starter starts states
    supersedes supervised targeted task tender treated viewers vote voted voters watching water writing
    """.split()
)
_LINKING_KEYS = frozenset("after agent created goal meeting parent replaced_by replaces task tasks visible_to".split())
_DESCRIPTIVE_KEYS = {"author", "source", "title", "topic", "reason", "created"}
_LINK = re.compile(r"\[\[(?:[^\[\]|#]*/)?([^\[\]|#/]+)(?:[|#][^\[\]]*)?\]\]")  # [[folder/name#heading|label]]
_STAMP = re.compile(r"\d{4}-\d\d-\d\d")


def is_own_key(name: str, like: str) -> bool:
    """Whether `name` is a key in its own right, though it is spelt almost like the key `like`."""
    is_plural = name == like + "s" and like.isalpha() and not like.endswith("s")
    return is_plural or name in _ORDINARY_KEYS


def plain_value(key: str, value: Any, is_list: bool) -> Any:
    """The value of one of Quorum's keys, without the links and lists that a note app wraps it in."""
    if isinstance(value, list):
        items = [_item(key, item) for item in value]
        if is_list:
            return items
        if key in _DESCRIPTIVE_KEYS and all(isinstance(item, str) for item in items):
            items = [", ".join(items)] if items else []
        if len(items) > 1:
            return value
        value = items[0] if items else None
    value = _link_targets(key, value)
    return _creation_time(value) if key == "created" else value


def _item(key: str, item: Any) -> Any:
    if isinstance(item, list) and len(item) == 1:  # YAML reads a link without quotes as a list in a list
        item = _item(key, item[0])
        return _link_targets(key, f"[[{item}]]") if key in _LINKING_KEYS and isinstance(item, str) else item
    return _link_targets(key, item)


def _link_targets(key: str, value: Any) -> Any:
    return _LINK.sub(r"\1", value) if isinstance(value, str) and key in _LINKING_KEYS else value


def _creation_time(value: Any) -> str | None:
    """Records are sorted, and their events are found, by comparing this time as text. An unclear one is left out."""
    if not isinstance(value, str):
        return None
    if _STAMP.match(value):
        return value
    try:
        return utc_stamp(parse_moment(value, UTC))
    except ValueError:
        return None
