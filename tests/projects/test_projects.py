import socket

import pytest

from quorum.errors import DamagedFile
from quorum.projects.mirror import Mirror
from quorum.sandbox import bubblewrap
from quorum.testing import LastingFault, answers, calls, prompt_of, says
from tests.orgs import obliging
from tests.projects.scenes import OPEN, PROPOSE, checkouts, declare, results, sh, work
from tests.repositories import EMPTY_CART, Repository
from tests.tools.test_shell import sandboxed

pytestmark = sandboxed


def test_only_an_agent_with_the_project_has_its_tools(home, app):
    home.task(agent="ceo")
    model = home.run(obliging(OPEN))
    assert not {"open_project", "propose_branch"} & {tool.name for tool in model.requests[0].tools}
    assert "not permitted" in results(model)[0].text
    _, (early, unknown, _, idle) = work(home, PROPOSE, calls("open_project", project="web"), OPEN, PROPOSE)
    assert "open_project first" in early.text
    assert "Name one of your projects: app" in unknown.text
    assert "Nothing has changed" in idle.text


def test_a_proposal_is_a_branch_and_the_result_says_what_happened(home, app):
    main = app.git("rev-parse", "main")
    more = sh("git rm -q Makefile && git commit -qm Mine && mkdir -p 'a b' && echo x > 'a b/ü'")
    task, done = work(home, OPEN, sh("echo Hello > note"), PROPOSE, more, PROPOSE)
    assert [result.text for result in done if result.failed] == []
    (branch,) = app.proposed()
    assert app.git("log", "--format=%an: %s", f"main..{branch}") == "cto: Add a note\ncto: Add a note"
    assert app.git("show", f"{branch}:a b/ü") == "x"
    assert (app.git("rev-parse", "main"), app.git("status", "--porcelain")) == (main, "")
    shown = home.show(task)
    assert shown["branch"] == branch
    assert shown["result"].startswith(
        f"Branch `{branch}` of app, at {app.git('rev-parse', branch)[:10]}. Tests: passed"
    )
    assert "3 files changed, 2 insertions(+), 2 deletions(-)" in shown["result"]
    assert checkouts(home) == []


@pytest.mark.parametrize("repo", ["../new", "file://{root}/../new"])
def test_a_project_that_names_its_objects_by_sha256_gets_its_branch(home, app, repo):
    new = Repository(home.root.parent / "new", "sha256")
    declare(home, repo=repo.format(root=home.root))
    for note in ("first", "second"):  # the second task finds the mirror made
        _, done = work(home, OPEN, sh(f"echo Hello > {note}"), PROPOSE, sh("echo More > more"), PROPOSE)
        assert [result.text for result in done if result.failed] == []
    assert sorted(new.changed(branch) for branch in new.proposed()) == [["first", "more"], ["more", "second"]]


def test_failing_tests_stop_a_push_unless_that_is_said(home, app):
    breaks = sh(f"echo '{EMPTY_CART}' >> check.sh")
    task, (*_, refused) = work(home, OPEN, breaks, PROPOSE)
    assert refused.failed
    assert "division by zero" in refused.text.lower().replace("by 0", "by zero")
    assert app.proposed() == []
    assert home.show(task)["result"].startswith("No branch of app was proposed. Tests: FAILED")
    task, _ = work(home, OPEN, breaks, calls("propose_branch", message="Show the fault", even_if_failing=True))
    assert f"`{app.proposed()[0]}`" in home.show(task)["result"]
    assert "Tests: FAILED" in home.show(task)["result"]


def test_only_setup_has_the_network_and_it_runs_only_what_is_on_the_base(home, app):
    with socket.create_server(("127.0.0.1", 0)) as server:
        reach = f": > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        declare(home, f'setup = "{reach} && ls > listed"\ntest = "test -f listed && ! ({reach})"')
        task, done = work(home, OPEN, sh("echo x > note"), PROPOSE)
        assert not any(result.failed for result in done)
        assert app.changed(app.proposed()[0]) == ["note"]
        home.cli("task", "retry", task)
        again = results(home.run(obliging(OPEN, sh("cat note; grep -c note listed; echo y > note"), PROPOSE)))
    assert "x\n0" in again[-2].text
    assert app.git("rev-list", "--count", f"main..{app.proposed()[0]}") == "2"


