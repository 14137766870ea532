"""History reads as a story."""

import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quorum import Org
from quorum.store import audit
from quorum.store.audit import Event
from quorum.store.change import Change, Write
from quorum.store.git import commits
from quorum.store.git.queue import CommitQueue
from quorum.testing import calls, says
from tests.habits.people import PRICE, commit_of, head, story, three_steps
from tests.orgs import obliging
from tests.store.disk import save
from tests.stores import open_store
from tests.work.scenes import add_goal, asked, edit, plan, set_key


def trailer(home, commit, key):
    return home.git("log", "-1", f"--format=%(trailers:key=Quorum-{key},valueonly)", commit).strip()


def run_slowly(home, step, seconds, **purposes):
    """Each call takes this long, and history has its turn before every reply."""

    def slow(request):
        home.clock.advance(seconds=seconds)
        assert org._runtime.store.history._try_drain(all_work=False, whole_log=False)
        return step(request)

    with home.open(obliging(task=slow, **purposes)) as org:
        org.run(until_idle=True)


def test_a_reviewed_task_with_a_slow_model_is_one_commit_with_its_trailers(home):
    home.configure(f"{PRICE}[work]\nreview = true")
    id = home.task("Write about rye.")
    before = head(home)
    run_slowly(home, three_steps, 30)
    assert story(home, before) == ['cto: cto finished "Write about rye": The page on rye is written.']
    assert (trailer(home, "HEAD", "Task"), trailer(home, "HEAD", "Cost")) == (id, f"${home.show(id)['cost_usd']:.4f}")
    assert "Co-authored-by: ceo" in home.git("log", "-1")
    assert home.git("status", "--porcelain") == ""


def test_a_goal_reads_from_its_plan_to_its_outcome(home):
    id = add_goal(home, debate=True)
    before = head(home)
    run_slowly(home, three_steps, 20, plan=plan("Write about rye.", "Write about oats."))
    subjects = home.git("log", "--reverse", "--format=%s", f"{before}..").splitlines()
    assert len(subjects) == 5, subjects
    story_line = ["Decided: Blue", "plan", "rye is written", "oats is written", "was met"]
    for subject, said in zip(subjects, story_line, strict=True):
        assert said in subject
    assert {trailer(home, f"HEAD~{n}", "Goal") for n in range(5)} == {id}


def test_a_long_task_commits_every_few_minutes(home):
    id = home.task("Write the book.")
    before = head(home)
    steps = iter(
        [calls("write_file", path=f"workspace/docs/{n}.md", content="x\n") for n in range(9)] + [says("Done.")]
    )
    run_slowly(home, lambda request: next(steps), 61)
    assert story(home, before)[:2] == [
        'cto: cto is working on "Write the book": wrote 0.md and 2 more',
        'cto: cto is working on "Write the book": wrote 3.md and 2 more',
    ]
    assert home.git("log", "--format=%(trailers:key=Quorum-Task,valueonly)", f"{before}..").split() == [id] * 4


def test_many_tasks_at_once_are_a_commit_each_and_a_tenth_is_bookkeeping_at_most(home, monkeypatch):
    monkeypatch.setattr(audit, "SEGMENT_BYTES", 64 * 1024)
    for n in range(30):
        home.write(f"agents/a{n % 5}/agent.yaml", "role: Writer")
        home.write(f"workspace/tasks/t{n}.md", f"---\nagent: a{n % 5}\n---\nWrite about w{n}.")
    run_slowly(home, three_steps, 1)
    subjects = story(home)[1:]
    assert sum(" finished " in subject for subject in subjects) == 30
    assert len(subjects) <= 33
    for commit in home.git("log", "--format=%H", "--grep= finished ").split():
        assert home.git("show", "--name-only", "--format=", commit, "--", "workspace/docs").count("\n") == 1


def test_a_command_leaves_a_running_task_whole_and_quorum_git_commits_it(home):
    home.task("Write about rye.")
    seen = []

    def step(request):
        if len(request.messages) == 3 and not seen:
            home.cli("memory", "add", "ceo", "A note")
            seen.append(home.git("ls-files", "workspace/docs"))
            home.cli("git", "status")
            seen.append(home.git("ls-files", "workspace/docs"))
        return three_steps(request)

    home.run(obliging(task=step))
    assert seen == ["", "workspace/docs/rye.md\n"]


def test_a_day_of_one_task_needs_no_commit_for_its_log(home):
    home.configure('[triggers.daily]\ncron = "0 10 * * *"\ntask = "Write about rye."\nagent = "cto"')
    home.cli("pause"), home.cli("resume")
    home.run()
    before = head(home)
    for _ in range(4):
        home.clock.advance(days=1)
        home.run()
    assert story(home, before) == ['cto: cto finished "Write about rye": Done.'] * 4


