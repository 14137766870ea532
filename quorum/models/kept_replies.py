"""Replies that are stored until their caller has acted on them, so that a crash does not buy one twice."""

from dataclasses import asdict
from pathlib import Path

from quorum.errors import DamagedFile
from quorum.json_types import Json
from quorum.models.contract import Reply, Request, ToolCall, Usage
from quorum.store import Store
from quorum.text import digest

MOST_KEPT = 16  # replies under one name


class KeptReplies:
    """One file of replies for each name, each reply under the fingerprint of its request."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def find(self, name: str, request: Request) -> Reply | None:
        stored = self._read(name).get(_fingerprint(request))
        if stored is None:
            return None
        calls = tuple(ToolCall(**call) for call in stored["calls"])
        return Reply(stored["text"], calls, stored["stop"], Usage(**stored["usage"]), tuple(stored["raw"]))

    def add(self, name: str, request: Request, reply: Reply) -> None:
        latest = dict(list(self._read(name).items())[-(MOST_KEPT - 1) :])
        self._store.write_json(self._file(name), latest | {_fingerprint(request): asdict(reply)})

    def forget(self, name: str) -> None:
        if self._file(name).exists():
            self._store.remove(self._file(name))

    def _file(self, name: str) -> Path:
        return self._store.private / "replies" / f"{digest(name)}.json"

    def _read(self, name: str) -> Json:
        try:
            return self._store.read_json(self._file(name))
        except DamagedFile:
            return {}


def _fingerprint(request: Request) -> str:
    """A `gist` stands in for the system prompt and the first message."""
    if request.gist:
        return digest(repr((request.gist, request.messages[1:], request.schema)))
    return digest(repr((request.system, request.messages, request.schema)))
