import json
from contextlib import contextmanager

import pytest

from quorum import Org
from quorum.errors import QuorumError
from quorum.testing import LastingFault, Reply, calls, prompt_of, says
from quorum.text import tokens
from tests import standins
from tests.orgs import obliging
from tests.standins import Answer, AnthropicStandIn, OpenAIStandIn

NOW = "Today is Monday 2026-01-05, and the time is 09:00 (UTC)."


def chat(home, text, *steps, context=200_000, **options):
    model = obliging(*steps, context=context)
    with home.open(model) as org:
        return org.agent("cto").chat(text, **options), model.asked("chat")


@contextmanager
def serving(home, script):
    with OpenAIStandIn(script) as server:
        server.key = None
        home.configure(f'[model]\nprovider = "openai"\nname = "stand-in"\nbase_url = "{server.url}"')
        yield server


def test_a_conversation_goes_on_after_a_restart_until_it_is_started_anew(home):
    assert chat(home, "Which database?", says("Postgres."))[0]["reply"] == "Postgres."
    _, (request,) = chat(home, "Why?")
    assert [(m.role, m.text) for m in request.messages] == [
        ("user", "Which database?"),
        ("assistant", "Postgres."),
        ("user", f"{NOW}\n\nWhy?"),
    ]
    _, (request,) = chat(home, "Hello.", new=True)
    assert [m.text for m in request.messages] == [f"{NOW}\n\nHello."]
    assert any("Postgres." in log.read_text() for log in (home.root / ".quorum/chats/cto").glob("*.jsonl"))


def test_the_text_stays_out_of_git_and_events(home):
    chat(home, "Is the zeppelin late?", calls("recall", query="zeppelin"), says("The zeppelin is late."))
    assert len(home.events("chat.answered")) == 1
    assert "zeppelin" not in home.git("log", "--all", "-p") + repr(home.events())


def test_a_hand_edit_to_memory_is_seen_at_the_next_message(home):
    home.write("agents/cto/MEMORY.md", "- We use MySQL.\n")
    model = obliging()
    with home.open(model) as org, org.agent("cto").conversation() as talk:
        talk.say("Hello.")
        home.write("agents/cto/MEMORY.md", home.read("agents/cto/MEMORY.md").replace("MySQL", "Postgres"))
        talk.say("Hello again.")
    before, after = map(prompt_of, model.asked("chat"))
    assert "We use MySQL." in before
    assert "We use Postgres." in after
    assert "MySQL" not in after


def test_archived_notes_come_with_the_message_that_calls_for_them(home):
    home.write("agents/cto/archive/2025-03.md", "- 2025-03-02 [operator] The warehouse lease ends in June.\n")
    _, (request,) = chat(home, "When does the warehouse lease end?")
    assert "ends in June" in request.messages[-1].text
    _, (request,) = chat(home, "Which colour should our new logo have, do you think?")
    assert "ends in June" not in prompt_of(request)


def test_it_knows_its_own_panels_and_their_latest_meetings(home):
    home.write("agents/cfo/agent.yaml", "role: Finance\n")
    home.configure('[panels.design]\nmembers = ["cto", "ceo"]\n[panels.money]\nmembers = ["cfo", "ceo"]')
    with home.open() as org:
        for topic in ("Oldest topic?", "Which font?", "Which icon?", "Which colour?"):
            org.meet(topic, panel="design", rounds=1)
            home.clock.advance(days=1)
        org.meet("Which bank?", panel="money", rounds=1)
    prompt = prompt_of(chat(home, "What is new?")[1][0])
    assert 'design, with ceo\n- 2026-01-08, "Which colour?": decided: Blue. You voted for: Blue.\n' in prompt
    assert "Which font?" in prompt
    assert "Oldest topic?" not in prompt
    assert "Which bank?" not in prompt


def test_history_is_bounded_and_the_summary_survives_a_restart(home):
    model = obliging(context=8192, chat=says("That is a fair point about the plan. " * 10))
    with home.open(model) as org, org.agent("cto").conversation() as talk:
        for n in range(40):
            talk.say(f"Message {n}. " + "Here is more about the plan. " * 10)
    assert max(tokens(prompt_of(request)) for request in model.requests) < 2200
    assert "Message 0." in prompt_of(model.asked("summary")[0])
    events = [event["data"] for event in home.events("context.truncated")]
    assert 2 < len(events) == len(model.asked("summary")) < 12
    assert all(e["scope"] == "chat" and e["tokens_after"] < e["tokens_before"] for e in events)
    prompt = prompt_of(chat(home, "And now?", context=8192)[1][0])
    assert "Earlier things happened." in prompt
    assert "Message 39." in prompt
    assert "Message 0." not in prompt


@pytest.mark.parametrize(
    ("permission", "approve", "saved"),
    [("allow", None, True), ("deny", None, False), ("ask", None, False), ("ask", lambda tool, arguments: True, True)],
)
def test_remember_follows_the_agents_permissions(home, permission, approve, saved):
    home.write("agents/cto/agent.yaml", f"role: Engineer\ntools: {{remember: {permission}}}\n")
    steps = calls("remember", text="Launch is Friday."), says("Done.")
    answer, requests = chat(home, "Launch is Friday.", *steps, approve=approve)
    assert answer["tools"] == [{"tool": "remember", "failed": not saved}]
    assert ("remember" in [tool.name for tool in requests[0].tools]) == (permission != "deny")
    assert ("[self] Launch is Friday." in prompt_of(chat(home, "When?", new=True)[1][0])) == saved


