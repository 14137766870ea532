"""What `status` and its digest lead with: outcomes, failures, unreviewed work and the decisions that hold."""

import re

import pytest

from quorum.store import OPERATOR, Store
from quorum.testing import calls
from tests.org.endings import change, decision, goal, log, make_story, meet, now, overrule, say, task, unreviewed, write
from tests.org.test_status import section
from tests.orgs import obliging


def status(home, since=None):
    with home.open() as org:
        return org.status(since)


def failed(home):
    return [row["id"] for row in status(home)["failures"]]


@pytest.mark.parametrize("options", [(), ("--since", "2026-01-01")])
def test_status_leads_with_what_came_of_the_work(home, options):
    meeting = make_story(home)
    text = home.cli("status", *options).stdout
    titles = re.findall(r"(?m)^(\w[\w ]+):$", text)
    assert titles[:3] == ["Outcomes", "Waiting for you", "Failed"]
    assert text.index("Outcomes:") < text.index("Spent:")
    assert section(text, "Outcomes").splitlines() == [
        "  Missed: Launch to 20 shops [launch]",
        r"    Only 12 shops signed up. <b>\x1b[31m",
        "    It waits for your answer.",
        "    Report: workspace/docs/report-launch.md",
        "  Met: Reach website [website]",
        "    The site is up.",
    ]
    assert section(text, "Failed").splitlines() == [
        "  trigger triage, 3 times, the latest: Do triage-2 [triage-2]",
        "    The log is missing.",
        "    Use `quorum task retry`, or `quorum dismiss`.",
    ]
    assert section(text, "Decided").splitlines() == [
        "  Which colour? → Green [ruling]",
        f"    Replaced: Blue [{meeting}]",
        "    You have since said: Make it teal, everywhere.",
    ]


def test_each_way_for_a_goal_to_end_has_its_own_words(home):
    goal(home, "a", outcome="partly")
    goal(home, "b", "failed", outcome="missed")
    goal(home, "c", reason="Not checked: the model refused.")
    goal(home, "d", "failed")
    goal(home, "reopened", outcome="met")
    change(home, "goals/reopened", status="doing", outcome=None)
    rows = status(home)["outcomes"]
    assert [row["verdict"] for row in rows] == ["failed", "done, not checked", "missed", "partly met"]
    assert rows[1]["state"] == "Not checked: the model refused."
    done = section(home.cli("status", "--since", "2026-01-01").stdout, "Done")
    assert done.splitlines() == ["  goal: Reach c (done, not checked) [c]", "  goal: Reach a (partly met) [a]"]


def test_the_digest_has_every_outcome_of_its_span(home):
    for number in range(7):
        goal(home, f"g{number}", outcome="met")
    report = status(home, "1h")
    assert (len(report["outcomes"]), len(report["digest"]["outcomes"])) == (5, 7)


def test_a_failure_is_shown_until_it_is_retried_however_old(home):
    home.configure("[work]\nreview = false\nmax_steps = 1")
    id = home.task()
    heard = []
    home.run(obliging(otherwise=calls("list_files")), until_idle=True, on_event=heard.append)
    assert "some work failed" in next(event.text for event in heard if event.type == "org.idle")
    home.clock.advance(days=400)
    assert failed(home) == [id]
    with home.open() as org:
        org.tasks.retry(id)
    assert failed(home) == []


def test_a_dismissed_failure_stays_failed_and_comes_back_if_it_fails_again(home):
    task(home, "import")
    goal(home, "launch", "failed")
    for id in ("monday", "tuesday"):
        task(home, id, trigger="nightly")
    assert home.cli("dismiss", "tuesday").stdout == "Dismissed tuesday, and 1 more of its trigger.\n"
    home.cli("dismiss", "import")
    assert failed(home) == ["launch"]
    home.cli("dismiss", "launch")
    assert (failed(home), home.show("import")["status"], len(home.events("failure.dismissed"))) == ([], "failed", 4)
    assert "No failure that waits for you is called 'import'" in home.cli("dismiss", "import").stderr
    change(home, "tasks/import", finished=now(home))
    task(home, "wednesday", trigger="nightly")
    assert [(row["id"], row["count"]) for row in status(home)["failures"]] == [("wednesday", 1), ("import", 1)]


def test_a_failure_that_a_plan_or_a_parent_took_over_is_not_shown(home):
    write(home, "goals/shop", "Open the shop", status="doing", tasks=["lease"])
    task(home, "lease", goal="shop")
    write(home, "tasks/boss", "Get it built", status="blocked", waiting=["task:part"])
    task(home, "part", parent="boss")
    task(home, "orphan", parent="deleted")
    assert failed(home) == ["orphan", "lease"]
    change(home, "goals/shop", superseded=["lease"])
    assert failed(home) == ["orphan"]


def test_a_task_that_fails_after_its_goal_or_parent_has_ended_is_shown(home):
    task(home, "early", goal="shop")
    goal(home, "shop", tasks=["early", "retried"], outcome="partly")
    task(home, "boss", "done")
    task(home, "retried", goal="shop")
    task(home, "follow-up", goal="shop")
    task(home, "part", parent="boss")
    assert failed(home) == ["part", "follow-up", "retried"]


