"""One memory file and its archive. Every read first takes in what a person has saved."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from quorum.errors import DamagedFile, QuorumError
from quorum.memory import merge, summary
from quorum.memory.archive import Archive, archived_form
from quorum.memory.document import Block, Document
from quorum.memory.notes import Note
from quorum.memory.revisions import Revisions, State
from quorum.settings import Config
from quorum.settings.org import ID
from quorum.store import OPERATOR, Store, files, frontmatter
from quorum.text import one_line

LARGEST = 50 * files.MB
SETTLE_SECONDS = 0.03


@dataclass
class Draft:
    """A memory being changed. Set `document`; the rest is saved with it."""

    document: Document
    state: State
    archived_to: list[str] = field(default_factory=list)


class Memory:
    def __init__(self, store: Store, config: Config, agent: str, panel: str = "") -> None:
        self._store, self._config, self.agent, self.panel = store, config, agent, panel
        folder = store.root / "agents" / agent
        self._path = folder / "panels" / f"{panel}.md" if panel else folder / "MEMORY.md"
        self._archive_name = f"archive/panels/{panel}" if panel else "archive"
        self.archive = Archive(store, folder / self._archive_name)
        self._revisions = Revisions(store, store.private / "revisions" / agent / (f"panel-{panel}" if panel else "own"))
        self._document = Document("")
        self._checked: tuple[object, object] = (False, False)  # the file's version and the archive's

    @property
    def path(self) -> Path:
        if self._path.exists():
            return self._path
        others = (Path(e.path) for e in files.entries(self._path.parent) if e.name.lower() == self._path.name.lower())
        return next(others, self._path)

    @property
    def subject(self) -> str:
        return f"{self.agent}/{self.panel}" if self.panel else self.agent

    @property
    def about(self) -> dict[str, str]:
        """What each of this memory's events says of it."""
        return {
            "agent": self.agent,
            "path": self._store.relative(self.path),
            **({"panel": self.panel} if self.panel else {}),
        }

    def now(self) -> datetime:
        return self._store.clock.now().astimezone(self._config.settings.org.zone)

    def read(self) -> Document:
        """The memory as it stands. Raises DamagedFile while it cannot be read; it is never taken for empty."""
        if self._store.changing:  # nothing is cached here, because the outer change may yet be dropped
            return self._take_in(self.archive.version() != self._checked[1])
        while (version := (files.signature(self.path), self.archive.version())) != self._checked:
            with suppress(BeingSaved), self._store.lock:
                with self._store.change(OPERATOR, apart=True):
                    document = self._take_in(version[1] != self._checked[1])
                self._document, self._checked = document, version
                break
        return self._document

    @contextmanager
    def editing(self, actor: str, *, unit: str = "", apart: bool = False) -> Iterator[Draft]:
        if not self._store.changing:
            self.read()  # so that a hand edit is its own commit
        with self._store.change(actor, unit=unit, apart=apart):
            before = self.read()
            draft = Draft(before, self._revisions.state())
            yield draft
            if draft.document.text != before.text or draft.archived_to:
                self._write(draft)

    def add(self, text: str, source: str, *, actor: str, kind: str = "", pin: bool = False, thread: str = "") -> Note:
        """Saying the same again makes no second note; it becomes the newest."""
        note = Note.new(self._store.secrets.scrub(text), source, self.now(), kind, thread)
        if not note.text:
            raise QuorumError("A note needs some text.")
        with self.editing(actor) as draft:
            document = draft.document
            same = [b for b in document.contents if (b.note.source, b.note.wording) == (note.source, note.wording)]
            movable = [block for block in same if block.kind == "note" and block.section == "notes"]
            if any(block.section == "pinned" for block in same):
                return same[0].note
            if same and not pin and (not movable or movable == document.notes[-1:]):
                return same[0].note
            draft.document = document.without(movable).adding("pinned" if pin else "notes", [note.line()])
            said = f"{self.subject} noted: {one_line(note.text, 90)}"
            self._store.event("memory.added", actor, said, **self.about, note=note.id, source=note.source, pinned=pin)
        return note

    def revision(self, number: int) -> Document | None:
        return self._revisions.document(number)

    def retractions(self) -> int:
        """Changes whenever something was taken back, so that a session holding it can be reopened."""
        self.read()
        return self._revisions.state().retractions

    def to_archive(self, draft: Draft, blocks: Iterable[Block]) -> list[Block]:
        """Copy blocks to the archive, and return them as it has them."""
        stored = self.archived_forms(blocks, draft.state)
        draft.archived_to += self.archive.add(stored)
        return stored

    def archived_forms(self, blocks: Iterable[Block], state: State | None = None) -> list[Block]:
        state, now = state or self._revisions.state(), self.now()
        seen = {key: datetime.fromisoformat(at) for key, at in state.first_seen.items()}
        return [piece for block in blocks for piece in archived_form(block, seen.get(block.key, now))]

    def oldest_first(self, blocks: list[Block]) -> list[Block]:
        """By day, then by place in the file. A line with no date is as old as its first sighting."""
        seen, today = self._revisions.state().first_seen, str(self.now().date())
        return sorted(blocks, key=lambda b: str(b.note.at.date()) if b.note.at else seen.get(b.key, today)[:10])

    def covers(self, blocks: Iterable[Block], earlier: Document | None = None) -> str:
        days = [block.note.at.date() for block in blocks if block.note.at]
        days += summary.covered(earlier) if earlier else []
        names = self.archive.names()
        return summary.covers_line(days, self._archive_name, names) if days and names else ""

    def rebuild_summary(self, draft: Draft) -> None:
        """From the archive alone and with no model, so that a deleted note is gone before the next call."""
        blocks = summary.in_time_order(list(self.archive.blocks()))
        covers = self.covers(blocks)
        room = summary.bound(self._config.settings.memory.compact_above)
        room = min(room, max(sum(block.tokens for block in draft.document.summary), 100))
        kept = summary.heuristic([block.note for block in blocks], room - Block("text", covers).tokens)
        draft.document = summary.replaced(draft.document, covers, kept)
        draft.state.retractions += 1
        draft.archived_to = list({*draft.archived_to, *draft.state.archive, *self.archive.names()})

    def text(self) -> str | None:
        """The file as it is on disk, with nothing merged."""
        text = self._store.read(self.path, LARGEST)
        frontmatter.refuse_conflicts(text or "", self.path)
        return text

    def _take_in(self, archive_too: bool) -> Document:
        state, text = self._revisions.state(), self.text()
        known = self._revisions.text(state.revision)
        if text == known or (text is None and not known):
            document = self._parsed(text)
        elif known is None:
            document = self._first_sight(Document(text or ""), state)
        else:
            document = self._merge_save(Document(text or ""), Document(known), state)
        return self._take_in_archive(document) if archive_too else document

    def _parsed(self, text: str | None) -> Document:
        if not text:
            return Document.blank(f"Memory: {self.agent}" + (f", on the {self.panel} panel" if self.panel else ""))
        return self._document if self._document.text == text else Document(text)

    def _first_sight(self, document: Document, state: State) -> Document:
        state.revision, state.archive = document.revision or 0, self.archive.fingerprints()
        self._remember(state, document)
        if document.revision is None and document.contents:
            self._edited(f"{self.subject}'s memory was written by hand", added=len(document.contents))
        return self._parsed(document.text)

    def _merge_save(self, saved: Document, current: Document, state: State) -> Document:
        if merge.missing(current, saved):
            self._wait_for_the_editor()
        marker = saved.revision
        base = self._base(saved, marker, state)
        merged = merge.three_way(base, saved, current) if base else merge.without_base(saved, current)
        draft = Draft(merged.document, state)
        kept = {block.key for block in merged.document.blocks}
        summary_cut = any(block.key not in kept for block in current.summary)
        state.retractions += bool(merged.deleted or summary_cut or merge.missing(current, merged.document))
        self.to_archive(draft, merged.vanished)
        if merged.deleted and self.archive.remove(merged.deleted):
            self.rebuild_summary(draft)
        stale = marker is not None and marker < state.revision
        if stale or draft.document.text != saved.text:
            self._write(draft)
        else:  # nothing needs writing, so the person's editor sees no change under it
            state.revision = state.revision + 1 if marker is None else marker
            self._remember(state, saved, draft.archived_to)
            self._store.adopt(self.path)
        self._report(merged, len(merge.missing(saved, base or current)), stale and base is not None)
        return draft.document if draft.document.text else self._parsed(None)

    def _base(self, saved: Document, marker: int | None, state: State) -> Document | None:
        if marker is None or marker > state.revision or (base := self._revisions.document(marker)) is None:
            return None
        if marker < state.revision:
            # An editor that never reloads saves again and again under one marker.
            earlier = self._revisions.document(f"{marker}-saved")
            self._revisions.keep(f"{marker}-saved", saved)
            return earlier if earlier and merge.continues(saved, earlier, base) else base
        return base

    def _wait_for_the_editor(self) -> None:
        """A file caught halfway through a save looks like a deletion. Act only on one that holds still."""
        seen = self._store.read_bytes(self.path, LARGEST)
        if seen is None or files.age(self.path) < SETTLE_SECONDS:
            time.sleep(SETTLE_SECONDS)
        if files.read(self.path, LARGEST) != seen:
            raise BeingSaved(self.path, "it is being saved right now. Try again.")

    def _take_in_archive(self, document: Document) -> Document:
        draft = Draft(document, self._revisions.state())
        known, present = draft.state.archive, self.archive.fingerprints()
        if known != present and draft.state.revision >= 0:
            changed = sorted(name for name in known.keys() | present.keys() if known.get(name) != present.get(name))
            draft.archived_to = changed
            for name in changed:
                self._store.adopt(self.archive.folder / name)
            if any(name in known and not self.archive.only_grew(name, known[name]) for name in changed):
                self.rebuild_summary(draft)
            if draft.document.text != document.text:
                self._write(draft)
            else:
                self._remember(draft.state, Document(self.text() or ""), draft.archived_to)
            self._edited(f"{self.subject}'s archive was edited by hand", archive=changed)
        return draft.document

    def _write(self, draft: Draft) -> None:
        draft.state.revision = max(draft.state.revision, 0) + 1
        if self.panel and not draft.document.text:
            self._store.remove(self.path)
            self._remember(draft.state, draft.document, draft.archived_to)
            return
        text = self._store.secrets.scrub(draft.document.marked(draft.state.revision).text)
        if len(text) > LARGEST // 4 and len(text.encode()) > LARGEST:
            raise QuorumError(f"That would take {self.path} past {files.size(LARGEST)}. Compact it first.")
        draft.document = Document(text)
        self._store.write(self.path, text, "yield")
        self._remember(draft.state, draft.document, draft.archived_to)

    def _remember(self, state: State, document: Document, archive_names: Iterable[str] = ()) -> None:
        now = self.now().isoformat()
        undated = (block.key for block in document.contents if not block.note.at)
        state.first_seen = {key: state.first_seen.get(key, now) for key in undated}
        state.archive |= self.archive.fingerprints(archive_names)
        state.archive = {name: state.archive[name] for name in self.archive.names() if name in state.archive}
        self._revisions.save(state, document)

    def _report(self, merged: merge.Merged, added: int, stale: bool) -> None:
        counts = {"added": added, "deleted": len(merged.deleted), "archived": len(merged.vanished)}
        what = ", ".join(f"{count} {name}" for name, count in counts.items() if count) or "layout only"
        how = ", merged with what arrived meanwhile" if stale else ""
        self._edited(f"{self.subject}'s memory was edited by hand ({what}){how}", merged=stale, **counts)
        for block in merged.overruled:
            text = f"Two versions of a line in {self.subject}'s memory; yours stands. The other: {block.shown}"
            self._store.event("memory.conflict", OPERATOR, text, **self.about, other=block.shown[:4000])

    def _edited(self, text: str, **data: object) -> None:
        self._store.event("memory.edited", OPERATOR, text, **self.about, **data)


class BeingSaved(DamagedFile):
    """Over in a moment."""


class Memories:
    """Hands out one `Memory` for each file, so that what it has checked is not checked again."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store, self._config = store, config
        self._open: dict[tuple[str, str], Memory] = {}

    def of(self, agent: str, panel: str = "") -> Memory:
        panel = panel.strip().lower()
        if panel and not ID.fullmatch(panel):
            raise QuorumError(f"{panel[:80]!r} is not a panel's name.")
        if (agent, panel) not in self._open:
            self._open[agent, panel] = Memory(self._store, self._config, agent, panel)
        return self._open[agent, panel]

    def panels(self, agent: str) -> list[str]:
        """The panels of which this agent has a memory."""
        folder = self._store.root / "agents" / agent
        names = {entry.name[:-3] for entry in files.entries(folder / "panels") if entry.name.lower().endswith(".md")}
        names |= {e.name for e in files.entries(folder / "archive" / "panels") if files.entries(Path(e.path))}
        return sorted({name.lower() for name in names if ID.fullmatch(name)})
