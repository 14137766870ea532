"""Keys typed into quorum.toml. The setting's name gives them away, whatever their shape, even in invalid TOML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from quorum.errors import DamagedFile
from quorum.store import parsing
from quorum.store.keys import find_keys
from quorum.store.keys.shapes import is_placeholder
from quorum.store.secrets import NAME, SHORTEST, SecretStore

_TABLES_WITH_KEY = ("model", "models", "stripe", "sources")
_LABEL = re.compile(r"(?i)(?:(?:^|[^a-z]|api)key|token|secret|passw(?:or)?d|(?:^|[^a-z])pass|authorization|cookie)$")
_ANY_KEY = re.compile(r"(?i)(?<!api)(?<!api[_-])(?<!secret[_-])(?<!access[_-])key$")  # such as SORT_KEY
# name=value, --name value, or a header. The value is only looked at, since it may be the next option.
_OPTION = re.compile(
    r"(?<![\w-])(-[\w-]{1,60}+(?= )|[\w-]{1,60}+(?=[=:]))[=: ] ?(?i:bearer |basic )?(?=([^\s&\"']{1,500}))"
)
_KEY_PREFIX = re.compile(r"[sr]k_(?:live|test)_|sntry[su]_")
_BOOLEAN = re.compile(r"(?i)true|false|yes|no|on|off|[tfyn01]|")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_SHORTEST_RANDOM_NAME = 20
_SHORTEST_RANDOM_TOKEN = 12
_HEADER = re.compile(r"\s*+\[++([\w\"'. -]++)\]*+\s*+(?:#|$)")
# A name and its value, or a value alone as in a list. Quotes may be curly, unclosed or left out.
_PAIR = re.compile(
    r"(?:(?<![\w.-])(?P<name>[\w.-]++)[\"']?\s*+(?:=|:(?=\s))[\s\[]*+)?"
    r"(?:[\"“”]++(?P<double>[^\"“”]*+)[\"“”]*+(?!\s*+=)|['‘’]++(?P<single>[^'‘’]*+)['‘’]*+(?!\s*+=)"
    r"|(?P<bare>\{|(?:(?i:bearer|basic) )?[^\s,\"'{}\[\]]++))"
)


@dataclass(frozen=True)
class TypedKey:
    """A key's value in quorum.toml."""

    line: int
    value: str
    remedy: str = ""  # set where the setting cannot take a value, so that the file is invalid


@dataclass(frozen=True)
class _Setting:
    where: tuple[str, ...]
    value: str
    line: int


def typed_keys(text: str, secrets: SecretStore) -> list[TypedKey]:
    """The keys in the text of a quorum.toml, first line first."""
    try:
        parsed = parsing.parse_toml(text, Path("quorum.toml"))
        settings = list(_parsed_settings(parsed, parsed.data, ()))
    except DamagedFile:
        settings = list(_guessed_settings(text))
    found = list(_keys_in_comments(text))
    for setting in settings:
        remedy = _refusal(setting, secrets)
        if remedy or _holds_key(setting):
            found.append(TypedKey(setting.line, setting.value, remedy))
    return sorted(found, key=lambda key: key.line)


def _refusal(setting: _Setting, secrets: SecretStore) -> str:
    """The remedy if a setting that takes no key has been given one, or else nothing."""
    table = setting.where[0]
    name = setting.where[-1]
    if table == "triggers" and name == "webhook" and not _BOOLEAN.fullmatch(setting.value):
        return "`webhook` takes true, and not an address or a key. Callers use a token from `quorum token create`."
    if table in _TABLES_WITH_KEY and name == "key" and _is_value(setting.value.removeprefix("secret:"), secrets):
        return (
            "`key` takes the name of a stored secret, and not the key itself. "
            'Store the key with `quorum secret set NAME`, and write key = "NAME".'
        )
    return ""


def _is_value(written: str, secrets: SecretStore) -> bool:
    """Whether what stands in place of a secret's name cannot be one, or is plainly a key."""
    if not written or written in secrets.names():
        return False
    if not NAME.fullmatch(written) or _KEY_PREFIX.match(written):
        return True
    is_stored_value = re.fullmatch(r"secret:\w+", secrets.scrub(written))
    return bool(is_stored_value or _looks_random(written, _SHORTEST_RANDOM_NAME) or find_keys(written))


