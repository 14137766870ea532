"""The base of pydantic models whose JSON schema is sent to a language model or an API client."""

from pydantic import BaseModel, ConfigDict

from quorum.json_types import Json


def _drop_docstring(schema: Json) -> None:
    schema.pop("description", None)


class WireModel(BaseModel):
    """Its docstring is for developers, and stays out of its schema, so that rewording it changes no prompt."""

    model_config = ConfigDict(json_schema_extra=_drop_docstring)
