"""Renames the properties whose names Anthropic refuses, and gives a call's arguments their real names back."""

import json
import re
from collections.abc import Mapping
from typing import Any

from quorum.json_types import Json
from quorum.text import digest
from quorum.tools.schemas.walk import rewrite

_ACCEPTED = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def with_accepted_names(schema: Json) -> tuple[Json, dict[str, str]]:
    """The renamed schema, and the real name behind each new one."""
    real_names: dict[str, str] = {}

    def rename(name: str) -> str:
        if _ACCEPTED.fullmatch(name):
            return name
        alias = _alias(name)
        real_names[alias] = name
        return alias

    def rename_in(part: Json) -> Json:
        if "properties" in part:
            part["properties"] = {rename(name): _labelled(name, each) for name, each in part["properties"].items()}
        if "required" in part:
            part["required"] = [rename(name) for name in part["required"]]
        for keyword in part.keys() & {"dependencies", "dependentRequired", "dependentSchemas"}:
            part[keyword] = {
                rename(name): [rename(other) for other in needs] if isinstance(needs, list) else needs
                for name, needs in part[keyword].items()
            }
        return part

    return rewrite(schema, rename_in), real_names


def with_real_names(value: Any, real_names: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {real_names.get(key, key): with_real_names(each, real_names) for key, each in value.items()}
    if isinstance(value, list):
        return [with_real_names(each, real_names) for each in value]
    return value


def _alias(name: str) -> str:
    """Depends on the name alone, so that it means the same after a restart or a change to the schema.

    The digest keeps it apart from other properties, and from the keys of an object that takes any key.
    """
    readable = re.sub(r"[^a-zA-Z0-9]+", "_", name).strip("_")
    return f"{readable[:57]}_{digest(name, 6)}"


def _labelled(name: str, schema: Json | bool) -> Json | bool:
    """A renamed property says its real name, which may be all that tells `StartTime<` from `StartTime>`."""
    if _ACCEPTED.fullmatch(name) or schema is False:
        return schema
    described: Json = {} if schema is True else schema
    label = f"Stands for {json.dumps(name, ensure_ascii=False)}."
    return described | {"description": f"{label} {described.get('description', '')}".strip()}
