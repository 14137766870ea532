"""Whether the org is paused, and by whom. It is a file, so it holds across processes and restarts."""

from typing import Any

from quorum.errors import DamagedFile, QuorumError
from quorum.store import OPERATOR, Store


class Pause:
    def __init__(self, store: Store) -> None:
        self._store, self._path = store, store.private / "paused.json"

    def state(self) -> dict[str, Any]:
        """`by`, `reason` and `since`; empty while the org is not paused."""
        try:
            return self._store.read_json(self._path)
        except DamagedFile as error:
            return {"by": OPERATOR, "reason": str(error), "since": ""}

    def check(self) -> None:
        """Before a command calls a model by itself."""
        if self.state():
            raise QuorumError("The org is paused, so no model is called. Go on with `quorum resume`.")

    def pause(self, actor: str, reason: str = "") -> bool:
        with self._store.change(actor):
            if (state := self.state()) and (actor != OPERATOR or state["by"] == OPERATOR):
                return False
            self._store.write_json(self._path, {"by": actor, "reason": reason, "since": self._store.now()})
            self._store.event("org.paused", actor, f"The org is paused. {reason}".strip(), reason=reason)
        return True

    def resume(self, actor: str) -> bool:
        with self._store.change(actor):
            if not self.state():
                return False
            self._store.remove(self._path)
            self._store.event("org.resumed", actor, "The org goes on")
        return True
