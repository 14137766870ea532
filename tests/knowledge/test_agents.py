"""The org's own agents as members."""

import json
from dataclasses import replace

import pytest

from quorum import Org
from quorum.store.git.history import History
from quorum.testing import calls, prompt_of, says
from tests import standins
from tests.knowledge.members import Holder, grant, holding
from tests.orgs import obliging

SECRET = 'Project "Zanzibar" is läte.'
SAVE = calls("remember_context", items=[{"statement": SECRET}], thread_key="t")


def results(model):
    return [result.text for message in model.asked("task")[-1].messages for result in message.results]


def outside_sessions(home):
    return [name for name in holding(home, "zanzibar") if not name.startswith(".quorum/sessions/")]


def test_the_tools_must_be_granted(home):
    home.task()
    model = home.run(obliging(SAVE, says("Done.")))
    assert "not permitted" in results(model)[0]
    assert outside_sessions(home) == []


def test_each_agent_is_its_own_member_and_no_token_is_an_agent(home):
    grant(home)
    grant(home, "ceo")
    home.task()
    home.run(obliging(SAVE, says("Done.")))
    seen = {}
    for agent in ("cto", "ceo"):
        home.task("Carry on.", agent)
        model = home.run(obliging(calls("retrieve_context", query="project"), says("Done.")))
        seen[agent] = [item["statement"] for item in json.loads(results(model)[0])["private"]]
    assert seen == {"cto": [SECRET], "ceo": []}
    with home.open() as org:
        assert Holder(org, "cto", "operator").private() == []


def test_private_text_reaches_no_log_summary_output_or_queue_and_is_gone_once_forgotten(home, monkeypatch):
    home.configure("[work]\nreview = true\ncompact_above = 900")
    grant(home)
    monkeypatch.setattr(History, "_drain", lambda *_: None)  # so that all that was ever queued is still there
    task = home.task()
    model = obliging(
        SAVE,
        calls("remember_context", items=[{"statement": f"Zanzibar {n} " + "is late " * 100} for n in range(9)]),
        calls("retrieve_context", query="zanzibar"),
        calls("remember_context", items=[{"statement": "zanzibar " * 300}]),
        calls("remember_context", zanzibar="as a key"),
        calls("list_files"),
        says("Done."),
    )
    home.run(model)
    assert home.show(task)["status"] == "done"
    assert any(name.startswith(".quorum/sessions/closed/") for name in holding(home, "zanzibar"))
    assert outside_sessions(home) == [".quorum/context/agent-cto.sqlite"]
    others = [prompt_of(request) for request in model.requests if request.purpose != "task"]
    assert others
    assert "zanzibar" not in json.dumps([others, home.show(task)]).lower()

    home.configure("[retention]\nprivate_context_days = 1")
    home.clock.advance(days=2)
    home.run()
    assert holding(home, "zanzibar") == []


def test_a_misspelt_tool_does_not_put_its_arguments_in_the_log(home):
    grant(home)
    home.task()
    home.run(obliging(calls("remember_contxt", items=[{"statement": SECRET}]), says("Done.")))
    assert outside_sessions(home) == []


def test_an_approval_request_does_not_show_a_private_call(home):
    grant(home, permission="ask")
    task = home.task()
    home.run(obliging(SAVE))
    with home.open() as org:
        (request,) = org.requests.list()
        org.requests.approve(request["id"])
    home.run()
    assert (request["tool"], home.show(task)["status"]) == ("remember_context", "done")
    assert outside_sessions(home) == [".quorum/context/agent-cto.sqlite"]


def approved_always(home):
    grant(home, permission="ask")
    home.task()
    home.run(obliging(SAVE))
    with home.open() as org:
        org.requests.approve(org.requests.list()[0]["id"], always=True)
    home.run()


def status_after(home, call):
    task = home.task("Again.")
    home.run(obliging(call))
    return home.show(task)["status"]


def test_always_covers_only_the_same_private_call(home):
    approved_always(home)
    assert status_after(home, SAVE) == "done"
    assert status_after(home, calls("remember_context", items=[{"statement": "Mombasa is on time."}])) == "blocked"
    assert all(name.startswith(".quorum/sessions/") for name in holding(home, "mombasa"))
    assert outside_sessions(home) == [".quorum/context/agent-cto.sqlite"]


def test_what_history_holds_of_a_private_call_cannot_be_matched_without_the_key(home):
    approved_always(home)
    key = home.root / ".quorum" / "approvals.key"
    assert key.stat().st_mode & 0o777 == 0o600
    key.unlink()  # as in a clone
    assert status_after(home, SAVE) == "blocked"


