"""The parts of an open org that most commands need. Each is made on first use."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from quorum.clock import SystemClock
from quorum.knowledge import concepts
from quorum.meetings.minutes import MeetingFields
from quorum.memory import Memories
from quorum.models.budget import Budget
from quorum.models.contract import Model
from quorum.models.providers import Providers
from quorum.runtime.history_exclusions import HistoryExclusions
from quorum.settings import Config
from quorum.store import Store
from quorum.store.records import Folder
from quorum.work.board import Board

if TYPE_CHECKING:
    from quorum.runtime.wiring import Services


class Runtime:
    def __init__(self, root: Path, model: Model | None, clock: SystemClock | None) -> None:
        exclusions = HistoryExclusions(root.resolve(), lambda: self.config)
        self.store = Store(root, clock or SystemClock(), exclusions)
        self._model = model
        self.watched = False  # True while a scheduler in this process keeps the views fresh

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
