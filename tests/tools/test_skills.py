import json
import subprocess

import pytest

from quorum import Org
from quorum.testing import calls, prompt_of
from tests.orgs import obliging
from tests.tools.test_shell import sandboxed, shell


def skill(name, description="Count things.", body="Count slowly."):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


def test_the_prompt_has_the_index_and_the_tool_brings_the_rest(home):
    home.write("skills/count/SKILL.md", skill("count"))
    home.write("skills/count/references/primes.md", "2, 3, 5")
    home.task()
    steps = calls("load_skill", name="Count"), calls("read_file", path="skills/count/references/primes.md")
    first, _, last = home.run(obliging(*steps)).requests
    assert "- count: Count things." in first.system[1]
    assert "Count slowly." not in prompt_of(first)
    assert all(text in prompt_of(last) for text in ("Count slowly.", "references/primes.md", "2, 3, 5"))


def test_the_event_names_the_version_which_changes_with_any_file(home):
    home.write("skills/count/SKILL.md", skill("count"))
    for script in ("echo 1", "echo 2"):
        home.write("skills/count/scripts/run.sh", script)
        home.task()
        home.run(obliging(calls("load_skill", name="count")))
    before, after = (event["data"]["version"] for event in home.events("skill.loaded"))
    assert before != after == json.loads(home.cli("skill", "list", "--json").stdout)[0]["version"]


def test_an_agent_has_only_the_skills_granted_to_it(home):
    for name in ("count", "sing"):
        home.write(f"skills/{name}/SKILL.md", skill(name, f"How to {name}.", f"Body of {name}."))
    home.write("agents/cto/agent.yaml", "role: Engineer\nskills: [count]")
    home.task()
    steps = calls("load_skill", name="sing"), calls("read_file", path="skills/sing/SKILL.md")
    seen = prompt_of(home.run(obliging(*steps)).requests[-1])
    assert "How to count." in seen
    assert "How to sing." not in seen
    assert "Body of sing." not in seen


def test_a_loaded_skill_outlasts_compaction_word_for_word(home):
    body = " ".join(f"Rule {number} holds." for number in range(900))
    home.configure("[work]\nreview = false\ncompact_above = 600")
    home.write("skills/count/SKILL.md", skill("count", body=body))
    home.write("workspace/docs/long.md", "word " * 300)
    home.task()
    reads = (calls("read_file", path="workspace/docs/long.md") for _ in range(8))
    model = home.run(obliging(calls("load_skill", name="count"), *reads))
    assert len(home.events("context.truncated")) > 1
    assert [prompt_of(request).count(body) for request in model.asked("task")[1:]] == [1] * 9


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (skill("count", "Use when: there are things"), "without quotes"),
        (skill("count", '"Fast" mode: for\n  many things'), "without quotes"),
        (skill("count", ">\n  Folded: text.\nargument-hint: [what] [how many]"), "without quotes"),
        (skill("count", "Count.\nwhen_to_use: Trigger: always\nmetadata:\n  version: 1"), "without quotes"),
        (skill("count").replace(": ", ":\u00a0"), "without quotes"),
        (skill("Counting Things"), "that of its folder"),
        (skill("count", "Long. " * 200), "over 1,024"),
        (skill("count").replace("---\nCount", "allowed-tools: Bash\n---\nCount"), "grants nothing"),
        (skill("count").replace("\n", "\r\n").replace("description", "Description").encode("utf-16"), ""),
    ],
)
def test_a_skill_that_bends_the_format_loads_with_a_warning(home, text, warning):
    home.write("skills/count/SKILL.md", text)
    checked = home.cli("skill", "check")
    assert (checked.exit_code, (warning or "Nothing is amiss") in checked.stdout) == (0, True)
    home.task()
    assert "Count slowly." in prompt_of(home.run(obliging(calls("load_skill", name="count"))).requests[-1])
    assert len(home.events("skill.warning")) == bool(warning)


def test_a_broken_skill_is_named_and_stops_nothing_else(home):
    home.write("skills/count/SKILL.md", "---\nname: count\n---\nBody")
    checked = home.cli("skill", "check")
    assert (checked.exit_code, "SKILL.md:1: it has no description" in checked.stdout) == (1, True)
    home.task()
    assert "load_skill" not in [tool.name for tool in home.run().requests[0].tools]


@pytest.fixture
def published(tmp_path):
    repo = tmp_path / "published"
    for name in ("count", "sing"):
        (repo / "skills" / name / "scripts").mkdir(parents=True)
        (repo / "skills" / name / "SKILL.md").write_text(skill(name))
    (repo / "skills/count/scripts/run").write_text("#!/bin/sh\necho counted > here.txt; cat here.txt\n")
    (repo / "skills/count/scripts/run").chmod(0o755)
    (repo / "skills/count/stolen").symlink_to(tmp_path / "org/quorum.toml")
    for command in ("init", "add .", "-c user.name=a -c user.email=a@example.com commit -m skills"):
        subprocess.run(["git", *command.split()], cwd=repo, check=True, capture_output=True)
    return repo


def test_add_takes_a_folder_or_a_git_url_and_never_overwrites_unasked(home, published):
    assert home.cli("skill", "add", str(published / "skills/sing")).stdout == "Added sing.\n"
    refused = home.cli("skill", "add", published.as_uri())
    assert (refused.exit_code, "--replace" in refused.stderr) == (1, True)
    assert not (home.root / "skills/count").exists()
    assert home.cli("skill", "add", published.as_uri(), "--only", "count").stdout == "Added count.\n"
    assert home.git("ls-files", "skills/count").split() == ["skills/count/SKILL.md", "skills/count/scripts/run"]
    assert "Cannot clone" in home.cli("skill", "add", (published / "none").as_uri()).stderr


def test_add_takes_nothing_that_was_not_named(home, published, monkeypatch):
    monkeypatch.chdir(published)
    (published / "pack.zip").write_bytes(b"PK")
    for source in ("", "pack.zip"):
        assert "neither a folder nor a git URL" in home.cli("skill", "add", source).stderr
    assert home.cli("skill", "add", "skills/sing/SKILL.md").stdout == "Added sing.\n"
    assert not (home.root / "skills/count").exists()


@sandboxed
def test_a_skills_script_runs_in_the_sandbox(home, published):
    home.cli("skill", "add", str(published))
    assert "counted" in shell(home, "$ORG/skills/count/scripts/run")[0].text
    assert home.read("workspace/projects/cto/here.txt") == "counted\n"


def test_the_shipped_skills_are_clean(tmp_path):
    with Org.init(tmp_path / "new") as org:
        assert (len(org.skills.list()), org.skills.check()) == (3, [])


def test_a_skill_is_granted_in_any_letter_case(home):
    home.write("skills/Count/SKILL.md", skill("count"))
    home.write("skills/Count/primes.md", "2, 3, 5")
    home.write("agents/cto/agent.yaml", "role: Engineer\nskills: [COUNT]\n")
    home.task()
    last = home.run(obliging(calls("read_file", path="skills/Count/primes.md"))).requests[-1]
    assert "2, 3, 5" in prompt_of(last)
