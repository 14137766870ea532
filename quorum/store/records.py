"""A folder of front-matter records, with an in-memory view that reads again only the files that changed."""

import json
import os
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import Field

from quorum.errors import BeingSaved, DamagedFile, NotFound, QuorumError
from quorum.store import conflict_copies, encoding, files, frontmatter
from quorum.store.record_ids import ID_KEY, Marks, RecordIds, may_be_renamed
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


class RenamableFields(Fields):
    """The front matter of a record that stays the same one when its file is renamed."""

    quorum_id: str = Field("", exclude=True)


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
        self._file_names: dict[str, str] = {}  # by id, for files that were renamed or saved as .MD
        self._ids_by_stem: dict[str, str] = {}  # of those files
        self._being_saved: dict[str, BeingSaved] = {}
        self._copies: dict[str, str] = {}  # the id of each file that was copied, and its original's
        self._renamable = issubclass(schema, RenamableFields)
        self._record_ids = RecordIds(schema.noun, lambda: store.events, self._marks_of)
        self._listed: files.Signature | None = None  # the folder, when it was last searched for renamed files
        self._stale: set[str] | None = None  # None: look at every file
        self._loaded = False
        self._unsaved = False
        self._open_sorted: list[Record[F]] | None = None  # the open records, oldest first

    def file(self, id: str) -> Path:
        if not id or "/" in id or "\0" in id or id.startswith(".") or len(os.fsencode(tidy(id))) > 250:
            raise NotFound(f"No {self._schema.noun} is called {id[:80]!r}.")
        return self.path / self._file_name(id)

    def logged_file(self, id: str) -> Path:
        """Where the record was when the log last heard of it."""
        return self.path / f"{self._record_ids.last_renamed_to(id) or id}.md"

    def find(self, id: str) -> Record[F] | None:
        """The record with this id, or whose file now has this name."""
        path = self.file(id)
        if self._renamable and not (os.path.exists(path) or self._store.is_pending(path)):
            self._look_for_renamed()
        record = self._read(self.file(id), self._id_of(id))
        if record and self._may_be_another(record):
            self.mark_stale([self._store.relative(self.file(id))])
            self._look_for_renamed()
            record = self._read(self.file(id), self._id_of(id))
        return record

    def id_of(self, name: str) -> str:
        """The id of the record that a person means by `name`, which may be its file's new name."""
        with self._lock:
            return self._view()._id_of(name)

    def parse(self, id: str, data: bytes) -> Record[F]:
        return _parse(self._schema, self.file(id), id, encoding.decode(data, self.file(id)))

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
        given["created"] = self._store.stamp()
        if self._renamable:
            given[ID_KEY] = id
        text = frontmatter.compose(given, tidy(body))
        if len(text.encode()) > self._schema.largest:
            raise QuorumError(f"A {self._schema.noun} holds at most {files.format_size(self._schema.largest)}.")
        self._store.write(self.file(id), text)
        return self.get(id)

    def update(self, id: str, **fields: Any) -> Record[F]:
        record = self.get(id)  # a damaged file is never overwritten
        if self._renamable and getattr(record.fields, ID_KEY) != record.id:
            fields[ID_KEY] = record.id
        path = self.file(id)
        self._store.write(path, frontmatter.update(self._store.read(path) or "", fields, path))
        return self.get(id)

    def ids(self) -> list[str]:
        with self._lock:
            return sorted(self._view()._known)

    def status(self, id: str) -> str | None:
        """A record's status: None if there is no such record, and `damaged` if its file cannot be read."""
        with self._lock:
            known = self._view()._known.get(self._id_of(id))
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

    def wait_for_save(self, id: str) -> None:
        """Raise `BeingSaved` if the view's version of the record is about to be out of date."""
        with self._lock:
            if error := self._view()._being_saved.get(self._id_of(id)):
                raise error

    def renamed(self) -> dict[str, str]:
        """The file's name for each record that is no longer named after its id."""
        with self._lock:
            return {id: name for id, name in self._view()._file_names.items() if name[:-3] != id}

    def open_copies(self) -> dict[str, str]:
        """The original's id for each open record that a person made by copying a file."""
        with self._lock:
            return {id: original for id, original in self._view()._copies.items() if id in self._open}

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
                read_again = {*self._open, *self._damaged, *self._file_names, *self._copies}
                closed = {id: known for id, known in self._known.items() if id not in read_again}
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
        found = ((name, files.signature(self.path / name)) for name in stale or () if _is_a_record(name))
        # Files that are gone come last: by then, one that was renamed is known under its new name.
        for name, signature in sorted(found, key=lambda file: file[1] is None):
            self._refresh(name, signature)
        return self

    def _file_name(self, id: str) -> str:
        return self._file_names.get(self._id_of(id)) or f"{id}.md"

    def _id_of(self, name: str) -> str:
        return name if name in self._file_names else self._ids_by_stem.get(name, name)

    def _read(self, path: Path, id: str) -> Record[F] | None:
        if (text := self._store.read(path, self._schema.largest)) is None:
            return None
        parse: Any = _parse_cached if len(text) < SHORT else _parse
        record: Record[F] = parse(self._schema, path, id, text)
        return record

    def _may_be_another(self, record: Record[F]) -> bool:
        """Whether the view has yet to find out if the file was renamed or copied."""
        own_id = getattr(record.fields, ID_KEY, record.id)
        if own_id:
            return own_id != record.id and record.id not in self._copies
        return record.id not in self._known and may_be_renamed(_marks(record))

    def _look_for_renamed(self) -> None:
        """Read the files that the view does not know, without waiting for a watcher to report them."""
        with self._lock:
            self._view()
            listed = files.signature(self.path)
            if listed != self._listed:
                self._listed = listed
                names = (entry.name for entry in files.entries(self.path))
                unknown = (name for name in names if self._id_of(name[:-3]) not in self._known)
                self.mark_stale(self._prefix + name for name in unknown)
                self._view()

    def _refresh_all(self) -> None:
        present = set()
        for name, signature in files.signatures(self.path):
            if _is_a_record(name) and (name.endswith(".md") or not self._shadowed(name)):
                present.add(name)
                self._refresh(name, signature)
        for name in {self._file_names.get(id) or f"{id}.md" for id in self._known} - present:
            self._refresh(name, None)

    def _shadowed(self, name: str) -> bool:
        """Where two files differ only in the case of their extension, the one in lower case is the record."""
        with suppress(OSError):
            return not (self.path / f"{name[:-3]}.md").samefile(self.path / name)
        return False

    def _refresh(self, name: str, signature: files.Signature | None) -> None:
        """Update the view of one file, unless it is unchanged. A `signature` of None means no file."""
        stem = name[:-3]
        id = self._ids_by_stem.get(stem, stem)
        is_its_file = self._file_names.get(id, f"{id}.md") == name
        if is_its_file and signature and id in self._known and self._known[id][1] == hash(signature):
            self._being_saved.pop(id, None)
            return
        if not (signature or is_its_file):
            return
        try:
            if signature and (tidy(stem) != stem or len(os.fsencode(stem)) > LONGEST_ID):
                problem = f"its name must be one line of UTF-8, of at most {LONGEST_ID} bytes. Rename it."
                raise DamagedFile(self.path / printable(name), problem)
            with self._store.outside_change():
                record = self._read(self.path / name, stem)
                record, original = self._identified(record) if record and self._renamable else (record, "")
        except DamagedFile as error:
            # Until a save is finished, the view keeps what it had.
            if isinstance(error, BeingSaved) and not error.lasting and id in self._known:
                self._being_saved[id] = error
            elif is_its_file or not self.file(id).exists():
                self._forget(id)
                self._place(id, name)
                self._damaged[id] = error
                self._known[id] = ("damaged", 0)
            return
        if is_its_file:
            self._forget(id)
        if record:
            self._take(record, name, signature, original)

    def _identified(self, record: Record[F]) -> tuple[Record[F], str]:
        """The record under its true id, and the id of its original if its file is a copy."""
        marks = _marks(record)
        stem = record.id
        claimed = self._record_ids.claimed_by(marks)
        if claimed != stem and self._could_be_an_id(claimed):
            if self._record_ids.holds(marks, claimed, self._file_names.get(claimed, "")[:-3]):
                return replace(record, id=claimed), ""
        else:
            claimed = ""
        holder = self._file_names.get(stem, "")[:-3]
        renamed = self._marks_of(holder) if holder not in ("", stem) else None
        if renamed and self._record_ids.holds(renamed, stem, holder):  # the name came free, but the id did not
            return replace(record, id=f"{stem}-{digest(renamed.created + renamed.started, 6)}"), claimed
        return record, claimed

    def _take(self, record: Record[F], name: str, signature: files.Signature | None, original: str) -> None:
        id = record.id
        earlier = self._file_names.get(id, f"{id}.md")
        self._forget(id)
        self._place(id, name)
        self._known[id] = sys.intern(record.status), hash(signature)
        if not record.fields.settled:
            self._open[id] = record
        if original:
            self._copies[id] = original
        if earlier[:-3] != name[:-3]:
            if displaced := files.signature(self.path / earlier):
                self._refresh(earlier, displaced)
            else:
                self._store.saves.accept(self.path / earlier)

    def _place(self, id: str, name: str) -> None:
        if name != f"{id}.md":
            self._file_names[id] = name
            self._ids_by_stem[name[:-3]] = id

    def _forget(self, id: str) -> None:
        self._unsaved = True
        self._open_sorted = None
        self._ids_by_stem.pop(self._file_names.pop(id, "")[:-3], None)
        for table in (self._known, self._open, self._damaged, self._copies, self._being_saved):
            table.pop(id, None)

    def _could_be_an_id(self, id: str) -> bool:
        return _is_a_record(f"{id}.md") and tidy(id) == id and len(os.fsencode(id)) <= LONGEST_ID

    def _marks_of(self, stem: str) -> Marks | None:
        path = self.path / f"{stem}.md"
        if not (self._could_be_an_id(stem) and path.exists()):
            return None
        try:
            record = self._read(path, stem)
        except DamagedFile:
            return Marks(stem, stem, "", "", "", settled=False)  # it is taken to be what its name says
        return _marks(record) if record else None


def _is_a_record(name: str) -> bool:
    visible = "/" not in name and not name.startswith(".")
    return visible and name[-3:].lower() == ".md" and not conflict_copies.original_of(name)


def _marks(record: Record[Any]) -> Marks:
    fields = record.fields
    started = getattr(fields, "started", "")
    return Marks(record.id, fields.quorum_id, fields.created, started, record.title, fields.settled)


def _parse(schema: type[F], path: Path, id: str, text: str) -> Record[F]:
    parsed, body = frontmatter.split(text, path)
    return Record(id, parsed.validate(schema), body.strip())


# A turn reads its task before every step, to see a person's edit, and mostly finds the same text.
_parse_cached = lru_cache(512)(_parse)


def _oldest_first(record: Record[F]) -> tuple[str, str]:
    return record.fields.created, record.id
