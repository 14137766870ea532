"""Finding the `git revert`s of one memory, and the notes that each takes back or brings back.

A revert need not say that it is one: its message can be reworded. So it is also known by what it did to the file.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from quorum.errors import DamagedFile
from quorum.memory import replacement, taking_back
from quorum.memory.document import Block, Document
from quorum.memory.file import Draft, MemoryFile
from quorum.memory.revisions import State
from quorum.store import RUNTIME, Store, encoding, files
from quorum.store.git.repository import GitFailed

LOOKBACK = 200  # commits in a row that Quorum's own writes had no part in
REMEMBERED = 200  # reverts, so that a reset to one of them does not apply it again
GIT_STEP_SECONDS = 1.0  # how long git is given to finish a revert that waits for nobody
_LOG_FORMAT = "--format=%H%x00%P%x00%cn%x00%(trailers:key=Quorum-Change,valueonly,separator=%x20)%x00%B%x01"


@dataclass
class Reverted:
    """What one or more reverts did to a memory's notes."""

    commits: list[str] = field(default_factory=list)  # oldest first
    taken: dict[tuple[str, str], Block] = field(default_factory=dict)  # by identity
    returned: dict[tuple[str, str], Block] = field(default_factory=dict)
    was_archived: dict[str, Block] = field(default_factory=dict)  # by ref: what the changed archive files held before

    def add(self, before: Iterable[Block], after: Iterable[Block]) -> None:
        """Add one step. A note that an earlier step took and this one returns counts as returned, and the reverse."""
        old = {block.identity: block for block in before}
        new = {block.identity: block for block in after}
        for identity, block in old.items():
            if identity not in new:
                self.returned.pop(identity, None)
                self.taken[identity] = block
        for identity, block in new.items():
            if identity not in old:
                self.taken.pop(identity, None)
                self.returned[identity] = block


