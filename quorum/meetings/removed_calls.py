"""Keeping a test script in step, and its result the same, when it has replies for calls that a meeting leaves out.

Version 0.1.0 held more rounds, always took a ballot, and extracted each speaker's memory apart. A `Script` is shown
those calls off the record. Nothing here touches a real model, or a script whose speeches close with a `More:` line.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel

from quorum.errors import DamagedFile, NotFound
from quorum.meetings import ballot, stances
from quorum.meetings.ballot import Framing, Vote
from quorum.meetings.closing_lines import says_more
from quorum.meetings.minutes import Speech
from quorum.meetings.positions import empty_agreement, terms
from quorum.meetings.state import MeetingState, asked_again
from quorum.models.contract import PassingFault, Reply, Request, Script
from quorum.models.retries import QUICK_RETRIES

M = TypeVar("M", bound=BaseModel)


def script_of(state: MeetingState) -> Script | None:
    """The meeting's model, if it is a script that may have replies for removed calls."""
    model = state.services.gate.providers.route(state.account(state.chair).model).model
    if not isinstance(model, Script) or any(says_more(speech.text) is not None for speech in state.debate):
        return None
    return model


async def second_try(state: MeetingState, request: Request, text: str, before: Sequence[Speech]) -> str:
    """What a script says in place of `text`, if it expects to be sent back for only agreeing. Otherwise `text`."""
    script = script_of(state)
    if script and says_more(text) is None and empty_agreement(text, terms(" ".join(s.text for s in before))):
        return await _text(script, asked_again(request, text)) or text
    return text


async def skip_rounds(state: MeetingState, rounds: range, request: Callable[[int, str], Awaitable[Request]]) -> None:
    """Use up a script's speeches for the `rounds` that are not held, as far as it expects them."""
    script = script_of(state)

    def so_far() -> list[Speech]:
        return [*state.debate, *state.skipped]

    for number in rounds:
        if not script or stances.nothing_more(so_far(), number - 1, state.fields.options, count_sums=True):
            return
        for speaker in filter(state.speeches_by, state.fields.speakers):
            asked = await request(number, speaker)
            if text := await _text(script, asked):
                state.skipped.append(Speech(number, speaker, await second_try(state, asked, text, so_far())))


async def scripted_vote(state: MeetingState, framed: list[str] | None, *, held_anyway: bool) -> list[str]:
    """What a script's own options and ballots come to, where the meeting has only one option.

    `framed` is what the chair listed, or None if it was not asked. Returns nothing if there are no such ballots, the
    one option that they all choose, or else the options of a ballot that has to be held to count them.
    """
    script = script_of(state)
    if not script:
        return []
    options = list(state.fields.options) or await _expected_options(state, script, framed)
    requests = []
    for voter in state.fields.speakers:
        with suppress(DamagedFile, NotFound):  # this speaker cannot be asked
            requests.append(await state.vote_request(voter, options))
    replies = await asyncio.gather(*map(script.preview, requests))
    if not any(replies):
        return []
    choices = {_choice(reply, options) for reply in replies}
    if len(choices) > 1 or choices == {""}:
        return options
    if not held_anyway:
        for request in requests:
            script.skip(request)
    return list(choices)


async def structured(
    script: Script, request: Request, shape: type[M], usable: Callable[[M], object] = bool
) -> M | None:
    """Use up a script's reply to a removed call, with its retries, and the repair that follows an unusable one."""
    for _ in range(2):
        for _ in range(len(QUICK_RETRIES) + 1):
            reply = await script.preview(request)
            script.skip(request)
            if not isinstance(reply, PassingFault):
                break
        if not isinstance(reply, Reply):
            break
        if (found := _parsed(reply, shape)) and usable(found):
            return found
    return None


async def _expected_options(state: MeetingState, script: Script, framed: list[str] | None) -> list[str]:
    """The options that a script's ballots were written for: always two or more."""
    if framed is None and state.limits(state.chair).tier.frames_options:
        framing = await structured(script, await state.options_request(), Framing)
        framed = framing.options if framing else []
    options = ballot.distinct(framed or [])
    if len(options) < 2:
        options = ballot.distinct([*options, *state.positions().values()])
    return options[: ballot.MOST_OPTIONS] if len(options) > 1 else [*(options or ["Go ahead"]), "Do not go ahead"]


async def _text(script: Script, request: Request) -> str:
    reply = await script.preview(request)
    script.skip(request)
    return reply.text.strip() if isinstance(reply, Reply) else ""


def _parsed(reply: Reply | BaseException | None, shape: type[M]) -> M | None:
    if isinstance(reply, Reply):
        with suppress(ValueError):
            return shape.model_validate_json(reply.text[reply.text.find("{") : reply.text.rfind("}") + 1])
    return None


def _choice(reply: Reply | BaseException | None, options: list[str]) -> str:
    if vote := _parsed(reply, Vote):
        with suppress(ValueError):
            return ballot.matching(vote.choice, options)
    return ""
