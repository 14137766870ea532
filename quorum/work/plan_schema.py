"""What the lead is asked for when it plans a goal, and the checks on its answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from quorum.json_types import Json
from quorum.meetings.ballot import matching
from quorum.models.reply_schemas import one_of, table
from quorum.text import one_line
from quorum.wire_model import WireModel


class Step(WireModel):
    """One task in a plan. `after` holds the positions of the steps that must be done first."""

    agent: str
    text: str
    after: list[int] = []
    after_open: list[str] = []  # ids of tasks from an earlier plan
    done_when: str = ""
    file: str | None = ""


class Change(WireModel):
    """New wording for an open task. `after` holds the positions of new steps that it must also wait for."""

    id: str
    text: str
    done_when: str = ""
    after: list[int] = []


class Plan(WireModel):
    """The lead's reply when it plans a goal: a question to debate first, or else the tasks."""

    debate: str | None = ""
    tasks: list[Step] = []
    change: list[Change] = []
    cancel: list[str] = []


@dataclass(frozen=True)
class EarlierWork:
    """What a later plan must fit in with."""

    open: Mapping[str, Sequence[str]] = field(default_factory=dict)  # each open task's id, and those it comes after
    barred: Sequence[str] = ()  # the titles of tasks that the operator cancelled


def schema(roster: Sequence[str], open_tasks: Sequence[str], *, may_debate: bool, may_be_empty: bool) -> Json:
    text = {"type": "string"}
    after = _list_of({"type": "integer"})
    after_open = {"after_open": _list_of(one_of(open_tasks))} if open_tasks else {}
    step = table(agent=one_of(roster), text=text, after=after, **after_open, done_when=text, file=text)
    parts: Json = {"debate": text} if may_debate else {}
    parts["tasks"] = _list_of(step)
    if not (may_debate or may_be_empty):
        parts["tasks"]["minItems"] = 1
    if open_tasks:
        parts["change"] = _list_of(table(id=one_of(open_tasks), text=text, done_when=text, after=after))
        parts["cancel"] = _list_of(one_of(open_tasks))
    return table(**parts)


def check(
    plan: Plan,
    roster: Sequence[str],
    most: int,
    *,
    may_debate: bool,
    may_be_empty: bool,
    earlier_work: EarlierWork = EarlierWork(),
) -> None:
    """Raises ValueError with what to repair. Puts names and positions in their standard form."""
    plan.debate = (plan.debate or "").strip() if may_debate else ""
    if plan.debate.lower().strip(".") in ("no", "none", "false", "n/a"):
        plan.debate = ""
    if plan.debate:
        return
    if len(plan.tasks) > most or not (plan.tasks or may_be_empty):
        raise ValueError(f"give 1 to {most} tasks.")
    shift = 1 if _counts_from_one(plan.tasks) else 0
    for position, step in enumerate(plan.tasks):
        step.after = sorted({earlier - shift for earlier in step.after})
        if any(not 0 <= earlier < position for earlier in step.after):
            raise ValueError(f"task {position}: `after` may only hold positions of earlier tasks, counted from 0.")
        if not step.text.strip():
            raise ValueError(f"task {position} has no text.")
        try:
            step.agent = matching(step.agent, roster)
        except ValueError:
            raise ValueError(f"task {position}: agent must be one of {', '.join(roster[:50])}.") from None
    _check_against(plan, earlier_work)


def _check_against(plan: Plan, earlier: EarlierWork) -> None:
    named = [*plan.cancel, *(change.id for change in plan.change), *(id for s in plan.tasks for id in s.after_open)]
    if unknown := [id for id in named if id not in earlier.open]:
        raise ValueError(f"{unknown[0][:80]} is not the id of an open task of this goal.")
    barred = {_title(text) for text in earlier.barred}
    for position, step in enumerate(plan.tasks):
        if _title(step.text) in barred:
            raise ValueError(f"task {position} is one that the operator cancelled. Leave it out.")
    waits_for: dict[str | int, list[str | int]] = {id: list(after) for id, after in earlier.open.items()}
    for position, step in enumerate(plan.tasks):
        waits_for[position] = [*step.after, *step.after_open]
    for change in plan.change:
        if not change.text.strip() or change.id in plan.cancel:
            raise ValueError(f"give {change.id} a new text, or cancel it, and not both.")
        if any(not 0 <= position < len(plan.tasks) for position in change.after):
            raise ValueError(f"{change.id}: `after` may only hold positions of new tasks, counted from 0.")
        waits_for[change.id] += change.after
    if any(change.after for change in plan.change):
        try:
            TopologicalSorter(waits_for).prepare()
        except CycleError as error:
            raise ValueError(f"these tasks would wait for each other: {error.args[1]}.") from None


def _title(text: str) -> str:
    return one_line(text.strip().partition("\n")[0].lstrip("# "), 80).casefold().rstrip(".")


def _list_of(item: Json) -> Json:
    return {"type": "array", "items": item}


def _counts_from_one(steps: list[Step]) -> bool:
    """Positions start at 0, but a plan that is only valid when counted from 1 can mean nothing else."""
    a_step_follows_itself = any(position in step.after for position, step in enumerate(steps))
    uses_zero = any(0 in step.after for step in steps)
    return a_step_follows_itself and not uses_zero