def test_a_failed_setup_is_reported_and_leaves_a_checkout(home, app):
    declare(home, 'setup = "echo no compiler; exit 3"')
    _, (opened, listed) = work(home, OPEN, sh("ls"))
    assert "Its setup failed. Exit status 3.\nno compiler" in opened.text
    assert "cart.sh" in listed.text


def test_a_branch_that_someone_else_has_moved_is_left_to_them(home, app):
    theirs = []

    def meanwhile(request):
        theirs.append(app.commit({"note": "Mine now."}, app.proposed()[0]))
        return sh("echo two > note")

    task, _ = work(home, OPEN, sh("echo one > note"), PROPOSE, meanwhile, PROPOSE)
    first, second = app.proposed()
    assert [app.git("rev-parse", first)] == theirs
    assert (app.git("show", f"{second}:note"), home.show(task)["branch"]) == ("two", second)
    assert f"a new branch, because `{first}` was pushed to by someone else" in home.show(task)["result"]


def test_no_other_branch_is_pushed_whatever_the_task_says(home, app):
    task, main = home.task(), app.git("rev-parse", "main")
    name = f"workspace/tasks/{task}.md"
    home.write(name, home.read(name).replace("status:", "branch: quorum/../main\nstatus:"))
    home.run(obliging(OPEN, sh("git switch -qc main; echo x > note"), PROPOSE))
    assert (app.git("rev-parse", "main"), len(app.proposed())) == (main, 1)


def test_a_crash_just_after_the_push_makes_no_second_commit(home, app, monkeypatch):
    push = Mirror.push

    async def push_then_stop(*arguments):
        await push(*arguments)
        raise LastingFault("Stopped.")

    task = home.task()
    with monkeypatch.context() as patched, pytest.raises(LastingFault):
        patched.setattr(Mirror, "push", push_then_stop)
        home.run(obliging(OPEN, sh("echo x > note"), PROPOSE))
    (next((home.root / ".quorum/mirrors").iterdir()) / "config.lock").touch()
    home.run()
    (branch,) = app.proposed()
    assert app.git("rev-list", "--count", f"main..{branch}") == "1"
    assert branch in home.show(task)["result"]


@pytest.mark.parametrize("walls", [True, False])
def test_git_settings_and_hooks_of_the_checkout_are_not_used(home, app, tmp_path, monkeypatch, walls):
    if not walls:
        monkeypatch.setattr(bubblewrap, "why_not", lambda: "there is none")
    mark = f"touch {tmp_path}/ran ran"
    plant = (
        f"mkdir .git/hooks; for h in pre-commit pre-push post-index-change; do echo '{mark}' > .git/hooks/$h; done; "
        f"chmod +x .git/hooks/*; git config core.fsmonitor '{mark}'; git config filter.x.clean '{mark}'; "
        f"echo '* filter=x' > .gitattributes; ln -s {home.root}/quorum.toml link"
    )
    home.task()
    home.run(model := obliging(OPEN, sh(plant), PROPOSE, sh("test ! -e ran")))
    for step in range(0 if walls else 4):
        assert len(home.events("request.raised")) == step + 1
        assert len(app.proposed()) == (step == 3)
        with home.open() as org:
            (request,) = org.requests.list()
        assert home.cli("requests", "approve", request["id"]).exit_code == 0
        home.run(model)
    assert [result.failed for result in results(model)] == [False] * 4
    assert not (tmp_path / "ran").exists()
    assert app.git("show", f"{app.proposed()[0]}:link") == f"{home.root}/quorum.toml"  # the link, not the file


def test_a_secret_is_never_pushed(home, app):
    value = "correct-horse-battery"
    home.cli("secret", "set", "TOKEN", input=value)
    home.write("agents/cto/grants.yaml", "secrets: [TOKEN]")
    _, (*_, refused) = work(home, OPEN, sh(r"printf '\0%s' $TOKEN > data.bin", secrets=["TOKEN"]), PROPOSE)
    assert "data.bin holds a secret" in refused.text
    assert app.proposed() == []
    mirror = next((home.root / ".quorum/mirrors").iterdir())
    assert app.git("--git-dir", str(mirror), "fsck", "--unreachable", "--no-progress") == ""
    assert [p.name for p in home.root.rglob("*") if p.is_file() and value.encode() in p.read_bytes()] == ["TOKEN"]


