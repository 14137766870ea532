"""A folder of front-matter records, with an in-memory view that reads again only the files that changed."""

import json
import os
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from quorum.errors import DamagedFile, NotFound, QuorumError
from quorum.store import files, frontmatter
from quorum.store.schema import Schema
from quorum.store.store import Store
from quorum.text import digest, one_line, printable, slug, tidy

LONGEST_ID = 200  # other files are named after a record, with more added
SHORT = 10_000  # characters; the parse of a shorter record is cached


class Fields(Schema):
    """A record's front matter."""

    keeps_other_keys = True
    noun: ClassVar[str]
    closed: ClassVar[tuple[str, ...]]  # statuses after which nothing more happens by itself
    largest: ClassVar[int] = files.MB
    status: str
    created: str = ""

    @property
    def settled(self) -> bool:
        return self.status in self.closed


F = TypeVar("F", bound=Fields)


@dataclass(frozen=True)
class Record(Generic[F]):
    """One Markdown file in a `Folder`: its id, its validated front matter and its body."""

    id: str
    fields: F
    body: str

    @property
    def status(self) -> str:
        return self.fields.status

    @cached_property
    def title(self) -> str:
        return one_line(self.body.strip().partition("\n")[0].lstrip("# "), 80)

    def as_json(self) -> dict[str, Any]:
        return {"id": self.id, "title": self.title, **self.fields.model_dump(mode="json"), "text": self.body}


