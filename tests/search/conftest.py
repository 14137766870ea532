import json
from datetime import datetime

import pytest

from quorum.search import Collection, Entry, Index


class Library:
    """An index over files with one entry a line: plain text, or a JSON object of Entry's fields."""

    def __init__(self, root):
        self.root = root
        self.cache = root / ".cache"
        self.index = Index(root, self.cache)
        self.reads = []
        self.notes = self.collection("notes")

    def collection(self, path, **options):
        return Collection(path, self.root / path, self.read, **options)

    def read(self, path):
        self.reads.append(path.name)
        entries = []
        for number, line in enumerate(path.read_text().splitlines(), 1):
            fields = json.loads(line) if line.startswith("{") else {"text": line}
            if "at" in fields:
                fields["at"] = datetime.fromisoformat(fields["at"])
            entries.append(Entry(**fields, line=number))
        return entries

    def write(self, *notes, to="notes/a.md"):
        path = self.root / to
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{note if isinstance(note, str) else json.dumps(note)}\n" for note in notes))
        return path

    def find(self, query, *collections, **options):
        return [hit.text for hit in self.index.search(query, collections or [self.notes], **options)]

    def reopen(self, embedder=None):
        self.index.close()
        self.index = Index(self.root, self.cache, embedder)


@pytest.fixture
def library(tmp_path):
    library = Library(tmp_path)
    yield library
    library.index.close()
