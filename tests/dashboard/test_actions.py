import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from quorum.models.providers import Providers
from quorum.testing import says
from tests.dashboard.scenes import at_work
from tests.orgs import obliging


@pytest.mark.parametrize("panel", ["", "product"])
def test_a_memory_save_merges_with_what_arrived_meanwhile(home, dashboard, panel):
    home.configure('[panels.product]\nmembers = ["cto"]')
    files = dashboard.org.memory_files
    memory = files.handle("cto", panel)
    memory.add("The launch is on Friday.")
    opened = files.open("cto", panel)
    memory.add("The oven arrived.")
    saved = opened.replace("Friday", "Monday").replace("\n", "\r\n")
    assert dashboard.post(f"/memory/cto/edit?panel={panel}", text=saved).status_code == 303
    text = memory.inspect()["text"]
    assert ("Monday" in text, "Friday" in text, "oven" in text) == (True, False, True)
    first = memory.log()[-1]["id"]
    dashboard.post(f"/memory/cto/restore?panel={panel}", revision=first)
    assert "Friday" in memory.inspect()["text"]


def test_saving_settings_keeps_comments_line_endings_and_a_hand_edit(home, dashboard):
    before = "\ufeffformat = 1\r\n# Ours.\r\n[Budget]\r\ndaily_usd = 5.0  # a lunch\r\n"
    path = home.write("quorum.toml", before + "task_usd = 1 # small\r\ntotal_usd = 9\r\n")
    stale = {"budget.total_usd": "7", "was.budget.total_usd": "7"}
    changes = {"budget.daily_usd": "7.5", "budget.task_usd": "", "retention.private_context_days": "30"}
    assert dashboard.post("/settings", **stale, **changes).status_code == 303
    after = path.read_bytes().decode()
    assert after.startswith(before.replace("5.0", "7.5"))
    assert "# small" in after
    assert list(dashboard.org.settings.show(*changes, "budget.total_usd").values()) == [7.5, None, 30, 9]


@pytest.mark.parametrize("days", ["0", "1.5", "nan", "-1", "soon"])
def test_invalid_settings_change_nothing(home, dashboard, days):
    before = home.read("quorum.toml")
    response = dashboard.post("/settings", **{"budget.daily_usd": "3", "retention.private_context_days": days})
    assert (response.status_code, home.read("quorum.toml")) == (422, before)


def test_a_task_is_cancelled_and_retried(dashboard):
    dashboard.post("/tasks", text="Bake.", agent="cto")
    (task,) = dashboard.org.tasks.list()
    dashboard.post(f"/tasks/{task['id']}/cancel")
    assert dashboard.org.tasks.show(task["id"])["status"] == "cancelled"
    dashboard.post(f"/tasks/{task['id']}/retry", note="Use rye.")
    assert dashboard.org.tasks.show(task["id"])["status"] == "todo"
    assert "Use rye." in dashboard.get("/agents/cto").text


def test_a_proposal_is_reworded_and_approved_or_rejected(dashboard):
    org = dashboard.org
    token = org.tokens.create("laptop", "remember")
    one, two = (org.knowledge.call(token, "remember_knowledge", {"statement": s})["id"] for s in ("Rye.", "Spelt."))
    dashboard.post(f"/knowledge/{one}", verdict="approve", text="Rye sells.")
    dashboard.post(f"/knowledge/{two}", verdict="reject", reason="Not so.")
    assert ([row["text"] for row in org.knowledge.list()], org.knowledge.queue()) == (["Rye sells."], [])


def test_the_feed_resumes_after_the_last_event_id(dashboard):
    memory = dashboard.org.agent("cto").memory
    memory.add("Seen.")
    last = dashboard.org.trail.head()
    memory.add("Missed.")
    with dashboard.client.stream("GET", "/feed?after=x:0", headers={"Last-Event-ID": last}) as feed:
        memory.add("Live.")
        data = (json.loads(line[6:]) for line in feed.iter_lines() if line.startswith("data: "))
        missed, live = islice(data, 2)
    assert ("Missed." in missed["html"], "Live." in live["html"]) == (True, True)


@pytest.fixture
def watched(monkeypatch):
    """A model, and a log of the event loop of each call, and of each time that the org's models are closed."""
    log = []

    async def reply(request):
        log.append(asyncio.get_running_loop())
        return says("Hello.")

    async def close(providers):
        log.append("closed")

    monkeypatch.setattr(Providers, "close", close)
    return obliging(chat=reply, task=reply), log


def test_a_chat_uses_the_schedulers_loop_and_leaves_its_models_open(home, watched):
    model, log = watched
    home.task()
    with at_work(home, model) as dashboard:
        assert dashboard.post("/agents/cto/say", text="Hi.", how="chat").status_code == 303
        dashboard.org.agent("cto").memory.compact()
        assert "Hello." in dashboard.get("/agents/cto").text
        task_loop, chat_loop = log
        assert task_loop is chat_loop
    assert log[2:] == ["closed"]


def test_with_no_scheduler_chats_take_turns_with_the_models(home, watched):
    model, log = watched
    with home.open(model) as org, ThreadPoolExecutor() as pool:
        org.knowledge.prepare()
        list(pool.map(lambda id: org.agent(id).chat("Hi."), ["ceo", "cto"]))
    assert [entry == "closed" for entry in log] == [False, True, False, True]


def test_a_save_with_no_text_field_does_not_empty_a_memory(home, dashboard):
    dashboard.org.agent("cto").memory.add("Keep me.")
    assert dashboard.post("/memory/cto/edit", txet="- New.").status_code == 422
    assert "Keep me." in home.read("agents/cto/MEMORY.md")


def test_a_new_setting_goes_above_the_comments_on_what_follows(home, dashboard):
    rest = '\n# [notify]\n# urls = []\n\n# Who we are.\n[org]\nname = "Acme"\n'
    home.write("quorum.toml", f"format = 1\n[budget]\ntask_usd = 1 # small\n{rest}")
    dashboard.post("/settings", **{"budget.task_usd": "", "budget.daily_usd": "5", "budget.total_usd": "9"})
    assert home.read("quorum.toml") == f"format = 1\n[budget]\ndaily_usd = 5\ntotal_usd = 9\n# small\n{rest}"
