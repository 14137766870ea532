"""Each call repeats the conversation so far. Only its new messages are scrubbed and measured, since that takes time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import eq
from typing import Any, TypeVar

from quorum.json_types import Json
from quorum.models.endpoint.api import Api
from quorum.models.endpoint.prompt import Part, parts_of
from quorum.store.secrets import SecretStore, each_text

KEPT = 4  # conversations: a brain's own, and those of its subagents and side calls
Data = TypeVar("Data")


@dataclass(frozen=True, eq=False)
class _Seen:
    """The messages of an earlier call as they were sent on, and the parts of each."""

    api: Api
    messages: list[Json]
    parts: list[list[Part]]


class SeenMessages:
    """Remembers the latest conversations of one run of a brain."""

    def __init__(self, secrets: SecretStore) -> None:
        self._secrets = secrets
        self._scrubbed_of: list[str | None] = []
        self._kept: list[_Seen] = []

    def read(self, api: Api, given: list[Json], scrub: Callable[[str], str]) -> tuple[list[Json], list[list[Part]]]:
        """The messages as they may be sent, and the parts of each."""
        self._forget_if_secrets_changed()
        earlier = self._take_same_conversation(api, given)
        last = len(given) - 1  # the last message is always read, as its parts can depend on its being last
        same = list(map(eq, given[:last], earlier.messages))
        new = [index for index in range(len(given)) if index >= len(same) or not same[index]]
        messages = list(given)
        parts = dict(enumerate(earlier.parts[: len(same)]))
        for index, message in zip(new, scrubbed([given[index] for index in new], scrub), strict=True):
            messages[index] = message
            parts[index] = parts_of(api, message, is_last=index == last)
        in_order = list(parts.values())
        self._keep(_Seen(api, messages[:last], in_order[:last]))
        return messages, in_order

    def _take_same_conversation(self, api: Api, messages: list[Json]) -> _Seen:
        """Conversations may share their first message, and any one message may have been changed on its way."""
        for seen in reversed(self._kept):
            if seen.api is api and any(map(eq, messages[1:5], seen.messages[1:5])):
                self._kept.remove(seen)
                return seen
        return _Seen(api, [], [])

    def _keep(self, seen: _Seen) -> None:
        if len(seen.messages) >= 2:
            self._kept = [*self._kept, seen][-KEPT:]

    def _forget_if_secrets_changed(self) -> None:
        values = [self._secrets.get(name) for name in self._secrets.names()]
        if values != self._scrubbed_of:
            self._scrubbed_of = values
            self._kept = []


def scrubbed(data: Data, scrub: Callable[[str], str]) -> Data:
    """One search of all the text is much quicker than one of each string, and it seldom finds anything."""
    everything = "\0".join(_texts_in(data))
    return data if scrub(everything) == everything else each_text(data, scrub)


def _texts_in(data: Any) -> Iterator[str]:
    """Every string in JSON data, keys included."""
    pending = [data]
    for item in pending:
        if type(item) is str:
            yield item
        elif type(item) is dict:
            pending += item
            pending += item.values()
        elif type(item) is list:
            pending += item
