import json
import sys

import pytest

from tests.memory.editor import SMALL, chatter

FILE = "agents/cto/MEMORY.md"


@pytest.fixture
def memory(home):
    """Runs `quorum memory ...`, which must succeed, and returns what it printed."""
    home.configure(SMALL + 'summaries = "heuristic"\n[panels.design]\nmembers = ["ceo", "cto"]')

    def run(*arguments, input=None):
        result = home.cli("memory", *arguments, input=input)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


@pytest.fixture
def editor(tmp_path, monkeypatch):
    def use(body):
        script = tmp_path / "editor.py"
        script.write_text(f"import sys, pathlib\npath = pathlib.Path(sys.argv[1])\ntext = path.read_text()\n{body}\n")
        monkeypatch.delenv("VISUAL", raising=False)
        monkeypatch.setenv("EDITOR", f"{sys.executable} {script}")

    return use


def test_add_inspect_and_list(memory):
    memory("add", "cto", "Never quote a price.", "--pin")
    memory("add", "cto", "We sell to \x1b[31mclinics.")
    shown = memory("inspect", "cto")
    assert "## Pinned\n- 2" in shown
    assert "[operator] We sell to \\x1b[31mclinics." in shown
    assert "<!--" not in shown
    ceo, cto = memory("list", "--json")
    assert (ceo["notes"], cto["notes"], cto["pinned"], cto["threshold"]) == (0, 1, 1, 600)
    assert ceo["tokens"] < cto["tokens"]


def test_inspect_looks_back_to_a_date(home, memory):
    for text in ("Plan A.", "Plan B."):
        with home.open() as org:
            org.agent("cto").memory.add(text)
        home.clock.advance(days=2)
    assert memory("inspect", "cto", "--at", "2026-01-05").endswith("Plan A.\n")
    assert memory("inspect", "cto", "--at", "7 January 2026").endswith("Plan B.\n")


def test_edit_merges_with_a_note_that_arrives_while_the_editor_is_open(home, memory, editor):
    home.write(FILE, "- Delete me.\n- Keep me.\n")
    editor(
        f"import quorum\nwith quorum.Org.open({str(home.root)!r}) as org: org.agent('cto').memory.add('Arrived.')\n"
        "path.write_text(text.replace('Delete me.', 'Typed.'))"
    )
    assert "of 600 tokens" in memory("edit", "cto")
    assert [line.split()[-1] for line in memory("inspect", "cto").splitlines()] == ["Typed.", "me.", "Arrived."]
    assert memory("search", "cto", "delete", "--json") == []


def test_edit_opens_a_damaged_file_so_that_it_can_be_mended(home, memory, editor):
    home.write(FILE, "<<<<<<< HEAD\n- Ours.\n=======\n- Theirs.\n>>>>>>> other\n")
    editor("path.write_text('- Ours.\\n- Theirs.\\n')")
    memory("edit", "cto")
    assert memory("inspect", "cto") == "- Ours.\n- Theirs.\n"


@pytest.mark.parametrize(
    ("name", "text", "source"),
    [
        ("a.md", "# Log\n\n## 2 March 2025\n* The vault is in Basel.\n", "operator"),
        ("a.jsonl", '{"text": "The vault is in Basel.", "at": "2025-03-02T09:00Z", "source": "bank"}\n', "bank"),
    ],
)
def test_import_keeps_dates_and_sources_and_adds_nothing_twice(home, memory, name, text, source):
    path = str(home.write(name, text))
    assert memory("import", "cto", path).startswith("Imported 1 ")
    assert memory("import", "cto", path).startswith("Imported 0 ")
    assert memory("search", "cto", 'vault" OR (') == f"2025-03-02 [{source}] The vault is in Basel.\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [("{oops", "not JSON"), ('{"txt": "b"}', '"text"'), ('{"text": "b", "at": "01/02/2026"}', "date")],
)
def test_one_bad_line_refuses_a_whole_import(home, line, cause):
    result = home.cli("memory", "import", "cto", str(home.write("a.jsonl", f'{{"text": "a"}}\n{line}\n')))
    assert result.exit_code == 1
    assert "a.jsonl:2" in result.stderr
    assert cause in result.stderr
    assert not (home.root / FILE).exists()


def test_a_memory_past_the_limit_is_refused(home):
    with home.write(FILE, "- a\n").open("r+") as file:
        file.truncate(51 * 1024 * 1024)
    result = home.cli("memory", "inspect", "cto")
    assert (result.exit_code, "the limit is 50 MB" in result.stderr) == (1, True)


def test_compact_log_and_restore(home, memory):
    home.write(FILE, chatter(60))
    assert "heuristic summary" in memory("compact", "cto")
    assert "Nothing to compact" in memory("compact", "cto")
    memory("add", "cto", "A later note.")
    log = memory("log", "cto", "--json")
    assert [row["author"] for row in log] == ["operator", "cto", "operator"]
    memory("restore", "cto", log[-1]["id"])
    assert home.read(FILE).endswith(chatter(60))
    assert "A later note." in memory("search", "cto", "later")
    assert memory("search", "cto", "check 17").count("check 17 ") == 1


def test_reset_asks_first_and_clears_only_what_it_names(home, memory):
    home.write(FILE, f"## Pinned\n- Stay.\n\n## Notes\n{chatter(60)}")
    memory("compact", "cto")
    memory("add", "cto", "Blue won.", "--panel", "design")
    assert home.cli("memory", "reset", "cto", input="n\n").exit_code == 1
    assert "Blue won." in memory("inspect", "cto", "--panel", "design")
    assert "Git history still holds" in memory("reset", "cto", input="y\n")
    assert "Blue won." not in memory("inspect", "cto", "--panel", "design")
    assert "Routine" in memory("inspect", "cto")
    memory("reset", "cto", "--notes", "--yes")
    assert memory("inspect", "cto").split() == ["##", "Pinned", "-", "Stay.", "##", "Summary", "##", "Notes"]
    assert memory("search", "cto", "routine", "--json") == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["inspect", "ctoo"], "cto"),
        (["inspect", "cto", "--panel", "../x"], "panel"),
        (["inspect", "cto", "--at", "soon"], "not clearly a date"),
        (["inspect", "cto", "--at", "2001-01-01"], "History holds no"),
        (["add", "cto", " "], "text"),
        (["import", "cto", "nowhere.md"], "no such file"),
        (["restore", "cto", "nonsense"], "memory log cto"),
    ],
)
def test_a_mistake_is_named(home, arguments, cause):
    result = home.cli("memory", *arguments)
    assert result.exit_code == 1
    assert cause in result.stderr
