"""The recall data: a list of conversations, each with notes and with questions that point at them."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import BaseModel, Field, TypeAdapter, ValidationError, model_validator

from benchmarks.kit.figures import Options, Skipped
from quorum.errors import QuorumError
from quorum.store import encoding
from quorum.testing import Clock


class Note(BaseModel):
    """One note to import into a memory, such as a turn of a dialogue."""

    text: str
    at: datetime
    source: str = "operator"
    thread: str = ""


class Question(BaseModel):
    """A query, with the positions of the notes that answer it."""

    question: str
    evidence: Annotated[set[int], Field(min_length=1)]


class Conversation(BaseModel):
    """The notes of one memory, and the questions to ask of them."""

    notes: list[Note]
    questions: Annotated[list[Question], Field(min_length=1)]

    @model_validator(mode="after")
    def _evidence_exists(self) -> Self:
        if any(not 0 <= at < len(self.notes) for question in self.questions for at in question.evidence):
            raise ValueError("evidence must list positions in notes, counting from 0")
        return self

    def clock(self) -> Clock:
        """A clock set to the time of the last note, which is when the questions are asked."""
        return Clock(max(Clock(note.at).now() for note in self.notes))


def conversations(options: Options) -> list[Conversation]:
    if not options.data:
        raise Skipped("it needs a data set, which is not shipped. Pass --data PATH; see docs/benchmarks.md.")
    reader: TypeAdapter[list[Conversation]] = TypeAdapter(Annotated[list[Conversation], Field(min_length=1)])
    try:
        found = reader.validate_json(encoding.decode(options.data.read_bytes(), options.data))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise QuorumError(f"{options.data} is not a list of {{notes, questions}}. In {where}: {first['msg']}") from None
    if options.quick:
        return [Conversation(notes=found[0].notes, questions=found[0].questions[:5])]
    return found


def rows(notes: list[Note]) -> list[dict[str, str]]:
    return [note.model_dump(mode="json") for note in notes]
