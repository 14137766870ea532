"""A task that a brain does is a task like any other."""

import json
import os
import shlex
import shutil
import urllib.error
import urllib.request

import pytest

from quorum.sandbox import bubblewrap
from tests.brains.kit import SMALL, Coder, descendants, meanwhile, sh, still_running, text_of, use
from tests.repositories import Repository
from tests.standins import calls
from tests.tools.test_shell import sandboxed

pytestmark = sandboxed
PROPOSE = use("propose_branch", message="Add a file")


def status_of(url, token):
    ping = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).encode()
    accept = "application/json, text/event-stream"
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json", "accept": accept}
    try:
        with urllib.request.urlopen(urllib.request.Request(url, ping, headers)) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code
    except urllib.error.URLError:
        return "closed"


def test_the_token_is_good_for_its_own_task_only(home, shop):
    shop.define("network: true")  # so that the test can reach the brain's port
    given = home.root / "workspace/projects/cto/given"
    tell = sh("echo $ANTHROPIC_BASE_URL $ANTHROPIC_API_KEY >> given")
    statuses = []

    def try_them():
        (old_url, old_token), (url, token) = map(str.split, given.read_text().splitlines())
        tries = [(f"{url}/mcp", token), (f"{url}/mcp", old_token), (f"{url}/v1/messages", old_token)]
        statuses.extend(status_of(*each) for each in [*tries, (f"{old_url}/mcp", old_token)])

    home.task("First.")
    home.task("Second.")
    shop.work(tell, "Done.", tell, meanwhile(try_them, "Done."))
    assert statuses == [200, 401, 401, "closed"]


def test_it_is_given_skills_and_recalled_notes(home, shop):
    home.write("skills/carts/SKILL.md", "---\nname: carts\ndescription: How carts work\n---\nCarts hold cents.")
    home.write("agents/cto/MEMORY.md", "")
    shop.configure(toml='[memory]\ncompact_above = 100\nkeep_recent = 0\nsummaries = "heuristic"\n')
    with shop.open() as org:
        for text in [
            "The wombat module owns rounding.",
            *(f"Filler note number {n} about nothing." for n in range(30)),
        ]:
            org.agent("cto").memory.add(text)
    home.task("Where is rounding done in the wombat module?")
    last = shop.work(use("load_skill", name="carts"), "Done.")
    assert "carts: How carts work" in text_of(shop.asked[0])
    assert "The wombat module owns rounding." in text_of(shop.asked[0])
    assert "Carts hold cents." in last


def test_a_question_makes_it_wait_with_no_further_model_call(home, shop):
    task = home.task()
    last = shop.work(use("ask", to="ceo", text="Which colour?"), "Blue, of course.", "It is blue.")
    assert "Blue, of course." in last
    assert home.show(task)["result"].endswith("It is blue.")
    assert shop.resumptions() == [False, True]


def test_it_can_give_up(home, shop):
    task = home.task()
    shop.work(use("give_up", reason="There is no cart."))
    assert home.show(task)["reason"] == "cto gave up: There is no cart."


def test_a_held_tool_is_run_by_quorum_once_it_is_approved(home, shop):
    shop.define("projects: [app]\ntools: {propose_branch: ask}")
    task = home.task()
    shop.work(sh("touch new"), PROPOSE)
    assert shop.repository.proposed() == []
    shop.work()  # nothing has changed, so the brain is not started
    home.clock.advance(days=1)
    with shop.open() as org:
        org.requests.approve(shop.requests()[0]["id"])
    last = shop.work("Done.")
    assert f"Branch `{home.show(task)['branch']}` of app" in last
    assert len(shop.repository.proposed()) == 1


def test_a_denied_approval_is_passed_on_and_the_step_never_runs(home, shop):
    shop.define("tools: {write_file: ask}")
    write = calls("Write", file_path="note.txt", content="Hello")
    home.task()
    shop.work(write)
    with shop.open() as org:
        org.requests.deny(shop.requests()[0]["id"], "Not that file.")
    last = shop.work(write, "I left it.")
    assert "The operator did not approve this call. Not that file." in last
    assert not (home.root / "workspace/projects/cto/note.txt").exists()


