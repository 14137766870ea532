"""What history needs to know of the org, to name its commits and to make one commit of a hand edit."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from quorum.errors import QuorumError
from quorum.memory import Memories
from quorum.models.budget import Budget
from quorum.settings import Config
from quorum.store.git.commits import UNIT_KINDS
from quorum.store.git.org_facts import OrgFacts, Work
from quorum.work.board import Board


@dataclass(frozen=True)
class HistoryFacts(OrgFacts):
    """The org's `OrgFacts`. Its parts are functions, because history must work while quorum.toml is damaged."""

    config: Callable[[], Config]
    board: Callable[[], Board]
    memories: Callable[[], Memories]
    budget: Callable[[], Budget]

    def work(self, kind: str, id: str) -> Work | None:
        record = None
        with suppress(QuorumError):
            folders = self.board().folders
            kind = kind or next((each for each in UNIT_KINDS if folders[each].file(id).exists()), "")
            record = folders[kind].find(id) if kind else None
        if not kind:
            return None
        usd = 0.0
        with suppress(QuorumError):
            usd = self.budget().ledger.cost_of(kind, id)
        if record is None:
            return Work(kind, id, id, "", usd)
        title = getattr(record.fields, "topic", "") or record.title
        return Work(kind, id, title, getattr(record.fields, "goal", ""), usd)

    def take_in(self, names: Iterable[str]) -> None:
        for parts in (name.split("/") for name in names if name.startswith("agents/")):
            with suppress(QuorumError):
                if len(parts) > 2 and parts[1] in self.config().agents:
                    self._read_memory(parts[1], [part.lower() for part in parts[2:]])

    def blank_memory(self, agent: str) -> bytes | None:
        with suppress(QuorumError):
            return self.memories().of(agent).blank().marked(0).text.encode()
        return None

    def _read_memory(self, agent: str, path: list[str]) -> None:
        if path == ["memory.md"] or (path[0] == "archive" and len(path) == 2):
            self.memories().of(agent).read()
        elif path[0] == "panels" and path[-1].endswith(".md"):
            self.memories().of(agent, path[-1].removesuffix(".md")).read()
