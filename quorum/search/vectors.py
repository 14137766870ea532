"""Stored embeddings, keyed by the digest of their text so that they follow a note from file to file."""

import struct
from collections.abc import Sequence
from importlib import import_module
from sqlite3 import Connection
from typing import Any

from quorum.search.tables import FILE_SPAN, File
from quorum.search.view import VisibleIndex
from quorum.store.cache import transaction


def missing(db: Connection, model: str, file: File) -> list[tuple[str, str]]:
    """The digest and text of each of the file's entries that has no vector."""
    sql = (
        "SELECT DISTINCT digest, text FROM entries WHERE number >= ? AND number < ?"
        " AND NOT EXISTS (SELECT 1 FROM vectors WHERE vectors.digest = entries.digest AND model = ?)"
    )
    return [(key, text) for key, text in db.execute(sql, (file.start, file.start + FILE_SPAN, model))]


def save(db: Connection, model: str, vectors: dict[str, Sequence[float]]) -> None:
    rows = [(key, model, struct.pack(f"<{len(vector)}e", *vector)) for key, vector in vectors.items()]
    with transaction(db):
        db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)


def mark_if_complete(db: Connection, model: str, file: File) -> None:
    with transaction(db):
        if not missing(db, model, file):
            db.execute("UPDATE files SET embedded_by = ? WHERE start = ?", (model, file.start))


def prune(db: Connection) -> None:
    with transaction(db):
        db.execute("DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM entries)")


class Similarity:
    """How close in meaning each entry is to one query: 1 for the closest, 0 for an average one."""

    def __init__(self, numbers: Any, cosines: Any) -> None:
        self._numbers = numbers
        floor = float(cosines.mean()) if len(cosines) > 10 else 0.0
        self._values = (cosines - floor).clip(0) / max(float(cosines.max()) - floor, 0.1)

    def nearest(self, limit: int) -> list[int]:
        pivot = min(limit, len(self._values) - 1)
        best = (-self._values).argpartition(pivot)[:limit]
        return [int(self._numbers[position]) for position in best if self._values[position] > 0]

    def of(self, number: int, default: float) -> float:
        position = self._numbers.searchsorted(number)
        known = position < len(self._numbers) and self._numbers[position] == number
        return float(self._values[position]) if known else default


class Matrices:
    """Each file's vectors, kept in memory until the file changes."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._cached: dict[int, tuple[File, Any, Any]] = {}

    def likeness(self, view: VisibleIndex, vector: Sequence[float]) -> Similarity | None:
        numpy = import_module("numpy")
        parts = [self._matrix(view.db, file, len(vector)) for file in view.files.values()]
        if not any(vector) or not any(len(numbers) for numbers, _ in parts):
            return None
        query_vector = numpy.array(vector, "float32")
        cosines = numpy.concatenate([numpy.einsum("ij,j->i", matrix, query_vector) for _, matrix in parts])
        return Similarity(numpy.concatenate([numbers for numbers, _ in parts]), cosines)

    def _matrix(self, db: Connection, file: File, width: int) -> tuple[Any, Any]:
        if file.start not in self._cached or self._cached[file.start][0] != file:
            numpy = import_module("numpy")
            sql = (
                "SELECT number, vector FROM entries CROSS JOIN vectors USING (digest)"
                " WHERE number >= ? AND number < ? AND model = ? AND length(vector) = ? ORDER BY number"
            )
            rows = db.execute(sql, (file.start, file.start + FILE_SPAN, self._model, 2 * width)).fetchall()
            matrix = numpy.frombuffer(b"".join(row[1] for row in rows), "<f2").reshape(len(rows), width)
            numbers = numpy.array([row[0] for row in rows], "int64")
            self._cached[file.start] = (file, numbers, matrix.astype("float32"))
        return self._cached[file.start][1:]