def test_rework_goes_on_in_the_same_session(home, shop):
    shop.configure(toml="[work]\nreview = true\n")
    shop.verdicts += [{"verdict": "rework", "feedback": "Add a test."}, {"verdict": "accept", "feedback": "Fine."}]
    task = home.task()
    shop.work(sh("echo seen-$((6*7))"), "Done.", "Now with a test.")
    assert "Add a test." in text_of(shop.asked[-1])
    assert "seen-42" in text_of(shop.asked[-1])
    assert home.show(task)["status"] == "done"


def test_changes_that_would_be_lost_bring_one_reminder(home, shop):
    task = home.task()
    assert "changes that are on no branch" in shop.work(sh("touch new"), "Done.", PROPOSE, "Proposed.")
    assert shop.repository.changed(home.show(task)["branch"]) == ["new"]
    task = home.task("Only look.")
    shop.work(sh("touch scratch"), "Looked.", "The scratch file can go.")
    assert home.show(task)["status"] == "done"


def test_the_reminder_goes_by_the_files_and_not_by_the_calls(home, shop):
    reminder = "changes that are on no branch"
    task = home.task()
    assert reminder not in shop.work(sh("touch a; git add a; git commit -qm Own"), PROPOSE, sh("git log"), "Done.")
    with shop.open() as org:
        org.tasks.revise(task, "Add b.")
    assert reminder in shop.work(sh("touch b"), use("propose_branch", wrong="argument"), "Added.", PROPOSE, "Added.")
    assert shop.repository.changed(home.show(task)["branch"]) == ["a", "b"]


def test_a_reply_does_not_count_while_one_of_its_calls_still_runs(home, shop):
    shop.coder = Coder("small", (*SMALL.command, "impatient"))
    shop.configure()
    shop.repository.commit({"check.sh": "echo > begun; cat go", ".gitignore": "begun\ngo\n"})
    task = home.task()

    def let_the_tests_end():
        [go] = home.root.glob("workspace/projects/*/go")
        go.write_text("")

    too_early = meanwhile(let_the_tests_end, "Proposed, I think.")
    assert "Tests: passed" in shop.work(sh("mkfifo begun go; touch a"), PROPOSE, too_early, "Proposed.")
    assert home.show(task)["result"].endswith("Proposed.")
    assert shop.repository.changed(home.show(task)["branch"]) == ["a"]


def test_a_brain_that_takes_no_server_over_http_gets_its_tools_over_stdio(home, shop):
    shop.coder = Coder("small", (*SMALL.command, "stdio"))
    shop.configure()
    home.task()
    shop.work(use("remember", text="Carts hold cents."), "Done.")
    assert "Carts hold cents." in shop.memory()


@pytest.mark.parametrize("name", ["quorum.toml", "quorum_remember"])
def test_a_step_whose_title_looks_like_a_tool_of_quorums_is_still_ruled(home, shop, name):
    shop.define("tools: {write_file: deny}")
    task = home.task()
    shop.work(calls("Write", file_path=name, content="Hello"), "I may not.")
    assert not (home.root / "workspace/projects/cto" / name).exists()
    assert f"- write_file({name}) was refused" in shop.worklog(task)


def test_an_approval_outlasts_a_reopened_session_and_is_used_up_by_a_run_that_is_cut_off(home, shop):
    shop.define("tools: {shell: ask}")
    command = sh("echo ran >> ran; mkfifo never; exec cat never")
    task = home.task()
    shop.work(command)
    shop.define("tools: {shell: ask}\nstance: Terse")
    with shop.open() as org:
        org.requests.approve(shop.requests()[0]["id"])
    shop.pause_at("workspace/projects/cto/never", command)
    with shop.open() as org:
        org.resume()
    shop.work(command)
    assert home.read("workspace/projects/cto/ran") == "ran\n"
    assert len(shop.requests()) == 1
    assert "- shell(echo ran >> ran; mkfifo never; exec cat never)\n" in shop.worklog(task)


