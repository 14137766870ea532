"""`quorum fork`."""

import json
import subprocess

import pytest

from quorum import QuorumError
from quorum.testing import calls, prompt_of, says
from tests.org import frozen
from tests.org.frozen import Copy
from tests.orgs import Home, obliging
from tests.standins.services import Stripe
from tests.work.scenes import requests

PRICES = "workspace/docs/prices.md"
OUTSIDE = '''
[triggers.stock]   # every morning
cron = "0 7 * * *"
task = """Count the flour.
[budget]
Then the sugar."""

# A cap that matters.
[budget]
total_usd = 5.0

[Notify]
urls = [
  "json://127.0.0.1:9/hook",
]
[projects.app]
repo = "../app"
[mcp.shop]
command = "shop-server"
'''


def fork(home, root, **options):
    with home.open() as org:
        report = org.fork(root, **options)
    return Copy(root, home.clock), report


def findings(home, *levels):
    with home.open() as org:
        return [row["text"] for row in org.doctor() if row["level"] in levels and "is paused" not in row["text"]]


def snapshot(home):
    names = home.git("ls-files", "--cached", "--others").splitlines()
    return home.git("rev-parse", "HEAD"), {
        name: (home.root / name).read_bytes() for name in names if ".quorum" not in name
    }


def three_days(home):
    home.configure(
        '[org]\nname = "Acme"\nlead = "ceo"\ntimezone = "Asia/Tokyo"\n[prices.scripted]\ninput = 2\noutput = 9'
    )
    for price in ("$75", "$69", "$59"):
        home.task()
        home.run(obliging(calls("write_file", path=PRICES, content=price), says("Done.")))
        home.clock.advance(days=1)


def test_a_fork_is_a_separate_paused_org_and_the_original_is_unchanged(home, tmp_path):
    three_days(home)
    home.cli("secret", "set", "TILL_KEY", input="a dummy value")
    before = snapshot(home)
    new, report = fork(home, tmp_path / "new" / "fork")
    assert (snapshot(home), report["secrets"], new.read(PRICES)) == (before, ["TILL_KEY"], "$59")
    assert (new.events()[0]["type"], new.events()[0]["seq"]) == ("org.forked", 1)
    assert (new.git("remote"), new.git("status", "--porcelain")) == ("", "")
    ours, theirs = ({path.stat().st_ino for path in org.root.rglob("*")} for org in (home, new))
    assert ours.isdisjoint(theirs)
    with new.open() as org:
        assert (org.cost()["total_usd"], org.secrets.list(), bool(org.status()["paused"])) == (0, [], True)
    assert findings(new, "problem", "warning") == []
    assert "History is in .git." in findings(new, "ok")
    new.task()
    assert new.run().requests == []
    assert new.cli("resume").exit_code == 0
    assert (len(new.run().requests), new.cli("audit", "verify").exit_code) == (1, 0)


@pytest.mark.parametrize(
    ("at", "price"),
    [("2026-01-05", "$75"), ("6 Jan 2026", "$69"), ("Tue, January 6, 2026 5pm", "$75"), ("2030-01-01", "$59")],
)
def test_a_date_is_read_in_the_orgs_zone_and_a_day_means_its_end(home, tmp_path, at, price):
    three_days(home)  # each at 18:00 in Tokyo
    assert fork(home, tmp_path / "fork", at=at)[0].read(PRICES) == price


def test_the_command_takes_a_commit_and_an_empty_folder(home, tmp_path):
    three_days(home)
    commit = home.git("log", "--format=%h", "--", PRICES).split()[1]
    (tmp_path / "fork").mkdir()
    report = json.loads(home.cli("fork", str(tmp_path / "fork"), "--at", commit, "--json").stdout)
    assert (report["commit"].startswith(commit), (tmp_path / "fork" / PRICES).read_text()) == (True, "$69")


@pytest.mark.parametrize(
    ("folder", "at", "message"),
    [
        ("full", None, "is not empty"),
        ("full/file", None, "is a file"),
        ("full/file/below", None, "cannot be written"),
        ("org/inside", None, "is inside this org"),
        ("link/inside", None, "is inside this org"),
        ("new/fork", "2025-12-31", "history begins on 2026-01-05"),
        ("new/fork", "abc1234", "neither a commit"),
        ("new/fork", "--all", "neither a commit"),
        ("new/fork", "01/02/2026", "neither a commit"),
        ("new/fork", "HEAD^", "cannot be forked at commit"),
    ],
)
def test_a_refusal_leaves_nothing_behind(home, tmp_path, folder, at, message):
    home.task()
    home.configure("[budget]\nno_such_key = 1")
    home.cli("git", "status")
    home.configure()
    home.cli("git", "status")
    (tmp_path / "full").mkdir()
    (tmp_path / "full/file").write_text("mine")
    (tmp_path / "link").symlink_to(home.root)
    with pytest.raises(QuorumError, match=message):
        fork(home, tmp_path / folder, at=at)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["full", "link", "org"]
    assert ((tmp_path / "full/file").read_text(), (home.root / "inside").exists()) == ("mine", False)


