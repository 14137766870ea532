"""From the end of the debate to a decision: the options, the vote, a casting vote, the write-up."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import BaseModel

from quorum.errors import DamagedFile, NotFound, QuorumError
from quorum.meetings import ballot
from quorum.meetings.ballot import Framing, Vote
from quorum.meetings.debate import everyone
from quorum.meetings.minutes import BALLOT, CASTING_VOTE, UNDECIDED, Speech, tally
from quorum.meetings.positions import likeness, standing
from quorum.meetings.sitting import Sitting
from quorum.models.budget import BudgetReached
from quorum.models.contract import Json, ModelFault
from quorum.models.gate import UnusableReply
from quorum.text import one_line

# What costs the meeting a nicety, and not its result.
SETBACKS = (ModelFault, UnusableReply, BudgetReached, DamagedFile, NotFound)
NONE = "none"


class Action(BaseModel):
    agent: str
    text: str


class WriteUp(BaseModel):
    rationale: str = ""
    open_questions: list[str] = []
    action_items: list[Action] = []
    replaces: str | None = NONE


async def decide(sitting: Sitting, ended: str) -> dict[str, Any]:
    """The front matter of the closed meeting."""
    await sitting.roll_summary()
    if not sitting.fields.options:
        options = await _frame(sitting)
        with sitting.room.store.change(sitting.chair, unit=sitting.id, subject=f"Frame the options of {sitting.id}"):
            sitting.folder.update(sitting.id, options=options)
        sitting.refresh()
    await everyone(sitting, BALLOT, partial(_vote, sitting), together=True)
    fields, config = sitting.fields, sitting.room.config
    count = ballot.count(fields.votes, fields.options, len(fields.speakers), config.settings.meetings.quorum)
    decision, by = count.winner, "vote"
    if not decision and not fields.review_gate:
        decision, by = await _casting_vote(sitting, count)
    result = {"decision": decision or UNDECIDED, "decided_by": by if decision else None}
    return result | {"ended": f"{ended} {count.problem}".strip()} | await _write_up(sitting, decision)


async def _frame(sitting: Sitting) -> list[str]:
    chair, options = sitting.chair, list[str]()
    # A small model cannot tell two proposals apart, so there the speakers' own positions are the options.
    if not sitting.limits(chair).small:
        request = await sitting.request(chair, "options", "options")
        try:
            framing = await sitting.room.gate.structured(
                request, sitting.account(chair), Framing, keep=sitting.keep(chair)
            )
            options = ballot.distinct(framing.options)
        except (ModelFault, UnusableReply) as error:
            _setback(sitting, "The speakers' positions are the options", error)
    if len(options) < 2:
        options = ballot.distinct(
            [*options, *(standing(said) for id in sitting.fields.speakers if (said := sitting.by(id)))]
        )
    return options[: ballot.MOST_OPTIONS] if len(options) > 1 else [*(options or ["Go ahead"]), "Do not go ahead"]


async def _choose(sitting: Sitting, voter: str, options: Sequence[str], problem: str = "") -> Vote:
    def check(vote: Vote) -> None:
        vote.choice = ballot.matching(vote.choice, options)

    request = await sitting.request(voter, "ballot", "ballot", options=options, problem=problem)
    request = replace(request, schema=ballot.vote_schema(options))
    return await sitting.room.gate.structured(
        request, sitting.account(voter), Vote, check=check, keep=sitting.keep(voter)
    )


async def _vote(sitting: Sitting, voter: str) -> None:
    vote = await _choose(sitting, voter, sitting.fields.options)
    speech, votes = (
        Speech(BALLOT, voter, vote.reason.strip() or vote.choice),
        sitting.fields.votes | {voter: vote.choice},
    )
    sitting.minute(speech, "meeting.voted", f"{voter} votes: {vote.choice}", votes=votes)


async def _casting_vote(sitting: Sitting, count: ballot.Count) -> tuple[str | None, str]:
    if not sitting.fields.decided_by:
        try:
            lead = sitting.room.config.lead()
            if lead.status != "active":
                raise NotFound(f"The lead, {lead.id}, is {lead.status}.")
            vote = await _choose(sitting, lead.id, count.contenders, count.problem)
        except SETBACKS as error:
            _setback(sitting, "The lead gave no casting vote", error)
            return None, ""
        speech = Speech(CASTING_VOTE, lead.id, vote.reason.strip() or vote.choice)
        text = f"{count.problem} {lead.id} decides: {vote.choice}"
        sitting.minute(speech, "meeting.voted", text, decision=vote.choice, decided_by=lead.id)
    return sitting.fields.decision, sitting.fields.decided_by


async def _write_up(sitting: Sitting, decision: str | None) -> dict[str, Any]:
    chair, earlier = sitting.chair, sitting.papers.earlier or []
    roster = [agent.id for agent in sitting.room.config.roster()]
    owners = list(sitting.fields.speakers) if sitting.fields.panel or len(roster) > 25 else roster

    def check(found: WriteUp) -> None:
        for item in found.action_items:
            item.agent = ballot.matching(item.agent, roster)

    found = WriteUp()
    try:
        values = {"decision": decision, "tally": tally(sitting.fields), "owners": owners, "earlier": earlier}
        request = await sitting.request(chair, "minutes", "write_up", blind=False, **values)
        schema = _schema(owners, [e["id"] for e in earlier], 2 if sitting.limits(chair).small else 6)
        account, keep = sitting.account(chair), sitting.keep(chair)
        found = await sitting.room.gate.structured(
            replace(request, schema=schema), account, WriteUp, check=check, keep=keep
        )
    except SETBACKS as error:
        _setback(sitting, "The minutes have no write-up", error)
    same_question = (e["id"] for e in earlier if likeness(e["topic"], sitting.fields.topic) >= 0.8)
    replaces = found.replaces if found.replaces in [e["id"] for e in earlier] else next(same_question, None)
    actions = [{"agent": a.agent, "text": one_line(a.text, 1000)} for a in found.action_items if a.text.strip()]
    return {
        "rationale": one_line(found.rationale, 1500) or None,
        "open_questions": ballot.distinct(found.open_questions)[:10] or None,
        "action_items": actions[: sitting.room.config.settings.work.max_plan_tasks] if decision and actions else None,
        "replaces": replaces if decision else None,
    }


def _schema(owners: list[str], earlier: list[str], most: int) -> Json:
    def table(**properties: Json) -> Json:
        return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}

    line = {"type": "string", "maxLength": 240}
    action = table(agent={"type": "string", "enum": owners}, text=line)
    return table(
        rationale={"type": "string", "maxLength": 500},
        open_questions={"type": "array", "items": line, "maxItems": most},
        action_items={"type": "array", "items": action, "maxItems": most},
        **({"replaces": {"type": "string", "enum": [NONE, *earlier]}} if earlier else {}),
    )


def _setback(sitting: Sitting, consequence: str, error: QuorumError) -> None:
    sitting.room.store.event("meeting.degraded", sitting.chair, f"{consequence}: {error}", meeting=sitting.id)