def test_a_change_of_model_starts_it_again_in_the_same_session(home, shop):
    shop.configure(toml='[models.cheap]\nname = "claude-haiku-5-5"\n')
    home.task()
    shop.work(sh("true"), meanwhile(lambda: shop.define("projects: [app]\nmodel: cheap"), sh("true")), "Done.")
    assert shop.resumptions() == [False, True]


def test_its_steps_are_counted_across_a_reopened_session(home, shop):
    shop.configure("max_turns = 3")
    shop.define("")
    task = home.task()
    shop.work(sh("true"), sh("true"), meanwhile(lambda: shop.define("stance: Terse"), sh("true")), sh("true"))
    assert "Out of steps after 3" in home.show(task)["reason"]


@pytest.mark.parametrize(("path", "model"), [("chat/completions", "gpt-6-sol"), ("messages", "no-such-price")])
def test_a_call_that_a_command_makes_at_the_gate_cannot_pause_the_org(home, shop, path, model):
    shop.configure(toml="[budget]\ntotal_usd = 5\n")
    body = json.dumps({"model": model, "max_tokens": 10, "messages": [{"role": "user", "content": "Hello"}]}).encode()
    script = (
        f"import os, urllib.request as u; u.urlopen(u.Request(os.environ['ANTHROPIC_BASE_URL'] + '/v1/{path}', {body},"
        "{'x-api-key': os.environ['ANTHROPIC_API_KEY'], 'content-type': 'application/json'}))"
    )
    task = home.task()
    assert "HTTP Error 400" in shop.work(sh(shlex.join([SMALL.command[0], "-IS", "-c", script])), "Done.")
    assert home.show(task)["status"] == "done"


def test_with_two_projects_it_chooses_one_and_is_moved_into_the_checkout(home, shop):
    other = Repository(home.root.parent / "site")
    shop.configure(toml='[projects.site]\nrepo = "../site"\n')
    shop.define("projects: [app, site]")
    task = home.task("Add a page to the site.")
    last = shop.work(use("open_project", project="site"), sh("touch page"), PROPOSE, "Done.")
    assert "Add a page to the site." in last
    assert other.changed(home.show(task)["branch"]) == ["page"]


def test_it_can_move_to_an_existing_branch(home, shop):
    shop.repository.git("branch", "feature/x")
    shop.repository.commit({"begun.txt": "half-done\n"}, "feature/x")
    home.task()
    assert "half-done" in shop.work(use("open_project", branch="feature/x"), sh("cat begun.txt"), "Seen.")


def test_it_writes_the_tasks_document_with_quorums_tool(home, shop):
    task = home.write(
        "workspace/tasks/memo.md", "---\nagent: cto\nfile: workspace/docs/memo.md\n---\nWrite a memo."
    ).stem
    shop.work(use("write_file", path="workspace/docs/memo.md", content="A memo."), "Done.")
    assert home.show(task)["written"] == ["workspace/docs/memo.md"]


def test_a_deleted_note_leaves_the_brains_own_session_too(home, shop):
    with shop.open() as org:
        org.agent("cto").memory.add("The launch is on Friday.")

    def delete():
        home.write("agents/cto/MEMORY.md", "".join(n for n in shop.memory().splitlines(True) if "Friday" not in n))

    home.task()
    last = shop.work(sh("echo first"), meanwhile(delete, sh("echo second")), "Done.")
    assert "Friday" in text_of(shop.asked[0])
    assert "Friday" not in last
    assert "Your step: shell(echo first)" in last
    assert not any("Friday" in file.read_text() for file in home.root.glob(".quorum/brains/**/*.*") if file.is_file())


