"""From the end of the debate to a decision: the options, the vote, a casting vote, the write-up."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import BaseModel

from quorum.errors import NotFound, QuorumError
from quorum.json_types import Json
from quorum.meetings import ballot
from quorum.meetings.ballot import Framing, Vote
from quorum.meetings.debate import SETBACKS, everyone, shared_cap
from quorum.meetings.minutes import BALLOT, CASTING_VOTE, UNDECIDED, tally, vote_cast
from quorum.meetings.positions import standing, terms
from quorum.meetings.state import WRITE_UP, Sitting
from quorum.models.contract import LastingFault, PassingFault
from quorum.models.reply_schemas import one_of, table
from quorum.text import one_line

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
    again = not (_count(sitting).quorate or sitting.fields.decided_by)
    await everyone(sitting, BALLOT, partial(_vote, sitting), together=True, again=again)
    count = _count(sitting)
    decision, by = count.winner, "vote"
    if not decision and not sitting.fields.review_gate:
        decision, by = await _casting_vote(sitting, count)
    try:
        found = await _write_up(sitting, decision)
    except SETBACKS as error:
        if not (decision or count.quorate) and isinstance(error, PassingFault | LastingFault):
            raise  # the chair has just voted, so an outage took the quorum, and a resumed meeting asks again
        _setback(sitting, "The minutes have no write-up", error)
        found = WriteUp()
    result = {"decision": decision or UNDECIDED, "decided_by": by if decision else None}
    return result | {"ended": f"{ended} {count.problem}".strip()} | _conclusions(sitting, found, bool(decision))


def _count(sitting: Sitting) -> ballot.Count:
    fields, quorum = sitting.fields, sitting.room.config.settings.meetings.quorum
    # A person may have edited the options, the speakers or the votes since they were cast.
    votes = {id: choice for id, choice in fields.votes.items() if id in fields.speakers and choice in fields.options}
    return ballot.count(votes, fields.options, len(fields.speakers), quorum)


async def _frame(sitting: Sitting) -> list[str]:
    chair, options = sitting.chair, list[str]()
    # A small model cannot tell two proposals apart, so there the speakers' own positions are the options.
    if not sitting.limits(chair).small:
        try:
            request = await sitting.request(chair, "options", "options")
            framing = await sitting.room.gate.structured(
                request, sitting.account(chair), Framing, keep=sitting.keep(chair)
            )
            options = ballot.distinct(framing.options)
        except SETBACKS as error:
            if shared_cap(error):
                raise
            _setback(sitting, "The speakers' positions are the options", error)
    if len(options) < 2:
        held = (sitting.masked(standing(said)) for id in sitting.fields.speakers if (said := sitting.by(id)))
        options = ballot.distinct([*options, *held])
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
    speech, votes = vote_cast(BALLOT, voter, vote.choice, vote.reason), sitting.fields.votes | {voter: vote.choice}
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
        speech = vote_cast(CASTING_VOTE, lead.id, vote.choice, vote.reason)
        text = f"{count.problem} {lead.id} decides: {vote.choice}"
        sitting.minute(speech, "meeting.voted", text, decision=vote.choice, decided_by=lead.id)
    return sitting.fields.decision, sitting.fields.decided_by


async def _write_up(sitting: Sitting, decision: str | None) -> WriteUp:
    chair, earlier = sitting.chair, sitting.papers.earlier or []
    roster = [agent.id for agent in sitting.room.config.roster()]
    owners = list(sitting.fields.speakers) if sitting.fields.panel or len(roster) > 25 else roster

    def check(found: WriteUp) -> None:
        for item in found.action_items:
            item.agent = ballot.matching(item.agent, roster)

    values = {"decision": decision, "tally": tally(sitting.fields), "owners": owners, "earlier": earlier}
    request = await sitting.request(chair, "minutes", "write_up", blind=False, **values)
    schema = _schema(owners, [e["id"] for e in earlier], 1 if sitting.limits(chair).small else 6)
    return await sitting.room.gate.structured(
        replace(request, schema=schema), sitting.account(chair), WriteUp, check=check, keep=sitting.keep(WRITE_UP)
    )


def _conclusions(sitting: Sitting, found: WriteUp, decided: bool) -> dict[str, Any]:
    plain, most = sitting.unmasked, sitting.room.config.settings.work.max_plan_tasks
    actions = [{"agent": a.agent, "text": one_line(plain(a.text), 1000)} for a in found.action_items if a.text.strip()]
    return {
        "rationale": one_line(plain(found.rationale), 1500) or None,
        "open_questions": ballot.distinct([plain(question) for question in found.open_questions])[:10] or None,
        "action_items": actions[:most] if decided and actions else None,
        "replaces" if decided else "reopens": _replaced(sitting, found.replaces),
    }


def _replaced(sitting: Sitting, named: str | None) -> str | None:
    earlier = {decision["id"]: decision["topic"] for decision in sitting.papers.earlier or []}
    if named in earlier:
        return named
    if sitting.papers.brief or sitting.papers.repo:
        return None  # "Should this be merged?" is a new question with each brief
    return next((id for id, topic in earlier.items() if terms(topic) == terms(sitting.fields.topic)), None)


def _schema(owners: list[str], earlier: list[str], most: int) -> Json:
    line = {"type": "string", "maxLength": 240}
    return table(
        rationale={"type": "string", "maxLength": 500},
        open_questions={"type": "array", "items": line, "maxItems": most},
        action_items={"type": "array", "items": table(agent=one_of(owners), text=line), "maxItems": most},
        **({"replaces": one_of([NONE, *earlier])} if earlier else {}),
    )


def _setback(sitting: Sitting, consequence: str, error: QuorumError) -> None:
    sitting.room.store.event("meeting.degraded", sitting.chair, f"{consequence}: {error}", meeting=sitting.id)
