"""From the end of the debate to a decision: the options, the vote, a casting vote, the write-up."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from quorum.errors import NotFound, QuorumError
from quorum.json_types import Json
from quorum.meetings import ballot
from quorum.meetings.ballot import Framing, Vote
from quorum.meetings.debate import SURVIVABLE_ERRORS, each_speaker, is_shared_cap
from quorum.meetings.minutes import BALLOT, CASTING_VOTE, UNDECIDED, tally, vote_cast
from quorum.meetings.positions import latest_position, terms
from quorum.meetings.state import WRITE_UP, MeetingState
from quorum.models.contract import LastingFault, PassingFault
from quorum.models.reply_schemas import one_of, table
from quorum.text import one_line
from quorum.wire_model import WireModel

NONE = "none"


class Action(WireModel):
    """An action item, as the chair's model writes it."""

    agent: str
    text: str


class WriteUp(WireModel):
    """The chair's account of the outcome, for the minutes."""

    rationale: str = ""
    open_questions: list[str] = []
    action_items: list[Action] = []
    replaces: str | None = NONE


async def decide(state: MeetingState, ended: str) -> dict[str, Any]:
    """Hold the vote and get the write-up. Returns the front matter of the closed meeting."""
    await state.roll_summary()
    if not state.fields.options:
        options = await _propose_options(state)
        with state.services.store.change(state.chair, unit=state.id, subject=f"Frame the options of {state.id}"):
            state.folder.update(state.id, options=options)
        state.refresh()
    again = not (_count(state).quorate or state.fields.decided_by)
    await each_speaker(state, BALLOT, partial(_vote, state), together=True, again=again)
    count = _count(state)
    decision = count.winner
    by = "vote"
    if not decision and not state.fields.review_gate:
        decision, by = await _casting_vote(state, count)
    try:
        found = await _write_up(state, decision)
    except SURVIVABLE_ERRORS as error:
        if not (decision or count.quorate) and isinstance(error, PassingFault | LastingFault):
            raise  # the chair has just voted, so an outage took the quorum, and a resumed meeting asks again
        _report_degraded(state, "The minutes have no write-up", error)
        found = WriteUp()
    return {
        "decision": decision or UNDECIDED,
        "decided_by": by if decision else None,
        "ended": f"{ended} {count.problem}".strip(),
        **_conclusions(state, found, bool(decision)),
    }


def _count(state: MeetingState) -> ballot.Count:
    fields = state.fields
    quorum = state.services.config.settings.meetings.quorum
    # A person may have edited the options, the speakers or the votes since they were cast.
    votes = {id: choice for id, choice in fields.votes.items() if id in fields.speakers and choice in fields.options}
    return ballot.count(votes, fields.options, len(fields.speakers), quorum)


async def _propose_options(state: MeetingState) -> list[str]:
    """The options for the ballot: the chair's, or failing that the speakers' positions."""
    chair = state.chair
    options: list[str] = []
    if state.limits(chair).tier.frames_options:
        try:
            request = await state.request(chair, "options", "options")
            framing = await state.services.gate.structured(
                request, state.account(chair), Framing, keep=state.reply_key(chair)
            )
            options = ballot.distinct(framing.options)
        except SURVIVABLE_ERRORS as error:
            if is_shared_cap(error):
                raise
            _report_degraded(state, "The speakers' positions are the options", error)
    if len(options) < 2:
        spoken = [state.speeches_by(id) for id in state.fields.speakers]
        positions = [state.masked(latest_position(speeches)) for speeches in spoken if speeches]
        options = ballot.distinct([*options, *positions])
    if len(options) > 1:
        return options[: ballot.MOST_OPTIONS]
    proposal = options[0] if options else "Go ahead"
    return [proposal, "Do not go ahead"]


async def _choose(state: MeetingState, voter: str, options: Sequence[str], problem: str = "") -> Vote:
    def check(vote: Vote) -> None:
        vote.choice = ballot.matching(vote.choice, options)

    request = await state.request(voter, "ballot", "ballot", options=options, problem=problem)
    request = replace(request, schema=ballot.vote_schema(options))
    return await state.services.gate.structured(
        request, state.account(voter), Vote, check=check, keep=state.reply_key(voter)
    )


