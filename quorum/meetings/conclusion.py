"""From the end of the debate to a decision: an agreement or the options and the vote, a casting vote, the write-up."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from quorum.errors import NotFound, QuorumError
from quorum.json_types import Json
from quorum.meetings import ballot, objections, removed_calls, stances
from quorum.meetings.ballot import Framing, Vote
from quorum.meetings.debate import SURVIVABLE_ERRORS, each_speaker, is_shared_cap, raise_if_being_saved
from quorum.meetings.minutes import BALLOT, CASTING_VOTE, UNDECIDED, is_vote_for, tally, vote_cast, vote_reason
from quorum.meetings.positions import terms
from quorum.meetings.state import WRITE_UP, MeetingState
from quorum.models.contract import LastingFault, PassingFault
from quorum.models.reply_schemas import one_of, table
from quorum.text import one_line
from quorum.wire_model import WireModel

NONE = "none"
NO_WRITE_UP = (
    "The local model is too small to weigh objections or to write up a meeting: "
    "the reason and the open questions are quotations, and there are no action items."
)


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
    """Settle the question, by a vote unless the speakers agree. Returns the front matter of the closed meeting."""
    await state.roll_summary()
    if not state.fields.votes and not any(speech.round < 0 for speech in state.speeches):
        await _agree_or_set_options(state)
    if state.fields.options and not state.fields.agreed_without_ballot:
        again = not (_count(state).quorate or state.fields.decided_by)
        await each_speaker(state, BALLOT, partial(_vote, state), together=True, again=again)
    count = _count(state)
    decision = count.winner
    by = "vote"
    if not decision and count.contenders and not state.fields.review_gate:
        decision, by = await _casting_vote(state, count)
    sums_up = state.limits(state.chair).tier.sums_up_debates
    try:
        found = await _write_up(state, decision) if sums_up else _quotations(state, decision)
    except SURVIVABLE_ERRORS as error:
        raise_if_being_saved(error)
        if not (decision or count.quorate) and isinstance(error, PassingFault | LastingFault):
            raise  # the chair has just voted, so an outage took the quorum, and a resumed meeting asks again
        _report_degraded(state, "The minutes have no write-up", error)
        found = WriteUp()
    return {
        "decision": decision or UNDECIDED,
        "decided_by": by if decision else None,
        "ended": " ".join(filter(None, [ended, count.problem, "" if sums_up else NO_WRITE_UP])),
        **_conclusions(state, found, bool(decision)),
    }


def _count(state: MeetingState) -> ballot.Count:
    fields = state.fields
    quorum = state.services.config.settings.meetings.quorum
    # A person may have edited the options, the speakers or the votes since they were cast.
    votes = {id: choice for id, choice in fields.votes.items() if id in fields.speakers and choice in fields.options}
    return ballot.count(votes, fields.options, len(fields.speakers), quorum)


async def _agree_or_set_options(state: MeetingState) -> None:
    """Minute the answer that the speakers agree on as the vote of each, or else the options for a ballot."""
    given = list(state.fields.options)
    framed = None
    settings = state.services.config.settings.meetings
    if settings.stop_early and (agreed := stances.agreed_decision(state.debate, state.fields)):
        options = [agreed if given else state.masked(agreed)]
    elif given:
        return
    else:
        framed = await _chairs_options(state)
        options = _options_from(state, framed)
    present = list(state.positions())
    # With too few present, or a remark that some have yet to hear, even a single option is put to a ballot.
    quorate = ballot.is_quorate(len(present), len(state.fields.speakers), settings.quorum)
    must_vote = not quorate or stances.remark_unheard(state.debate)
    if len(options) < 2:
        options = await removed_calls.scripted_vote(state, framed, held_anyway=must_vote) or options
    if len(options) == 1 and not must_vote:
        votes = dict.fromkeys(present, options[0])
        subject = f"Record the agreement of {state.id}"
        state.update(subject, options=given or options, votes=votes, agreed_without_ballot=True)
    elif not given:
        state.update(f"Frame the options of {state.id}", options=options)


async def _chairs_options(state: MeetingState) -> list[str]:
    chair = state.chair
    if not state.limits(chair).tier.frames_options:
        return []
    try:
        request = await state.options_request()
        framing = await state.services.gate.structured(
            request, state.account(chair), Framing, keep=state.reply_key(chair)
        )
    except SURVIVABLE_ERRORS as error:
        raise_if_being_saved(error)
        if is_shared_cap(error):
            raise
        _report_degraded(state, "The speakers' positions are the options", error)
        return []
    return ballot.distinct(framing.options)


def _options_from(state: MeetingState, framed: list[str]) -> list[str]:
    """The chair's options. If it gave one, the positions against it are added, and if it gave none, all of them."""
    if len(framed) > 1:
        return framed[: ballot.MOST_OPTIONS]
    added = list(state.positions().values())
    if framed:
        against = stances.positions_against(framed[0], state.debate, state.fields)
        if not (against and removed_calls.script_of(state)):  # a script's ballots may name any position
            added = [state.masked(position) for position in against]
    return ballot.distinct([*framed, *added])[: ballot.MOST_OPTIONS]


async def _choose(state: MeetingState, voter: str, options: Sequence[str], problem: str = "") -> Vote:
    def check(vote: Vote) -> None:
        vote.choice = ballot.matching(vote.choice, options)

    request = await state.vote_request(voter, options, problem)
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
            raise_if_being_saved(error)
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

    values: dict[str, Any] = {
        "decision": decision,
        "agreed": state.fields.agreed_without_ballot,
        "tally": tally(state.fields),
        "owners": owners,
        "earlier": earlier,
        "plans_next": state.fields.precedes_a_plan,
    }
    request = await state.request(chair, "minutes", "write_up", blind=False, **values)
    earlier_ids = [entry["id"] for entry in earlier]
    schema = _schema(owners, earlier_ids, state.limits(chair).tier.most_action_items)
    return await state.services.gate.structured(
        replace(request, schema=schema), state.account(chair), WriteUp, check=check, keep=state.reply_key(WRITE_UP)
    )


def _quotations(state: MeetingState, decision: str | None) -> WriteUp:
    """A write-up with no model: the reason of the first vote for the decision, and the objections to the decision."""
    if decision is None:
        return WriteUp()
    reasons = [f"{vote.speaker}: {vote_reason(vote)}" for vote in state.speeches if is_vote_for(vote, decision)]
    proposers = [id for id, position in state.positions().items() if position == decision]
    raised = objections.raised_against(state.debate, state.fields.speakers, proposers)
    return WriteUp(rationale=reasons[0] if reasons else "", open_questions=raised)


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
