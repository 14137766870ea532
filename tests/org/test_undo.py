"""`quorum undo`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quorum import Org, QuorumError, tool
from quorum.testing import answers, calls, prompt_of, says
from quorum.work.undo_documents import without_edit
from tests.org import frozen
from tests.orgs import Home, obliging

PRICES = "workspace/docs/prices.md"
MEMORY = "agents/cto/MEMORY.md"
LIST = "# Prices\nBasic is $9.\nPro is $75.\nTeam is $200.\n\nAll prices are by the month.\n"
NOTE = "We send texts through Twilio."


def work(home, *steps, result="The answer is marmalade.", **options):
    home.clock.advance(minutes=1)
    task = home.task("Look into it.", **options)
    home.run(obliging(*steps, says(result)))
    return task


def writes(text=LIST, path=PRICES):
    return calls("write_file", path=path, content=text)


def edits(old, new):
    return calls("edit_file", path=PRICES, old=old, new=new)


def undo(home, task, **options):
    with home.open() as org:
        return org.undo(task, **options)


def actions(report):
    return {document["path"]: document["action"] for document in report["documents"]}


def recalled(home, query, agent="cto"):
    with home.open() as org:
        memory = org.agent(agent).memory
        return "\n".join([memory.inspect()["text"], *(hit.text for hit in memory.search(query)), str(org.why(query))])


def test_documents_and_notes_go_in_one_commit_and_the_task_does_not_run_again(home):
    task = work(home, writes(), calls("remember", text=NOTE))
    work(home, calls("remember", text="The van is leased."), result="Noted.")
    tip = home.git("rev-parse", "HEAD").strip()
    report = undo(home, task)
    assert (report["undone"], actions(report), report["notes"][0]["text"]) == (True, {PRICES: "delete"}, NOTE)
    assert home.git("log", "--format=%an %s", f"{tip}..") == "operator Undo: Look into it.\n"
    assert not (home.root / PRICES).exists()
    held = recalled(home, "Twilio marmalade")
    assert ("Twilio" in held, "marmalade" in held, "The van" in held) == (False, False, True)
    shown = home.cli("task", "show", task).stdout
    assert ("The operator undid this task" in shown, "Result:\nUndone" in shown) == (True, True)
    assert home.run().requests == []
    assert home.cli("audit", "verify").exit_code == 0
    again = home.cli("undo", task)
    assert (again.exit_code, "already undone" in again.stdout, len(home.events("task.undone"))) == (0, True, 1)


def test_the_command_shows_its_plan_and_asks_first(home):
    task = work(home, writes(), calls("remember", text=NOTE))
    tip = home.git("rev-parse", "HEAD")
    for arguments, status in (([], 1), (["--dry-run"], 0)):
        result = home.cli("undo", task, *arguments, input="n\n")
        assert result.exit_code == status
        assert f"  Delete {PRICES}\n  Remove cto's note: {NOTE}\n" in result.stdout
        assert (home.git("rev-parse", "HEAD"), home.git("status", "--porcelain")) == (tip, "")
    assert json.loads(home.cli("undo", task, "--json", "--yes").stdout)["undone"]


def test_an_open_task_is_refused_with_the_remedy(home):
    task = home.task()
    with pytest.raises(QuorumError, match=f"quorum task cancel {task}"):
        undo(home, task)
    assert "No task is called" in home.cli("undo", "../nothing").stderr


@pytest.mark.parametrize(
    ("old", "new", "action", "expected"),
    [
        ("", "", "restore", LIST),
        ("$9", "$12", "restore", LIST.replace("$9", "$12")),  # the line next to the task's
        ("$69", "$59", "partly", LIST.replace("$75", "$59")),
    ],
)
def test_later_edits_by_others_stay(home, old, new, action, expected):
    home.write(PRICES, LIST.replace("\n", "\r\n"))
    task = work(home, edits("$75", "$69"), edits("month", "year"))
    home.write(PRICES, (home.root / PRICES).read_bytes().replace(old.encode(), new.encode()))
    assert actions(undo(home, task)) == {PRICES: action}
    assert (home.root / PRICES).read_bytes() == expected.replace("\n", "\r\n").encode()


@given(*[st.lists(st.sampled_from("abcdef"), max_size=8)] * 2, st.integers(0, 8))
def test_a_line_that_someone_added_since_is_never_lost(before, after, at):
    texts = ("".join(f"{line}\n" for line in lines) for lines in (before, after, [*after[:at], "theirs", *after[at:]]))
    assert without_edit(*texts)[0].count("theirs\n") == 1


def test_a_file_that_others_built_on_stays_until_their_work_is_undone_too(home):
    first = work(home, writes())
    second = work(home, edits("$75", "$69"))
    [document] = undo(home, first, dry_run=True)["documents"]
    assert (document["action"], "built on it" in document["why"]) == ("keep", True)
    undo(home, second)
    assert actions(undo(home, first)) == {PRICES: "delete"}


def test_a_write_that_changed_nothing_takes_nothing_back(home):
    work(home, writes())
    task = work(home, writes())
    work(home, edits("$75", "$69"))
    assert actions(undo(home, task)) == {}
    assert "$69" in home.read(PRICES)


def test_a_file_is_followed_through_renames_and_one_that_was_deleted_is_named(home):
    home.write(PRICES, LIST)
    task = work(home, edits("$75", "$69"), writes("Hours.", "workspace/docs/hours.md"))
    (home.root / "workspace/docs/hours.md").unlink()
    name = PRICES
    for new_name in ("workspace/docs/rates.md", "workspace/docs/our rates *.md"):
        (home.root / name).rename(home.root / new_name)
        name = new_name
        home.cli("git", "status")
    assert actions(undo(home, task)) == {name: "restore", "workspace/docs/hours.md": "gone"}
    assert (home.read(name), (home.root / PRICES).exists()) == (LIST, False)


def test_what_its_notes_replaced_or_repeated_stands_again_and_the_operators_word_stays(home):
    work(
        home, calls("remember", text=NOTE), calls("remember", text="Rye is dear."), calls("remember", text="It rains.")
    )
    task = home.task("Always write in British English.")
    replaces = calls("remember", text="Telnyx carries it all.", replaces="through Twilio")
    home.run(obliging(replaces, calls("remember", text="Rye is dear."), says("Done.")))
    report = undo(home, task)
    memory = home.read(MEMORY)
    assert [memory.count(words) for words in ("Twilio", "Telnyx", "Rye is dear", "British")] == [1, 0, 1, 1]
    assert "OUT OF DATE" not in recalled(home, "Twilio")
    assert [effect["kind"] for effect in report["stays"]] == ["note"]


def test_an_archived_note_leaves_the_archive_and_the_summary(home):
    home.configure("[memory]\nkeep_recent = 0")
    task = work(home, calls("remember", text=NOTE, kind="decision"))
    with home.open() as org:
        for number in range(12):
            org.agent("cto").memory.add(f"Shelf {number} holds {'tins and jars, ' * 12}nothing else.")
        org.agent("cto").memory.compact(heuristic=True)
    assert NOTE in home.read(MEMORY)
    undo(home, task)
    assert "Twilio" not in recalled(home, "Twilio") + home.read("agents/cto/archive/2026-01.md")


def test_a_delegated_result_leaves_the_managers_memory_and_what_stays_is_named(home):
    @tool
    def ship(order: str) -> str:
        """Ship an order."""
        return "Shipped."

    home.configure("[prices.scripted]\ninput = 2.0\noutput = 10.0")
    home.write("agents/ceo/agent.yaml", "role: Chief\ntools: {ship: allow, hire: allow}\n")
    parent = home.task("Run the launch.", "ceo")
    steps = [
        calls("ship", order="7"),
        calls("send_message", to="operator", text="On it."),
        calls("hire", id="clerk", role="Clerk"),
        calls("schedule", text="Check the launch.", in_minutes=600),
        calls("delegate", to="cto", text="Find the flavour."),
    ]
    model = obliging(*steps, otherwise=lambda request: says("It is marmalade." if request.agent == "cto" else "Done."))
    with Org.open(home.root, model=model, clock=home.clock, tools=[ship]) as org:
        org.run(until_idle=True)
    stays = {effect["kind"]: effect for effect in undo(home, parent, dry_run=True)["stays"]}
    assert list(stays) == ["spend", "message", "hire", "schedule", "delegation", "tool"]
    child = stays["delegation"]["id"]
    assert f"`quorum undo {child}`" in stays["delegation"]["text"]
    assert "quorum task cancel" in stays["schedule"]["text"]
    assert "marmalade" in recalled(home, "marmalade", "ceo")
    assert [note["agent"] for note in undo(home, child)["notes"]] == ["ceo"]
    assert "marmalade" not in recalled(home, "marmalade", "ceo")


def test_the_goals_report_and_later_prompts_do_not_present_the_result(home):
    with home.open() as org:
        goal = org.goals.add("Set the prices.", debate=False)["id"]
    plan = answers(tasks=[{"agent": "cto", "text": "Write the price list.", "after": []}])
    home.run(obliging(writes(), says("The answer is marmalade."), plan=plan))
    [task] = [event["data"]["task"] for event in home.events("task.done")]
    later = home.task("Print the prices.", after=[task])
    assert later in [effect["id"] for effect in undo(home, task)["stays"]]
    report = home.read(f"workspace/docs/report-{goal}.md")
    assert "**Undone by the operator:** Write the price list." in report
    assert [words for words in ("marmalade", "prices.md", "**The goal was met") if words in report] == []
    [request] = home.run().requests
    assert ("marmalade" in prompt_of(request), "Undone by the operator" in prompt_of(request)) == (False, True)


def test_an_undone_task_can_be_retried_and_undone_again(home):
    task = work(home, writes())
    undo(home, task)
    home.cli("task", "retry", task)
    model = home.run(obliging(writes("Second try.\n"), says("Done.")))
    assert "The operator undid this task" in prompt_of(model.requests[0])
    assert (home.show(task)["undone_at"], home.read(PRICES)) == ("", "Second try.\n")
    assert actions(undo(home, task)) == {PRICES: "delete"}


def test_it_works_while_the_org_runs_and_a_task_that_has_the_result_is_told(home):
    task = work(home, writes(), calls("remember", text=NOTE))

    def undo_meanwhile(request):
        assert home.cli("undo", task, "--yes").exit_code == 0
        return calls("list_files")

    home.task("Print the prices.", after=[task])
    model = home.run(obliging(undo_meanwhile, says("Done.")))
    assert ("Twilio" in prompt_of(model.requests[0]), "Twilio" in prompt_of(model.requests[-1])) == (True, False)
    assert "Do not rely on its result" in prompt_of(model.requests[-1])
    assert home.cli("audit", "verify").exit_code == 0


def test_a_renamed_task_is_undone_and_reverting_the_undo_brings_its_work_back(home):
    task = work(home, writes(), calls("remember", text=NOTE))
    (home.root / f"workspace/tasks/{task}.md").rename(home.root / "workspace/tasks/prices.md")
    assert undo(home, "prices")["id"] == task
    assert f"Quorum-Task: {task}" in home.git("log", "-1")
    home.git(*frozen.PERSON, "revert", "--no-edit", "HEAD")
    assert (home.read(PRICES), NOTE in recalled(home, "Twilio"), home.show(task)["undone_at"]) == (LIST, True, "")
    assert actions(undo(home, task)) == {PRICES: "delete"}


def test_a_task_with_several_commits_is_undone_around_what_came_between(home):
    home.write(PRICES, LIST)

    def edit_meanwhile(request):
        home.write(PRICES, home.read(PRICES).replace("$9", "$12"))
        home.cli("git", "status")
        return edits("month", "year")

    task = work(home, edits("$75", "$69"), edit_meanwhile)
    assert actions(undo(home, task)) == {PRICES: "restore"}
    assert home.read(PRICES) == LIST.replace("$9", "$12")


def test_it_works_inside_another_repository(tmp_path):
    home = Home(tmp_path / "project" / "org")
    home.git("init", "--quiet", "..")
    task = work(home, writes(), calls("remember", text=NOTE))
    assert (home.root / ".quorum/history.git").is_dir()
    assert actions(undo(home, task)) == {PRICES: "delete"}


def test_a_task_that_ran_under_the_release_is_undone(tmp_path):
    home = frozen.thaw(tmp_path / "org")
    home.cli("task", "cancel", frozen.UNDER_WAY)
    assert [note["text"] for note in undo(home, frozen.UNDER_WAY)["notes"]] == ["A loaf costs 4 euros."]
    assert "A loaf" not in home.read("agents/ceo/MEMORY.md")
    kinds = [effect["kind"] for effect in undo(home, "get-access-to-the-till-bfa803")["stays"]]
    assert kinds == ["spend", "request", "tool"]
    undo(home, "choose-a-site-6e4dc1")
    assert "Undone by the operator" in home.read("workspace/docs/report-open-a-second-shop-71ea73.md")
    assert "Mill Street" not in home.read("workspace/docs/report-open-a-second-shop-71ea73.md")
