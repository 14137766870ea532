"""What history asks of the layers above the store, on the thread that commits."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Work:
    """A task, meeting or goal, as a commit's message names it. `usd` is what it has cost so far."""

    kind: str
    id: str
    title: str
    goal: str
    usd: float


class OrgFacts:
    """The answers for a store with no org around it. The runtime gives real ones."""

    def work(self, kind: str, id: str) -> Work | None:
        """The work with this id. An empty `kind` means any."""
        return None

    def take_in(self, names: Iterable[str]) -> None:
        """Act on hand edits to these files now, where that would otherwise take a second commit."""

    def blank_memory(self, agent: str) -> bytes | None:
        return None