async def _vote(state: MeetingState, voter: str) -> None:
    vote = await _choose(state, voter, state.fields.options)
    speech = vote_cast(BALLOT, voter, vote.choice, vote.reason)
    votes = state.fields.votes | {voter: vote.choice}
    state.add_to_minutes(speech, "meeting.voted", f"{voter} votes: {vote.choice}", votes=votes)


async def _casting_vote(state: MeetingState, count: ballot.Count) -> tuple[str | None, str]:
    if not state.fields.decided_by:
        try:
            lead = state.services.config.lead()
            if lead.status != "active":
                raise NotFound(f"The lead, {lead.id}, is {lead.status}.")
            vote = await _choose(state, lead.id, count.contenders, count.problem)
        except SURVIVABLE_ERRORS as error:
            _report_degraded(state, "The lead gave no casting vote", error)
            return None, ""
        speech = vote_cast(CASTING_VOTE, lead.id, vote.choice, vote.reason)
        text = f"{count.problem} {lead.id} decides: {vote.choice}"
        state.add_to_minutes(speech, "meeting.voted", text, decision=vote.choice, decided_by=lead.id)
    return state.fields.decision, state.fields.decided_by


async def _write_up(state: MeetingState, decision: str | None) -> WriteUp:
    chair = state.chair
    earlier = state.working_notes.earlier or []
    roster = [agent.id for agent in state.services.config.roster()]
    owners = list(state.fields.speakers) if state.fields.panel or len(roster) > 25 else roster

    def check(found: WriteUp) -> None:
        for item in found.action_items:
            item.agent = ballot.matching(item.agent, roster)

    values = {"decision": decision, "tally": tally(state.fields), "owners": owners, "earlier": earlier}
    request = await state.request(chair, "minutes", "write_up", blind=False, **values)
    earlier_ids = [entry["id"] for entry in earlier]
    schema = _schema(owners, earlier_ids, state.limits(chair).tier.most_action_items)
    return await state.services.gate.structured(
        replace(request, schema=schema), state.account(chair), WriteUp, check=check, keep=state.reply_key(WRITE_UP)
    )


def _conclusions(state: MeetingState, found: WriteUp, decided: bool) -> dict[str, Any]:
    most = state.services.config.settings.work.max_plan_tasks
    actions = [
        {"agent": item.agent, "text": one_line(state.unmasked(item.text), 1000)}
        for item in found.action_items
        if item.text.strip()
    ]
    questions = ballot.distinct([state.unmasked(question) for question in found.open_questions])
    replaced_key = "replaces" if decided else "reopens"
    return {
        "rationale": one_line(state.unmasked(found.rationale), 1500) or None,
        "open_questions": questions[:10] or None,
        "action_items": actions[:most] if decided and actions else None,
        replaced_key: _replaced(state, found.replaces),
    }


def _replaced(state: MeetingState, named: str | None) -> str | None:
    """The id of the earlier decision that this meeting replaces: the one named, or one on the same topic."""
    earlier = {decision["id"]: decision["topic"] for decision in state.working_notes.earlier or []}
    if named in earlier:
        return named
    if state.working_notes.brief or state.working_notes.repo:
        return None  # "Should this be merged?" is a new question with each brief
    return next((id for id, topic in earlier.items() if terms(topic) == terms(state.fields.topic)), None)


def _schema(owners: list[str], earlier: list[str], most: int) -> Json:
    line = {"type": "string", "maxLength": 240}
    properties: dict[str, Json] = {
        "rationale": {"type": "string", "maxLength": 500},
        "open_questions": {"type": "array", "items": line, "maxItems": most},
        "action_items": {"type": "array", "items": table(agent=one_of(owners), text=line), "maxItems": most},
    }
    if earlier:
        properties["replaces"] = one_of([NONE, *earlier])
    return table(**properties)


def _report_degraded(state: MeetingState, consequence: str, error: QuorumError) -> None:
    state.services.store.event("meeting.degraded", state.chair, f"{consequence}: {error}", meeting=state.id)
