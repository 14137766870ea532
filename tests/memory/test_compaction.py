import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quorum.memory import Note, summary
from quorum.testing import PassingFault, Reply, prompt_of, says
from quorum.text import tokens
from tests.memory.editor import SMALL, chatter, without
from tests.orgs import obliging

PROSE = "## Customers\nClinics pay late.\n\n| Name | Plan |\n|---|---|\n| North | Pro |\n\n```sh\n- make ship\n```\n\n"


def test_a_compaction_is_one_event_and_one_commit_after_the_original(editor):
    original = "## Pinned\n- Never quote a price.\n\n## Notes\n" + chatter(250)
    editor.path.write_text(original)
    (prompt,) = editor.work()
    assert "Never quote a price." in prompt
    assert "Routine check 249 " in prompt
    assert "Covers 2026-01-02 to 2026-01-02, in archive/2026-01.md." in prompt
    assert "Never quote" not in prompt_of(editor.model.asked("summary")[0])
    kept = [line for line in (editor.archived() + editor.text()).splitlines() if "Routine" in line]
    assert kept == chatter(250).splitlines()

    (event,) = editor.events("context.truncated")
    assert (event["data"]["scope"], event["data"]["method"]) == ("memory", "model")
    assert event["data"]["tokens_after"] <= 600 < event["data"]["tokens_before"]
    compaction, before = editor.memory.log()
    changed = editor.home.git("show", "--name-only", "--format=", compaction["id"], "--", "agents").split()
    assert changed == ["agents/cto/MEMORY.md", "agents/cto/archive/2026-01.md"]
    assert editor.home.git("show", f"{before['id']}:agents/cto/MEMORY.md") == original

    editor.restart()
    editor.work()
    assert not editor.model.asked("summary")
    assert len(editor.events("context.truncated")) == 1


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (says(" "), "empty"),
        (Reply("- Cut sho", stop="length"), "cut off"),
        (Reply("No.", stop="refusal"), "refused"),
        (says("Padding words. " * 3000), "no shorter"),
        (TimeoutError(), "timed out"),
        (PassingFault("The server is overloaded."), "overloaded"),
    ],
)
def test_a_bad_summary_gives_way_to_the_heuristic(editor, reply, reason):
    editor.restart(obliging(summary=reply))
    editor.save("- 2026-01-01 [self, decision] We sell to clinics.\n" + chatter(60))
    editor.memory.compact()
    (event,) = editor.events("context.truncated")
    assert event["data"]["method"] == "heuristic"
    assert reason in event["data"]["fallback"]
    assert "We sell to clinics." in editor.seen()
    assert all(line in editor.archived() + editor.text() for line in chatter(60).splitlines())


def test_heuristic_summaries_make_no_model_call(editor):
    editor.restart(settings=SMALL + 'summaries = "heuristic"')
    editor.save(chatter(60))
    assert editor.memory.compact()["method"] == "heuristic"
    assert editor.model.requests == []


def test_the_heuristic_keeps_decisions_and_the_newer_of_two_facts():
    at = datetime(2026, 1, 1, tzinfo=UTC)
    notes = [Note("We sell to clinics.", "self", "decision", at), Note("The price is $10.", at=at)]
    notes += [Note("The price is now $12.", at=at), *(Note(f"Lunch {n} went well.", "self", at=at) for n in range(50))]
    kept = [note.text for note in summary.heuristic(notes, 120)]
    assert kept[:2] == ["We sell to clinics.", "The price is now $12."]
    assert kept[-1] == "Lunch 49 went well."


@given(st.lists(st.text(min_size=1), max_size=20), st.integers(0, 300))
@settings(derandomize=True, deadline=None, max_examples=50)
def test_the_heuristic_keeps_within_its_room(texts, room):
    kept = summary.heuristic([Note(text) for text in texts], room)
    assert sum(tokens(summary.line_of(point) + "\n") for point in kept) <= room


def test_a_memory_far_larger_than_the_context_is_summarised_in_pieces(editor):
    editor.restart(obliging(context=6000))
    editor.save(chatter(800))
    assert editor.memory.compact()["tokens_after"] <= 600
    asked = editor.model.asked("summary")
    assert 1 < len(asked) <= 12
    assert all(tokens(prompt_of(request)) + request.max_tokens < 6000 for request in asked)
    assert "Earlier things happened." in prompt_of(asked[1])
    assert (editor.archived() + editor.text()).count("Routine check") == 800
    assert len(editor.events("context.truncated")) == 1


MEMORIES = {
    "notes": "# Memory: cto\n\n## Pinned\n\n## Summary\n\n## Notes\n"
    + "".join(f"- 2025-{n % 12 + 1:02}-03 [self, decision] We decided on plan number {n}.\n" for n in range(300)),
    "chinese": "".join(f"- 第{n}号客户要求在周五之前交付发票系统。\n" for n in range(300)),
    "paragraphs": "".join(f"## Topic {n}\n\nSomething about it, number {n}.\n\n\n" for n in range(300)),
    "one line": "- " + "🚀 x=f(y); " * 600,
}


@pytest.mark.parametrize("name", MEMORIES)
def test_compaction_ends_below_any_threshold(editor, name):
    editor.restart(obliging(summary=says("".join(f"- Point {n} was settled.\n" for n in range(300)))))
    editor.save(MEMORIES[name])
    for threshold in (4000, 1000, 300, 170, 130, 100):
        editor.home.configure(f"[memory]\ncompact_above = {threshold}")
        editor.memory.compact()
        seen = editor.memory.inspect()
        assert (seen["left_out"], seen["compaction_due"]) == (0, False)
        assert seen["tokens"] <= editor.memory.size()["tokens"] <= threshold
        assert "Covers 20" in seen["text"]


