"""Recent revisions of one memory file, kept apart from git, whose commits lag."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from quorum.errors import DamagedFile
from quorum.memory.document import Document
from quorum.store import Store

KEPT = 300


@dataclass
class State:
    revision: int = -1  # -1: this file has not been seen before
    retractions: int = 0  # how often a person has deleted or corrected something
    first_seen: dict[str, str] = field(default_factory=dict)  # of lines that carry no date, by key
    archive: dict[str, list[Any]] = field(default_factory=dict)  # each file's fingerprint


class Revisions:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._folder = store, folder

    def state(self) -> State:
        try:
            return State(**self._store.read_json(self._folder / "state.json"))
        except (DamagedFile, TypeError):
            return State()

    def text(self, name: int | str) -> str | None:
        try:
            return self._store.read(self._folder / f"{name}.md")
        except DamagedFile:
            return None

    def document(self, name: int | str) -> Document | None:
        text = self.text(name)
        return None if text is None else Document(text)

    def keep(self, name: int | str, document: Document) -> None:
        # As bytes, because a revision must equal the file even where a person pasted a secret into it.
        self._store.write_bytes(self._folder / f"{name}.md", document.text.encode())

    def save(self, state: State, document: Document) -> None:
        self.keep(state.revision, document)
        self._store.write_json(self._folder / "state.json", asdict(state))
        for name in (f"{state.revision - KEPT}.md", f"{state.revision - KEPT}-saved.md"):
            if (self._folder / name).exists():
                self._store.remove(self._folder / name)