def test_a_failed_goal_is_a_failure_unless_the_operator_closed_it(home):
    goal(home, "given-up", "failed", OPERATOR, outcome="missed")
    goal(home, "nightly", "failed", outcome="missed", outcome_reasons="No data came.")
    assert [(row["id"], row["reason"]) for row in status(home)["failures"]] == [("nightly", "No data came.")]


def test_the_files_read_do_not_grow_with_the_orgs_past(home, monkeypatch):
    def files_read_after(years):
        for number in range(years * 60):
            name = f"{years}-{number}"
            task(home, f"run-{name}", trigger="nightly")
            task(home, f"old-{name}", goal=f"g{name}")
            write(home, f"goals/g{name}", "Old", status="done", finished=now(home), superseded=[f"old-{name}"])
        for number in range(25):
            goal(home, f"recent-{years}-{number}", outcome="met")
            decision(home, f"d{years}-{number}", "Blue")
        status(home)
        read = []
        with monkeypatch.context() as patch:
            original = Store.read
            patch.setattr(Store, "read", lambda store, path, *more: read.append(path) or original(store, path, *more))
            (row,) = status(home)["failures"]
        return len(read), row["count"]

    young, old = files_read_after(1), files_read_after(3)
    assert (young[1], old[1]) == (60, 240)
    assert old[0] <= young[0] + 3  # a file that was written a moment ago is always read


def test_unreviewed_work_is_listed_and_an_org_of_one_gets_one_line(home):
    unreviewed(home, "prices")
    unreviewed(home, "redone")
    change(home, "tasks/redone", not_reviewed_because=None)
    task(home, "older", "done", reason="Not reviewed: it timed out.")
    log(home, "review.skipped", task="older")
    for id in ("hours", "menu"):
        unreviewed(home, id, "nobody else works here.", alone=True)
    text = home.cli("status", "--since", "2026-01-01").stdout
    assert section(text, "Not reviewed").splitlines() == [
        "  cto: Do older [older]",
        "    it timed out.",
        "  cto: Do prices [prices]",
        "    the reviewer refused.",
    ]
    assert text.endswith("2 recent tasks were not reviewed, because the org had no second agent.\n")
    home.clock.advance(days=31)
    assert status(home)["not_reviewed"] == {"tasks": [], "alone": 0}


def test_a_chain_of_decisions_shows_the_last_and_marks_the_rest(home):
    meeting = meet(home)
    decision(home, "second", "Red", replaces=meeting)
    decision(home, "third", "Green", replaces="second")
    decision(home, "dropped", "Pink", status="Rejected")
    report = status(home, "1h")
    (row,) = report["decisions"]
    (in_digest,) = report["digest"]["decided"]
    assert (row["decision"], in_digest["holds_now"], in_digest["decision"]) == ("Green", "Green", "Blue")
    for shown in (row, in_digest):
        assert [old["decision"] for old in shown["replaced"]] == ["Red", "Blue"]
    assert in_digest["id"] == meeting


def test_only_words_that_came_after_a_decision_stand_beside_it(home):
    goal(home, "paint")
    say(home, "paint", "Something cheerful.")
    now(home)
    meeting = meet(home)
    change(home, f"meetings/{meeting}", goal="paint")
    assert status(home)["decisions"][0]["since_said"] is None
    say(home, "paint", "Not too dark.")
    assert status(home)["decisions"][0]["since_said"]["text"] == "Not too dark."
    overrule(home, meeting, "Green")
    say(home, "paint", "I overrule that: green.", "decision")
    assert status(home)["decisions"][0]["since_said"] is None


@pytest.mark.parametrize("damage", [None, "---\n: [\n---\n", b"\xff\xfe\x00", "---\nreplaced_by: [1, ../x]\n---\n"])
def test_no_damaged_or_deleted_file_breaks_status_or_revives_a_replaced_decision(home, damage):
    meeting = make_story(home)
    status(home)
    names = ["docs/decisions/ruling", f"docs/decisions/{meeting}", f"meetings/{meeting}", "docs/report-launch"]
    names += ["goals/launch", "goals/website", "tasks/prices", "tasks/triage-2"]
    for path in [home.root / f"workspace/{name}.md" for name in names] + [home.root / ".quorum/cache/failures.json"]:
        whole = path.read_bytes()
        if damage is None:
            path.unlink()
        else:
            home.write(path, damage)
        result = home.cli("status", "--since", "2026-01-01")
        assert (result.exit_code, "→ Blue" in result.stdout, "Do triage" in result.stdout) == (0, False, True), path
        path.write_bytes(whole)


def test_decisions_that_replace_each_other_hold_nothing(home):
    decision(home, "a", "Red")
    decision(home, "b", "Blue", replaces="a")
    change(home, "docs/decisions/b", status="replaced", replaced_by="a")
    assert status(home)["decisions"] == []


def test_a_decision_is_shown_as_a_person_has_edited_it(home):
    with home.open() as org:
        path = f"workspace/docs/decisions/{org.decide('It costs $69.')['id']}.md"
    home.write(path, home.read(path).replace("> It costs $69.", "> It costs $65."))
    assert [row["decision"] for row in status(home)["decisions"]] == ["It costs $65."]
