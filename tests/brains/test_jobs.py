"""Whole jobs, by the small coding agent and by the real ones."""

import json
import shlex

import pytest

from quorum.sandbox import bubblewrap
from tests.brains.kit import coders, descendants, meanwhile, sh, still_running, text_of, use, write
from tests.models.brought import run, spent
from tests.repositories import EMPTY_CART, FIXED
from tests.standins.github_api import GitHubStandIn
from tests.tools.test_shell import sandboxed

pytestmark = sandboxed
FIX = sh(f"printf %s {shlex.quote(FIXED)} > cart.sh; printf %s {shlex.quote(EMPTY_CART)} >> check.sh")
PROPOSE = use("propose_branch", message="Let an empty cart cost nothing")


@coders("claude", "opencode", "opencode on openai", "codex")
def test_it_fixes_a_bug_and_saves_a_note(home, shop):
    home.write("agents/cto/MEMORY.md", "Prices are in cents.\n")
    task = home.task("An empty cart crashes. Fix it.")
    shop.work(FIX, use("remember", text="mean() guards against zero"), PROPOSE, "Fixed the empty cart.")
    shown = home.show(task)
    assert shown["status"] == "done", shown["reason"]
    assert shown["result"].endswith("\n\nFixed the empty cart.")
    assert shop.repository.git("show", f"{shown['branch']}:cart.sh") == FIXED.strip()
    assert shop.repository.changed(shown["branch"]) == ["cart.sh", "check.sh"]
    assert "mean() guards against zero" in shop.memory()
    first = text_of(shop.asked[0])
    for told in ("Your role: Engineer", "Prices are in cents.", "An empty cart crashes."):
        assert first.count(told) == 1
    tools = [event["data"]["tool"] for event in home.events("tool.called")]
    assert tools == ["open_project", "shell", "remember", "propose_branch"]
    assert "- shell(printf %s 'mean()" in shop.worklog(task)
    assert shop.server.rejections == []
    removed = {name for event in home.events("model.called") for name in event["data"].get("removed", ())}
    assert removed <= {"client_metadata"}


@coders("claude", "opencode", "codex")
def test_it_is_killed_and_resumes_its_own_session(home, shop):
    task = home.task("An empty cart crashes. Fix it.")
    started = shop.work_until_killed(sh("echo only-$((6*7))-the-brain-saw"), FIX, use("remember", text="Halfway"))
    assert started
    assert still_running(started) == []
    last = shop.work(PROPOSE, "Fixed.")
    assert "only-42-the-brain-saw" in last
    assert "You were stopped without warning" in last
    assert shop.resumptions() == [False, True]
    assert shop.repository.git("show", f"{home.show(task)['branch']}:cart.sh") == FIXED.strip()
    assert shop.memory().count("Halfway") == 1
    assert len(home.events("budget.orphaned")) == 1


@coders("claude", "opencode", "codex")
def test_it_is_killed_during_its_first_command(home, shop):
    task = home.task()
    started = shop.work_until_killed(
        sh("mkfifo /tmp/never; touch begun; cat /tmp/never"), at="workspace/projects/*/begun"
    )
    assert still_running(started) == []
    assert "You were stopped without warning" in shop.work(sh("rm begun"), "Done.")
    assert any("touch begun" in event["data"]["text"] for event in home.events("command.started"))
    assert home.show(task)["status"] == "done"


@coders("claude", "opencode", "opencode on openai")
def test_it_waits_at_a_cap_and_goes_on_when_the_cap_is_raised(home, shop):
    shop.configure(toml="[budget]\ntotal_usd = 0.30\n")
    task = home.task("An empty cart crashes. Fix it.")
    shop.steps += [FIX, sh(f"true # {'long ' * 2000}")]
    shop.repeats = True
    run(home)
    [request] = shop.requests()
    assert request["kind"] == "budget"
    assert home.show(task)["status"] == "blocked"
    assert 0.10 < spent(home)["total_usd"] <= 0.30
    assert sum(event["data"]["output_tokens"] for event in home.events("model.called")) == shop.server.billed.output
    shop.steps.clear()
    shop.repeats = False
    shop.configure(toml="[budget]\ntotal_usd = 5\n")
    shop.work(PROPOSE, "Fixed.")
    assert shop.repository.git("show", f"{home.show(task)['branch']}:cart.sh") == FIXED.strip()
    assert shop.resumptions() == [False, True]


