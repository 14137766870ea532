"""Recent revisions of one memory file, kept apart from git, whose commits lag."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from quorum.errors import DamagedFile
from quorum.memory.document import Block, Document
from quorum.store import Store, files

KEPT, KEPT_BYTES = 300, 200 * files.MB
WITHDRAWN = 200
_QUOTABLE = range(12, 2000)  # characters; a shorter wording turns up by chance


@dataclass
class State:
    revision: int = -1  # -1: this file has not been seen before
    retractions: int = 0  # how often a person has deleted or corrected something
    first_seen: dict[str, str] = field(default_factory=dict)  # of lines that carry no date, by key
    withdrawn: list[str] = field(default_factory=list)  # the wording of the latest deleted notes
    deleted: list[str] = field(default_factory=list)  # the latest deleted in this clone, so no merge brings them back
    pulled: str = ""  # a digest of the last version that git brought

    def was_deleted(self, block: Block) -> bool:
        return "".join(block.identity) in self.deleted

    def withdraw(self, deleted: list[Block], standing: list[Block], *, here: bool = True) -> None:
        """Words that are still said in `standing`, as when a note was only added to, were not taken back."""
        said = "\n".join(block.note.wording for block in standing)
        wordings = (block.note.wording for block in deleted[-WITHDRAWN:])
        new = [wording for wording in wordings if len(wording) in _QUOTABLE and wording not in said]
        self.withdrawn = [*self.withdrawn, *new][-WITHDRAWN:]
        names = ["".join(block.identity) for block in deleted[-WITHDRAWN:] if here]
        self.deleted = [*self.deleted, *names][-WITHDRAWN:]
        self.retractions += 1

    def blanked(self, text: str) -> str:
        plain = " ".join(text.replace("\n>", "\n").casefold().split())
        for wording in self.withdrawn:
            if wording in plain:
                text = re.sub(r"(?i)" + r"[\s>]+".join(map(re.escape, wording.split())), "[deleted note]", text)
        return text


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
        if state.deleted:  # a note that was put back is no longer deleted
            listed = " ".join(state.deleted)
            present = {"".join(block.identity) for block in document.contents if block.key in listed}
            state.deleted = [name for name in state.deleted if name not in present]
        self.keep(state.revision, document)
        self._store.write_json(self._folder / "state.json", asdict(state))
        self._prune(state.revision)

    def _prune(self, newest: int) -> None:
        kept = ((entry.name.split("-")[0].removesuffix(".md"), entry) for entry in files.entries(self._folder))
        numbered = [(int(number), entry) for number, entry in kept if number.isdecimal()]
        size = 0
        for number, entry in sorted(numbered, key=lambda pair: -pair[0]):
            size += entry.stat().st_size
            if number < newest and (number <= newest - KEPT or size > KEPT_BYTES):
                self._store.remove(Path(entry.path))