def _holds_key(setting: _Setting) -> bool:
    """Whether a setting that may take a value as it is has been given a key."""
    table = setting.where[0]
    name = setting.where[-1]
    if table == "notify":
        is_address = not setting.value.strip().lower().startswith("secret:")
        return is_address and _address_has_token(setting.value)
    if table in _TABLES_WITH_KEY and name == "key":
        return False
    if table == "mcp" and _has_labelled_option(setting.value):
        return True
    return _is_labelled(name, setting.value)


def _address_has_token(address: str) -> bool:
    """Apprise takes tokens as the user, the host, a part of the path or an option."""
    return _has_labelled_option(address) or _looks_random(unquote(address), _SHORTEST_RANDOM_TOKEN)


def _has_labelled_option(text: str) -> bool:
    without_names = re.sub(r"secret:\w+", "SECRET", text)
    return any(_is_labelled(name, value) for name, value in _OPTION.findall(without_names))


def _is_labelled(name: str, value: str) -> bool:
    """Whether the name says that this is a key, and the value is neither a secret's name, a path nor a placeholder."""
    value = re.sub(r"(?i)^(?:bearer|basic|token) ", "", value.strip())
    if not _LABEL.search(name) or len(value) < SHORTEST or "secret:" in value:
        return False
    if _ANY_KEY.search(name) and not _looks_random(value, _SHORTEST_RANDOM_TOKEN):
        return False
    return not (is_placeholder(value) or value.startswith(("/", "./", "../", "~/", "-")))


def _looks_random(text: str, shortest: int) -> bool:
    """Whether a long run of letters and digits changes between cases and digits too often to be made of words."""
    runs = (run for run in re.findall(r"[A-Za-z0-9]+", text) if len(run) >= shortest)
    return any(len(run) < 4 * len(_WORD.findall(run)) - 4 for run in runs)


def _keys_in_comments(text: str) -> Iterator[TypedKey]:
    """Putting # before a refused line must not let its key through."""
    for number, line in enumerate(text.split("\n"), 1):
        comment = line.partition("#")[2]
        for name, value in _pairs(comment):
            if (_LABEL.search(name) or name == "urls") and _looks_random(value, _SHORTEST_RANDOM_TOKEN):
                yield TypedKey(number, value)


def _parsed_settings(parsed: parsing.Parsed, value: Any, where: tuple[str, ...]) -> Iterator[_Setting]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _parsed_settings(parsed, item, (*where, parsing.key_form(name)))
    elif isinstance(value, list) and where[-1] == "args":
        # An option and its value are two items.
        yield from _parsed_settings(parsed, " ".join(map(str, value)), where)
    elif isinstance(value, list):
        for item in value:
            yield from _parsed_settings(parsed, item, where)
    else:
        yield _Setting(where, str(value), parsed.damaged(where, "").line or 1)


def _guessed_settings(text: str) -> Iterator[_Setting]:
    """What invalid TOML seems to set, read a line at a time."""
    table: tuple[str, ...] = ()
    where: tuple[str, ...] = ("",)
    for number, line in enumerate(text.split("\n"), 1):
        if header := _HEADER.match(line):
            table = _names(header[1])
            continue
        inline: tuple[str, ...] = ()
        for name, value in _pairs(re.split(r"(?:^|\s)#", line)[0]):
            if value == "{":
                inline += _names(name)
            elif name:
                where = (*table, *inline, *_names(name))
                yield _Setting(where, value, number)
            elif "://" in value:  # an item of a list
                yield _Setting(where, value, number)


def _pairs(line: str) -> Iterator[tuple[str, str]]:
    for pair in _PAIR.finditer(line):
        yield pair["name"] or "", pair["double"] or pair["single"] or pair["bare"] or ""


def _names(dotted: str) -> tuple[str, ...]:
    return tuple(parsing.key_form(part.strip("\"' ")) for part in dotted.split("."))
