import os

import pytest

from quorum.store import files
from quorum.store.git import tip_cache
from quorum.store.git.hand_edits import EditedFiles
from tests.store.disk import save
from tests.stores import open_store

DOC, OTHER = "workspace/docs/a.md", "workspace/docs/b.md"
KEY = "sk-ant-" + "madeup" * 5


@pytest.fixture
def cache(home, monkeypatch):
    """An org that was swept and closed. No file counts as too fresh to be known by its signature."""
    monkeypatch.setattr(tip_cache, "WORTH_SAVING", 0)
    monkeypatch.setattr(files.time, "time_ns", lambda: 0)
    home.write(DOC, "price: 1\n")
    home.write(OTHER, "b\n")
    home.write("workspace/docs/held.md", KEY)
    swept(home)
    swept(home)
    return home.root / ".quorum/cache/holdings"


def swept(home):
    store = open_store(home.root)
    store.history.mark_stale()
    store.close()
    return store.history


def test_a_sweep_reads_only_what_history_does_not_hold(home, cache, monkeypatch):
    read, real = set(), EditedFiles._read
    monkeypatch.setattr(EditedFiles, "_read", lambda self, name: (read.add(name), real(self, name))[1])
    assert list(swept(home).left_out) == ["workspace/docs/held.md"] == list(read)


@pytest.mark.parametrize("state", ["sound", "corrupt", "of another shape", "stale"])
def test_whatever_the_cache_holds_no_edit_is_missed(home, cache, state):
    earlier, times = cache.read_bytes(), (home.root / DOC).stat()
    store = open_store(home.root)
    save(store, "workspace/docs/c.md", "c\n")
    store.close()
    cache.write_bytes(
        {"corrupt": b"\0{", "of another shape": b"[1, [[2]]]", "stale": earlier}.get(state, cache.read_bytes())
    )
    os.utime(home.write(DOC, "price: 2\n"), ns=(times.st_atime_ns, times.st_mtime_ns))
    (home.root / OTHER).unlink()
    swept(home)
    assert home.git("show", "--format=%an", "--name-status", "--", "workspace/docs").split() == [
        *("operator", "M", DOC, "D", OTHER)
    ]