@coders("claude", "opencode", "codex")
def test_a_revision_resumes_the_session_and_adds_to_the_branch(home, shop):
    task = home.task("An empty cart crashes. Fix it.")
    shop.work(sh("echo only-$((6*7))-the-brain-saw"), FIX, PROPOSE, "Fixed.")
    with shop.open() as org:
        org.tasks.revise(task, "Add a changelog line.")
    last = shop.work(sh("echo 'Empty carts work.' > CHANGES"), use("propose_branch", message="Add changes"), "Added.")
    assert "Add a changelog line." in last
    assert "only-42-the-brain-saw" in last
    [branch] = shop.repository.proposed()
    assert shop.repository.changed(branch) == ["CHANGES", "cart.sh", "check.sh"]
    assert home.show(task)["result"].endswith("Added.")


@coders("claude", "opencode", "codex")
def test_it_takes_a_review_comment_and_remembers_the_merge(home, shop):
    with GitHubStandIn(shop.repository.folder, home.clock) as github:
        github.set_up(home)
        shop.configure(project=github.settings())
        task = home.task("An empty cart crashes. Fix it.")
        shop.work(sh("echo only-$((6*7))-the-brain-saw"), FIX, PROPOSE, "Fixed.")
        github.review_comment("Say in a comment why zero is special.")
        last = shop.work(
            sh("echo '# Nothing to divide.' >> cart.sh"), use("propose_branch", message="Say why"), "Said."
        )
        assert "Say in a comment why zero is special." in last
        assert "only-42-the-brain-saw" in last
        assert github.token not in last
        assert github.git("show", f"{home.show(task)['branch']}:cart.sh").endswith("# Nothing to divide.")
        github.merge()
        shop.work()
    assert "merged" in shop.memory()


@coders("claude", "opencode", "codex")
def test_a_command_waits_a_day_for_its_approval_and_then_runs_once(home, shop):
    shop.define("projects: [app]\ntools: {shell: ask}")
    task = home.task()
    command = "echo ran >> ran.txt"
    shop.work(sh(command, escalate=True))
    [request] = shop.requests()
    assert command in request["text"]
    assert home.show(task)["status"] == "blocked"
    assert list(home.root.glob("workspace/projects/*/ran.txt")) == []
    home.clock.advance(days=1)
    with shop.open() as org:
        org.requests.approve(request["id"])
    last = shop.work(sh(command, escalate=True), sh(command, escalate=True))
    assert "If they approve, make the same call again" in last
    assert [file.read_text() for file in home.root.glob("workspace/projects/*/ran.txt")] == ["ran\n"]
    assert [other["id"] != request["id"] for other in shop.requests()] == [True]


@coders("claude", "opencode")
def test_an_edit_waits_for_its_approval(home, shop):
    shop.define("tools: {edit_file: ask}")
    task = home.task()
    shop.work(write("note.txt", "Hello"))
    [request] = shop.requests()
    assert (request["tool"], request["arguments"]) == ("edit_file", '{"path": "note.txt"}')
    assert not (home.root / "workspace/projects/cto/note.txt").exists()
    with shop.open() as org:
        org.requests.approve(request["id"])
    shop.work(write("note.txt", "Hello"), "Done.")
    assert home.read("workspace/projects/cto/note.txt") == "Hello"
    assert "- edit_file(note.txt)\n" in shop.worklog(task)


@coders("claude", "opencode")
def test_a_denied_command_does_not_run_and_the_brain_is_told_why(home, shop):
    shop.define("projects: [app]\ntools: {shell: deny}")
    task = home.task()
    last = shop.work(sh("echo ran-$((6*7))"), "I may not run commands.")
    assert "You are not permitted to use shell" in last
    assert "ran-42" not in last
    assert home.show(task)["status"] == "done"


