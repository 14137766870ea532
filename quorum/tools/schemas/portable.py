"""Checks the schema of an outside tool, and applies each rewriting in turn."""

import json
from dataclasses import dataclass

from quorum.json_types import Json
from quorum.text import one_line
from quorum.tools.schemas.dialects import in_current_draft
from quorum.tools.schemas.property_names import with_accepted_names
from quorum.tools.schemas.references import with_plain_references
from quorum.tools.schemas.top_level import as_one_object


@dataclass(frozen=True)
class PortableSchema:
    """A schema that every provider accepts."""

    schema: Json
    real_names: dict[str, str]  # of the properties that were renamed, by their new names


def portable(schema: Json) -> PortableSchema:
    """`schema` must be one in which `schema_problem` finds nothing."""
    renamed, real_names = with_accepted_names(_translated(schema))
    return PortableSchema(as_one_object(renamed), real_names)


def schema_problem(schema: object) -> str:
    """Why no model can be given a tool with this schema, or "". Slow, so keep the answer."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    if not isinstance(schema, dict):
        return "it has no schema for its arguments"
    try:
        translated = _translated(schema)
        error = best_match(Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(translated))
        json.dumps(translated, allow_nan=False)
    except RecursionError:
        return "its schema is nested too deeply"
    except ValueError:
        return "its schema holds a number that JSON cannot express"
    if error:
        place = one_line("/".join(map(str, error.absolute_path)))
        return f"its schema is not valid JSON Schema at {place}"
    if "object" not in translated.get("type", "object"):
        return "its arguments are not an object"
    return ""


def _translated(schema: Json) -> Json:
    return in_current_draft(with_plain_references(schema))