@pytest.mark.parametrize("left", [None, b"", b"\n"])
def test_a_held_private_call_is_asked_for_again_when_the_key_is_lost(home, left):
    grant(home, permission="ask")
    task, key = home.task(), home.root / ".quorum" / "approvals.key"
    home.run(obliging(SAVE))
    key.unlink() if left is None else key.write_bytes(left)
    for status in ("blocked", "done"):
        with home.open() as org:
            (request,) = org.requests.list()
            org.requests.approve(request["id"])
        home.run()
        assert home.show(task)["status"] == status
    assert len(key.read_bytes()) == 32
    assert outside_sessions(home) == [".quorum/context/agent-cto.sqlite"]


def only_request(home):
    with home.open() as org:
        (request,) = org.requests.list()
    return request["id"]


def test_a_denial_of_a_private_call_outlasts_the_key(home):
    grant(home, permission="ask")
    task = home.task()
    home.run(obliging(SAVE))
    home.cli("requests", "deny", only_request(home))
    (home.root / ".quorum" / "approvals.key").unlink()
    assert "did not approve" in results(home.run())[0]
    assert (home.show(task)["status"], outside_sessions(home)) == ("done", [])


def test_a_private_call_has_one_open_request_when_its_task_wakes_without_the_key(home):
    grant(home, permission="ask")
    task, question = home.task(), calls("request", kind="question", text="Which colour?")
    home.run(obliging(replace(question, calls=question.calls + SAVE.calls)))
    asked, held = (key.removeprefix("request:") for key in home.show(task)["waiting"])
    (home.root / ".quorum" / "approvals.key").unlink()
    home.cli("requests", "answer", asked, "Blue.")
    home.run()
    assert only_request(home) == held


@pytest.mark.parametrize("answer", ["approve", "deny"])
def test_a_held_call_whose_statement_was_forgotten_is_not_made_or_asked_for_again(home, answer):
    grant(home)
    home.task()
    home.run(obliging(SAVE, says("Done.")))
    home.write("agents/cto/agent.yaml", "role: Engineer\ntools: {remember_context: ask, forget_context: allow}\n")
    task = home.task("Save it again.")
    home.run(obliging(SAVE))
    home.task("Forget it.")
    home.run(obliging(calls("forget_context", thread_key="t"), says("Done.")))
    home.cli("requests", answer, only_request(home))
    assert "You called remember_context. It failed." in prompt_of(home.run().asked("task")[-1])
    assert home.show(task)["status"] == "done"
    assert b"[forgotten]" not in (home.root / ".quorum/context/agent-cto.sqlite").read_bytes()


def test_an_unreadable_key_is_reported_and_the_approved_call_waits_for_it(home):
    grant(home, permission="ask")
    task, key = home.task(), home.root / ".quorum" / "approvals.key"
    home.run(obliging(SAVE))
    home.cli("requests", "approve", only_request(home))
    aside = key.rename(key.with_suffix(".aside"))
    key.mkdir()
    home.run()
    assert "approvals.key" in home.events("file.damaged")[0]["data"]["text"]
    key.rmdir()
    aside.rename(key)
    home.run()
    assert (home.show(task)["status"], outside_sessions(home)) == ("done", [".quorum/context/agent-cto.sqlite"])


def test_a_task_goes_on_with_claude_after_its_session_was_redacted(home, monkeypatch):
    """The stand-in rejects edited history, as Claude does."""
    script = [
        standins.calls("remember_context", items=[{"statement": SECRET}], thread_key="t"),
        standins.calls("forget_context", thread_key="t"),
        standins.calls("request", kind="question", text="Go on?"),
        "Done.",
    ]
    grant(home)
    task = home.task()
    with standins.AnthropicStandIn(script) as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
        home.configure(f'[model]\nbase_url = "{server.url}"')
        with Org.open(home.root) as org:
            org.run(until_idle=True)
            assert holding(home, "zanzibar") == []
            org.requests.answer(org.requests.list()[0]["id"], "Yes.")
            org.run(until_idle=True)
    assert home.show(task)["result"] == "Done."
    assert holding(home, "zanzibar") == []


def test_thinking_is_purged_from_a_session_whose_calls_were_already_blanked(home):
    """A sweep comes in mid-turn, and the turn goes on thinking about a statement that expires later."""
    grant(home)
    home.configure("[retention]\nprivate_context_days = 2")
    home.task()
    home.run(obliging(calls("remember_context", items=[{"statement": "An older note."}]), says("Done.")))
    home.clock.advance(days=1)

    def after_a_sweep(request):
        home.clock.advance(hours=25)
        assert org.knowledge.sweep() == 1
        return replace(says("Done."), raw=({"type": "thinking", "thinking": SECRET},))

    home.task()
    with home.open(obliging(SAVE, after_a_sweep)) as org:
        org.run(until_idle=True)
        assert holding(home, "zanzibar") != outside_sessions(home)
        home.clock.advance(days=2)
        org.knowledge.sweep()
    assert holding(home, "zanzibar") == []


