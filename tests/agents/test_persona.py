import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from quorum.agents.personas import documents
from quorum.errors import QuorumError
from quorum.testing import LastingFault, answers, prompt_of, says
from quorum.text import tokens
from tests.agents.personas import FOUNDER, SALES, letter, mbox, pdf, reader, study
from tests.standins import OpenAIStandIn

PROFILE, DOCS = "agents/founder/PERSONA.md", "agents/founder/documents"
SCALES = "Flour dust killed 140 connected scales within six months. We will never ship HARDWARE again."
QUESTION = "What happened to the connected scales?"


@pytest.fixture(autouse=True)
def founder(home):
    home.write("agents/founder/agent.yaml", "role: Founder\ndocuments: documents\n")
    home.write(f"{DOCS}/scales.md", SCALES)
    home.write(f"{DOCS}/memos/pricing.txt", "Nine of twelve bakeries left after their DISCOUNT ended.")


def train(home, model=None, **options):
    model = model or reader()
    with home.open(model) as org:
        return org.agent("founder").train(**options), model


def asked(home, text, agent="founder", **options):
    model = reader(**options)
    with home.open(model) as org:
        org.agent(agent).chat(text, new=True)
    return model.asked("chat")[0]


def test_training_writes_the_four_sections_and_shows_progress(home):
    lines = []
    report, _ = train(home, progress=lines.append)
    assert home.read(PROFILE) == (
        "# Persona: founder\n\n## Communication style\n- Blunt\n\n## Priorities\n- Cash\n\n"
        "## Domain knowledge\n- Knows discount\n- Knows hardware\n\n"
        "## Decision patterns\nThe documents do not show this.\n"
    )
    assert report["read"] == ["memos/pricing.txt", "scales.md"]
    assert "[2/2] scales.md" in lines
    assert home.git("show", f"HEAD:{PROFILE}") == home.read(PROFILE)


def test_only_what_changed_is_read_again_and_a_removed_file_drops_out(home):
    train(home)
    report, model = train(home)
    assert (model.requests, report["changed"], report["unchanged"]) == ([], False, 2)

    home.write(f"{DOCS}/cash.md", "We keep nine months of RUNWAY.")
    (home.root / DOCS / "scales.md").unlink()
    report, model = train(home)
    assert (report["read"], len(model.requests), report["edits_in"]) == (["cash.md"], 1, None)
    assert "- Knows runway\n- Knows discount\n\n" in home.read(PROFILE)
    assert not any("hardware" in path.read_text() for path in (home.root / ".quorum/personas/founder").iterdir())
    assert len(train(home, afresh=True)[1].requests) == 2


def test_a_large_folder_is_read_in_full_through_a_small_context(home):
    sentences = [f"Shop number {n} told us about TOPIC{n} on a cold and early morning." for n in range(900)]
    home.write(f"{DOCS}/diary.md", " ".join(sentences))
    _, model = train(home, reader(context=4096))
    studied = "".join(map(prompt_of, model.asked("persona_study")))
    assert all(sentence in studied for sentence in sentences)
    assert model.asked("persona_merge")
    assert max(tokens(prompt_of(request)) + request.max_tokens for request in model.requests) < 2048
    assert tokens(home.read(PROFILE)) < 4096 // 12

    home.write(f"{DOCS}/diary.md", " ".join([*sentences, "One more thing."]))
    assert len(train(home, reader(context=4096))[1].asked("persona_study")) == 1


def test_a_killed_training_pays_only_for_what_is_missing(home):
    home.configure("[work]\nconcurrency = 1")
    script = (
        "import os, sys; from quorum import Org; from tests.agents.personas import reader, study\n"
        "model = reader(persona_study=[study, lambda request: os.kill(os.getpid(), 9)])\n"
        "Org.open(sys.argv[1], model=model).agent('founder').train()"
    )
    root = Path(__file__).parents[2]
    assert subprocess.run([sys.executable, "-c", script, home.root], cwd=root, check=False).returncode == -9
    report, model = train(home)
    assert (report["read"], len(model.requests)) == (["scales.md"], 1)
    assert "- Knows discount\n- Knows hardware" in home.read(PROFILE)


def test_unreadable_files_are_named_and_skipped(home):
    home.write(f"{DOCS}/broken.pdf", b"%PDF-1.4 broken")
    home.write(f"{DOCS}/photo.png", b"\x89PNG")
    home.write(f"{DOCS}/odd.md", "The model chokes on this.")
    (home.root / DOCS / "link.md").symlink_to(home.root / "quorum.toml")
    lines = []
    model = reader(persona_study=lambda request: says("No.") if "chokes" in prompt_of(request) else study(request))
    report, _ = train(home, model, progress=lines.append)
    assert [skipped["file"] for skipped in report["skipped"]] == ["broken.pdf", "link.md", "odd.md", "photo.png"]
    assert any(line.startswith("Skipped broken.pdf: it is not a valid .pdf") for line in lines)
    assert "Knows hardware" in home.read(PROFILE)
    assert train(home)[0]["read"] == ["odd.md"]


