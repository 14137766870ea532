"""What the lead is asked for when it plans a goal, and the checks on its answer."""

from collections.abc import Sequence

from quorum.json_types import Json
from quorum.meetings.ballot import matching
from quorum.models.reply_schemas import one_of, table
from quorum.wire_model import WireModel


class Step(WireModel):
    """One task in a plan. `after` holds the positions of the steps that must be done first."""

    agent: str
    text: str
    after: list[int] = []
    done_when: str = ""
    file: str | None = ""


class Plan(WireModel):
    """The lead's reply when it plans a goal: a question to debate first, or else the tasks."""

    debate: str | None = ""
    tasks: list[Step] = []


def schema(roster: Sequence[str], *, may_debate: bool, may_be_empty: bool) -> Json:
    agent = one_of(roster)
    text = {"type": "string"}
    after = {"type": "array", "items": {"type": "integer"}}
    tasks: Json = {"type": "array", "items": table(agent=agent, text=text, after=after, done_when=text, file=text)}
    if not (may_debate or may_be_empty):
        tasks["minItems"] = 1
    return table(debate=text, tasks=tasks) if may_debate else table(tasks=tasks)


def check(plan: Plan, roster: Sequence[str], most: int, *, may_debate: bool, may_be_empty: bool) -> None:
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


def _counts_from_one(steps: list[Step]) -> bool:
    """Positions start at 0, but a plan that is only valid when counted from 1 can mean nothing else."""
    a_step_follows_itself = any(position in step.after for position, step in enumerate(steps))
    uses_zero = any(0 in step.after for step in steps)
    return a_step_follows_itself and not uses_zero