def test_links_to_the_outside_and_grants_are_off_until_the_person_turns_them_on(home, tmp_path):
    home.configure(OUTSIDE)
    home.write("agents/cto/grants.yaml", "secrets: [TILL_KEY]\ncalls:\n  - 'charge {}'\n")
    new, report = fork(home, tmp_path / "fork")
    assert report["switched_off"] == ["[triggers]", "[Notify]", "[projects]", "[mcp]", "agents/cto/grants.yaml"]
    assert "# A cap that matters.\n[budget]\ntotal_usd = 5.0\n" in new.read("quorum.toml")
    new.cli("resume")
    new.run()
    new.clock.advance(days=2)
    assert (new.run().requests, findings(new, "problem", "warning")) == ([], [])
    for name in ("quorum.toml", "agents/cto/grants.yaml"):
        assert new.read(name).partition("\n")[2].replace("# off: ", "") == home.read(name)


def test_settings_written_as_dotted_keys_are_off_too(home, tmp_path):
    home.write("quorum.toml", 'format = 1\r\ntriggers.a = {every = "1h", task = "Go."}\r\n'.encode("utf-16"))
    with fork(home, tmp_path / "fork")[0].open() as org:
        assert org.triggers.list() == []


@pytest.mark.parametrize("adopted", [True, False])
def test_the_mission_is_a_goal_once_also_in_a_fork_of_a_fork(home, tmp_path, adopted):
    home.configure('[org]\nlead = "ceo"\nmission = "Open a shop."')
    home.cli("git", "status")
    start = home.git("rev-parse", "HEAD").strip()
    home.clock.advance(hours=1)
    home.run()
    new, _ = fork(home, tmp_path / "fork", at=None if adopted else start)
    newer, _ = fork(new, tmp_path / "newer")
    newer.cli("resume")
    newer.run()
    with newer.open() as org:
        assert [goal["text"] for goal in org.goals.list()] == ["Open a shop."]


def test_work_that_the_original_went_on_to_charge_for_is_held(home, tmp_path):
    pytest.importorskip("stripe")
    with Stripe() as stripe:
        home.configure(f'[stripe]\nbase_url = "{stripe.url}"')
        home.write("agents/cto/agent.yaml", "role: Seller\nreports_to: ceo\ntools: [charge]\n")
        home.cli("secret", "set", "STRIPE_KEY", input=stripe.key)
        with home.open() as org:
            goal = org.goals.add("Get paid.", debate=False)["id"]
        unplanned = home.git("rev-parse", "HEAD").strip()
        home.run(obliging(calls("charge", amount="49.90", currency="USD", description="A year of Pro")))
        waiting = home.git("rev-parse", "HEAD").strip()
        home.cli("requests", "approve", requests(home)[0]["id"])
        home.run()
    [task] = [event["data"]["task"] for event in home.events("payment.link_made")]
    for at, held in ((unplanned, goal), (waiting, task)):
        new, report = fork(home, tmp_path / held, at=at)
        assert [(each["id"], "49.90 USD" in each["reason"]) for each in report["held"]] == [(held, True)]
        new.cli("resume")
        assert (new.run().requests, requests(new)) == ([], [])
    assert new.cli("task", "retry", task).exit_code == 0
    assert "has already done this" in prompt_of(new.run().requests[0])
    assert fork(home, tmp_path / "now")[1]["held"] == []
    with home.open() as org:
        assert "payment" in [effect["kind"] for effect in org.undo(task)["stays"]]


def test_links_and_odd_names_in_history_stay_inside_the_fork(home, tmp_path):
    home.write("skills/tidy/run.sh", "#!/bin/sh\n").chmod(0o755)
    home.task()

    def git(*arguments, input):
        done = subprocess.run(
            ["git", *arguments], cwd=home.root, input=input, text=True, capture_output=True, check=True
        )
        return done.stdout.strip()

    blob = git("hash-object", "-w", "--stdin", input=str(tmp_path))
    tree = git("mktree", input=f"100644 blob {blob}\tescaped\n")
    tree = git("mktree", input=f"040000 tree {tree}\t..\n")
    tree = git("mktree", input=f"040000 tree {tree}\t..\n120000 blob {blob}\tlink\n")
    rest = "".join(row for row in home.git("ls-tree", "HEAD").splitlines(True) if not row.endswith("\tworkspace\n"))
    tree = git("mktree", input=f"{rest}040000 tree {tree}\tworkspace\n")
    new, _ = fork(home, tmp_path / "fork", at=git(*frozen.PERSON, "commit-tree", tree, input="Odd"))
    assert ((tmp_path / "escaped").exists(), (new.root / "workspace/link").exists()) == (False, False)
    assert (new.root / "skills/tidy/run.sh").stat().st_mode & 0o100


def test_an_org_inside_another_repository_is_forked(tmp_path):
    home = Home(tmp_path / "project" / "org")
    home.git("init", "--quiet", "..")
    home.task()
    new, _ = fork(home, tmp_path / "fork")
    assert ("History is in .git." in findings(new, "ok"), findings(new, "problem", "warning")) == (True, [])


def test_an_org_of_the_release_is_forked_and_runs(tmp_path):
    home = frozen.thaw(tmp_path / "org")
    new, _ = fork(home, tmp_path / "fork")
    assert findings(new, "problem", "warning") == []
    assert (new.cli("status").exit_code, new.cli("resume").exit_code) == (0, 0)
    model = new.run()
    assert any("do not repeat what they did" in prompt_of(request) for request in model.requests)
    with new.open() as org:
        assert {task["status"] for task in org.tasks.list()} == {"done", "failed"}
        assert (len(org.goals.list()), org.tokens.list(), org.audit.verify()["ok"]) == (2, [], True)
