"""Who may search what. Each method names the collections of the index that its caller can see."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from quorum import search
from quorum.errors import QuorumError
from quorum.memory.document import Document
from quorum.memory.memory import Memory
from quorum.memory.notes import Note
from quorum.search import Collection, Entry, Hit, Index, passages
from quorum.settings import Config
from quorum.store import Store, encoding, files, frontmatter
from quorum.store.git.tracking import INCOMING
from quorum.text import clip, digest, tokens

_DOCUMENT_SUFFIXES = (".md", ".markdown", ".txt", ".csv", ".json", ".yaml", ".yml", ".rst")
EMBEDDING_SECONDS = 20  # the longest that a person's search waits for new notes to be embedded


def _read_text(path: Path) -> str:
    return encoding.decode(files.read(path) or b"", path)


def _note_entries(path: Path) -> list[Entry]:
    if path.name == INCOMING and path.parent.name != "panels":  # those notes are still in the memory itself
        return []
    entries = []
    for block in Document(_read_text(path)).contents:
        note = block.note
        if block.kind == "note":
            entries.append(Entry(note.text, note.at, note.source, note.thread, note.kind, note.id, block.line))
        else:
            for passage in passages(block.raw):
                entries.append(Entry(passage.text, source=note.source, line=block.line + passage.line - 1))
    return entries


def _prose_entries(path: Path) -> list[Entry]:
    text = _read_text(path)
    source = "worklog" if path.parent.name == "worklog" else ""
    if text.startswith("---\n") and "\n---\n" in text and (span := frontmatter.span(text, path)):
        # Blank lines replace the front matter, so that line numbers stay right.
        _, _, body_start = span
        front_lines = text.count("\n", 0, body_start)
        text = "\n" * front_lines + text[body_start:]
    modified = datetime.fromtimestamp(int(path.stat().st_mtime), UTC)
    return passages(text, source=source, at=modified)


def cited(hit: Hit) -> str:
    """A hit as a line for a prompt, with its date and source."""
    return Note(hit.text, hit.source or hit.path, hit.kind, hit.at).shown()


def within(hits: Iterable[Hit], budget: int) -> list[str]:
    """The best hits as lines, in at most `budget` tokens in total."""
    lines = []
    widest = max(budget // 2, min(budget - 1, 120))
    for hit in hits:
        line = clip(cited(hit), widest)
        if line and tokens(line) < budget:
            lines.append(line)
            budget -= tokens(line) + 1
    return lines


class Recall:
    """Searches memories, archives, worklogs and shared documents, and embeds their text in a background thread."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._config = config
        self._searched: dict[str, Collection] = {}
        self._wake = threading.Event()
        self._stop = threading.Event()
        self._embedding_thread: threading.Thread | None = None

    @cached_property
    def embedder(self) -> search.Embedder | None:
        name = self._config.settings.memory.embeddings
        if name.lower() == "off" or not search.installed():
            return None
        folder = self._store.root / Path(name).expanduser()
        if name and folder.is_dir():
            return search.OnnxEmbedder(str(folder))
        return search.OnnxEmbedder(name or search.DEFAULT_EMBEDDER)

    @cached_property
    def index(self) -> Index:
        return Index(self._store.root, self._store.cache, self.embedder)

    def search_memory(
        self, memory: Memory, query: str, limit: int = 10, *, wait_for_embeddings: bool = False
    ) -> list[Hit]:
        """Search one memory's notes and archive, and the agent's worklog unless the memory is a panel's."""
        memory.read()
        collections = [Collection(f"notes:{memory.subject}", memory.path, _note_entries), self._archive(memory)]
        if not memory.panel:
            collections.append(Collection(f"worklog:{memory.agent}", memory.path.parent / "worklog", _prose_entries))
        if wait_for_embeddings and self.embedder:
            timed_out = threading.Event()
            timer = threading.Timer(EMBEDDING_SECONDS, timed_out.set)
            timer.start()
            try:
                self._embed(collections, timed_out)
            finally:
                timer.cancel()
        hits = self.search(query, collections, limit)
        from_worklog = [n for n, hit in enumerate(hits) if Path(hit.path).parent.name == "worklog"]
        if from_worklog:
            texts = memory.without_deleted([hits[n].text for n in from_worklog])
            for n, text in zip(from_worklog, texts, strict=True):
                hits[n] = replace(hits[n], text=text)
        return hits

    def attached(self, memory: Memory, topic: str, budget: int) -> list[str]:
        """Archived notes that bear on a task or meeting. Empty when none does."""
        if not budget or not memory.archive.names():
            return []
        return within(self.search(topic, [self._archive(memory)], 20, relevant_only=True), budget)

    def documents(self, query: str, limit: int = 10, *, also: Iterable[Collection] = ()) -> list[Hit]:
        """Search what the whole org may read (docs, decisions and minutes), together with the collections in `also`."""
        workspace = self._store.workspace
        docs = Collection("docs", workspace / "docs", _prose_entries, recursive=True, suffixes=_DOCUMENT_SUFFIXES)
        return self.search(query, [docs, Collection("minutes", workspace / "meetings", _prose_entries), *also], limit)

    def search(
        self, query: str, collections: list[Collection], limit: int, *, relevant_only: bool = False
    ) -> list[Hit]:
        hits = self.index.search(
            query, collections, limit=limit, now=self._store.clock.now(), relevant_only=relevant_only
        )
        self._searched = self._searched | {collection.name: collection for collection in collections}
        self._wake.set()
        return hits

    def embed_in_background(self, memories: Iterable[Memory]) -> None:
        """Start a thread that embeds these archives and every collection that gets searched. No search waits for it."""
        if self.embedder and not self._embedding_thread:
            self._searched |= {collection.name: collection for collection in map(self._archive, memories)}
            self._stop.clear()
            self._wake.set()
            self._embedding_thread = threading.Thread(target=self._keep_embedding, name="embedding", daemon=True)
            self._embedding_thread.start()

    def close(self) -> None:
        if self._embedding_thread:
            self._stop.set()
            self._wake.set()
            self._embedding_thread.join(2)  # a download cannot be interrupted, and must not hold up a stop
            self._embedding_thread = None
        if "index" in vars(self):
            self.index.close()

    def _archive(self, memory: Memory) -> Collection:
        return Collection(f"archive:{memory.subject}", memory.archive.folder, _note_entries)

    def _keep_embedding(self) -> None:
        while self._wake.wait() and not self._stop.is_set():
            self._wake.clear()
            collections = [collection for collection in self._searched.values() if collection.path.exists()]
            if collections and not self._embed(collections, self._stop):
                return

    def _embed(self, collections: list[Collection], stop: threading.Event) -> bool:
        try:
            self.index.embed_pending(collections, stop)
        except QuorumError as error:
            self._store.warn_once("search.degraded", f"Searching by keywords alone. {error}", digest(str(error)))
            return False
        return True
