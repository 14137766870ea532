"""`org.memory_files`: editing a memory without an editor, and seeing how it grew and was compacted."""

from contextlib import suppress

from quorum.errors import DamagedFile, NotFound, QuorumError
from quorum.json_types import Json
from quorum.memory import Memory
from quorum.memory.document import Block, Document
from quorum.memory.file import LARGEST
from quorum.org.memory import MemoryHandle
from quorum.org.rows import Rows
from quorum.org.trail import Trail
from quorum.runtime.runtime import Runtime
from quorum.store import encoding, files, frontmatter
from quorum.text import tidy

MOST_POINTS, MOST_COMPACTIONS = 200, 20


class MemoryFiles:
    def __init__(self, runtime: Runtime, trail: Trail) -> None:
        self._runtime, self._store, self._trail = runtime, runtime.store, trail

    def handle(self, agent: str, panel: str = "") -> MemoryHandle:
        own = MemoryHandle(self._runtime, self._runtime.fresh().config.agent(agent).id)
        return own.of_panel(panel) if panel else own

    def open(self, agent: str, panel: str = "") -> str:
        """The file's text, with the revision marker that lets `save` merge it."""
        return self._store.read(self.handle(agent, panel).prepare_edit(), LARGEST) or ""

    def save(self, agent: str, text: str, panel: str = "") -> None:
        """Save as an editor would. Notes that arrived since `open` are merged in, and the edit is committed."""
        memory, text = self._memory(agent, panel), self._store.secrets.scrub(tidy(text))
        if frontmatter.CONFLICT.search(text):
            raise QuorumError("The text holds git conflict markers. Remove them, and save again.")
        text += "\n" * (bool(text) and not text.endswith("\n"))
        with self._store.lock:
            with suppress(DamagedFile):  # saving is how it gets mended
                memory.read()  # an edit that is waiting on disk must be taken in before it is written over
            files.write(memory.path, encoding.encode(text, files.read(memory.path, LARGEST), memory.path))
            memory.read()

    def growth(self, agent: str, panel: str = "") -> Json:
        """Its latest `sizes`, oldest first, and its latest `compactions`, newest first."""
        path = self._memory(agent, panel).about["path"]
        compactions = self._trail.page("context.truncated", path=path, limit=MOST_COMPACTIONS)
        events = self._trail.page("memory.added", path=path, limit=MOST_POINTS) + compactions
        sizes: Rows = []
        for event in sorted(events, key=lambda event: (event["at"], event["seq"])):
            for key in ("tokens", "tokens_before", "tokens_after"):
                if isinstance(count := event["data"].get(key), int):
                    sizes.append({"at": event["at"], "tokens": count, "event": event["id"] * (key == "tokens_after")})
        return {"sizes": sizes, "compactions": compactions}

    def compaction(self, event_id: str) -> Json:
        """What one compaction moved to each archive file, and the summary that it left. Both come from its commit."""
        data, commit = self._trail.show(event_id)["data"], self._trail.commit_of(event_id)
        if not (commit and data.get("archive") and data.get("agent")):
            return {"archived": [], "summary": []}
        memory, history = self._runtime.memories.of(data["agent"], data.get("panel", "")), self._store.history
        archived = []
        for name in data["archive"]:
            path = self._store.relative(memory.archive.folder / name)
            before, after = (Document(history.text_at(at, path) or "").contents for at in (f"{commit}^", commit))
            known = {block.identity for block in before}
            notes = [_note(block) for block in after if block.identity not in known]
            archived.append({"name": name, "path": path, "notes": notes})
        summary = Document(history.text_at(commit, data["path"]) or "").summary
        return {"archived": archived, "summary": [_note(block) | {"source": ""} for block in summary]}

    def archive(self, agent: str, panel: str = "") -> list[str]:
        return self._memory(agent, panel).archive.names()

    def archived(self, agent: str, name: str, panel: str = "") -> Rows:
        """The notes in one of the files that `archive` names."""
        archive = self._memory(agent, panel).archive
        if name not in archive.names():
            raise NotFound.among("archive file", name, archive.names())
        return [_note(block) for block in archive.read(name).contents]

    def _memory(self, agent: str, panel: str) -> Memory:
        self.handle(agent, panel)
        return self._runtime.memories.of(self._runtime.config.agent(agent).id, panel)


def _note(block: Block) -> Json:
    note = block.note
    return {"text": note.text, "source": note.source, "at": note.at.isoformat() if note.at else ""}
