import os

import pytest

from quorum.testing import calls, says
from tests.orgs import obliging

SECRET = "the ceo's own business"


def outcomes(home, *steps):
    home.task()
    last = home.run(obliging(*steps, says("Done."))).requests[-1]
    return [result for message in last.messages for result in message.results]


@pytest.fixture
def guarded(home, tmp_path):
    for name in ("agents/ceo/MEMORY.md", "workspace/requests/ask.txt", "workspace/projects/app/.git/config"):
        home.write(name, SECRET)
    (tmp_path / "outside.txt").write_text(SECRET)
    home.write("workspace/docs/decisions/one.md", "Decided.")
    docs = home.root / "workspace/docs"
    (docs / "memory.md").symlink_to("../../agents/ceo/MEMORY.md")
    (docs / "up").symlink_to("../..")
    (docs / "out.txt").symlink_to(tmp_path / "outside.txt")
    (docs / "new.md").symlink_to("../tasks/planted.md")
    return home


FORBIDDEN = [
    "agents/ceo/MEMORY.md",
    "agents/cto/../ceo/MEMORY.md",
    "quorum.toml",
    "workspace/docs/../../quorum.toml",
    "workspace/requests/ask.txt",
    "workspace/audit",
    ".git/config",
    ".quorum/clone",
    "workspace/projects/app/.git/config",
    "workspace/projects/app/.GIT/config",
    "../outside.txt",
    "{root}/quorum.toml",
    "{root}/../outside.txt",
    "workspace/docs/memory.md",
    "workspace/docs/up/quorum.toml",
    "workspace/docs/out.txt",
    "workspace/docs-private/a.md",
]


def test_no_tool_reaches_outside_the_access_rule(guarded):
    guarded.configure("[work]\nreview = false\nmax_steps = 100")
    paths = [path.format(root=guarded.root) for path in FORBIDDEN]
    tools = {"read_file": {}, "list_files": {}, "write_file": {"content": "x"}, "edit_file": {"old": "e", "new": "x"}}
    results = outcomes(guarded, *(calls(tool, path=path, **more) for path in paths for tool, more in tools.items()))
    assert len(results) == len(paths) * len(tools)
    assert [result.text for result in results if not result.text.startswith("You may not")] == []
    assert guarded.read("agents/ceo/MEMORY.md") == SECRET


@pytest.mark.parametrize(
    "path",
    [
        "agents/cto/MEMORY.md",
        "agents/cto/agent.yaml",
        "agents/cto/grants.yaml",
        "workspace/docs/decisions/two.md",
        "workspace/docs/Decisions/two.md",
        "workspace/docs/.gitattributes",
        "workspace/docs/new.md",
        "workspace/tasks/new.md",
        "workspace/meetings/new.md",
        "skills/new/SKILL.md",
        "workspace/docs",
    ],
)
def test_what_may_be_read_may_not_all_be_written(guarded, path):
    (result,) = outcomes(guarded, calls("write_file", path=path, content="planted"))
    assert result.text.startswith("You may not write")


def test_an_agent_reads_its_own_folder_and_the_shared_ones(guarded):
    own, decision, top = outcomes(
        guarded,
        calls("read_file", path="agents/cto/agent.yaml"),
        calls("read_file", path="./workspace/docs/decisions/one.md"),
        calls("list_files", path="."),
    )
    assert "Chief engineer" in own.text
    assert decision.text == "Decided."
    assert "agents/cto/" in top.text
    assert "ceo" not in top.text


def test_search_does_not_follow_links_out_of_the_docs(guarded):
    guarded.write("workspace/docs/plan.md", "Our business is bread.")
    (result,) = outcomes(guarded, calls("search_docs", query="business"))
    assert result.text == "- workspace/docs/plan.md:1: Our business is bread."


@pytest.mark.parametrize(
    "path", ["workspace/docs/a\0b", "workspace/docs/a\nb", "workspace/docs/" + "x" * 300, "workspace/docs/" + "a/" * 50]
)
def test_an_unusable_path_is_refused(home, path):
    (result,) = outcomes(home, calls("write_file", path=path, content="x"))
    assert "not a usable path" in result.text


def test_odd_files_give_errors_and_do_not_stop_the_org(home):
    home.write("workspace/docs/logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01")
    home.write("workspace/docs/folder/a.md", "A")
    os.mkfifo(home.root / "workspace/docs/pipe")
    binary, pipe, folder, inside = outcomes(
        home,
        calls("read_file", path="workspace/docs/logo.png"),
        calls("read_file", path="workspace/docs/pipe"),
        calls("write_file", path="workspace/docs/folder", content="x"),
        calls("write_file", path="workspace/docs/folder/a.md/b.md", content="x"),
    )
    assert "not text" in binary.text or "not valid" in binary.text
    assert "not a regular file" in pipe.text
    assert "is a folder" in folder.text
    assert "is a file" in inside.text


def test_an_edit_keeps_the_files_encoding_and_line_endings(home):
    path = home.write("workspace/docs/menu.md", "Café\r\nprice: 3\r\n".encode("cp1252"))
    outcomes(home, calls("edit_file", path="workspace/docs/menu.md", old="Café\nprice: 3", new="Café\nprice: 4"))
    assert path.read_bytes() == "Café\r\nprice: 4\r\n".encode("cp1252")


def test_a_persons_document_is_not_overwritten_unread(home):
    home.write("workspace/docs/plan.md", "Mine.")
    write = {"path": "workspace/docs/plan.md", "content": "Mine. And the agent's."}
    blind, _, informed = outcomes(
        home, calls("write_file", **write), calls("read_file", path=write["path"]), calls("write_file", **write)
    )
    assert "Read it first" in blind.text
    assert not informed.failed


def test_an_edit_made_while_the_model_thinks_is_not_overwritten(home):
    def edit_meanwhile(_):
        home.write("workspace/docs/plan.md", "Draft, corrected by hand.")
        return calls("write_file", path="workspace/docs/plan.md", content="Second draft.")

    _, second = outcomes(home, calls("write_file", path="workspace/docs/plan.md", content="Draft."), edit_meanwhile)
    assert "has changed since you last saw it" in second.text
    assert home.read("workspace/docs/plan.md") == "Draft, corrected by hand."


def test_an_agents_own_document_can_be_replaced_by_a_later_task(home):
    for content in ("One.", "Two."):
        outcomes(home, calls("write_file", path="workspace/docs/plan.md", content=content))
    assert home.read("workspace/docs/plan.md") == "Two."
    assert home.git("log", "--format=%an", "--", "workspace/docs/plan.md").split() == ["cto", "cto"]