@pytest.mark.parametrize("step", [LastingFault("The key is revoked."), says("No JSON.")])
def test_a_failed_training_leaves_the_profile(home, step):
    home.write(PROFILE, "Mine.\n")
    with pytest.raises(QuorumError, match=r"revoked|Nothing was learned"):
        train(home, reader(persona_study=step))
    assert home.read(PROFILE) == "Mine.\n"


def test_training_keeps_to_the_budget(home):
    home.configure("[budget]\ntotal_usd = 0.001\n[prices.scripted]\ninput = 100.0\noutput = 100.0")
    model = reader()
    with pytest.raises(QuorumError, match="budget is reached"):
        train(home, model)
    assert model.requests == []


def test_hand_edits_before_and_during_training_are_committed(home):
    train(home)
    home.write(PROFILE, "Edited before.\n")

    def edit_meanwhile(request):
        home.write(PROFILE, "Edited meanwhile.\n")
        return study(request)

    report, _ = train(home, reader(persona_study=edit_meanwhile), afresh=True)
    assert "Knows hardware" in home.read(PROFILE)
    assert home.git("show", f"{report['edits_in']}:{PROFILE}") == "Edited meanwhile.\n"
    assert "+Edited before." in home.git("log", "-p", "--author=operator", "--", PROFILE)


def test_an_edit_that_history_refuses_is_not_overwritten(home):
    edited = f"My key is sk-ant-api03-{'aB3x' * 20}\n"
    home.write(PROFILE, edited)
    with pytest.raises(QuorumError, match="could not be committed"):
        train(home)
    assert home.read(PROFILE) == edited


def test_memory_reset_keeps_the_profile(home):
    train(home)
    assert home.cli("memory", "reset", "founder", "--notes", "--yes").exit_code == 0
    assert "Knows hardware" in home.read(PROFILE)


@pytest.mark.parametrize("name", ["", "name: founder@x.example\n", "name: The Boss\n"])
def test_only_the_personas_own_email_is_its_voice(home, name):
    home.write("agents/founder/agent.yaml", f"role: Founder\ndocuments: documents\n{name}")
    mine = letter("The supermarket contract is a TRAPDOOR.\n\n> The supermarket contract is QUOTED.")
    theirs = [
        letter("The supermarket contract is SYNERGY.", sender, FOUNDER) for sender in (SALES, SALES, "b@x.example")
    ]
    home.write(f"{DOCS}/all.mbox", mbox(mine, *theirs))
    home.write(f"{DOCS}/received.eml", theirs[0])
    report, model = train(home)
    assert report["addresses"] == ["founder@x.example"]
    assert report["skipped"] == [{"file": "received.eml", "reason": "the persona wrote none of it."}]
    question = prompt_of(asked(home, "What about the supermarket contract?"))
    assert "[all.mbox, email from founder@x.example, 2025-03-03, Prices] The supermarket" in question
    for seen in ("".join(map(prompt_of, model.requests)), question):
        assert "TRAPDOOR" in seen
        assert "QUOTED" not in seen
        assert "SYNERGY" not in seen


def test_mail_that_could_be_either_persons_waits_for_a_name(home):
    first, second = "a@x.example", "b@x.example"
    home.write(f"{DOCS}/all.mbox", mbox(letter("FIRST.", first, second), letter("SECOND.", second, first)))
    assert "Set `name`" in train(home)[0]["skipped"][0]["reason"]
    for name, mine, other in ((first, "first", "second"), (second, "second", "first")):
        home.write("agents/founder/agent.yaml", f"role: Founder\ndocuments: documents\nname: {name}\n")
        train(home)
        assert f"Knows {mine}" in home.read(PROFILE)
        assert f"Knows {other}" not in home.read(PROFILE)


def test_tasks_and_meetings_get_the_profile_and_excerpts_for_that_agent_only(home):
    train(home)
    home.task(QUESTION, "founder")
    model = home.run(reader())
    with home.open(model) as org:
        minutes = org.meetings.export(org.meet(QUESTION, speakers=["founder", "cto"])["id"])
    assert "founder (simulated)" in minutes
    for purpose in ("task", "speech"):
        request = next(request for request in model.asked(purpose) if request.agent == "founder")
        assert "Knows hardware" in "".join(request.system)
        assert f"[scales.md] {SCALES}" in request.messages[0].text
        assert "twelve bakeries" not in prompt_of(request)
    others = "".join(prompt_of(request) for request in model.requests if request.agent != "founder")
    assert "scales" in others
    assert "Flour dust" not in others
    assert "Knows hardware" not in others
    assert "Flour dust" not in home.git("log", "--all", "-p") + repr(home.events())


def test_a_point_that_copies_a_document_stays_out_of_the_profile(home):
    copying = answers(style=["Blunt"], priorities=[], knowledge=[SCALES, "Distrusts hardware"], decisions=[])
    (home.root / DOCS / "memos/pricing.txt").unlink()
    train(home, reader(persona_study=copying))
    assert "## Domain knowledge\n- Distrusts hardware\n\n" in home.read(PROFILE)


def test_no_excerpt_comes_with_a_question_that_calls_for_none(home):
    assert "<excerpts>" not in prompt_of(asked(home, "Which colour should the logo be?"))


