"""The vote: asked of each speaker, counted in code."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from quorum.errors import QuorumError
from quorum.json_types import Json
from quorum.meetings.minutes import UNDECIDED
from quorum.models.reply_schemas import one_of, table
from quorum.text import one_line
from quorum.wire_model import WireModel

MOST_OPTIONS = 12
LONGEST_OPTION = 240


class Vote(WireModel):
    """A speaker's reply to the ballot."""

    reason: str = ""
    choice: str


class Framing(WireModel):
    """The options that the chair proposes for the ballot."""

    options: list[str]


def vote_schema(options: Sequence[str]) -> Json:
    reason = {"type": "string", "maxLength": 400, "description": "Why, in one or two sentences."}
    return table(choice=one_of(options), reason=reason)


def _normalised(option: str) -> str:
    return option.casefold().strip(" .")


def matching(choice: str, options: Sequence[str]) -> str:
    """The option that a model meant. Case is ignored, because models change it even under a schema."""
    for option in options:
        if _normalised(option) == _normalised(choice):
            return option
    raise ValueError(f"choice must be exactly one of: {'; '.join(options)}")


def decision_from(answer: str, options: Sequence[str]) -> str:
    """The option that a person gave by number or by name. Any other answer is itself the decision."""
    numbered = {str(number): option for number, option in enumerate(options, 1)}
    named = {_normalised(option): option for option in options}
    line = one_line(answer, 400)
    said = _normalised(line)
    if option := (numbered | named).get(said):
        return option
    if said in ("", UNDECIDED) or (options and said.isdecimal()):
        choices = "".join(f"{number} ({option}), " for number, option in numbered.items())
        if choices:
            choices += "or "
        raise QuorumError(f"Give the decision: {choices}your own words. Nothing was changed.")
    return line


def distinct(options: Sequence[str]) -> list[str]:
    lines = [one_line(option, LONGEST_OPTION) for option in options if option.strip()]
    unique = {_normalised(line): line for line in lines if line.casefold() != UNDECIDED}
    return list(unique.values())


def checked_options(options: Sequence[str]) -> list[str]:
    clean = distinct(options)
    if options and (len(clean) != len(options) or not 2 <= len(clean) <= MOST_OPTIONS):
        raise QuorumError(f"Give 2 to {MOST_OPTIONS} different options, none of them called {UNDECIDED!r}.")
    return clean


def failing_options(choices: Sequence[str], options: Sequence[str]) -> list[str]:
    """The decisions that fail a review gate, spelt as the options are."""
    known = [*options, UNDECIDED]
    try:
        return [matching(one_line(choice, LONGEST_OPTION), known) for choice in choices]
    except ValueError:
        raise QuorumError(f"--fail-on takes one of --options, or {UNDECIDED}. Here: {', '.join(known)}.") from None


@dataclass(frozen=True)
class Count:
    """The result of counting a ballot. `problem` says why there is no winner."""

    winner: str | None
    contenders: list[str]  # the options among which a casting vote chooses
    problem: str = ""
    quorate: bool = True


def is_quorate(voters: int, speakers: int, quorum: float) -> bool:
    return voters > 0 and (voters > quorum * speakers or voters >= speakers)


def count(votes: Mapping[str, str], options: Sequence[str], speakers: int, quorum: float) -> Count:
    """The most votes wins, if more than `quorum` of the speakers voted (or all of them)."""
    if not options:
        return Count(None, [], "No speaker proposed an answer.")
    if not is_quorate(len(votes), speakers, quorum):
        return Count(None, list(options), f"There was no quorum: {len(votes)} of {speakers} voted.", quorate=False)
    totals = Counter(votes.values())
    leaders = [option for option in options if totals[option] == max(totals.values())]
    if len(leaders) == 1:
        return Count(leaders[0], leaders)
    return Count(None, leaders, "The vote was tied.")
