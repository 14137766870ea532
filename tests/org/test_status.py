import json

import pytest

from quorum.errors import QuorumError
from quorum.testing import PassingFault, calls
from tests.orgs import obliging

PRICED = "[prices.scripted]\ninput = 10\noutput = 10\n"


def section(text, title):
    return text.partition(f"\n{title}:\n")[2].partition("\n\n")[0]


def test_a_new_org_says_how_to_start(home):
    text = home.cli("status").stdout
    assert "Acme is not running; start it with `quorum run`." in text
    assert "Tasks: none" in text


def test_the_digest_has_what_was_done_decided_spent_stuck_and_asked_with_no_model_call(home):
    home.configure(f'[org]\nname = "Acme"\ntimezone = "Europe/Berlin"\n{PRICED}')
    home.task("Last week's chore.")
    home.run()
    home.clock.advance(days=7)
    asking = home.task("Open an account.")
    home.run(obliging(calls("request", kind="question", text="Which bank?")))
    home.write("workspace/tasks/orphan.md", "---\nafter: [nothing]\n---\nWait for nothing.\n")
    with home.open() as org:
        org.goals.add("Paint the shop.", debate=True)
    home.run()

    with home.open(model := obliging()) as org:
        report = org.status("24h")
    digest = report["digest"]
    assert model.requests == []
    assert [row["kind"] for row in digest["done"]] == ["task", "goal"], report
    assert 0 < digest["spent_usd"] == pytest.approx(report["spent"]["today_usd"])
    assert digest["spent_usd"] < report["spent"]["total_usd"]

    text = home.cli("status", "--since", "2026-01-11 10:00").stdout
    assert "Since 2026-01-11 10:00 UTC+01:00: spent $" in text
    assert section(text, "Done").startswith("  goal: Paint the shop.")
    assert "cto: Write the plan." in section(text, "Done")
    assert "chore" not in text
    assert "Paint the shop." in section(text, "Decided")
    assert "→ Blue" in section(text, "Decided")
    assert "orphan: It waits for nothing" in section(text, "Stuck")
    assert asking not in section(text, "Stuck")
    assert "cto (question): Which bank?" in section(text, "Waiting for you")


def test_a_failure_leaves_the_digest_once_it_is_retried(home):
    home.configure("[work]\nreview = false\nmax_steps = 1")
    task = home.task()
    home.run(obliging(otherwise=calls("list_files")))
    with home.open() as org:
        assert [row["id"] for row in org.status("1h")["digest"]["failed"]] == [task]
        org.tasks.retry(task)
        assert org.status("1h")["digest"]["failed"] == []


def test_waiting_for_a_colleague_is_not_being_stuck(home):
    boss = home.task("Get it built.", "ceo")
    home.write("agents/cto/agent.yaml", "role: Engineer\nreports_to: ceo\nstatus: paused\n")
    home.run(obliging(calls("delegate", to="cto", text="Build it.")))
    with home.open() as org:
        assert org.tasks.show(boss)["status"] == "blocked"
        report = org.status()
    assert [row["id"] for row in report["working"]] == [boss]
    assert [row["title"] for row in report["stuck"]] == ["Build it."]


def test_what_comes_next_and_what_was_missed(home):
    weekly = '[triggers.weekly]\ncron = "0 9 * * 5"\ntask = "Sum up."'
    home.configure(f'{weekly}\n[triggers.old]\nat = 2020-01-01\ntask = "Go."')
    home.task()
    home.run(obliging(calls("schedule", text="Look again.", in_minutes=90)))
    with home.open() as org:
        report = org.status("1h")
    assert [(row["at"][:16], row["title"]) for row in report["upcoming"]] == [
        ("2026-01-05T10:30", "Look again."),
        ("2026-01-09T09:00", "Sum up."),
    ]
    assert "already past" in section(home.cli("status", "--since", "2026-01-01").stdout, "Notices")


def test_a_provider_fault_shows_until_a_call_gets_through(home):
    home.task()
    with pytest.raises(QuorumError):
        home.run(obliging(PassingFault("The provider is overloaded.", retry_after=3600)))
    assert "overloaded. Trying again in 3600 s." in section(home.cli("status").stdout, "Problems")
    home.run()
    assert json.loads(home.cli("status", "--json").stdout)["problems"] == []


def test_a_pause_and_a_damaged_file_are_shown(home):
    home.cli("pause")
    home.write("workspace/tasks/odd.md", "---\nstauts: todo\n---\nGo.\n")
    text = home.cli("status").stdout
    assert "It is paused. `quorum resume` lets it go on." in text
    assert "odd.md:2" in section(text, "Problems")


@pytest.mark.parametrize("since", ["lately", "24", "999999w", "-1h", ""])
def test_an_unclear_since_is_refused(home, since):
    result = home.cli("status", f"--since={since}")
    assert (result.exit_code, "a span like 24h" in result.stderr) == (1, True)