class Folder(Generic[F]):
    """The records of one kind, each a Markdown file in one folder.

    `get` and `update` always go to the disk. `open`, `status` and `damaged` use the in-memory view.
    """

    def __init__(self, store: Store, path: Path, schema: type[F]) -> None:
        self._store = store
        self.path = path
        self._schema = schema
        self._prefix = store.relative(path) + "/"
        self._view_file = store.cache / f"records-{digest(self._prefix, 12)}.json"
        self._lock = threading.RLock()
        self._known: dict[str, tuple[str, int]] = {}  # id: its status, and a hash of its file's signature
        self._open: dict[str, Record[F]] = {}
        self._damaged: dict[str, DamagedFile] = {}
        self._other_case: dict[str, str] = {}  # files saved as .MD
        self._stale: set[str] | None = None  # None: look at every file
        self._loaded = False
        self._unsaved = False
        self._open_sorted: list[Record[F]] | None = None  # the open records, oldest first

    def file(self, id: str) -> Path:
        if not id or "/" in id or "\0" in id or id.startswith(".") or len(os.fsencode(tidy(id))) > 250:
            raise NotFound(f"No {self._schema.noun} is called {id[:80]!r}.")
        return self.path / self._other_case.get(id, f"{id}.md")

    def find(self, id: str) -> Record[F] | None:
        path = self.file(id)
        if (text := self._store.read(path, self._schema.largest)) is None:
            return None
        parse: Any = _parse_cached if len(text) < SHORT else _parse
        record: Record[F] = parse(self._schema, path, id, text)
        return record

    def get(self, id: str) -> Record[F]:
        if record := self.find(id):
            return record
        known = self.ids()
        if record := self.find(id):
            return record
        raise NotFound.among(self._schema.noun, id, known)

    def new_id(self, text: str) -> str:
        """An id made from `text`: readable, and random enough that two clones never pick the same."""
        words = slug(self._store.secrets.withhold(text), 28) or self._schema.noun
        return f"{words}-{os.urandom(3).hex()}"

    def create(self, id: str, body: str, **fields: Any) -> Record[F]:
        given = {key: value for key, value in fields.items() if value not in (None, "", (), [])}
        text = frontmatter.compose(given | {"created": self._store.stamp()}, tidy(body))
        if len(text.encode()) > self._schema.largest:
            raise QuorumError(f"A {self._schema.noun} holds at most {files.format_size(self._schema.largest)}.")
        self._store.write(self.file(id), text)
        return self.get(id)

    def update(self, id: str, **fields: Any) -> Record[F]:
        self.get(id)  # a damaged file is never overwritten
        path = self.file(id)
        self._store.write(path, frontmatter.update(self._store.read(path) or "", fields, path))
        return self.get(id)

    def ids(self) -> list[str]:
        with self._lock:
            return sorted(self._view()._known)

    def status(self, id: str) -> str | None:
        """A record's status: None if there is no such record, and `damaged` if its file cannot be read."""
        with self._lock:
            known = self._view()._known.get(id)
            return known[0] if known else None

    def with_status(self, status: str) -> list[str]:
        """The ids of the records with this status, found without reading them."""
        with self._lock:
            return sorted(id for id, known in self._view()._known.items() if known[0] == status)

    def counts(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        with self._lock:
            for status, _ in self._view()._known.values():
                counts[status] = counts.get(status, 0) + 1
        return counts

    def open(self) -> list[Record[F]]:
        with self._lock:
            records = self._view()._open_sorted
            if records is None:
                records = sorted(self._open.values(), key=_oldest_first)
                self._open_sorted = records
            return list(records)

    def damaged(self) -> dict[str, DamagedFile]:
        with self._lock:
            return dict(self._view()._damaged)

    def all(self) -> list[Record[F]]:
        """Every record that can be read."""
        records = []
        for id in self.ids():
            with suppress(DamagedFile, NotFound):
                records.append(self.get(id))
        return sorted(records, key=_oldest_first)

    def mark_stale(self, names: Iterable[str] | None = None) -> None:
        """Note that these paths (relative to the org) may have changed; with None, that any may have."""
        with self._lock:
            if names is None:
                self._stale = None
            for name in names or ():
                if self._stale is not None and name.startswith(self._prefix):
                    self._stale.add(name.removeprefix(self._prefix))
                elif self._prefix.startswith(name + "/"):
                    self._stale = None

    def save_view(self) -> None:
        """Let the next process skip the closed records that have not changed."""
        with self._lock:
            if self._unsaved and len(self._known) > 50:
                not_closed = self._open.keys() | self._damaged.keys()
                closed = {id: known for id, known in self._known.items() if id not in not_closed}
                with suppress(QuorumError):
                    files.write(self._view_file, json.dumps(closed).encode())
            self._unsaved = False

    def _view(self) -> "Folder[F]":
        """Bring the in-memory view up to date, and return this folder."""
        if not self._loaded:
            self._loaded = True
            with suppress(ValueError, TypeError, AttributeError, DamagedFile):
                saved = json.loads(files.read(self._view_file) or b"{}")
                self._known = {
                    id: (sys.intern(status), signature_hash) for id, (status, signature_hash) in saved.items()
                }
        stale = self._stale
        self._stale = set()
        if stale is None:
            self._refresh_all()
        for name in stale or ():
            if name.lower().endswith(".md") and "/" not in name and not name.startswith("."):
                self._refresh(name[:-3], name, files.signature(self.path / name))
        return self

    def _refresh_all(self) -> None:
        gone = set(self._known)
        for name, signature in files.signatures(self.path):
            id = name[:-3]
            extension = name[-3:]
            if extension.lower() == ".md" and name[0] != "." and (extension == ".md" or not self._shadowed(name)):
                gone.discard(id)
                self._refresh(id, name, signature)
        for id in gone:
            self._refresh(id, f"{id}.md", None)

    def _shadowed(self, name: str) -> bool:
        """Where two files differ only in the case of their extension, the one in lower case is the record."""
        with suppress(OSError):
            return not (self.path / f"{name[:-3]}.md").samefile(self.path / name)
        return False

    def _refresh(self, id: str, name: str, signature: files.Signature | None) -> None:
        """Update the view of one record, unless its file is unchanged. A `signature` of None means no file."""
        if signature and not name.endswith(".md"):
            self._other_case[id] = name
        elif signature or self._other_case.get(id) == name:
            self._other_case.pop(id, None)
        if signature and id in self._known and self._known[id][1] == hash(signature):
            return
        self._unsaved = True
        self._open_sorted = None
        for table in (self._known, self._open, self._damaged):
            table.pop(id, None)
        try:
            if signature and (tidy(id) != id or len(os.fsencode(id)) > LONGEST_ID):
                problem = f"its name must be one line of UTF-8, of at most {LONGEST_ID} bytes. Rename it."
                raise DamagedFile(self.path / printable(name), problem)
            with self._store.outside_change():
                record = self.find(id)
        except NotFound:
            return
        except DamagedFile as error:
            self._damaged[id] = error
            self._known[id] = ("damaged", 0)
            return
        if record:
            self._known[id] = sys.intern(record.status), hash(signature)
            if not record.fields.settled:
                self._open[id] = record


def _parse(schema: type[F], path: Path, id: str, text: str) -> Record[F]:
    parsed, body = frontmatter.split(text, path)
    return Record(id, parsed.validate(schema), body.strip())


# A turn reads its task before every step, to see a person's edit, and mostly finds the same text.
_parse_cached = lru_cache(512)(_parse)


def _oldest_first(record: Record[F]) -> tuple[str, str]:
    return record.fields.created, record.id
