"""What the knowledge tools take and return. Agents, MCP and OpenAPI all get their schemas from here."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from quorum.errors import QuorumError
from quorum.wire_model import WireModel

LONGEST_STATEMENT = 2000
LONGEST_CONCEPT = 20_000
LONGEST_QUERY = 10_000
LONGEST_NAME = 200
MOST_ITEMS = 100
MOST_REFERENCES = 20
MOST_RESULTS = 100
Kind = Literal["fact", "decision", "preference", "open_loop"]


def text_of(longest: int, advice: str = "") -> Any:
    """A validator that refuses blank or overlong text. Its error message never repeats the text."""

    def check(text: str) -> str:
        if len(text) > longest:
            raise ValueError(f"this has {len(text):,} characters, and the limit is {longest:,}. {advice}".strip())
        if not text.strip():
            raise ValueError("this is blank")
        return text

    return AfterValidator(check)


def _text_schema(longest: int) -> Any:
    # Python also counts these control characters as blank, and the schema must say what the check does.
    return Field(json_schema_extra={"maxLength": longest, "pattern": r"[^\s\x1c-\x1f\x85]"})


def _int_if_whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


_NOT_TRANSCRIPTS = "Save short statements, not transcripts: split it, or keep only the conclusion."
Statement = Annotated[str, text_of(LONGEST_STATEMENT, _NOT_TRANSCRIPTS), _text_schema(LONGEST_STATEMENT)]
Prose = Annotated[str, text_of(LONGEST_CONCEPT, "Split it into parts that stand alone."), _text_schema(LONGEST_CONCEPT)]
Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]
Query = Annotated[str, Field(max_length=LONGEST_QUERY)]
Limit = Annotated[int, Field(ge=1, le=MOST_RESULTS), BeforeValidator(_int_if_whole)]


class Arguments(WireModel):
    """The base of the arguments of a knowledge tool or REST endpoint. Unknown fields are refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def of(cls, given: object) -> Self:
        """Validate a client's JSON, with no conversion between types."""
        try:
            return cls.model_validate(given, strict=True)
        except ValidationError as failure:
            problems = []
            for error in failure.errors()[:5]:
                field = ".".join(str(part)[:60] for part in error["loc"]) or "arguments"
                message = error["msg"].removeprefix("Value error, ").rstrip(".")
                problems.append(f"{field}: {message}")
            raise QuorumError(f"{'; '.join(problems)}. It takes: {', '.join(cls.model_fields)}.") from None


class Result(WireModel):
    """The base of what a knowledge tool returns."""

    model_config = ConfigDict(defer_build=True)


class NewItem(Arguments):
    """A statement to save in a member's private context."""

    statement: Statement = Field(description="One short statement that stands alone.")
    kind: Kind | None = None
    referenced_ids: Annotated[list[Name], Field(max_length=MOST_REFERENCES)] | None = Field(
        None, description="Ids of concepts that it refers to."
    )


class ToRemember(Arguments):
    """The arguments of `remember_context`."""

    items: list[NewItem] = Field(min_length=1, max_length=MOST_ITEMS)
    thread_key: Name | None = Field(None, description="Groups statements, such as by project or ticket.")


class ToSearch(Arguments):
    """The arguments of `search_knowledge`."""

    query: Query
    limit: Limit | None = Field(None, description="The most results in a list; 10 if left out.")


class ToRetrieve(ToSearch):
    """The arguments of `retrieve_context`."""

    thread_key: Name | None = Field(None, description="Only this thread's statements.")


class ToPromote(Arguments):
    """The arguments of `promote_context`."""

    context_id: Name


def _forget_schema(schema: dict[str, Any]) -> None:
    """Require a field that is not null. This replaces the hook of `WireModel`, so it must also drop the docstring."""
    schema.pop("description", None)
    schema["minProperties"] = 1
    schema["not"] = {"additionalProperties": {"type": "null"}}


class ToForget(Arguments):
    """The arguments of `forget_context`."""

    model_config = ConfigDict(json_schema_extra=_forget_schema)
    context_id: Name | None = None
    thread_key: Name | None = None

    @model_validator(mode="after")
    def _require_one_field(self) -> Self:
        if not (self.context_id or self.thread_key):
            raise ValueError("give a context_id or a thread_key")
        return self


class ToPropose(Arguments):
    """The arguments of `remember_knowledge`."""

    statement: Prose
    title: Annotated[str, Field(max_length=LONGEST_NAME)] | None = None


class ToRead(Arguments):
    """The arguments of `read_concept`."""

    concept_id: Name


class Item(Result):
    """A statement that is saved in a member's private context."""

    context_id: str
    statement: str
    kind: Kind
    thread_key: str | None
    referenced_ids: list[str]
    created: str
    updated: str


class Concept(Result):
    """A concept, playbook or proposal, as the knowledge tools return it."""

    id: str
    concept_id: str = Field(description="The same as `id`, under the name that `read_concept` takes.")
    kind: Literal["concept", "playbook"]
    status: Literal["proposed", "approved", "rejected"]
    title: str
    statement: str
    author: str


class Match(Concept):
    """A concept or playbook that a search found."""

    truncated: bool = Field(description="Whether `statement` is only the passage that matched.")


class Saved(Result):
    """The result of `remember_context`."""

    items: list[Item]


class Retrieved(Result):
    """The result of `retrieve_context`."""

    private: list[Item] = Field(description="The caller's own statements. Nobody has reviewed them.")
    reference: list[Match] = Field(description="Playbooks and concepts that a person approved.")


class Forgotten(Result):
    """The result of `forget_context`."""

    deleted: int


class Matches(Result):
    """The result of `search_knowledge`."""

    results: list[Match]


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    """The JSON schema of `model`, with each `$ref` inlined, because not every client and provider follows them."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(part) for part in node]
        if not isinstance(node, dict):
            return node
        referenced = node.get("$ref", "").rpartition("/")[2]
        whole = definitions.get(referenced, {}) | node
        noise = {key for key in ("$ref", "title") if isinstance(whole.get(key), str)}
        return {key: inline(value) for key, value in whole.items() if key not in noise}

    return dict(inline(schema))


def tool_schema_of(model: type[BaseModel]) -> dict[str, Any]:
    """The schema of a tool's arguments, without the top-level `not` that a model's provider may refuse."""
    return {key: value for key, value in schema_of(model).items() if key != "not"}