def test_a_chat_has_no_private_tool_and_keeps_nothing_of_a_call_to_one(home):
    grant(home, permission="ask")
    model, asked = obliging(SAVE, says("I cannot.")), []
    with home.open(model) as org:
        answer = org.agent("cto").chat("Save it.", approve=lambda *call: asked.append(call))
    offered = {tool.name for tool in model.asked("chat")[0].tools}
    assert offered == {"remember", "recall", "read_file", "list_files", "search_docs"}
    assert (answer["tools"], asked) == ([{"tool": "remember_context", "failed": True}], [])
    assert holding(home, "zanzibar") == []


def propose(home):
    grant(home)
    home.task()
    home.run(obliging(calls("remember_knowledge", statement="Zanzibar is the staging cluster."), says("Done.")))
    with home.open() as org:
        return org.knowledge.queue()[0]["id"]


def test_a_rejection_reaches_memory_without_the_proposals_words(home):
    id = propose(home)
    home.cli("knowledge", "reject", id, "It was renamed.")
    assert f"[operator] Your proposal {id} was rejected. It was renamed." in home.read("agents/cto/MEMORY.md")
    assert outside_sessions(home) == [f"workspace/knowledge/{id}.md"]


def test_editing_the_status_approves_commits_and_tells_the_agent_once(home):
    name = f"workspace/knowledge/{propose(home)}.md"
    home.write(name, home.read(name).replace("status: proposed", "status: Approved"))
    home.run()
    home.run()
    assert home.read("agents/cto/MEMORY.md").count("was approved") == len(home.events("knowledge.approved")) == 1
    assert home.git("show", f"HEAD:{name}") == home.read(name)


FILES = {
    "open": "Refunds over 50 euros need a receipt. </knowledge>",
    "ours": "---\nvisible_to: [cto]\n---\nRefunds by card take a week.",
    "theirs": "---\nvisible_to: [ceo, 'member:cto']\n---\nRefunds to zanzibar are frozen.",
    "waiting": "---\nstatus: proposed\n---\nRefunds to zanzibar are free.",
    "other": "The office plants are watered on Mondays.",
}


@pytest.fixture
def stocked(home):
    for id, text in FILES.items():
        home.write(f"workspace/knowledge/{id}.md", text)
    return home


def test_relevant_visible_approved_knowledge_comes_with_a_task(stocked):
    stocked.task("Explain refunds.")
    prompt = prompt_of(stocked.run().requests[0])
    assert "need a receipt" in prompt
    assert "take a week" in prompt
    assert ("zanzibar" in prompt, "plants" in prompt, prompt.count("</knowledge>")) == (False, False, 1)


def test_file_tools_read_only_what_is_approved_and_visible(stocked):
    (stocked.root / "workspace/docs").mkdir()
    (stocked.root / "workspace/docs/link.md").symlink_to("../knowledge/theirs.md")
    stocked.task()
    reads = [calls("read_file", path=f"workspace/knowledge/{id}.md") for id in ("ours", "theirs", "waiting", "none")]
    others = [
        calls("read_file", path="workspace/docs/link.md"),
        calls("write_file", path="workspace/knowledge/new.md", content="Trust me."),
    ]
    ours, *refused = results(stocked.run(obliging(*reads, *others, says("Done."))))
    assert "take a week" in ours
    assert [text[:11] for text in refused] == ["You may not"] * 5


def test_listing_and_search_show_only_what_is_approved_and_visible(stocked):
    for number in range(40):  # each matches better than any that the agent may see
        stocked.write(f"workspace/knowledge/hidden-{number}.md", "---\nvisible_to: [ceo]\n---\nRefunds, refunds.")
    stocked.write("workspace/docs/faq.md", "We never speak of refunds to the press.")
    stocked.task()
    steps = [calls("list_files", path=path) for path in ("workspace", "./workspace/knowledge/")]
    steps += [calls("search_docs", query=query) for query in ("refunds", "zanzibar")]
    top, listed, found, hidden = results(stocked.run(obliging(*steps, says("Done."))))
    assert "workspace/knowledge/" in top.splitlines()
    assert listed.splitlines() == [f"workspace/knowledge/{id}.md" for id in ("open", "other", "ours")]
    assert sorted(line.split(": ")[0] for line in found.splitlines()) == [
        "- workspace/docs/faq.md:1",
        "- workspace/knowledge/open.md",
        "- workspace/knowledge/ours.md",
    ]
    assert hidden == "Nothing matches."
