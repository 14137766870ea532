import json
from datetime import date
from typing import Any, Literal

import pytest
from pydantic import BaseModel, Field, RootModel, create_model

from quorum.models.contract import RequestRejected
from quorum.models.strict_schemas import enforceable
from tests.standins import AnthropicStandIn
from tests.standins.asking import ask, model_for


class Step(BaseModel):
    kind: Literal["step"]
    title: str = Field(max_length=80, description="A few words.")
    due: date | None = None


class Wait(BaseModel):
    kind: Literal["wait"]
    days: tuple[int, int]


class Plan(BaseModel):
    first: Step = Field(description="Where to begin.")
    then: Step | Wait = Field(discriminator="kind")
    rest: list[Step] = Field(min_length=2)
    tags: set[str] = Field(min_length=1)


class Tree(BaseModel):
    branches: list["Tree"]


@pytest.mark.parametrize("shape", [Plan, RootModel[Plan]])
def test_a_pydantic_schema_is_accepted_and_left_unchanged(shape):
    schema = shape.model_json_schema()
    with AnthropicStandIn(["{}"]) as server:
        ask(model_for(server), schema=schema)
    assert "$" not in json.dumps(server.requests[0]["output_config"])
    assert schema == shape.model_json_schema()


def test_limits_become_advice_and_a_field_may_share_a_keywords_name():
    fields = enforceable(Plan.model_json_schema())["properties"]
    assert fields["first"]["description"] == "Where to begin."
    assert fields["first"]["required"] == ["kind", "title", "due"]
    assert fields["first"]["properties"]["title"] == {
        "type": "string",
        "description": "A few words. (maxLength: 80)",
    }
    assert (fields["rest"]["description"], fields["tags"]["minItems"]) == ("(minItems: 2)", 1)
    assert [choice["properties"]["kind"]["const"] for choice in fields["then"]["anyOf"]] == ["step", "wait"]


@pytest.mark.parametrize(
    ("kind", "problem"), [(Tree, "contains itself"), (dict[str, int], "no fixed fields"), (Any, "no type")]
)
def test_a_shape_that_cannot_be_enforced_is_refused_not_emptied(kind, problem):
    with pytest.raises(RequestRejected, match=problem):
        enforceable(create_model("Reply", value=(kind, ...)).model_json_schema())
