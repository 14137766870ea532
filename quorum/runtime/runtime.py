"""The parts of an open org that most commands need. Each is made on first use."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from quorum.clock import SystemClock
from quorum.errors import DamagedFile
from quorum.knowledge import concepts
from quorum.meetings.minutes import MeetingFields
from quorum.memory import Memories
from quorum.models.budget import Budget
from quorum.models.contract import Model
from quorum.models.providers import Providers
from quorum.settings import Config
from quorum.settings.agent import definition_file, documents_folder
from quorum.store import Store, files
from quorum.store.records import Folder
from quorum.work.board import Board

if TYPE_CHECKING:
    from quorum.runtime.wiring import Services


class Runtime:
    def __init__(self, root: Path, model: Model | None, clock: SystemClock | None) -> None:
        self.store, self._model = Store(root, clock), model
        self.store.history.withheld = self._documents
        self.store.history.unready = concepts.unapproved
        self.watched = False  # True while a scheduler in this process keeps the views fresh
        self._named_documents: dict[str, tuple[files.Signature | None, str]] = {}

    @cached_property
    def config(self) -> Config:
        config = Config(self.store.root)
        config.news.clear()
        return config

    @cached_property
    def board(self) -> Board:
        board = Board(self.store, Folder(self.store, self.store.workspace / "meetings", MeetingFields))
        board.folders["concept"] = Folder(self.store, self.store.root / concepts.FOLDER, concepts.ConceptFields)
        return board

    @cached_property
    def memories(self) -> Memories:
        return Memories(self.store, self.config)

    @cached_property
    def budget(self) -> Budget:
        return Budget(self.store, self.config)

    @cached_property
    def providers(self) -> Providers:
        return Providers(self.store, self.config, self.budget, self._model)

    @cached_property
    def services(self) -> "Services":
        from quorum.runtime.wiring import Services

        return Services(self)

    def fresh(self) -> "Runtime":
        """Call this first: another process, or a person, may have changed any file."""
        if not self.watched:
            self.config.reload()
            self.board.mark_stale()
        return self

    def close(self) -> None:
        made = vars(self)
        if "services" in made:
            self.services.close()
        if "board" in made:
            for folder in self.board.folders.values():
                folder.save_view()
        self.store.close()
        if "budget" in made:
            self.budget.close()

    def _documents(self) -> Iterator[Path]:
        """Personas' documents: as the roster has them, and as any agent.yaml now says, valid or not."""
        with suppress(DamagedFile):
            yield from filter(None, [agent.documents_folder for agent in self.config.agents.values()])
        for entry in files.entries(self.store.root / "agents"):
            version, known = files.signature(f"{entry.path}/agent.yaml"), self._named_documents.get(entry.name)
            if not (known and version and known[0] == version):
                known = self._named_documents[entry.name] = version, _documents_named(self.store, Path(entry.path))
            if known[1]:
                yield documents_folder(Path(entry.path), known[1])


def _documents_named(store: Store, agent: Path) -> str:
    with suppress(DamagedFile):
        if line := re.search(r"(?mi)^documents *: *[\"']?([^\"'#\n]+)", store.read(definition_file(agent)) or ""):
            return line[1].strip()
    return ""
