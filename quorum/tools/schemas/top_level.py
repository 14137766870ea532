"""Merges the `allOf`, `anyOf`, `oneOf` and `$ref` at the top of a schema into one object, as providers demand."""

import json
from dataclasses import dataclass, field
from typing import Any

from quorum.json_types import Json
from quorum.tools.schemas.references import DEFINITIONS

_MERGED = ("$ref", "allOf", "anyOf", "oneOf")
_REFUSED = (*_MERGED, "enum", "const", "not")


@dataclass
class _Arguments:
    """What a schema says about the arguments of a call."""

    properties: Json = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # the rules that one object cannot express, in words

    def add(self, other: "_Arguments") -> None:
        """Take in rules that hold as well."""
        for name, schema in other.properties.items():
            self.properties[name] = _as_object(schema) | _as_object(self.properties.get(name))
        self.required += [name for name in other.required if name not in self.required]
        self.notes += other.notes


def as_one_object(schema: Json) -> Json:
    kept = {keyword: value for keyword, value in schema.items() if keyword not in _REFUSED}
    if schema.keys() & _MERGED:
        arguments = _gather(schema, schema.get("$defs", {}))
        description = " ".join([schema.get("description", ""), *arguments.notes]).strip()
        merged = {"properties": arguments.properties, "required": arguments.required, "description": description}
        kept |= {keyword: value for keyword, value in merged.items() if value}
    return {"properties": {}, **kept, "type": "object"}


def _gather(schema: Json | bool, definitions: Json) -> _Arguments:
    part = _as_object(schema)
    arguments = _Arguments(dict(part.get("properties", {})), list(part.get("required", [])))
    if (name := part.get("$ref", "").removeprefix(DEFINITIONS)) in definitions:
        others = {key: each for key, each in definitions.items() if key != name}  # so that a cycle ends
        arguments.add(_gather(definitions[name], others))
    for each in part.get("allOf", []):
        arguments.add(_gather(each, definitions))
    choices = [part[keyword] for keyword in ("anyOf", "oneOf") if keyword in part]
    for branches in choices:
        arguments.add(_any_of([_gather(each, definitions) for each in branches], arguments.properties))
    for keyword in ("then", "else"):
        for name, each in _gather(part[keyword], definitions).properties.items() if keyword in part else ():
            arguments.properties.setdefault(name, each)
    return arguments


def _any_of(branches: list[_Arguments], declared: Json) -> _Arguments:
    """Allows what any of the branches allows. `declared` holds the properties that are known beside them."""
    merged = _Arguments()
    for name in dict.fromkeys(name for branch in branches for name in branch.properties):
        forms = [branch.properties[name] for branch in branches if name in branch.properties]
        if declared.get(name) not in (None, {}, True) and len(forms) < len(branches):
            continue  # the other branches take it as it was declared
        distinct = [form for number, form in enumerate(forms) if form not in forms[:number] and form is not False]
        if distinct:
            merged.properties[name] = distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
    merged.required = [name for name in branches[0].required if all(name in each.required for each in branches)]
    groups = list(dict.fromkeys(map(_in_words, branches)))
    if len(groups) > 1:
        merged.notes.append(f"Give one of these sets of arguments: {' or '.join(groups)}.")
    return merged


def _in_words(branch: _Arguments) -> str:
    words = []
    for name in dict.fromkeys([*branch.required, *branch.properties]):
        schema = _as_object(branch.properties.get(name))
        values = [schema["const"]] if "const" in schema else schema.get("enum", [])
        word = f"{name}={json.dumps(values[0], ensure_ascii=False)}" if len(values) == 1 else name
        if branch.properties.get(name) is not False:
            words.append(word if name in branch.required else f"optional {word}")
    return f"({', '.join([*words, *branch.notes])})"


def _as_object(schema: Any) -> Json:
    """A schema may also be `true` or `false`."""
    return schema if isinstance(schema, dict) else {}