EDITS = {
    "memory": ("memory.edited", lambda home: edit(home, "agents/cto/MEMORY.md", "## Notes\n", "## Notes\n- Mine.\n")),
    "document": ("file.edited", lambda home: home.write("workspace/docs/mine.md", "Mine.\n")),
    "settings": ("file.edited", lambda home: edit(home, "quorum.toml", "Acme", "Mine.")),
}


@pytest.mark.parametrize("first", ["run", "git"])
@pytest.mark.parametrize("what", EDITS)
def test_a_hand_edit_is_one_commit_tied_to_its_event(home, what, first):
    home.task("Write about rye.")
    home.run(obliging(task=three_steps))
    before = head(home)
    type, make_edit = EDITS[what]
    make_edit(home)
    if first == "git":
        home.cli("git", "status")
    home.run()
    assert [line.partition(":")[0] for line in story(home, before)] == ["operator"]
    assert "Mine." in home.git("show")
    with home.open() as org:
        assert org.trail.commit_of(org.audit.list(type=type)[-1]["id"]) == head(home)


def test_an_answer_that_is_typed_into_its_file_is_one_commit(home):
    _, request = asked(home)
    before = head(home)
    name = f"workspace/requests/{request}.md"
    home.write(name, home.read(name) + "Blue.\n")
    set_key(home, name, "status", "answered")
    home.run()
    assert [line.partition(":")[0] for line in story(home, before)] == ["operator", "cto"]


def test_each_event_of_a_task_leads_to_its_commit(home):
    id = home.task("Write about rye.")
    run_slowly(home, three_steps, 20)
    with home.open() as org:
        events = [org.audit.list(type=type)[0]["id"] for type in ("file.written", "memory.added", "task.done")]
        assert {org.trail.commit_of(event) for event in events} == {commit_of(home, id)}


def test_a_new_org_has_a_memory_file_to_edit_for_each_agent(tmp_path):
    with Org.init(tmp_path / "org") as org:
        memories = [org.root / "agents" / agent["id"] / "MEMORY.md" for agent in org.agents.list()]
        assert all("## Pinned" in path.read_text() for path in memories)


def test_an_org_whose_repository_uses_sha256_commits_each_change_once(home):
    home.git("init", "--object-format=sha256")
    home.task("Write about rye.")
    run_slowly(home, three_steps, 100)
    assert ("by hand" in "".join(story(home)), home.git("status", "--porcelain")) == (False, "")


@pytest.mark.parametrize("crash", ["before the commit", "after the commit"])
def test_a_crash_while_part_of_the_queue_is_committed_loses_and_repeats_nothing(home, monkeypatch, crash):
    store = open_store(home.root, home.clock)
    store.history.flush()
    save(store, "workspace/docs/slow.md", "a\n", unit="slow")
    for text in ("one\n", "two\n"):
        save(store, "workspace/docs/quick.md", text, actor="operator")
    victim = (store.history.repository, "commit") if crash == "before the commit" else (CommitQueue, "finish")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(*victim, lambda *_: exit())
        store.history._try_drain(all_work=False, whole_log=False)
    shutil.rmtree(store.cache, ignore_errors=True)
    open_store(home.root, home.clock).history.flush()
    assert sorted(story(home)[1:]) == [
        "cto: cto wrote workspace/docs/slow.md",
        *["operator: operator wrote workspace/docs/quick.md"] * 2,
    ]
    assert store.history.queued() == 0


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sets(st.sampled_from("wxyz"), min_size=1), st.booleans())))
def test_each_file_is_committed_in_the_order_that_it_was_written(steps):
    entries = []
    for n, (unit, names, ends) in enumerate(steps):
        change = Change("cto", "2026-01-05T09:00:00Z", unit, writes={name: Write(None, b"%d" % n) for name in names})
        event = Event("task.done" if ends else "file.written", "cto", change.at, {"task": unit})
        entries.append(commits.Entry(replace(change, events=[event]), f"1:{n}"))
    pieces = commits.gather(entries)
    chosen = commits.in_order(pieces, lambda piece: piece.ended)
    assert {piece for piece in pieces if piece.ended} <= set(chosen)
    for name in "wxyz":
        written = [entry for entry in entries if name in entry.change.writes]
        committed = [entry for piece in chosen for entry in piece.entries if name in entry.change.writes]
        assert committed == written[: len(committed)]
