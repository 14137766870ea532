"""Views of the audit log, kept in the cache so that their cost does not grow with the org's age."""

import json
import sqlite3
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from quorum.store import files
from quorum.store.audit import AuditLog, Event, clone_of, parse, whole_lines
from quorum.store.cache import Cache, StaleCache, transaction
from quorum.text import tidy

T = TypeVar("T")
_PROGRESS = "CREATE TABLE progress (segment TEXT PRIMARY KEY, offset INT, checksum INT, signature TEXT)"


def type_pattern(type: str) -> str:
    return f"{type}.*" if type and "." not in type and "*" not in type else type


class Tail:
    """Follows the log from now on, whichever process writes it."""

    def __init__(self, log: AuditLog) -> None:
        self._log = log
        self._offsets = {name: _size(log, name) for name in log.segments()}
        for name in _growing(list(self._offsets), self._offsets):
            # A torn last line will be cut off, and the next event written in its place.
            self._offsets[name] = len(whole_lines(files.read(log.folder / name) or b""))

    def new(self) -> Iterator[Event]:
        segments = self._log.segments()
        for name in _growing(segments, self._offsets):
            for event, offset in self._log.read(name, self._offsets.setdefault(name, 0)):
                self._offsets[name] = offset
                if event:
                    yield event


def _size(log: AuditLog, segment: str) -> int:
    return (files.signature(log.folder / segment) or (0,))[0]


def _growing(segments: list[str], known: dict[str, int]) -> list[str]:
    """New segments, and the last known one of each clone."""
    last = {name.split("-")[3]: name for name in segments if name in known}.values()
    return sorted([*last, *(name for name in segments if name not in known)])


class Projection(ABC):
    """Tables built from events. `query` first applies those that arrived since it last ran."""

    def __init__(self, log: AuditLog, path: Path, schema: str) -> None:
        self._log = log
        self._cache = Cache(path, f"{schema}; {_PROGRESS}")
        self._checked: tuple[sqlite3.Connection, list[str], list[str]] | None = None

    @abstractmethod
    def apply(self, db: sqlite3.Connection, event: Event) -> None: ...

    def query(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def caught_up(db: sqlite3.Connection) -> T:
            self._catch_up(db)
            return work(db)

        return self._cache.use(caught_up)

    def rows(self, sql: str, *arguments: Any) -> list[Any]:
        return self.query(lambda db: db.execute(sql, arguments).fetchall())

    def close(self) -> None:
        self._cache.close()

    def _catch_up(self, db: sqlite3.Connection) -> None:
        segments = self._log.segments()
        with transaction(db):
            if self._checked and self._checked[0] is db and self._checked[1] is segments:
                names = self._checked[2]
            else:
                names = segments
                known = {name for (name,) in db.execute("SELECT segment FROM progress")}
                if any(not (self._log.folder / name).exists() for name in known - set(segments)):
                    raise StaleCache
            for name in names:
                self._read(db, name)
        if names is segments:
            self._checked = db, segments, list({clone_of(name): name for name in segments}.values())

    def _read(self, db: sqlite3.Connection, segment: str) -> None:
        row = db.execute("SELECT offset, checksum, signature FROM progress WHERE segment = ?", (segment,)).fetchone()
        path, (start, checksum, seen) = self._log.folder / segment, row or (0, 0, "")
        if (signature := str(files.signature(path))) == seen:
            return
        data = whole_lines(files.read(path) or b"")
        if len(data) < start or zlib.crc32(data[:start]) != checksum:
            raise StaleCache
        for line in data[start:].split(b"\n")[:-1]:
            if event := parse(line, clone_of(segment)):
                self.apply(db, event)
        progress = segment, len(data), zlib.crc32(data[start:], checksum), signature
        db.execute("INSERT OR REPLACE INTO progress VALUES (?, ?, ?, ?)", progress)


class EventIndex(Projection):
    _SCHEMA = """
        CREATE TABLE events (at TEXT, clone TEXT, seq INT, type TEXT, actor TEXT, task TEXT, digest TEXT,
                             path TEXT, data TEXT, prev TEXT);
        CREATE INDEX by_time ON events (at, seq);
        CREATE INDEX by_type ON events (type, at, seq);
        CREATE INDEX by_actor ON events (actor, at, seq);
        CREATE INDEX by_both ON events (type, actor, at, seq);
        CREATE INDEX by_id ON events (clone, seq);
        CREATE INDEX by_path ON events (path, type, at, seq) WHERE path IS NOT NULL;
        CREATE INDEX by_task ON events (task, at, seq) WHERE task IS NOT NULL;
        CREATE INDEX by_digest ON events (digest) WHERE digest IS NOT NULL
    """

    def __init__(self, log: AuditLog, path: Path) -> None:
        super().__init__(log, path, self._SCHEMA)

    def apply(self, db: sqlite3.Connection, event: Event) -> None:
        keys = [tidy(str(event.data[key])) if event.data.get(key) else None for key in ("task", "digest", "path")]
        row = (
            event.at,
            event.clone,
            event.seq,
            event.type,
            event.actor,
            *keys,
            json.dumps(event.data),
            event.prev,
        )
        db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def seen(self, type: str, digest: str) -> bool:
        sql = "SELECT 1 FROM events INDEXED BY by_digest WHERE digest = ? AND type = ? LIMIT 1"
        return bool(self.rows(sql, digest, type))

    def find(
        self, *, type: str = "", actor: str = "", task: str = "", since: str = "", limit: int | None = None
    ) -> list[Event]:
        """The last `limit` matching events, oldest first. A `type` of `task` matches `task.done` too."""
        tests = {"type GLOB ?": type_pattern(type), "actor = ?": actor, "task = ?": task, "at >= ?": since}
        tests = {test: tidy(value) for test, value in tests.items() if value}
        rows = self.rows(
            "SELECT type, actor, at, data, seq, prev, clone FROM events "
            f"WHERE {' AND '.join(tests) or '1'} ORDER BY at DESC, seq DESC LIMIT ?",
            *tests.values(),
            -1 if limit is None else min(limit, 2**62),
        )
        return [Event(r[0], r[1], r[2], json.loads(r[3]), r[4], r[5], r[6]) for r in reversed(rows)]
