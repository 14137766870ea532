"""Finding the files that people have changed since the latest commit."""

import os
import time
from collections.abc import Callable, Collection
from pathlib import Path

from quorum.errors import BeingSaved, DamagedFile
from quorum.store import files, linux
from quorum.store.git.commits import Contents, Tree
from quorum.store.git.tip_cache import TipCache
from quorum.store.git.tracking import LARGEST, is_segment, survey
from quorum.store.saves import POLL, Saves, waiting


class EditedFiles:
    """Compares files with the latest commit. `skip` is told of a file that cannot be read, and why."""

    def __init__(self, root: Path, tip: TipCache, saves: Saves, skip: Callable[[str, str], None]) -> None:
        self._root = root
        self._tip = tip
        self._saves = saves
        self._skip = skip

    def find(self, stale_paths: set[str], withheld: tuple[str, ...]) -> dict[str, files.Signature | None]:
        """The files at or under `stale_paths` that differ from the latest commit, each with its signature."""
        tree = Tree(self._tip)
        edited = {}
        for name, signature in survey(self._root, stale_paths, self._tip):
            if self._tip.agrees(name, signature) or is_segment(name) or f"{name}/".startswith(withheld):
                continue
            if tree.differs(name, self._read(name)):
                edited[name] = signature
            else:
                self._tip.confirm(name, signature)
        return edited

    def let_rest(self, names: Collection[str]) -> None:
        """Wait for files that only need to rest, but not for those that a program still has open."""
        deadline = time.monotonic() + self._saves.longest_rest()
        for name in names:
            path = self._root / name
            while not self._saves.is_finished(path, self._committed_size(name)):
                if time.monotonic() > deadline or linux.is_open_for_writing(path):
                    break
                time.sleep(POLL)

    def contents(self, names: Collection[str]) -> Contents:
        """What the files hold, with None for one that is gone. Those that are being saved are left out."""
        found: Contents = {}
        unfinished = []
        for name in names:
            try:
                with (
                    waiting(False),
                    self._saves.unchanged(self._root / name, self._committed_size(name)),
                ):
                    data = self._read(name)
            except BeingSaved:
                unfinished.append(name)
                continue
            if data is not None or self._is_gone(name):
                found[name] = data
        return found | dict.fromkeys(self._renamed(unfinished, found))

    def _renamed(self, unfinished: list[str], found: Contents) -> list[str]:
        """The files that are gone, and need no waiting for, since their content has turned up under a new name."""
        gone = [name for name in unfinished if name in self._tip and self._is_gone(name)]
        new = [data for name, data in found.items() if data and name not in self._tip]
        return [name for name in gone if any(map(self._tip[name].equals, new))]

    def _committed_size(self, name: str) -> int | None:
        blob = self._tip.get(name)
        return blob.size if blob else None

    def _is_gone(self, name: str) -> bool:
        path = f"{self._root}/{name}"
        return not os.path.lexists(path) or (os.path.isdir(path) and not os.path.islink(path))

    def _read(self, name: str) -> bytes | None:
        path = self._root / name
        if self._is_gone(name) or os.path.realpath(path) != str(path):
            return None  # what a link points at is not the org's
        try:
            return files.read(path, LARGEST)
        except DamagedFile as error:
            self._skip(name, error.problem)
            return None
