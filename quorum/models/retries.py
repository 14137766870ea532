"""Asking one model again: after a passing fault, and with more room after a reply that was cut off."""

from dataclasses import replace

from quorum.models.attempt import Attempts, Recorder
from quorum.models.budget import LEAST_OUTPUT, Account
from quorum.models.contract import HistoryRejected, LastingFault, PassingFault, Reply, Request, RequestRejected
from quorum.models.faults import TooLong
from quorum.models.prompt_size import likely_prompt_tokens
from quorum.models.route import Route
from quorum.store import Store
from quorum.text import tokens

QUICK_RETRIES = (0.5, 1.0, 2.0)
LONGEST_QUICK_WAIT = 5  # seconds; a longer wait is raised to the caller, so that other work can run meanwhile


class Retries:
    """Gets one reply from one model. Each attempt is reserved and settled by itself."""

    def __init__(self, store: Store, attempts: Attempts) -> None:
        self._store = store
        self._attempts = attempts
        # By model and purpose, for as long as the process lasts: whether a call starts with the most room.
        self._needs_most_room: dict[tuple[str, str], bool] = {}
        self._refused_tasks: set[str] = set()  # those with a prompt that was too long

    async def reply(self, request: Request, account: Account, route: Route, record: Recorder | None) -> Reply:
        """`request.max_tokens` is the room for the answer. The room for thinking is added here."""
        kind = (route.model.name, request.purpose)
        usual, most = _rooms(request, route)
        room = most if self._needs_most_room.get(kind) else usual

        def wants_more(reply: Reply) -> bool:
            rambled = tokens(reply.text) >= request.max_tokens  # more room would only bring more of that
            return reply.stop == "length" and room < most and route.retries_cut_replies and not rambled

        def record_if_final(reply: Reply) -> None:
            if record and not wants_more(reply):
                record(reply)

        cut = await self._patiently(replace(request, max_tokens=room), account, route, record_if_final)
        if not wants_more(cut):
            return cut
        text = f"{request.agent}'s {request.purpose} was cut off at {room:,} tokens. Asking again with {most:,}."
        self._store.event("model.cut_off", request.agent, text, purpose=request.purpose, **account.subjects())
        try:
            reply = await self._patiently(replace(request, max_tokens=most), account, route, record, least=room + 1)
        except (LastingFault, RequestRejected, HistoryRejected):  # the model cannot write that much
            with self._store.change(request.agent):
                if record:
                    record(cut)
            return cut
        self._needs_most_room[kind] = reply.stop != "length" and reply.usage.output > room
        return reply

    async def _patiently(
        self, request: Request, account: Account, route: Route, record: Recorder | None, least: int = LEAST_OUTPUT
    ) -> Reply:
        """Make the call, and again after a passing fault if the wait is short."""
        pauses = iter(QUICK_RETRIES)
        while True:
            try:
                return await self._attempts.make(request, account, route, record, least)
            except PassingFault as fault:
                pause = next(pauses, None)
                if pause is None or fault.retry_after > LONGEST_QUICK_WAIT:
                    raise
                await self._store.clock.sleep(fault.retry_after or pause)
            except TooLong as fault:
                if not self._caller_can_shorten(request, account) and _should_have_fitted(request, route):
                    raise _context_is_wrong(route, fault) from None
                raise

    def _caller_can_shorten(self, request: Request, account: Account) -> bool:
        """A summary can be written by rule instead, and a task gets one fresh session."""
        if request.purpose != "task":
            return request.purpose == "summary"
        first_time = account.task not in self._refused_tasks
        self._refused_tasks.add(account.task)
        return first_time


def _rooms(request: Request, route: Route) -> tuple[int, int]:
    """The room for a reply at the first try, and at the second."""
    longest = route.limits.reply
    if request.server_tool:  # its room is reserved again for each use of the tool, so it starts small
        return min(request.max_tokens, longest), longest
    return min(request.max_tokens + route.thinking_room, longest), route.most_reply


def _should_have_fitted(request: Request, route: Route) -> bool:
    """Whether a request that was too long has no history to shed, and is well within the context in the settings."""
    has_history = any(message.role == "assistant" for message in request.messages)
    return not has_history and likely_prompt_tokens(request) + request.max_tokens < route.limits.context * 3 // 4


def _context_is_wrong(route: Route, fault: TooLong) -> LastingFault:
    return LastingFault(
        f"{route.model.name} cannot read the {route.limits.context:,} tokens that Quorum takes it to ({fault.said}). "
        "Set `context` for this model in quorum.toml to what its server allows, or give the server more."
    )
