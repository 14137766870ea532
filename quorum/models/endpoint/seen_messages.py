"""Each call repeats the conversation so far. To be quick, the endpoint works only on the messages that are new."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from pydantic_core import to_json

from quorum.json_types import Json
from quorum.models.endpoint.api import Api
from quorum.models.endpoint.prompt import Part, parts_of
from quorum.store.secrets import SecretStore, each_text

KEPT = 4  # conversations: a brain's own, and those of its subagents and side calls
Data = TypeVar("Data")


class CheckedMessage(NamedTuple):
    """A message that is scrubbed and measured, and may be sent."""

    data: Json
    encoded: bytes
    parts: list[Part]


class SeenMessages:
    """Remembers the latest conversations that one run of a brain has sent to one API."""

    def __init__(self, api: Api, secrets: SecretStore) -> None:
        self._api = api
        self._secrets = secrets
        self._scrubbed_of: list[str | None] = []
        self._kept: list[list[CheckedMessage]] = []

    def parse(self, content: bytes, loads: Callable[[bytes], Json]) -> Json:
        """`loads(content)`, without decoding again the opening messages that are byte for byte an earlier call's."""
        field = self._api.conversation
        opening = f'"{field}":['.encode()
        start = content.find(opening) + len(opening)
        matches = (_repeated(content, start, earlier) for earlier in self._kept)
        repeated, end = max(matches, key=lambda match: match[1], default=([], start))
        if not repeated:
            return loads(content)
        body = loads(content[:start] + b"null," + content[end:])
        messages = body.get(field)
        if not (isinstance(messages, list) and messages[:1] == [None]):  # it was a field of that name further in
            return loads(content)
        messages[:1] = repeated
        return body

    def check(self, given: list[Json], scrub: Callable[[str], str]) -> list[CheckedMessage]:
        self._forget_if_secrets_changed()
        last = len(given) - 1  # always checked anew, since its parts can depend on its being last
        pairs = enumerate(zip(given[:last], self._take_same_conversation(given), strict=False))
        checked = {index: seen for index, (data, seen) in pairs if data is seen.data or data == seen.data}
        new = [index for index in range(len(given)) if index not in checked]
        for index, data in zip(new, scrubbed([given[index] for index in new], scrub), strict=True):
            parts = parts_of(self._api, data, is_last=index == last)  # first, as it may change `data`
            checked[index] = CheckedMessage(data, to_json(data), parts)
        messages = [checked[index] for index in range(len(given))]
        if last >= 2:
            self._kept = [*self._kept, messages[:last]][-KEPT:]
        return messages

    def _take_same_conversation(self, given: list[Json]) -> list[CheckedMessage]:
        """Conversations may share their first message, and any one message may have been changed on its way."""
        for index, earlier in enumerate(self._kept):
            if any(data == seen.data for data, seen in zip(given[1:5], earlier[1:5], strict=False)):
                return self._kept.pop(index)
        return []

    def _forget_if_secrets_changed(self) -> None:
        values = [self._secrets.get(name) for name in self._secrets.names()]
        if values != self._scrubbed_of:
            self._scrubbed_of = values
            self._kept = []


def _repeated(content: bytes, start: int, earlier: list[CheckedMessage]) -> tuple[list[Json], int]:
    """The earlier messages that `content` has from `start` on, each with a comma after it, and where they end."""
    repeated = []
    for data, encoded, _ in earlier:
        comma = start + len(encoded)
        if not (content.startswith(encoded, start) and content.startswith(b",", comma)):
            break
        repeated.append(data)
        start = comma + 1
    return repeated, start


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
