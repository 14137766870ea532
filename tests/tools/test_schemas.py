"""The schemas of outside tools, as models are shown them."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from quorum.tools.schemas.portable import portable, schema_problem
from quorum.tools.schemas.property_names import with_real_names
from tests.standins import anthropic_rules

TEXT = {"type": "string"}
NUMBER = {"type": "number"}


def shown(schema):
    """The schema that a model is given, which Anthropic must accept."""
    assert schema_problem(schema) == ""
    result = portable(schema).schema
    tools = [{"name": "tool", "input_schema": result}]
    anthropic_rules.check(
        {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}], "tools": tools}
    )
    return result


def accepts(schema, arguments):
    return Draft202012Validator(schema).is_valid(arguments)


def aliased(schema, arguments):
    """The arguments as a model would give them."""
    return with_real_names(arguments, {real: alias for alias, real in portable(schema).real_names.items()})


def test_an_ordinary_schema_stays_as_it_is():
    schema = {
        "properties": {"properties": TEXT, "to": {"$ref": "#/$defs/Place", "default": {"properties": {"$": None}}}},
        "$defs": {"Place": {"type": "object", "properties": {"post.code": TEXT, "near": {"$ref": "#/$defs/Place"}}}},
        "required": ["to"],
        "type": "object",
    }
    assert json.dumps(shown(schema)) == json.dumps(schema)


def test_names_are_replaced_at_every_depth_and_given_back():
    names = ["StartTime<", "StartTime>", "StartTime_", "$filter", "filter", "x" * 65, "x" * 66, "名前", "", "a\n"]
    row = {"properties": dict.fromkeys(names, TEXT), "required": names, "additionalProperties": False}
    schema = {
        "properties": {"a/b": {"items": {"$ref": "#/$defs/Row"}}, "same": {"$ref": "#/properties/a~1b"}, "free": {}},
        "dependentRequired": {"same": ["a/b"]},
        "$defs": {"Row": row},
    }
    rows = [{name: name for name in names}]
    arguments = {"a/b": rows, "same": rows, "free": {"filter": 1, "a_b": 2}}
    given_by_model = aliased(schema, arguments)
    assert accepts(shown(schema), given_by_model)
    assert not accepts(shown(schema), given_by_model | {"same": [{}]})
    assert with_real_names(given_by_model, portable(schema).real_names) == arguments


def test_alternatives_at_the_top_keep_their_arguments_and_are_described():
    circle = {"properties": {"kind": {"const": "circle"}, "radius": NUMBER}, "required": ["kind", "radius"]}
    label = {"properties": {"kind": {"enum": ["label"]}, "text": TEXT}, "required": ["kind"]}
    schema = shown({"oneOf": [{"$ref": "#/definitions/Circle"}, label], "definitions": {"Circle": circle}})
    assert list(schema["properties"]) == ["kind", "radius", "text"]
    assert schema["required"] == ["kind"]
    assert '(kind="circle", radius) or (kind="label", optional text)' in schema["description"]
    assert accepts(schema, {"kind": "label"})
    assert not accepts(schema, {"kind": "square"})


def test_a_schema_that_refers_to_its_own_top_keeps_its_meaning():
    schema = shown({"properties": {"name": TEXT, "parent": {"$ref": "#"}}})
    assert schema["properties"]["parent"]["$ref"].startswith("#/$defs/")
    assert accepts(schema, {"parent": {"parent": {"name": "a"}}})
    assert not accepts(schema, {"parent": {"parent": {"name": 1}}})


def test_parts_that_all_hold_are_merged():
    paged = {"properties": {"page": NUMBER}, "required": ["page"], "allOf": [{"$ref": "#/$defs/Paged"}]}
    conditional = {"if": {"required": ["page"]}, "then": {"properties": {"size": NUMBER}}}
    schema = shown(
        {"$ref": "#/$defs/Paged", "allOf": [{"properties": {"q": TEXT}}, conditional], "$defs": {"Paged": paged}}
    )
    assert schema["properties"] == {"page": NUMBER, "q": TEXT, "size": NUMBER}
    assert schema["required"] == ["page"]


@pytest.mark.parametrize(
    ("written", "translated"),
    [
        ({"minimum": 0, "exclusiveMinimum": True}, {"exclusiveMinimum": 0}),
        ({"maximum": 9, "exclusiveMaximum": False}, {"maximum": 9}),
        ({"items": [TEXT], "additionalItems": NUMBER}, {"prefixItems": [TEXT], "items": NUMBER}),
        ({"type": ["array", "null"]}, {"type": ["array", "null"], "items": {}}),
        ({"properties": {"a": {"required": True}}}, {"properties": {"a": {}}, "required": ["a"]}),
        ({"properties": [], "enum": None, "default": None}, {"default": None}),
        ({"$id": "#/properties/it", "pattern": r"^\p{L}+$", "maximum": math.inf}, {}),
        ({"$ref": "#/components/schemas/Gone", "description": "Any"}, {"description": "Any"}),
    ],
)
def test_other_dialects_are_translated(written, translated):
    assert shown({"properties": {"it": written}})["properties"]["it"] == translated


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        (None, "no schema"),
        ({"type": "array"}, "not an object"),
        ({"properties": {"a": "string"}}, "at properties/a"),
        ({"anyOf": []}, "at anyOf"),
        ({"properties": {"a": {"enum": [math.nan]}}}, "number"),
        (json.loads('{"items":' * 400 + "{}" + "}" * 400), "too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_translated_is_named(schema, problem):
    assert problem in schema_problem(schema)


NAMES = st.sampled_from(["a", "b", "$c"])
VALUES = st.sampled_from([TEXT, NUMBER, {"const": "x"}, {"description": "Any"}, {}, True, False])
OBJECTS = st.fixed_dictionaries(
    {}, optional={"properties": st.dictionaries(NAMES, VALUES), "required": st.lists(NAMES, unique=True)}
)
COMBINED = st.recursive(
    OBJECTS,
    lambda parts: st.builds(
        dict.__or__,
        OBJECTS,
        st.dictionaries(st.sampled_from(["allOf", "anyOf", "oneOf"]), st.lists(parts, min_size=1, max_size=3)),
    ),
    max_leaves=6,
)


@settings(deadline=None, derandomize=True)
@given(COMBINED)
def test_merging_never_narrows_a_property_that_is_declared_at_the_top(schema):
    result = shown(schema)
    for value in ("x", 1):
        for name in schema.get("properties", {}):
            if accepts(schema, {name: value}):
                assert accepts(result, aliased(schema, {name: value}))
    assert accepts(result, {}) or not accepts(schema, {})


KEYWORDS = st.sampled_from(
    "$ref $defs allOf anyOf default dependencies description else enum exclusiveMinimum items pattern "
    "properties required then type".split()
)
SCALARS = st.sampled_from([None, True, False, 1, "", "#", "#/$defs/then", "#/properties/items", "object", "array"])
ANYTHING = st.recursive(SCALARS, lambda each: st.lists(each, max_size=2) | st.dictionaries(KEYWORDS, each, max_size=3))


@settings(deadline=None, derandomize=True, max_examples=300)
@given(st.dictionaries(KEYWORDS, ANYTHING, max_size=3))
def test_any_schema_is_either_refused_or_made_acceptable(schema):
    assert schema_problem(schema) or shown(schema)["type"] == "object"
