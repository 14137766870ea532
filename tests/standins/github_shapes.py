"""Whole GitHub replies, made from the few fields that matter and checked against githubkit's schemas."""

from datetime import datetime
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from githubkit_schemas.latest import models
from pydantic import BaseModel

_PLAIN = {str: "x", int: 0, float: 0, bool: False, datetime: "2026-01-01T00:00:00Z"}


def shaped(schema, fields):
    """`fields`, with every other field that the schema requires. A field that the schema lacks is an error."""
    model = getattr(models, schema)
    whole = _filled(model, fields)
    model.model_validate(whole)
    return whole


def _filled(model, given):
    model.model_rebuild()
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    assert given.keys() <= fields.keys(), f"{model.__name__} has no {given.keys() - fields.keys()}"
    whole = {name: _least(field.annotation) for name, field in fields.items() if field.is_required()}
    return whole | {name: _with_parts(fields[name].annotation, value) for name, value in given.items()}


def _choices(annotation):
    if get_origin(annotation) is Annotated:
        return _choices(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [choice for part in get_args(annotation) for choice in _choices(part)]
    return [annotation]


def _is_model(choice):
    return get_origin(choice) is None and isinstance(choice, type) and issubclass(choice, BaseModel)


def _with_parts(annotation, value):
    for choice in _choices(annotation):
        if isinstance(value, dict) and _is_model(choice):
            return _filled(choice, value)
        if isinstance(value, list) and get_origin(choice) is list:
            return [_with_parts(get_args(choice)[0], item) for item in value]
    return value


def _least(annotation):
    """The emptiest value that is valid. Whatever may be null is null, which a client must cope with."""
    choices = _choices(annotation)
    if NoneType in choices:
        return None
    first = choices[0]
    if get_origin(first) is Literal:
        return get_args(first)[0]
    if get_origin(first) is list:
        return []
    return _filled(first, {}) if _is_model(first) else _PLAIN[first]
