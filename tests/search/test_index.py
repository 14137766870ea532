import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from quorum.errors import DamagedFile
from quorum.search import Hit, files


def test_a_hit_carries_its_entry_and_path(library):
    fields = {"text": "We sell to clinics", "source": "operator", "thread": "t", "kind": "fact", "id": "n1"}
    library.write("Other", {**fields, "at": "2026-03-02T09:00:00+00:00"})
    [hit] = library.index.search("clinic", [library.notes])
    at = datetime(2026, 3, 2, 9, tzinfo=UTC)
    assert hit == Hit(**fields, at=at, line=2, path="notes/a.md", score=hit.score)


def test_another_shelf_affects_neither_hits_nor_scores(library):
    library.write({"text": "merger talks", "thread": "t"}, "lunch talks")
    before = library.index.search("merger talks", [library.notes])
    library.write({"text": "secret price", "thread": "t"}, *(f"merger {n}" for n in range(300)), to="cto/a.md")
    library.index.refresh([library.collection("cto")])
    assert library.index.search("merger talks", [library.notes]) == before
    assert library.index.search("merger", []) == []


def test_a_shelf_can_be_one_file_and_need_not_exist(library):
    library.write("otter one", to="MEMORY.md")
    assert library.find("otter", library.collection("MEMORY.md"), library.notes) == ["otter one"]


def test_the_index_follows_any_run_of_edits(library):
    chance, model = random.Random(1), {}
    animals = ["otter", "heron", "lynx"]
    for step in range(120):
        name = f"notes/{chance.randrange(4)}.md"
        notes = model.setdefault(name, [])
        if notes and chance.random() < 0.3:
            notes.pop(chance.randrange(len(notes)))
        else:
            notes.insert(chance.randint(0, len(notes)), f"{chance.choice(animals)} {step}")
        path = library.write(*notes, to=name)
        if chance.random() < 0.1:
            path.unlink()
            del model[name]
        if chance.random() < 0.1:
            library.reopen()
        animal = chance.choice(animals)
        expected = [note for notes in model.values() for note in notes if animal in note]
        assert sorted(library.find(animal, limit=200)) == sorted(expected)


def test_an_edit_within_one_tick_of_the_file_clock_is_seen(library, monkeypatch):
    monkeypatch.setattr(files, "stamp", lambda status: "same")
    monkeypatch.setattr(files, "is_settled", lambda status: False)
    library.write("otter")
    assert library.find("otter") == ["otter"]
    library.write("heron")
    assert library.find("otter heron") == ["heron"]


def test_an_unchanged_file_is_read_once(library):
    library.write("otter")
    library.find("otter")
    library.reopen()
    assert library.find("otter") == ["otter"]
    assert library.reads == ["a.md"]


def test_links_hidden_files_and_huge_files_are_left_out(library):
    secret = library.write("otter secret", to="private/inner/s.md")
    for name in ("a.md", "deep/b.md", ".hidden.md", ".git/c.md", "d.txt"):
        library.write(f"otter {name}", to=f"notes/{name}")
    os.truncate(library.write("otter huge", to="notes/huge.md"), files.LARGEST + 1)
    os.mkfifo(library.root / "notes/pipe.md")
    (library.root / "notes/link.md").symlink_to(secret)
    (library.root / "notes/folder").symlink_to(library.root / "private")
    assert library.find("otter") == ["otter a.md"]
    deep = library.find("otter", library.collection("notes", recursive=True))
    assert sorted(deep) == ["otter a.md", "otter deep/b.md"]
    for path in ("notes/link.md", "notes/folder", "notes/folder/inner"):
        assert library.find("otter", library.collection(path, recursive=True)) == []


@pytest.mark.parametrize("error", [DamagedFile("a.md", "broken"), PermissionError()])
def test_an_unreadable_file_is_left_out_until_it_can_be_read(library, error):
    def read(path):
        if path.name == "a.md":
            raise error
        return library.read(path)

    library.write("otter old")
    library.write("otter other", to="notes/b.md")
    library.find("otter")
    library.write("otter new")
    assert library.find("otter", replace(library.notes, read=read)) == ["otter other"]
    assert sorted(library.find("otter")) == ["otter new", "otter other"]


@pytest.mark.parametrize("kept", [0, 100, 8192])
def test_a_corrupt_cache_is_rebuilt(library, kept):
    library.write("otter")
    library.find("otter")
    library.reopen()
    database = library.cache / "search.sqlite"
    content = database.read_bytes()
    database.write_bytes(content[:kept].ljust(len(content), b"x"))
    assert library.find("otter") == ["otter"]


def test_the_cache_can_be_deleted_while_open(library):
    library.write("otter")
    library.find("otter")
    shutil.rmtree(library.cache)
    assert library.find("otter") == ["otter"]


def test_threads_share_an_index(library):
    def work(number):
        library.write(f"otter {number}", to=f"notes/{number}.md")
        return library.find(str(number))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(20))) == [[f"otter {number}"] for number in range(20)]


WRITER = """
import sys
from pathlib import Path
from quorum.search import Index, Collection, passages
root, name = Path(sys.argv[1]), sys.argv[2]
index = Index(root, root / ".cache")
shelf = Collection("notes", root / "notes", lambda path: passages(path.read_text()))
for number in range(15):
    (root / "notes" / f"{name}{number}.md").write_text(f"otter {name}{number}")
    assert len(index.search(f"{name}{number}", [shelf])) == 1
"""


def test_processes_share_an_index(library):
    (library.root / "notes").mkdir()
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, library.root, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(library.find("otter", limit=100)) == 45