class Reverts:
    """Reads the commits that a person made on top of Quorum's last write to a memory."""

    def __init__(self, store: Store, file: MemoryFile) -> None:
        self._store = store
        self._file = file
        self._repository = store.history.repository

    def refuse_unfinished(self) -> None:
        """Raise while a revert waits for the person. One that git is about to finish is waited for."""
        folder = self._repository.folder
        if (folder / "MERGE_HEAD").exists():
            return  # the signs below are then a merge's
        deadline = time.monotonic() + GIT_STEP_SECONDS
        while self._git_is_writing() and time.monotonic() < deadline:
            time.sleep(0.01)
        if (folder / "REVERT_HEAD").exists() or self._has_more_to_revert():
            remedy = "Finish with `git revert --continue` or `git revert --abort`."
            raise DamagedFile(self._file.path, f"git is reverting it. {remedy}")
        # While its message is being edited, a revert leaves no other sign.
        if (folder / "MERGE_MSG").exists() and self._git("diff", "--cached", "--name-only", "--", self._pathspec):
            remedy = "Finish with `git commit`, or give it up with `git reset --merge`."
            raise DamagedFile(self._file.path, f"git is reverting it. {remedy}")

    def new(self, state: State) -> Reverted:
        """The reverts that this memory has yet to take in."""
        reverted = Reverted()
        for commit, message in reversed(self._commits_by_people(state)):
            before = self.version_at(f"{commit}^")
            after = self.version_at(commit)
            if self._is_revert(commit, message, before, after, state):
                reverted.commits.append(commit)
                self._add_commit(reverted, commit, before, after)
        return reverted

    def version_at(self, commit: str) -> Document:
        return Document(self._store.history.text_at(commit, self._file.about["path"]) or "")

    def add_marked(self, reverted: Reverted, before: Document, after: Document) -> None:
        """Add the reverts that the merge driver recorded in the marker of one version and not of the other."""
        for newer, older in self._versions(step for step in reversed(before.reverts) if step not in after.reverts):
            reverted.add([], _only_in(newer, older))
            self.add_marked(reverted, older, newer)
        for newer, older in self._versions(step for step in after.reverts if step not in before.reverts):
            reverted.add(_only_in(newer, older), [])
            self.add_marked(reverted, newer, older)

    def apply(self, draft: Draft, reverted: Reverted) -> None:
        """Finish what git began in the draft: in the archive, the marks and the summary."""
        file = self._file
        taken = list(reverted.taken.values())
        outdated = self._still_replaced(draft, reverted)
        taking_back.take_back(file, draft, taken)
        taking_back.put_back(file, draft, list(reverted.returned.values()))
        if outdated:
            replacement.retire(file, draft, outdated)
        draft.state.reverts = [*draft.state.reverts, *reverted.commits][-REMEMBERED:]

    def _still_replaced(self, draft: Draft, reverted: Reverted) -> list[tuple[Block, Block]]:
        """The notes that git brought back although later work has replaced their successor, each with what holds."""
        links = self._file.links(draft.document)
        refs = {block.ref for block in reverted.taken.values()}
        gone = links.find_all(refs)
        pairs = []
        for block in draft.document.contents:
            earlier = reverted.was_archived.get(block.ref)
            mark = earlier.note.replaced if earlier else None
            last = taking_back.last_mark(mark, gone) if mark and mark.by in gone else None
            if last and (successor := links.find(last.by)):
                pairs.append((block, successor))
        return pairs

    def _commits_by_people(self, state: State) -> list[tuple[str, str]]:
        """Each commit of the file since Quorum last wrote it or a merge brought it, newest first, with its message."""
        commits = []
        for row in self._git("log", "-z", f"-{LOOKBACK}", _LOG_FORMAT, "--", self._pathspec).split("\x01\0"):
            if not row:
                break
            commit, parents, committer, change, message = row.split("\0", 4)
            if change or len(parents.split()) != 1 or commit in state.reverts:
                break
            if committer != RUNTIME:
                commits.append((commit, message))
        return commits

    def _is_revert(self, commit: str, message: str, before: Document, after: Document, state: State) -> bool:
        """Tell a revert from a hand edit that the person committed themselves, which may be from an old buffer."""
        if before.markers == after.markers and before.reverts == after.reverts:
            return False
        if "This reverts commit " in message or after.reverts:
            return True
        if not after.text:  # the file's only commit was reverted
            return len(self._git("rev-list", "-2", f"{commit}^", "--", self._pathspec).split()) == 1
        if max(after.markers, default=0) > max([state.revision, *before.markers]):
            return True  # the merge driver wrote it: no editor raises a marker
        blob = self._git("rev-parse", f"{commit}:{self._file.about['path']}").strip()
        return bool(self._git("log", "-1", "--format=%H", f"--find-object={blob}", f"{commit}^", "--", self._pathspec))

    def _add_commit(self, reverted: Reverted, commit: str, before: Document, after: Document) -> None:
        archived_before = self._archived(f"{commit}^", commit)
        archived_after = self._archived(commit, f"{commit}^")
        reverted.was_archived |= {block.ref: block for block in archived_before}
        self.add_marked(reverted, before, after)
        # What only moved between the file and the archive is not taken back, though a move can change its form.
        now_archived = {block.ref[:8] for block in archived_after}
        now_in_file = {block.ref[:8] for block in after.contents}
        old = [block for block in before.contents if block.ref[:8] not in now_archived]
        old += [block for block in archived_before if block.ref[:8] not in now_in_file]
        reverted.add(old, [*after.contents, *archived_after])

    def _archived(self, commit: str, other: str) -> list[Block]:
        """The notes in those archive files of `commit` that `other` has differently."""
        folder = self._store.relative(self._file.archive.folder)
        names = self._git("diff", "--name-only", "--no-renames", "-z", commit, other, "--", f":(literal){folder}")
        own = [name for name in names.split("\0") if os.path.dirname(name) == folder]
        return [block for name in own for block in Document(self._store.history.text_at(commit, name) or "").contents]

    def _git_is_writing(self) -> bool:
        paths = (self._repository.folder / name for name in ("index.lock", "MERGE_MSG", "sequencer"))
        at_work = any(path.exists() and files.age(path) < GIT_STEP_SECONDS for path in paths)
        return at_work and not (self._repository.folder / "REVERT_HEAD").exists()

    def _has_more_to_revert(self) -> bool:
        return (files.read(self._repository.folder / "sequencer" / "todo") or b"").startswith(b"revert")

    @property
    def _pathspec(self) -> str:
        return f":(literal){self._file.about['path']}"

    def _versions(self, steps: Iterable[tuple[str, str]]) -> list[tuple[Document, Document]]:
        """The two versions of the file that each step names, unless this clone lacks one."""
        found = []
        for newer, older in steps:
            with suppress(GitFailed, DamagedFile):
                found.append((self._blob(newer), self._blob(older)))
        return found

    def _blob(self, id: str) -> Document:
        return Document(encoding.decode(self._repository.run("cat-file", "blob", id), self._file.path))

    def _git(self, *arguments: str) -> str:
        with suppress(GitFailed):
            return os.fsdecode(self._repository.run(*arguments))
        return ""


def _only_in(document: Document, other: Document) -> list[Block]:
    known = {block.identity for block in other.contents}
    return [block for block in document.contents if block.identity not in known]
