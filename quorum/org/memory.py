"""`org.agent(id).memory`: what the operator can do with a memory."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING

from quorum.dates import parse_moment
from quorum.errors import DamagedFile, NotFound, QuorumError
from quorum.json_types import Json
from quorum.memory import operations, rules
from quorum.memory.view import view
from quorum.models.budget import Account
from quorum.models.limits import Limits
from quorum.org.rows import Rows
from quorum.prompts import data
from quorum.runtime.runtime import Runtime
from quorum.store import OPERATOR
from quorum.text import tokens

if TYPE_CHECKING:
    from quorum.search import Hit


class MemoryHandle:
    """An agent's own memory, or, from `org.agent(id).panel(name)`, its memory of one panel's debates."""

    def __init__(self, runtime: Runtime, agent: str, panel: str = "") -> None:
        self._runtime = runtime
        self._memory = runtime.memories.of(agent, panel)

    @property
    def path(self) -> Path:
        """The memory's file."""
        return self._memory.path

    def of_panel(self, name: str) -> "MemoryHandle":
        """The handle of the same agent's memory of one panel's debates."""
        runtime = self._runtime
        agent = self._memory.agent
        known = {*runtime.config.settings.panels, *runtime.memories.panels(agent)}
        if name.strip().lower() not in known:
            raise NotFound.among("panel", name, known)
        return MemoryHandle(runtime, agent, name)

    def size(self) -> Json:
        """The memory's `tokens`, and the `threshold` above which it is compacted.

        Also its `id`, `agent`, `panel`, `path` and `revision`, and counts of `notes`, `pinned` and `archive_files`.
        """
        memory = self._memory
        document = self._memory.read()
        return {
            "id": memory.subject,
            "panel": None,
            **memory.about,
            "tokens": document.tokens,
            "threshold": self._limits().memory,
            "notes": sum(block.section != "pinned" for block in document.contents),
            "pinned": sum(block.section == "pinned" for block in document.contents),
            "archive_files": len(memory.archive.names()),
            "revision": document.revision,
        }

    def inspect(self, at: str | date | None = None) -> Json:
        """The memory as the agent's prompt holds it, in `text`; with `at`, as it was on that day or at that time.

        Also `tokens`, `threshold`, `revision`, `compaction_due`, and `left_out`: how many notes did not fit.
        """
        document = self._memory.read()
        limit = self._limits().memory
        if at is not None:
            document = operations.as_of(self._runtime.store, self._memory, self._moment(at))
        seen = view(document, limit)
        text = self._runtime.store.secrets.scrub(data(seen.text))
        due = at is None and bool(self._runtime.services.compactor.due(self._memory))
        facts = {"tokens": tokens(text), "threshold": limit, "left_out": len(seen.left_out), "compaction_due": due}
        return {"id": self._memory.subject, "text": text, "revision": document.revision, **facts}

    def add(self, text: str, *, pin: bool = False, kind: str = "", rule: bool = False, replaces: str = "") -> Json:
        """Add a note as the operator, and return its `id`, `text`, `source`, `kind` and `at`.

        A note with `pin` is never summarised or archived. A `rule` stays in every prompt until it is withdrawn.
        `replaces` is a quotation from an earlier note, or its id. That note goes to the archive, marked, and is listed
        in `replaced`. If the quotation names no single note, nothing is added.
        """
        memory = self._memory
        kind = rules.RULE if rule else kind
        if kind == rules.RULE and not pin and tokens(text) > (room := rules.share(self._limits().memory)):
            raise QuorumError(f"All of a memory's rules share {room:,} tokens, and this one is longer. Pin it instead.")
        note = memory.add(text, OPERATOR, actor=OPERATOR, pin=pin, kind=kind, replaces=replaces)
        earlier = memory.links(memory.read()).predecessors(note.id) if replaces else []
        return {
            "id": note.id,
            "text": note.text,
            "source": note.source,
            "kind": note.kind,
            "thread": note.thread,
            "at": note.at and note.at.isoformat(),
            "rule": rules.strength(note) >= rules.Strength.CLEAR,
            "replaced": [b.note.text for b in earlier if b.note.replaced and b.note.replaced.by == note.id],
        }

    def prepare_edit(self) -> Path:
        """Return the file's path for an editor, having given the file the revision marker by which edits are merged."""
        with suppress(DamagedFile):  # a damaged memory is mended in the editor
            operations.mark(self._memory)
        return self.path

    def import_file(self, path: str | Path) -> int:
        """Add the notes of a file or a folder, as `import_notes` does. Returns how many were new."""
        return int(self.import_notes(path)["notes"])

    def import_notes(self, path: str | Path) -> Json:
        """Add the notes of a Markdown, text or JSON Lines file, or of a folder of them. A bad file refuses them all.

        Returns how many `notes` were new, how many were `known` already, and how many `files` were read. `undated`
        counts the new notes that had no date, and `undated_files` has that count by file. `left_out` has `what` and
        `why` for each file that was skipped, and `withheld` has the `file` and `line` of each key that was held back.
        """
        from quorum.memory.imports.adding import import_notes
        from quorum.memory.imports.reader import named_path

        return import_notes(self._runtime.store, self._memory, named_path(path))

    def search(self, query: str, limit: int = 10) -> "list[Hit]":
        """Search the notes, archive and worklog, best first.

        Each hit is an object with the attributes `text`, `at`, `source`, `path` and `score`. A note that has been
        replaced comes after its successor, and has that note's id in `replaced_by` and the day in `replaced_on`.
        """
        return self._runtime.services.recall.search_memory(self._memory, query, limit, wait_for_embeddings=True)

    def compact(self, *, heuristic: bool = False, progress: Callable[[str], None] | None = None) -> Json | None:
        """Archive and summarise older notes now, whatever the memory's size. `heuristic` calls no model.

        Returns `notes` (a count), `tokens_before`, `tokens_after` and `method`, or None if all notes are recent enough
        to keep.
        """
        services = self._runtime.fresh().services
        if not heuristic and self._runtime.config.settings.memory.summaries == "model":
            self._runtime.pause.check()
        work = services.compactor.compact(self._memory, Account(), force=True, heuristic=heuristic)
        done = services.event_loop.complete(work, progress)
        return asdict(done) if done else None

    def log(self) -> Rows:
        """The file's commits, newest first, each with `at`, `author`, `subject` and an `id` for `restore`."""
        with suppress(DamagedFile):
            self._memory.read()
        return [asdict(revision) for revision in self._runtime.store.history.log(self._memory.about["path"])]

    def restore(self, revision: str | int) -> int:
        """Go back to a commit from `log`, or to a revision's number. Returns how many later notes were archived."""
        archived: int = self.restore_with_report(revision)["archived"]
        return archived

    def restore_with_report(self, revision: str | int) -> Json:
        """`restore`, returning the count as `archived`, and as `lasting` the texts that were pinned or were rules."""
        later = operations.restore(self._runtime.store, self._memory, str(revision))
        return {"archived": len(later), "lasting": [block.note.text for block in later if operations.is_lasting(block)]}

    def merge(self) -> Rows:
        """Add the notes that only a sync tool's conflict copies hold, and remove the copies. History keeps them.

        From the agent's own handle, this covers its panels too. Each row has the copy's `path`, the `memory` that it is
        of, the texts that were `added`, and those `left_out` because they had been deleted here. `kept_in` is
        `history`, or a path in .quorum/ for a copy that history leaves out.
        """
        from quorum.memory.conflict_merge import merge_copies

        return merge_copies(self._runtime.store, self._runtime.memories, self._memory.agent, self._memory.panel)

    def reset(self, *, notes: bool = False) -> list[str]:
        """Clear debate memory: this panel's, or from the agent's own handle every panel's. Returns the memories' ids.

        `notes` also clears the agent's own unpinned notes, summary and archive.
        """
        memories = self._runtime.memories
        agent = self._memory.agent
        panels = [self._memory.panel] if self._memory.panel else memories.panels(agent)
        chosen = [memories.of(agent, panel) for panel in panels]
        if notes:
            chosen.append(memories.of(agent, ""))
        operations.reset(self._runtime.store, chosen)
        return [memory.subject for memory in chosen]

    def _limits(self) -> Limits:
        return self._runtime.providers.route(self._runtime.config.agent(self._memory.agent).model).limits

    def _moment(self, at: str | date) -> datetime:
        """`at` as a time in UTC. A day with no time means the end of that day."""
        zone = self._runtime.config.settings.org.zone
        text = at.isoformat() if isinstance(at, date) else at
        try:
            moment = parse_moment(text, zone, time.max)
        except ValueError:
            raise QuorumError(f"{at!r} is not clearly a date. Write it like 2026-03-02 or 2026-03-02T09:30.") from None
        return moment.astimezone(UTC)
