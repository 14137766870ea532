"""YAML and TOML that people type, checked against a schema, with errors that name the line."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from quorum.errors import DamagedFile

LARGEST = 256 * 1024
DEEPEST = 20
MOST_ALIASES = 20
_TOO_DEEP = f"it is nested more than {DEEPEST} levels deep. Flatten it."
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TOML_TEXT = re.compile(
    r'"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]++|\\.)*+"?'
    r"|'''(?:[^']++|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*",
    re.DOTALL,
)
Where = tuple[str | int, ...]  # the keys and list indexes that lead to a value
M = TypeVar("M", bound=BaseModel)


@dataclass
class Parsed:
    """The data in a YAML or TOML file, with the line of each key, so that errors can name the line."""

    path: Path
    data: dict[str, Any] = field(default_factory=dict)
    lines: dict[Where, int] = field(default_factory=dict)

    def damaged(self, where: Where, problem: str) -> DamagedFile:
        normalised = tuple(key_form(part) if isinstance(part, str) else part for part in where)
        prefixes = (normalised[:n] for n in range(len(normalised), 0, -1))
        line = next((self.lines[prefix] for prefix in prefixes if prefix in self.lines), 1)
        return DamagedFile(self.path, problem, line)

    def validate(self, schema: type[M]) -> M:
        try:
            return schema.model_validate(self.data)
        except ValidationError as failure:
            error = failure.errors()[0]
        where = error["loc"]
        cause = error.get("ctx", {}).get("error")
        name = ".".join(map(str, where))
        if isinstance(cause, BadKey):
            problem = f"{cause} (in {name})" if name else str(cause)
            raise self.damaged((*where, cause.key), problem)
        if error["type"] == "missing":
            raise self.damaged(where, f"{name!r} is missing. Add it.")
        if cause:
            raise self.damaged(where, f"{name}: {cause}" if name else str(cause))
        wanted = re.sub(r"dictionary( or instance of \w+)?", "table of keys and values", error["msg"])
        wanted = re.sub(r"^(Input|String|List) ", "", wanted)
        wanted = wanted.replace("valid tuple", "list").split(", unable")[0]
        raise self.damaged(where, f"{name} {wanted}, not {str(error['input'])[:60]!r}. Correct it.")


class BadKey(ValueError):
    """Raised by a schema to point at one key of the table it is checking."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def key_form(key: str) -> str:
    """`Reports-To` and `reports to` both mean `reports_to`."""
    return re.sub(r"[-\s]+", "_", key.strip().lower())


def parse_toml(text: str, path: Path) -> Parsed:
    if line := _too_deep_at(text):
        raise DamagedFile(path, _TOO_DEEP, line)
    try:
        data = tomllib.loads(text)
    except ValueError as error:
        place = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)", str(error))
        line = int(place[1]) if place and place[1] else text.rstrip().count("\n") + 1
        problem = str(error).replace(place[0], "") if place else str(error)
        remedy = 'Write key = "value", with straight quotes around text, and each key once.'
        remedy = _paste_remedy(text, line - 1) or remedy
        raise DamagedFile(path, f"this is not valid TOML: {problem}. {remedy}", line) from None
    if _depth(data) > DEEPEST:
        raise DamagedFile(path, _TOO_DEEP)
    return Parsed(path, data, dict(_toml_lines(text)))


def _paste_remedy(text: str, index: int) -> str:
    """The remedy for a code fence or no-break space, pasted from a web page or chat, at or just above line `index`."""
    near = text.split("\n")[max(index - 1, 0) : index + 1]
    if any(line.startswith("```") for line in near):
        return "Delete the ``` lines."
    if any(re.search("^ *\xa0|[:=]\xa0|\xa0=", line) for line in near):
        return "Replace the no-break spaces, which look like ordinary ones."
    return ""


def _too_deep_at(text: str) -> int | None:
    """The line at which TOML is nested too deeply, if any.

    This is checked before parsing, because tomllib recurses on brackets and takes quadratic time on dotted keys.
    """
    bare = _TOML_TEXT.sub(lambda match: "x" + "\n" * match[0].count("\n"), text)  # without strings and comments
    depth = 0
    for match in re.finditer(rf"[\[\]{{}}]|(?:\.[ \t]*+[\w-]++[ \t]*+){{{DEEPEST}}}", bare):
        if match[0] in "[{":
            depth += 1
        elif match[0] in "]}":
            depth -= 1
        if depth > DEEPEST or match[0][0] == ".":
            return bare.count("\n", 0, match.start()) + 1
    return None


