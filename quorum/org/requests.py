"""`org.requests` and `org.secrets`."""

from collections.abc import Callable

from quorum.json_types import Json
from quorum.org.rows import Rows, damaged_rows
from quorum.runtime.runtime import Runtime
from quorum.store import OPERATOR
from quorum.work.board import awaits_answer, request_json


class Requests:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def list(self, *, closed_too: bool = False) -> Rows:
        folder = self._runtime.fresh().board.requests
        found = folder.all() if closed_too else filter(awaits_answer, folder.open())
        return [request_json(request) for request in found] + damaged_rows(folder)

    def show(self, id: str) -> Json:
        return request_json(self._runtime.fresh().board.requests.get(id))

    def approve(self, id: str, note: str = "", *, always: bool = False) -> Json:
        """`always` also covers later calls by this agent, with the same tool and the same arguments."""
        return request_json(self._runtime.fresh().services.requests.reply(id, "approved", note, always=always))

    def deny(self, id: str, note: str = "") -> Json:
        return request_json(self._runtime.fresh().services.requests.reply(id, "denied", note))

    def answer(self, id: str, text: str = "", *, secret: str = "", value: Callable[[], str] | None = None) -> Json:
        """The agent is granted `secret`, and gets its name, never its value. If it is new, `value` supplies it."""
        secrets = Secrets(self._runtime)
        store_secret = (lambda: secrets.set(secret, value())) if value else None
        requests = self._runtime.fresh().services.requests
        return request_json(requests.reply(id, "answered", text, secret=secret, ask_value=store_secret))


class Secrets:
    def __init__(self, runtime: Runtime) -> None:
        self._store = runtime.store

    def set(self, name: str, value: str) -> None:
        self._store.secrets.set(name, value)
        self._store.event("secret.set", OPERATOR, f"Stored secret {name}", name=name)

    def list(self) -> Rows:
        return [{"id": name} for name in self._store.secrets.names()]

    def remove(self, name: str) -> None:
        self._store.secrets.remove(name)
        self._store.event("secret.removed", OPERATOR, f"Removed secret {name}", name=name)
