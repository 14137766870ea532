"""Reading a user's function: its description, the schema of its arguments, and where its context goes."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model

from quorum.json_types import Json
from quorum.plugins import described
from quorum.tools.user.declaring import CallContext


class UnusableFunction(Exception):
    """The function cannot be a tool. The message says what to change."""


@dataclass(frozen=True)
class Signature:
    """How a user's function is described to a model, and called."""

    description: str
    arguments: type[BaseModel]  # each field has a parameter's name as its alias
    schema: Json
    context_parameters: tuple[str, ...]


def plain_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function inside a `functools.partial`, which has the name, the docstring and the type hints."""
    return plain_function(function.func) if isinstance(function, partial) else function


def read_signature(name: str, function: object) -> Signature:
    if not callable(function) or not inspect.isroutine(inner := plain_function(function)):
        raise UnusableFunction(f"it is a {type(function).__name__}, not a function")
    if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        raise UnusableFunction("it yields, and a tool must return its result")
    description = inspect.getdoc(inner) or ""
    if not description.strip():
        raise UnusableFunction("it has no docstring, which is how the model learns what it does")
    try:
        hints = _parameter_hints(inner)
    except Exception as error:
        raise UnusableFunction(f"its type hints cannot be read ({described(error)})") from None
    # What a partial has bound is not the model's to see or change.
    bound = function.keywords if isinstance(function, partial) else {}
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in bound]
    for parameter in parameters:
        _check_parameter(parameter, hints)
    context = [p for p in parameters if CallContext in (hints[p.name], *get_args(hints[p.name]))]
    try:
        arguments = _arguments_model(name, [p for p in parameters if p not in context], hints)
        schema = arguments.model_json_schema()
    except Exception as error:  # pydantic raises several kinds for a type that JSON cannot express
        raise UnusableFunction(
            f"a model cannot give arguments of its types ({described(error).splitlines()[0][:200]})"
        ) from None
    return Signature(description, arguments, schema, tuple(p.name for p in context))


def _parameter_hints(function: Callable[..., Any]) -> dict[str, Any]:
    """The return type is left out: it is never used, and may name something that only a type checker imports."""
    written = {name: hint for name, hint in inspect.get_annotations(function).items() if name != "return"}
    names = getattr(inspect.unwrap(function), "__globals__", {})
    return get_type_hints(SimpleNamespace(__annotations__=written), names, include_extras=True)


def _check_parameter(parameter: inspect.Parameter, hints: dict[str, Any]) -> None:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise UnusableFunction(f"its parameter `{parameter}` cannot be given by name")
    if parameter.name not in hints:
        raise UnusableFunction(f"its parameter `{parameter.name}` has no type")


def _arguments_model(name: str, parameters: list[inspect.Parameter], hints: dict[str, Any]) -> type[BaseModel]:
    """Fields go by number, because pydantic keeps names such as `json`, `copy` and `model_config` for itself."""
    fields: dict[str, Any] = {}
    for number, parameter in enumerate(parameters):
        kind: Any = hints[parameter.name]
        fields[f"field_{number}"] = (
            Annotated[kind, Field(alias=parameter.name)],
            ... if parameter.default is parameter.empty else parameter.default,
        )
    return create_model(name, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **fields)
