"""Taking in a memory that git changed, which is neither a save from an old buffer nor the operator's deletions."""

from contextlib import suppress

from quorum.errors import DamagedFile
from quorum.memory import clone_merge, merge
from quorum.memory.document import Block, Document
from quorum.memory.file import Draft, MemoryFile
from quorum.memory.hand_edits import BeingSaved
from quorum.memory.revisions import State
from quorum.store import OPERATOR, RUNTIME, Store
from quorum.store.git.repository import GitFailed
from quorum.text import digest

LOOKBACK = 50  # hand edits in a row, before a commit that Quorum or a merge made


class GitChanges:
    def __init__(self, store: Store, file: MemoryFile) -> None:
        self._store, self._file = store, file

    def take_in(self) -> None:
        """Make what was pulled the current revision, with any hand edit on top of it. Call it inside a change."""
        file = self._file
        state, text = file.revisions.state(), file.text()
        known = file.revisions.text(state.revision)
        if (text or "") == (known or ""):
            return
        saved, current = Document(text or ""), Document(known or "")
        if not saved.markers and not self._reset_elsewhere(text):
            return
        self._refuse_half_merged()
        if known is None and len(saved.markers) < 2:
            # A fresh clone. What it began with is not to be taken for a later pull.
            if saved.markers:
                state.revision, state.pulled = saved.markers[0], digest(self._committed() or "")
                file.remember(Draft(saved, state))
                self._accept_archive()
            return
        if pulled := self._pulled(saved, current, state):
            self._settle(Draft(current, state), pulled, saved)

    def _pulled(self, saved: Document, current: Document, state: State) -> Document | None:
        if not saved.text:
            return saved
        text = self._committed()
        if text and text != current.text and digest(text) != state.pulled:
            pulled = Document(text)
            newest = max(pulled.markers, default=-1)
            # A lower number is this clone's own older commit, unless it never wrote that, as on another branch.
            if newest >= state.revision or (text == saved.text and self._file.revisions.text(newest) != text):
                return pulled
        return None

    def _committed(self) -> str | None:
        """The file as the latest merge, or the latest write by any clone's Quorum, left it."""
        history, name = self._store.history, self._file.about["path"]
        with suppress(GitFailed):
            form = "--format=%H%x00%P%x00%(trailers:key=Quorum-Change,valueonly,separator=%x20)"
            rows = history.repository.run("log", f"-{LOOKBACK}", form, "--", f":(literal){name}").decode()
            for commit, parents, change in (row.split("\0") for row in rows.splitlines()):
                if change or " " in parents:
                    return history.text_at(commit, name)
        return None

    def _reset_elsewhere(self, text: str | None) -> bool:
        """A panel's file is removed by `memory reset`. If another clone ran that, its notes are not to be archived."""
        if text is not None or not self._file.panel:
            return False
        sql = "SELECT type, clone FROM events WHERE path = ? ORDER BY at DESC, seq DESC LIMIT 1"
        rows = self._store.events.rows(sql, self._file.about["path"])
        return any(type == "memory.reset" and clone != self._store.audit.clone for type, clone in rows)

    def _refuse_half_merged(self) -> None:
        folder = self._store.history.repository.folder
        if self._store.git_at_work.merging():
            raise BeingSaved(self._file.path, "git is changing it right now. Try again.")
        if (folder / "MERGE_HEAD").exists():
            raise DamagedFile(self._file.path, "git is merging it. Finish with `git commit` or `git merge --abort`.")

    def _settle(self, draft: Draft, pulled: Document, saved: Document) -> None:
        file, state, current = self._file, draft.state, draft.document
        by_union, ahead = len(pulled.markers) > 1, max(pulled.markers, default=state.revision) >= state.revision
        base = self._opened_on(saved, pulled, current, state)
        archived = self._accept_archive()
        # Deleted here, while the other side compacted it or wrote next to it.
        back = [b for b in (*archived.contents, *pulled.contents * by_union) if state.was_deleted(b)]
        filed = {block.identity for block in archived.contents}
        draft.document = (
            clone_merge.without_duplicates(pulled, filed) if by_union or pulled.revision == state.revision else pulled
        )
        if back:
            gone = {block.identity for block in back}
            draft.document = draft.document.without(b for b in draft.document.contents if b.identity in gone)
            file.erase_from_archive(draft, back)
        self._account_for(draft, current, ahead)
        settled, state.pulled = draft.document, digest(pulled.text)
        if pulled.revision is not None:  # the base for an editor that has opened it since
            file.revisions.keep(f"{pulled.revision}{'-saved' * (pulled.revision <= state.revision)}", pulled)
        if saved.text != pulled.text:
            self._keep_edit(draft, merge.three_way(base, saved, settled), merge.missing(saved, base))
        if draft.document.text == saved.text == pulled.text and (pulled.revision or 0) > state.revision:
            state.revision = pulled.revision or 0
            file.remember(draft)  # the usual case: nothing is written, so there is nothing to push back
        elif not saved.text:
            file.write(draft)
        else:
            state.revision = max([state.revision, *pulled.markers, *saved.markers])
            file.write(draft)
            text = f"Merged {file.subject}'s memory with what git brought"
            self._store.event("memory.merged", RUNTIME, text, **file.about)

    def _opened_on(self, saved: Document, pulled: Document, current: Document, state: State) -> Document:
        """What a person's save was typed over: the pulled file, or one that their editor had open before."""
        earlier = None if saved.revision is None else self._file.revisions.document(saved.revision)
        if (saved.revision or 0) > max([state.revision, *pulled.markers]):
            return pulled  # the edit was committed, and rebased on it
        if saved.markers != pulled.markers:
            return earlier or saved
        return merge.starting_point(saved, pulled, current) if saved.revision == state.revision else pulled

    def _account_for(self, draft: Draft, current: Document, ahead: bool) -> None:
        """A note that is now in neither the file nor the archive was deleted in the other clone."""
        if not (gone := merge.missing(current, draft.document)):
            return
        filed = list(self._file.archive.blocks())
        keys, ids = {block.key for block in filed}, {block.note.id for block in filed}
        if not (gone := [block for block in gone if block.key not in keys and block.key[:8] not in ids]):
            return
        if ahead:
            draft.state.withdraw(gone, draft.document.contents, here=False)
        else:
            self._file.to_archive(draft, gone)
            draft.state.retractions += 1

    def _keep_edit(self, draft: Draft, merged: merge.Merged, typed: list[Block]) -> None:
        file, draft.document = self._file, merged.document
        file.to_archive(draft, merged.vanished)
        if merged.deleted:
            draft.state.withdraw(merged.deleted, typed)
            file.erase_from_archive(draft, merged.deleted)
        text = f"{file.subject}'s memory was edited by hand ({len(typed)} added, {len(merged.deleted)} deleted)"
        self._store.event("memory.edited", OPERATOR, text, **file.about, added=len(typed), deleted=len(merged.deleted))

    def _accept_archive(self) -> Document:
        """Take the archive as git left it, and return the notes that are new in it."""
        archive, new = self._file.archive, []
        for name in archive.edited():
            before, after = archive.last_seen(name), archive.read(name)
            tidied = clone_merge.without_duplicates(after, set())
            if len(after.markers) > 1 or tidied.text != after.text:
                after = tidied.marked(max(after.markers, default=0) + 1)
                self._store.write(archive.folder / name, after.text, "both")
            archive.accept(name)
            new += merge.missing(after, before)
        return Document.of(new)
