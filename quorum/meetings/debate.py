"""The rounds: a blind opening in parallel, then answers in turn until nothing new comes."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from quorum.agents.loop import ModelCall
from quorum.errors import DamagedFile, NotFound, QuorumError
from quorum.meetings.minutes import ADVOCATE, SENT_BACK, SILENT, Speech
from quorum.meetings.positions import brings_a_fact, empty_agreement, moved, position, terms
from quorum.meetings.research import Repo, research
from quorum.meetings.state import MeetingState
from quorum.models import small_model
from quorum.models.budget import BudgetReached
from quorum.models.contract import Message, ModelFault, Request
from quorum.models.gate import UnusableReply
from quorum.prompts import render
from quorum.store import OPERATOR

T = TypeVar("T")
# What costs the meeting one voice or a nicety, and not its result.
SURVIVABLE_ERRORS = (ModelFault, UnusableReply, BudgetReached, DamagedFile, NotFound)


async def debate(state: MeetingState) -> str:
    """Hold the rounds that remain, and say why they ended."""
    last = state.fields.rounds if len(state.fields.speakers) > 1 else 1
    for number in range(1, last + 1):
        begun = number == 1 or any(s.round == number and s.speaker != OPERATOR for s in state.speeches)
        if not begun and (reason := _reason_to_stop(state, number - 1)):
            return f"It stopped after round {number - 1} of {last}: {reason}."
        await everyone(state, number, partial(_speak, state, number), together=number == 1)
    return f"It ran {last} round{'s' * (last > 1)}."


def _reason_to_stop(state: MeetingState, done: int) -> str:
    early = done > 1 and state.services.config.settings.meetings.stop_early
    if early and settled(state.debate, done, state.fields.options):
        return "no position moved and no new fact came"
    if (cap := state.fields.max_usd) is not None:
        spent = state.services.gate.budget.ledger.cost_of("meeting", state.id)
        if spent + 3 * spent / done > cap:  # one more round, the ballot and the write-up
            return "another round might have left too little of the budget for the vote"
    return "the vote had begun" if any(speech.round < 0 for speech in state.speeches) else ""


def settled(speeches: Sequence[Speech], number: int, options: Sequence[str] = ()) -> bool:
    said: set[str] = set()
    for at, speech in enumerate(speeches):
        if speech.round >= number:
            own = [s.text for s in speeches[:at] if s.speaker == speech.speaker]
            if speech.speaker == OPERATOR or moved(own, speech.text, options) or brings_a_fact(speech.text, said):
                return False
        said |= terms(speech.text)
    return True


async def side_by_side(work: Iterable[Awaitable[T]]) -> list[T]:
    """Each runs to its end, so that a reply that was paid for is kept even when another call fails."""
    results = []
    for result in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results


def shared_cap(error: QuorumError) -> bool:
    """Whether a cap was reached that stops every speaker, as against one agent's own."""
    return isinstance(error, BudgetReached) and "@" not in error.cap.key


async def everyone(
    state: MeetingState, number: int, act: Callable[[str], Awaitable[None]], *, together: bool, again: bool = False
) -> None:
    """Have each speaker act who has not; with `again`, also those minuted as silent.

    One who fails is minuted. If all do, the fault is not theirs, and the meeting stays open.
    """
    unfinished = {SENT_BACK, SILENT} if again else {SENT_BACK}

    def done() -> set[str]:
        return {s.speaker for s in state.speeches if s.round == number and not unfinished & {*s.marks}} - {OPERATOR}

    failures: dict[str, QuorumError] = {}

    async def attempt(speaker: str) -> None:
        try:
            await act(speaker)
        except SURVIVABLE_ERRORS as error:
            if shared_cap(error):
                raise
            failures[speaker] = error

    waiting = [id for id in state.fields.speakers if id not in done()]
    for group in [waiting] if together else [[id] for id in waiting]:
        await side_by_side(map(attempt, group))
    outage = next((error for error in failures.values() if not isinstance(error, UnusableReply)), None)
    if failures and not done() and (outage or number == 1):
        raise outage or next(iter(failures.values()))
    for speaker, error in failures.items():
        speech = Speech(number, speaker, str(error), (SILENT,))
        state.minute(speech, "meeting.missed", f"{speaker} did not answer: {error}")


async def _speak(state: MeetingState, number: int, speaker: str) -> None:
    fields, blind = state.fields, number == 1
    state.refresh()
    if not blind:
        await state.roll_summary()
    # The part goes round, so that no one voice is always the one against.
    advocate = fields.devils_advocate and not blind and speaker == fields.speakers[(1 - number) % len(fields.speakers)]
    marks, words = (ADVOCATE,) * advocate, state.words(speaker)
    values = {"words": words, "options": fields.options, "advocate": advocate, "repo": bool(state.working_notes.repo)}
    request = await state.request(speaker, "speech", "opening" if blind else "answer", blind=blind, **values)
    tier = state.limits(speaker).tier
    request = replace(request, max_tokens=words * 2 + tier.thinking_tokens)
    if tier.guided:
        role = state.masked(state.services.config.agent(speaker).role)
        request = small_model.guide_speech(request, round=number, role=role)
    heading = state.marked(Speech(number, speaker, "", marks)).heading
    request = request if blind else replace(request, on_text=partial(state.audience.hears, heading))
    first = next((s for s in state.speeches if (s.round, s.speaker) == (number, speaker)), None)
    text = first.text if first else await _ask(state, request, may_research=blind)
    if first or (not blind and empty_agreement(text, terms(" ".join(s.text for s in state.debate)))):
        if not first:
            sent_back = Speech(number, speaker, text, (*marks, SENT_BACK))
            state.minute(sent_back, "meeting.sent_back", f"{speaker} only agreed, and was asked again")
        again = (Message("assistant", text), Message("user", render("meeting/again")))
        text = await _ask(state, replace(request, messages=(*request.messages, *again)), may_research=False)
    state.minute(Speech(number, speaker, text, marks), "meeting.spoke", f"{speaker}, round {number}: {position(text)}")


async def _ask(state: MeetingState, request: Request, *, may_research: bool) -> str:
    services, account = state.services, state.account(request.agent)
    if may_research and state.working_notes.repo:
        documents = [folder for agent in services.config.agents.values() if (folder := agent.documents_folder)]
        repo = Repo(services.store, Path(state.working_notes.repo), documents)
        reply = await research(services, repo, ModelCall(request, account, keep=state.keep(request.agent)))
    else:
        reply = await services.gate.reply(request, account, keep=state.keep(request.agent))
    if reply.stop == "refusal" or not reply.text.strip():
        with services.store.change(request.agent):
            services.gate.forget(state.keep(request.agent))
        raise UnusableReply("The model refused to speak." if reply.stop == "refusal" else "The model said nothing.")
    return reply.text.strip() + " […]" * (reply.stop == "length")