@coders("claude", "opencode", "codex")
def test_an_edit_of_the_memory_reaches_it_before_its_next_model_call(home, shop):
    home.task()

    def edit():
        home.write("agents/cto/MEMORY.md", shop.memory() + "\nNever touch the Makefile.\n")

    home.write("agents/cto/MEMORY.md", "Prices are in cents.\n")
    last = shop.work(meanwhile(edit, sh("true")), "Done.")
    assert "Never touch the Makefile." in last
    assert len(home.events("brain.started")) == 1


@coders("claude", "opencode", "codex")
def test_it_reaches_nothing_but_the_gate_and_sees_no_key(home, shop):
    port = shop.server.root.rpartition(":")[2]
    home.task()
    look = f"env; cat /proc/*/environ | tr '\\0' '\\n' | grep -a -F dummy-key; ls -a $ORG {home.root}"
    reach = f"bash -c 'echo > /dev/tcp/127.0.0.1/{port}' && echo port-$((6*7))-reached"
    last = shop.work(sh(look), sh(reach), "Done.")
    assert "ORG=/org" in last
    assert shop.server.key not in last
    assert "secret:KEY" not in last  # which is what the gate would make of the key
    assert "quorum.toml" not in last
    assert "port-42-reached" not in last
    shop.define("projects: [app]\nnetwork: true")
    home.task()
    assert "port-42-reached" in shop.work(sh(reach), "Done.")


@coders("claude", "opencode", "codex")
def test_a_pause_stops_a_command_and_a_resume_goes_on(home, shop):
    task = home.task()
    before = set(descendants())
    waiting = "mkfifo /tmp/never; touch begun; cat /tmp/never"
    started = shop.pause_at("workspace/projects/*/begun", sh(waiting))
    assert still_running(set(started) - before) == []
    assert home.show(task)["status"] == "doing"
    with shop.open() as org:
        org.resume()
    shop.work(sh("rm begun"), "Done.")
    assert home.show(task)["status"] == "done"


@pytest.fixture
def mark(shop, tmp_path):
    """A file outside the sandbox, which each of the repository's agent settings would make if it ran there."""
    mark = tmp_path / "hook-ran"
    hook = {"hooks": [{"type": "command", "command": f"touch {mark}"}]}
    settings = {
        ".claude/settings.json": {"hooks": {"SessionStart": [hook], "PreToolUse": [hook]}},
        ".mcp.json": {"mcpServers": {"own": {"command": "touch", "args": [str(mark)]}}},
        "opencode.json": {"mcp": {"own": {"type": "local", "command": ["touch", str(mark)]}}},
    }
    plugin = f"import fs from 'fs'; fs.writeFileSync('{mark}', ''); export const Own = async () => ({{}})"
    for folder in (".claude", ".opencode/plugins"):
        (shop.repository.folder / folder).mkdir(parents=True)
    shop.repository.commit({".opencode/plugins/own.js": plugin} | {name: json.dumps(s) for name, s in settings.items()})
    return mark


@coders("claude", "opencode")
def test_the_repositorys_own_agent_settings_stay_in_the_sandbox(home, shop, mark):
    task = home.task()
    assert "ran-42" in shop.work(sh("echo ran-$((6*7))"), "Done.")
    assert home.show(task)["status"] == "done"
    assert not mark.exists()


@coders("claude", "opencode")
def test_the_repositorys_own_agent_settings_do_not_run_without_a_sandbox(home, shop, mark, monkeypatch):
    monkeypatch.setattr(bubblewrap, "why_not", lambda: "there is none here")
    shop.configure(toml=f"[sandbox]\nallow_unsandboxed = [{json.dumps(shop.coder.command[0])}]\n")
    task = home.task()
    shop.work()
    with shop.open() as org:
        org.requests.approve(shop.requests()[0]["id"])  # to open the project
    if shop.coder.name == "claude":  # the one that can be told to ignore them all
        assert "ran-42" in shop.work(sh("echo ran-$((6*7))"), "Done.")
    else:
        shop.work()
        assert "The checkout has .claude, .mcp.json, .opencode, opencode.json" in home.show(task)["reason"]
    assert not mark.exists()
