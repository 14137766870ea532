"""The baseline: a bare SQLite FTS5 table, with Porter stemming and BM25."""

import re
import sqlite3
from collections.abc import Collection, Iterable
from pathlib import Path

from benchmarks.kit.conversations import Note


class Bm25:
    """A keyword index of notes, with none of Quorum's ranking."""

    def __init__(self, notes: Iterable[Note], path: Path | str = ":memory:") -> None:
        self._db = sqlite3.connect(path)
        with self._db:
            self._db.execute("CREATE VIRTUAL TABLE notes USING fts5 (text, tokenize = porter)")
            texts = enumerate(f"{note.at:%d %B %Y} {note.source}: {note.text}" for note in notes)
            self._db.executemany("INSERT INTO notes (rowid, text) VALUES (?, ?)", texts)

    def search(self, query: str, limit: int, leaving_out: Collection[str] = ()) -> list[int]:
        """The positions of the best notes that have any of the query's words."""
        distinct = dict.fromkeys(re.findall(r"\w+", query.lower()))
        words = [f'"{word}"' for word in distinct if word not in leaving_out]
        sql = "SELECT rowid FROM notes WHERE notes MATCH ? ORDER BY bm25(notes) LIMIT ?"
        return [position for (position,) in self._db.execute(sql, (" OR ".join(words) or '""', limit))]

    def close(self) -> None:
        self._db.close()