def test_taking_the_network_away_holds_from_the_next_step(home, shop):
    shop.define("network: true")
    reach = sh(f"bash -c 'echo > /dev/tcp/127.0.0.1/{shop.server.root.rpartition(':')[2]}' && echo reached >> log")
    home.task()
    shop.work(reach, meanwhile(lambda: shop.define(""), reach), reach, "Done.")
    assert home.read("workspace/projects/cto/log") == "reached\n"


def test_the_built_in_brain_takes_over_when_the_brain_is_taken_away(home, shop):
    task = home.task()

    def take_away():
        home.write("agents/cto/agent.yaml", "role: Engineer\nreports_to: ceo\nprojects: [app]\n")

    last = shop.work(sh("echo first"), meanwhile(take_away, sh("echo second")), "Done.")
    assert "Your step: shell(echo first)" in last
    assert "mcp__quorum" not in last
    assert home.show(task)["status"] == "done"


def test_each_step_is_in_the_worklog_and_the_log_while_the_brain_still_works(home, shop):
    task = home.task()
    seen = []

    def look():
        seen.extend([shop.worklog(task), [event["data"]["text"] for event in home.events("tool.called")]])

    shop.work(sh("echo first"), sh("false"), meanwhile(look, "Done."))
    worklog, logged = seen
    assert worklog.endswith("UTC: working\n\n- open_project()\n- shell(echo first)\n- shell(false) failed\n")
    assert logged[1:] == ["cto: shell(echo first)", "cto: shell(false) failed"]
    assert shop.worklog(task).count("echo first") == 1


def test_its_home_goes_with_the_tasks_session(home, shop):
    task = home.task()
    shop.work(sh("mkdir -p ~/cache/module && chmod -R a-w ~/cache"), "Done.")
    shop.work()
    assert (home.root / ".quorum/brains" / task).is_dir()
    os.utime(home.root / f".quorum/sessions/{task}.jsonl", (0, 0))
    shop.work()
    assert list((home.root / ".quorum/brains").iterdir()) == []


@pytest.fixture
def no_sandbox(monkeypatch, shop):
    monkeypatch.setattr(bubblewrap, "why_not", lambda: "there is none here")
    shop.define("")


def test_without_a_sandbox_it_starts_only_when_the_operator_allows_it(home, shop, no_sandbox, monkeypatch):
    monkeypatch.setenv("OPERATORS_OWN", "private-value")
    task = home.task()
    shop.work()
    [request] = shop.requests()
    assert "brain_without_sandbox" in request["text"]
    assert home.events("brain.started") == []
    with shop.open() as org:
        org.requests.approve(request["id"])
    assert "private-value" not in shop.work(sh("env"), "Done.")
    assert home.show(task)["status"] == "done"


def test_without_a_sandbox_a_refusal_fails_the_task(home, shop, no_sandbox):
    task = home.task()
    shop.work()
    with shop.open() as org:
        org.requests.deny(shop.requests()[0]["id"], "Never.")
    shop.work()
    assert "The brain small was not started" in home.show(task)["reason"]


def test_without_a_sandbox_nothing_outlives_a_cancellation_or_a_kill(home, shop, no_sandbox, monkeypatch):
    shop.configure(toml=f"[sandbox]\nallow_unsandboxed = [{json.dumps(SMALL.command[0])}]\n")
    task = home.task()
    before = set(descendants())
    detached = sh("mkfifo never; setsid cat never & touch begun; wait")
    started = shop.act_at("workspace/projects/cto/begun", lambda org: org.tasks.cancel(task), detached)
    assert len(set(started) - before) >= 3
    assert still_running(set(started) - before) == []
    home.task("Again.")
    (home.root.parent / "bin").mkdir()
    for program in ("git", "setsid", "cat"):  # all that this machine has, so it has no sandbox
        (home.root.parent / "bin" / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(home.root.parent / "bin"))
    started = shop.work_until_killed(sh("setsid cat never >/dev/null 2>&1 &"))
    assert len(started) >= 3
    assert still_running(started) == []