def test_recall_answers_and_other_tools_do_not_run(home):
    home.write("agents/cto/archive/2025-03.md", "- 2025-03-02 [operator] The warehouse lease ends in June.\n")
    steps = calls("write_file", path="workspace/docs/a.md", content="A"), calls("recall", query="lease"), says("June.")
    _, requests = chat(home, "Hello.", *steps)
    assert "ends in June" in requests[-1].messages[-1].results[0].text
    assert not (home.root / "workspace/docs/a.md").exists()


def test_a_small_model_gets_a_tool_only_when_told_to_remember(home):
    _, (plain,) = chat(home, "Do you remember the launch date?", context=8192)
    assert plain.tools == ()
    steps = calls("remember", text="Launch is Friday."), says("I will.")
    answer, (led, after) = chat(home, "Remember that launch is Friday.", *steps, context=8192)
    assert ([tool.name for tool in led.next_tools], after.tools, answer["reply"]) == (["remember"], (), "I will.")
    assert "Launch is Friday." in home.read("agents/cto/MEMORY.md")


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([LastingFault("The key is revoked.")], "revoked"),
        ([Reply("No.", stop="refusal")], "refused"),
        ([says(" ")], "empty"),
        ([calls("recall", query="launch")] * 6, "called tools 6 times"),
    ],
)
def test_a_message_with_no_reply_is_kept_but_not_in_the_next_prompt(home, steps, cause):
    with pytest.raises(QuorumError, match=cause):
        chat(home, "First.", *steps)
    with home.open() as org, org.agent("cto").conversation() as talk:
        assert talk.show()["unanswered"] == "First."
    assert [message.text for message in chat(home, "Second.")[1][0].messages] == [f"{NOW}\n\nSecond."]


@pytest.mark.parametrize(("text", "cause"), [(" ", "needs some text"), ("word " * 100_000, "at most")], ids=["0", "1"])
def test_an_empty_or_huge_message_is_refused(home, text, cause):
    with pytest.raises(QuorumError, match=cause):
        chat(home, text)


def test_a_paused_org_does_not_chat(home):
    home.cli("pause")
    with pytest.raises(QuorumError, match="quorum resume"):
        chat(home, "Hello.")


def test_a_damaged_conversation_is_named_and_can_be_started_anew(home):
    home.write(".quorum/chats/cto/current.json", "{")
    with pytest.raises(QuorumError, match=r"current\.json.*--new"):
        chat(home, "Hello.")
    assert chat(home, "Hello.", new=True)[0]["reply"] == "Done."


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_each_piped_line_is_a_message_and_escapes_are_shown_as_text(home, saved_as):
    lines = "Café?\r\n\r\nWhy?\r\n/new\r\nHi.\r\n/quit\r\nUnsent.\r\n"
    with serving(home, ["Red \x1b[31malert\x07", "Because.", "Hello."]):
        result = home.cli("chat", "cto", input=lines.encode(saved_as))
    assert (result.exit_code, result.stdout) == (0, "Red \\x1b[31malert\\x07\nBecause.\nHello.\n")
    logs = [log.read_text().splitlines() for log in (home.root / ".quorum/chats/cto").glob("*.jsonl")]
    assert sorted([json.loads(line)["message"] for line in log] for log in logs) == [["Café?", "Why?"], ["Hi."]]


def test_a_chat_can_search_and_read_documents_but_not_write_them(home):
    home.write("workspace/docs/prices.md", "# Prices\nThe annual plan costs $69.\n")
    steps = (
        calls("search_docs", query="annual plan"),
        calls("read_file", path="workspace/docs/prices.md"),
        calls("write_file", path="workspace/docs/prices.md", content="$1"),
    )
    answer, requests = chat(home, "What does it cost?", *steps, says("$69."))
    found, read, _ = (request.messages[-1].results[0].text for request in requests[1:])
    assert ("workspace/docs/prices.md" in found, "$69" in read) == (True, True)
    assert [tool["failed"] for tool in answer["tools"]] == [False, False, True]


def test_retry_sends_the_unanswered_message(home):
    with pytest.raises(QuorumError):
        chat(home, "Which database?", LastingFault("Down."))
    with serving(home, lambda body: f"You asked: {body['messages'][-1]['content'].splitlines()[-1]}"):
        assert home.cli("chat", "cto", input="/retry\n").stdout == "You asked: Which database?\n"


def test_a_stream_that_breaks_ends_with_the_true_reply(home):
    with serving(home, [Answer("Use MySQL, because", cut="drop"), "Use Postgres."]):
        result = home.cli("chat", "cto", "Which database?")
    assert result.stdout.endswith("[The reply in full:]\nUse Postgres.\n")


def test_claude_streams_and_accepts_the_history_after_memory_changed(home, monkeypatch):
    script = [standins.calls("remember", text="Launch is Friday."), "I have noted that launch is Friday.", "Friday."]
    with AnthropicStandIn(script) as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
        home.configure(f'[model]\nprovider = "anthropic"\nbase_url = "{server.url}"')
        pieces = []
        with Org.open(home.root) as org, org.agent("cto").conversation() as talk:
            talk.say("Launch is Friday.", on_text=pieces.append)
            assert talk.say("When is launch?")["reply"] == "Friday."
    assert len(pieces) > 1
    assert "".join(pieces) == "I have noted that launch is Friday."
