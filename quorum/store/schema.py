"""The base of every file schema: forgiving about spelling, strict about meaning."""

from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from quorum.errors import suggestion
from quorum.store import note_apps
from quorum.store.parsing import BadKey, key_form


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


AnyCase = BeforeValidator(_lower)
Name = Annotated[str, AnyCase]
Words = Annotated[tuple[str, ...], BeforeValidator(_split_commas)]  # a list, or `a, b`
Names = Annotated[tuple[Name, ...], BeforeValidator(_split_commas)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Schema(BaseModel):
    """A frozen model of a file that people edit. It normalises the spelling of keys, and refuses unknown ones."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    # Records may carry keys of a person's own; only one that looks like a typo is an error.
    keeps_other_keys: ClassVar[bool] = False
    # Keys added since a release. A stored record may have a key of the person's own that is spelt like one.
    never_misspelt: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        fields = cls.model_fields
        known = {}
        for key, value in data.items():
            name = key if key in fields else key_form(key)
            if name in known:
                raise BadKey(key, f"{name!r} appears twice, spelt two ways. Keep one.")
            if name in fields:
                if cls.keeps_other_keys:
                    value = note_apps.plain_value(name, value, get_origin(fields[name].annotation) is tuple)
                if value is not None:
                    known[name] = value
            elif not cls.keeps_other_keys or _is_typo(name, [f for f in fields if f not in cls.never_misspelt]):
                raise BadKey(key, f"{key[:80]!r} is not a known key{suggestion(name, fields)}")
        return known


def _is_typo(name: str, fields: list[str]) -> bool:
    alike = [field for field in fields if abs(len(field) - len(name)) <= 1]
    near = get_close_matches(name, alike, cutoff=0.8)
    return bool(near) and not any(note_apps.is_own_key(name, like=field) for field in near)
