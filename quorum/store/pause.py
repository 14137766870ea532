"""Whether the org is paused, and by whom. The state is a file, so it lasts across processes and restarts."""

from typing import Any

from quorum.errors import DamagedFile, QuorumError
from quorum.store import OPERATOR, Store


class Pause:
    """Pauses and resumes the whole org, by writing and removing .quorum/paused.json."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._path = store.private / "paused.json"

    def state(self) -> dict[str, Any]:
        """The pause's `by`, `reason` and `since`; empty if the org is not paused. A damaged file counts as a pause."""
        try:
            return self._store.read_json(self._path)
        except DamagedFile as error:
            return {"by": OPERATOR, "reason": str(error), "since": ""}

    def check(self) -> None:
        """Raise if the org is paused. For commands that call a model without the scheduler."""
        if self.state():
            raise QuorumError("The org is paused, so no model is called. Go on with `quorum resume`.")

    def pause(self, actor: str, reason: str = "") -> bool:
        """Returns False if the org was paused already, except that the operator's pause replaces anyone else's."""
        with self._store.change(actor):
            state = self.state()
            if state and (actor != OPERATOR or state["by"] == OPERATOR):
                return False
            self._store.write_json(self._path, {"by": actor, "reason": reason, "since": self._store.now()})
            self._store.event("org.paused", actor, f"The org is paused. {reason}".strip(), reason=reason)
        return True

    def resume(self, actor: str) -> bool:
        """Returns False if the org was not paused."""
        with self._store.change(actor):
            if not self.state():
                return False
            self._store.remove(self._path)
            self._store.event("org.resumed", actor, "The org goes on")
        return True