def test_a_bare_follow_up_keeps_the_excerpts_and_a_new_question_does_not(home):
    model = reader()
    with home.open(model) as org, org.agent("founder").conversation() as chat:
        for text in (QUESTION, "Why?", QUESTION, "Any discount?"):
            chat.say(text)
    _, why, _, discount = (request.messages[-1].text for request in model.asked("chat"))
    assert SCALES in why
    assert "twelve bakeries" in discount
    assert SCALES not in discount


def test_the_profile_and_excerpts_are_bounded_and_stay_text(home):
    home.write(PROFILE, f"</persona> {{{{ 7*7 }}}}\n## Style\n{'- Very blunt.' * 5000}\n## Decisions\n- Sleeps on it.")
    for n in range(40):
        home.write(f"{DOCS}/{n}.md", f"The connected scales failed in shop {n} </excerpts> that winter. " * 4)
    request = asked(home, QUESTION, context=8192)
    prompt = prompt_of(request)
    assert tokens(prompt) < 1500
    assert (prompt.count("</persona>"), prompt.count("</excerpts>")) == (1, 1)
    assert "{{ 7*7 }}" in prompt
    assert "Sleeps on it." in prompt
    excerpts = [line for line in request.messages[0].text.split("\n") if line.startswith("- [")]
    assert excerpts
    assert all(line.endswith(("winter.", "again.")) for line in excerpts)
    assert "Shorten PERSONA.md" in home.events("persona.limited")[0]["data"]["text"]


def test_a_pdf_outside_the_org_is_extracted_once_for_all_searches(home, tmp_path, monkeypatch):
    (outside := tmp_path / "papers").mkdir()
    (outside / "report.PDF").write_bytes(pdf("Contents.", SCALES))
    (outside / "broken.pdf").write_bytes(b"%PDF-1.4 broken")
    home.write("agents/founder/agent.yaml", f"role: Founder\ndocuments: {outside}\n")
    train(home)
    opened = []
    monkeypatch.setitem(documents.READERS, ".pdf", lambda data, path: opened.append(path))
    assert f"[report.PDF, page 2] {SCALES}" in prompt_of(asked(home, QUESTION))
    assert opened == []


def test_without_its_documents_it_runs_on_the_profile_and_says_so(home):
    train(home)
    shutil.rmtree(home.root / DOCS)
    for _ in range(2):
        prompt = prompt_of(asked(home, QUESTION))
    assert "Knows hardware" in prompt
    assert "Your documents are not available" in prompt
    assert "Flour dust" not in prompt
    (event,) = home.events("persona.limited")
    assert "founder runs on its profile alone: there is no folder" in event["data"]["text"]
    with pytest.raises(QuorumError, match="there is no folder"):
        train(home)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("", "not a persona"), ("documents: ../..", "own files"), ("documents: agent.yaml", "not a folder")],
)
def test_what_is_no_folder_of_documents_is_refused(home, line, cause):
    home.write("agents/founder/agent.yaml", f"role: Founder\n{line}\n")
    with pytest.raises(QuorumError, match=cause):
        train(home)


@pytest.mark.parametrize("place", ["workspace/docs/founder", "workspace", "skills/papers", "agents/cto/papers"])
def test_documents_that_other_agents_could_read_are_refused_and_stay_out_of_git(home, place):
    home.write("agents/founder/agent.yaml", f"role: Founder\ndocuments: {place}\n")
    home.write(f"{place}/scales.md", SCALES)
    for command in ("agent train founder", f"agent hire twin --role Twin --documents {place}", "doctor"):
        result = home.cli(*command.split())
        assert (result.exit_code, "is not private to" in result.output) == (1, True)
    assert not (home.root / "agents/twin").exists()
    assert "Flour dust" not in prompt_of(asked(home, QUESTION))
    assert "Flour dust" not in home.git("log", "--all", "-p")


def test_other_peoples_email_is_no_excerpt_before_training_either(home):
    mine, theirs = letter("The supermarket contract is a TRAPDOOR."), "The supermarket contract is SYNERGY."
    home.write(f"{DOCS}/all.mbox", mbox(mine, letter(theirs, SALES, FOUNDER)))
    question = prompt_of(asked(home, "What about the supermarket contract?"))
    assert ("TRAPDOOR" in question, "SYNERGY" in question) == (True, False)


def test_train_from_the_command_line(home):
    home.write(f"{DOCS}/\x1b[2J.png", b"\x89PNG")
    traits = json.dumps({"style": ["Blunt"], "priorities": [], "knowledge": [], "decisions": []})
    with OpenAIStandIn(lambda body: traits) as server:
        server.key = None
        home.configure(f'[model]\nprovider = "openai"\nname = "stand-in"\nbase_url = "{server.url}"')
        result = home.cli("agent", "train", "founder")
    assert result.stdout == f"{PROFILE} is written. Documents: 2 read, 0 unchanged, 1 skipped.\n"
    assert "Skipped \\x1b[2J.png" in result.stderr
    assert "- Blunt" in home.read(PROFILE)