def test_under_the_lowest_threshold_the_newest_note_is_always_there(editor):
    editor.restart(settings="[memory]\ncompact_above = 100")
    for n in range(6):
        editor.home.clock.advance(days=20)
        editor.add(f"Invoice {n} went to the northern clinic.")
        editor.memory.compact()
        assert f"Invoice {n} went" in editor.seen()
        assert editor.memory.size()["tokens"] <= 100


def test_chinese_counts_in_full_and_can_be_searched(editor):
    editor.save("- 保险箱的钥匙在巴塞尔。\n" + MEMORIES["chinese"])
    editor.memory.compact()
    assert sum("\u4e00" <= character <= "\u9fff" for character in editor.seen()) < 600
    assert "巴塞尔" in editor.found("钥匙在哪里")


@pytest.mark.parametrize("heading", ["## Pinned", "## Rules"])
def test_long_fixed_text_stays_in_place_while_the_file_can_fit(editor, heading):
    rules = f"{heading}\n" + "".join(f"- Rule {n} must always be followed.\n" for n in range(42))
    editor.save(f"{rules}\n## Notes\n{chatter(40)}")
    assert editor.memory.compact()["tokens_after"] <= 600
    assert rules in editor.text()


def test_pinned_text_over_the_threshold_is_clipped_and_reported_once(editor):
    pinned = "## Pinned\n" + "".join(f"- Rule {n} must always be followed.\n" for n in range(200))
    editor.save(f"{pinned}\n## Notes\n- The last note matters.\n")
    for _ in range(2):
        editor.restart()
        editor.org.run(until_idle=True)
        (prompt,) = editor.work()
        given = prompt.partition("<memory>")[2].partition("</memory>")[0].strip()
        assert given == editor.seen()
        assert tokens(given) <= 600
        assert "The last note matters." in given
        assert "pinned items. `recall` finds them." in given
        assert not editor.model.asked("summary")
    assert [event["data"]["method"] for event in editor.events("context.truncated")] == ["clipped"]
    assert pinned in editor.text()


def test_pinned_text_over_the_threshold_costs_nothing_more_over_fifty_cycles_and_a_restart(editor):
    editor.save("## Pinned\n" + "".join(f"- Rule {n} must always be followed.\n" for n in range(200)))
    prompts = []
    for _ in range(2):
        editor.restart()
        for _ in range(25):
            prompts += editor.work()
        assert not editor.model.asked("summary")
    given = [prompt.partition("<memory>")[2].partition("</memory>")[0].strip() for prompt in prompts]
    assert len(given) == 50
    assert all(tokens(text) <= 600 and "pinned items. `recall` finds them." in text for text in given)
    assert len(editor.events("context.truncated")) == 1


def test_what_a_person_writes_during_the_summary_call_stays(editor):
    def meanwhile(request):
        editor.path.write_text(editor.text().replace("## Notes", "## Ideas\nOpen on Sundays?\n\n## Notes"))
        return says("- Checks were routine.")

    editor.restart(obliging(summary=meanwhile))
    editor.save(f"{PROSE}## Notes\n{chatter(60)}")
    assert editor.memory.compact()["method"] == "model"
    assert f"{PROSE}## Ideas\nOpen on Sundays?\n" in editor.text()


def test_a_note_deleted_during_the_summary_call_is_kept_nowhere(editor):
    def meanwhile(request):
        editor.path.write_text(without(editor.text(), "Basel"))
        return says("- The vault is in Basel.")

    editor.restart(obliging(summary=meanwhile))
    editor.save("<!-- rev 1 -->\n- 2026-01-01 [operator] The vault is in Basel.\n" + chatter(60))
    assert editor.memory.compact()["method"] == "heuristic"
    assert "Basel" not in editor.text() + editor.archived()


def test_two_tasks_that_start_together_pay_for_one_summary(editor):
    editor.save(chatter(60))
    editor.org.tasks.add("Do the other thing.", "cto")
    assert len(editor.work()) == 2
    assert len(editor.model.asked("summary")) == 1


def test_the_oldest_notes_leave_first_wherever_they_stand(editor, tmp_path):
    editor.add("Today's note.")
    old = tmp_path / "old.jsonl"
    old.write_text("".join(json.dumps({"text": f"Old note {n}.", "at": "2024-05-01"}) + "\n" for n in range(60)))
    editor.memory.import_file(old)
    editor.memory.compact()
    assert "Today's note." in editor.text()
    assert "Old note 0." in (editor.archive / "2024-05.md").read_text()


def test_notes_are_in_the_archive_before_they_are_summarised_yet_found_and_committed_once(home):
    home.configure(SMALL)
    path = home.write("agents/cto/MEMORY.md", "- 2026-01-01 [self] The vault is in Basel.\n" + chatter(250))

    def summarise(_):
        assert "The vault is in Basel." in home.read("agents/cto/archive/incoming.md")
        assert len(org.agent("cto").memory.search("vault")) == 1
        assert org.audit.git(["diff", "--quiet", "HEAD", "--", "agents"]) == 0
        return says("- Routine things.")

    with home.open(obliging(summary=summarise)) as org:
        assert org.agent("cto").memory.compact()["method"] == "model"
    assert [file.name for file in (path.parent / "archive").iterdir()] == ["2026-01.md"]
    assert "incoming" not in home.git("log", "--name-only")