def _depth(value: Any) -> int:
    level = [value]
    depth = 0
    while level := [child for parent in level for child in _nested_values(parent)]:
        depth += 1
    return depth


def _nested_values(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def _toml_lines(text: str) -> Iterator[tuple[Where, int]]:
    def keys(dotted: str) -> Where:
        parts = re.findall(r"\"([^\"]*)\"|'([^']*)'|([\w-]+)", dotted)
        return tuple(key_form(double_quoted or single_quoted or bare) for double_quoted, single_quoted, bare in parts)

    table: Where = ()
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*+\[++([^\]]*)\]", line):
            table = keys(header[1])
            yield from ((table[:n], number) for n in range(1, len(table) + 1))
        elif key := re.match(r"([^=#]+)=", line):
            yield table + keys(key[1]), number


def parse_yaml(text: str, path: Path, first_line: int = 1) -> Parsed:
    """Every scalar stays text for the schema to interpret, so `no` and `007` mean what they say."""
    if len(text) > LARGEST:
        raise DamagedFile(path, f"its YAML is over the limit of {LARGEST // 1024} KB. Shorten it.", first_line)
    reader = _YamlReader(text, Parsed(path), first_line)
    try:
        return reader.document()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        context = getattr(error, "context_mark", None)
        problem = getattr(error, "problem", None) or str(error).split("\n")[0]
        if context and re.search("flow|quoted|simple key", getattr(error, "context", "")):
            mark = context  # the mistake is where the bracket, quote or key began
        line = mark.line if mark else 0
        if "nesting depth" in problem:  # libyaml reads ahead, and may meet its own limit first
            raise DamagedFile(path, _TOO_DEEP, first_line + line) from None
        if isinstance(error, yaml.reader.ReaderError) and error.character > 0:
            line = text.partition(chr(error.character))[0].count("\n")
        remedy = "Write `key: value`, indent with spaces, and put quotes around text that has a colon."
        remedy = _paste_remedy(text, line) or remedy
        raise DamagedFile(path, f"this is not valid YAML: {problem}. {remedy}", first_line + line) from None


class _YamlReader:
    def __init__(self, text: str, parsed: Parsed, first_line: int) -> None:
        self._events: Iterator[Any] = yaml.parse(text, LOADER)
        self._text = text
        self._parsed = parsed
        self._first_line = first_line
        self._anchors: dict[str, tuple[Any, int]] = {}  # each value, and its size when written out
        self._aliases = 0
        self._repeated = 0

    def document(self) -> Parsed:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, ())
                if value is not None and (self._parsed.data or not isinstance(value, dict)):
                    hint = _paste_remedy(self._text, event.start_mark.line if event.start_mark else 0)
                    raise self._damaged(event, f"expected one set of `key: value` lines here. {hint}".strip())
                self._parsed.data = value or self._parsed.data
        return self._parsed

    def _damaged(self, event: Any, problem: str) -> DamagedFile:
        return DamagedFile(self._parsed.path, problem, self._first_line + event.start_mark.line)

    def _value(self, event: Any, where: Where) -> Any:
        if len(where) > DEEPEST:
            raise self._damaged(event, _TOO_DEEP)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in ("", "~", "null", "Null", "NULL")
            value = None if is_null else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*where, n)) for n, item in enumerate(self._children())]
        else:
            value = self._mapping(where)
        if event.anchor:
            self._anchors[event.anchor] = value, len(str(value))
        return value

    def _alias(self, event: yaml.AliasEvent) -> Any:
        self._aliases += 1
        if self._aliases > MOST_ALIASES or event.anchor not in self._anchors:
            problem = f"*{event.anchor} is unknown, or past the limit of {MOST_ALIASES} aliases."
            raise self._damaged(event, f"{problem} Write the value out, in quotes if it starts with *.")
        value, size = self._anchors[event.anchor]
        self._repeated += size
        if self._repeated > LARGEST:
            raise self._damaged(event, f"its aliases repeat more than {LARGEST // 1024} KB. Shorten it.")
        return value

    def _mapping(self, where: Where) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise self._damaged(key, "a key must be a plain word. Put quotes around text that has braces.")
            place = (*where, key_form(key.value))
            if place in self._parsed.lines:
                raise self._damaged(key, f"{key.value!r} appears twice. Keep one.")
            self._parsed.lines[place] = self._first_line + (key.start_mark.line if key.start_mark else 0)
            mapping[key.value] = self._value(next(self._events), place)
        return mapping

    def _children(self) -> Iterator[Any]:
        event = next(self._events)
        while not isinstance(event, yaml.CollectionEndEvent):
            yield event
            event = next(self._events)
