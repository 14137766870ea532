from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quorum.errors import DamagedFile, NotFound
from quorum.store import encoding, frontmatter
from quorum.store.records import Folder
from quorum.work.board import TaskFields
from tests.stores import open_store

PATH = Path("task.md")
SAVED = [("utf-8", ""), ("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff"), ("cp1252", "")]
THEIRS = [
    "# a comment, café\n",
    "\n",
    "owner: 'Zoë'   # ask first\n",
    "labels:\n  - a\n  # between\n  - b\n",
    "notes: |\n  status: not a key\n\n  more\n",
    "extra: {a: [1, 2],\n  b: no}\n",
    "colour: &c blue  # shared\nshade: *c\n",
]
OURS = ["", "reason: old\n", "Reason:\n", "reason: >\n  old\n  text\n", "reason:\n- a\n- b\n", '"reason": "a\n  b"\n']
texts = st.text(st.characters(exclude_categories=["Cs"])) | st.sampled_from(["no", "null", "a: b", "---", "# x", "007"])


def tasks(store):
    return Folder(store, store.workspace / "tasks", TaskFields)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.permutations(THEIRS), st.integers(0, 7), st.sampled_from(OURS), texts, st.data())
def test_an_update_changes_its_key_and_no_other_byte(theirs, at, ours, value, data):
    (codec, bom), newline = data.draw(st.sampled_from(SAVED)), data.draw(st.sampled_from(["\n", "\r\n"]))
    source = f"---\n{''.join(theirs[:at])}{ours}{''.join(theirs[at:])}---\nBody é\n\n---\nreason: body\n"
    saved = (bom + source.replace("\n", newline)).encode(codec)
    written = encoding.encode(frontmatter.update(encoding.decode(saved, PATH), {"reason": value}, PATH), saved, PATH)
    before, after = (frontmatter.split(encoding.decode(d, PATH), PATH) for d in (saved, written))
    lowered = [{key.lower(): item for key, item in parsed.data.items()} for parsed, _ in (before, after)]
    assert (lowered[1], after[1]) == (lowered[0] | {"reason": value}, before[1])
    if codec == "cp1252" and value.encode(codec, "ignore").decode(codec) != value:
        codec = "utf-8"  # the only way to hold the new text
    assert written.startswith(bom.encode(codec))
    assert all(part.replace("\n", newline).encode(codec, "replace") in written for part in theirs)


def test_a_comment_beside_a_changed_value_stays(home, store):
    path = home.write("workspace/tasks/a.md", "---\r\nStatus: To Do  # mine\r\ntags: [x]\r\n---\r\nDo it.\r\n")
    with store.change("cto"):
        tasks(store).update("a", status="done", agent="cto")
    assert (
        path.read_bytes()
        == b"---\r\nStatus: done  # mine\r\ntags: [x]\r\nagent: cto\r\nquorum_id: a\r\n---\r\nDo it.\r\n"
    )


def test_text_that_is_not_valid_unicode_is_stored(store):
    with store.change("cto"):
        assert tasks(store).create("a", "x\ud800", reason="y\ud800").fields.reason == "y\ufffd"


DAMAGE = {
    "misspelt key": ("---\nagent: cto\nstauts: todo\n---\n", 3, "did you mean 'status'?"),
    "bad value": ("\n---\nstatus: finished\n---\n", 3, "'todo', 'doing'"),
    "twice": ("---\nagent: a\nAgent: b\n---\n", 3, "appears twice"),
    "never closed": ("---\nagent: a\n", 1, "Add a line of ---"),
    "open bracket": ("---\nagent: a\nafter: [x\nstatus: todo\n---\n", 3, "not valid YAML"),
    "control character": ("---\nagent: é\nreason: \x07\n---\n", 3, "not valid YAML"),
    "conflict": ("Do\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> x\n", 2, "conflict markers"),
    "unclear date": ("---\nnot_before: 01/02/2026\n---\n", 2, "2026-03-02"),
    "deep": ("---\nx: " + "[" * 100_000 + "\n---\n", 2, "20 levels"),
    "aliases": (f"---\na: &a {'x' * 20_000}\nb: &b [*a, *a, *a, *a]\nc: [*b, *b, *b]\n---\n", 4, "256 KB"),
    "long front matter": ("---\n" + "#\n" * 140_000 + "---\n", 2, "256 KB"),
    "huge": ("x" * 1_100_000, None, "the limit is 1 MB"),
    "binary": ("Do\nit \0 now, or as soon as you can\n", 2, "binary"),
}


@pytest.mark.parametrize(("text", "line", "remedy"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_record_names_line_and_remedy_and_is_never_overwritten(home, store, text, line, remedy):
    path = home.write("workspace/tasks/bad.md", text)
    home.write("workspace/tasks/good.md", "Do it.")
    folder = tasks(store)
    with pytest.raises(DamagedFile) as error, store.change("cto"):
        folder.update("bad", status="done")
    assert (error.value.path, error.value.line, remedy in error.value.problem) == (path, line, True), error.value
    assert path.read_text() == text
    assert ([task.id for task in folder.open()], list(folder.damaged())) == (["good"], ["bad"])


def test_half_a_conflict_marker_is_only_text():
    text = "<<<<<<< x\n" + "=======\n" * 100_000
    assert frontmatter.split(text, PATH)[1] == text


@pytest.mark.parametrize("id", ["../../quorum", "", ".hidden", "a\0", "x" * 300])
def test_an_id_is_never_a_path(store, id):
    with pytest.raises(NotFound):
        tasks(store).get(id)


def test_a_record_survives_a_change_of_letter_case_in_its_suffix(home, store):
    path, folder = home.write("workspace/tasks/a.MD", "Do it."), tasks(store)
    assert folder.get("a").body == "Do it."
    path.rename(path.with_suffix(".md"))
    folder.mark_stale()
    assert folder.get("a").body == "Do it."


def test_of_two_files_that_differ_in_the_case_of_their_suffix_the_lower_is_the_record(home, store):
    for n in range(20):
        for suffix in ("md", "MD") if n % 2 else ("MD", "md"):
            home.write(f"workspace/tasks/{n}.{suffix}", suffix)
    assert [task.body for task in tasks(store).open()] == ["md"] * 20


@pytest.mark.parametrize("cached", [None, "junk", "[1]", '{"1": 5}', '{"1": [2, 3]}', '{"x": ["done", 1]}'])
def test_a_stale_or_corrupt_view_gives_way_to_the_files(home, store, cached):
    for n in range(60):
        home.write(f"workspace/tasks/{n}.md", "---\nstatus: done\n---\n")
    folder = tasks(store)
    assert folder.counts() == {"done": 60}
    folder.save_view()
    (view,) = store.cache.glob("records-*")
    view.write_text(cached or view.read_text())
    home.write("workspace/tasks/7.md", "---\nstatus: todo\n---\n")
    (home.root / "workspace/tasks/8.md").unlink()
    assert tasks(open_store(home.root)).counts() == {"done": 58, "todo": 1}


def test_front_matter_counts_with_a_no_break_space_after_its_dashes(home, store):
    home.write("workspace/tasks/a.md", "---\xa0\nbudget_usd: 2\n---\xa0\nDo it.\n")
    task = tasks(store).get("a")
    assert (task.fields.budget_usd, task.body) == (2, "Do it.")