def test_clutter_reaches_neither_the_branch_nor_the_orgs_history(home, app):
    clutter = "mkdir .venv; (cd .venv; seq 2000 | xargs touch; chmod 500 .); git clone -q . nested; echo x > note"
    flood, huge = "mkdir out; cd out; seq 1001 | xargs touch", "rm -r out; truncate -s 21M dump"
    _, done = work(home, OPEN, sh(clutter), sh(flood), PROPOSE, sh(huge), PROPOSE, sh("rm dump"), PROPOSE)
    assert "More than 1,000 files have changed, such as out/" in done[3].text
    assert "most of all dump" in done[5].text
    assert app.changed(app.proposed()[0]) == ["note"]
    assert "workspace/projects" not in home.git("log", "--name-only", "--format=")
    assert checkouts(home) == []


def test_a_failed_task_keeps_its_checkout_for_a_week(home, app):
    home.task()
    home.run(obliging(OPEN, *[sh("false")] * 3))
    assert len(checkouts(home)) == 1
    home.clock.advance(days=8)
    home.run()
    assert checkouts(home) == []


@pytest.mark.parametrize(
    ("repo", "cause"),
    [("workspace/projects/cto", "where agents can write"), (".", "the org's own history"), ("../ap", "not a git repo")],
)
def test_an_unsafe_or_missing_repository_is_refused(home, app, repo, cause):
    declare(home, repo=repo)
    Repository(home.root / "workspace/projects/cto")
    assert cause in work(home, OPEN)[1][0].text
    assert cause in " ".join(home.cli("doctor").output.split())


def test_a_reviewer_reads_the_diff(home, app):
    home.task(review=True)
    model = home.run(obliging(OPEN, sh("echo Hello > note"), PROPOSE))
    assert "+Hello" in prompt_of(model.asked("review")[0])


@pytest.mark.parametrize("toml", ['[projects."../x"]\nrepo = "a"', '[projects.a]\nrepo = "a"\nbase = "main:other"'])
def test_a_bad_name_is_refused(home, toml):
    home.configure(toml)
    with pytest.raises(DamagedFile, match=r"letters, digits|not the name of a branch"):
        home.run()


def test_doctor_names_what_is_missing(home, app, monkeypatch):
    monkeypatch.setattr(bubblewrap, "why_not", lambda: "there is none")
    home.write("agents/ceo/agent.yaml", "role: Chief\nprojects: [apps]\nskills: [juggling]")
    said = " ".join(home.cli("doctor").output.split())
    for finding in ("There is no sandbox: there is none", "no [projects.apps]; did you mean 'app'", "'juggling'"):
        assert finding in said


def test_a_git_in_the_checkout_is_not_the_one_that_packs_it(home, app):
    declare(home, '[sandbox]\npath = [".venv/bin"]')
    own = "mkdir -p .venv/bin; printf '#!/bin/sh\\necho my own git; exit 1\\n' > .venv/bin/git; chmod +x .venv/bin/git"
    _, (*_, used, proposed) = work(home, OPEN, sh(f"{own}; echo Hello > note"), sh("git status"), PROPOSE)
    assert "my own git" in used.text
    assert not proposed.failed, proposed.text
    assert app.changed(app.proposed()[0]) == ["note"]


def test_a_small_model_has_the_tools_of_its_project(home, app):
    home.task()
    model = obliging()
    model.context = 8192
    assert {"open_project", "propose_branch"} <= {tool.name for tool in home.run(model).requests[0].tools}


def test_the_prompt_names_no_project_tool_that_is_denied(home, app):
    home.write("agents/cto/agent.yaml", "role: Engineer\nprojects: [app]\ntools: {propose_branch: deny}")
    home.task()
    prompt = prompt_of(home.run().requests[0])
    assert ("open_project" in prompt, "propose_branch" in prompt) == (True, False)


def test_a_reviewer_runs_the_projects_tests_and_can_change_nothing(home, app):
    home.configure('[work]\n[projects.app]\nrepo = "../app"\ntest = "sh check.sh"')
    task = home.task()
    steps = OPEN, sh("echo 'echo Two of nine failed; exit 3' > check.sh"), says("All is well.")
    verdicts = [calls("run_tests"), sh("true"), answers(verdict="accept", feedback="Seen.")]
    *_, last = home.run(obliging(*steps, review=verdicts)).asked("review")
    tested, refused = (result for message in last.messages for result in message.results)
    assert "Exit status 3.\nTwo of nine failed" in tested.text
    assert (refused.failed, home.show(task)["reviewer"]) == (True, "ceo")
