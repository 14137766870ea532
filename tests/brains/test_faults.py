"""A brain that is missing, hangs, dies or prints nonsense: a clear reason, no process left, and no work lost."""

import json
import os

import pytest

from quorum.errors import QuorumError
from tests.brains.kit import SMALL, Coder, descendants, sh, still_running, use
from tests.standins import ENDLESS_PINGS, Answer, Fault
from tests.tools.test_shell import sandboxed

pytestmark = sandboxed
HANG = "mkfifo /tmp/never; touch begun; cat /tmp/never"


def script(text):
    return Coder("small", ("sh", "-c", text))


@pytest.fixture(autouse=True)
def _no_process_is_left():
    before = set(descendants())
    yield
    helpers = {pid for pid in descendants() if os.path.basename(os.path.realpath(f"/proc/{pid}/exe")) == "git"}
    assert still_running(set(descendants()) - before - helpers) == []


def test_a_missing_brain_blocks_only_its_own_tasks_until_it_is_there(home, shop):
    shop.coder = Coder("small", ("no-such-brain",))
    shop.configure()
    task = home.task()
    other = home.task(agent="ceo")
    shop.work("The chief is done.")
    assert home.show(other)["status"] == "done"
    assert home.show(task)["status"] == "blocked"
    assert "needs no-such-brain, which is not a program here" in home.show(task)["reason"]
    shop.coder = SMALL
    shop.configure()
    shop.work("Done.")
    assert home.show(task)["status"] == "done"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("echo Not logged in >&2; exit 3", "ended before its turn did (exit status 3). It printed: Not logged in"),
        ("yes Hello", "does not speak the Agent Client Protocol. It printed: Hello"),
        ("cat /dev/zero", "printed a line of more than"),
        ("head -c 100000 /dev/urandom", "does not speak the Agent Client Protocol"),
        ("echo Welcome; cat > /dev/null", "gave no sign of life for 1.5 seconds as it started. It printed: Welcome"),
        ("""read _; echo '{"jsonrpc":"2.0","id":0,"result":[7]}'; cat""", "sent what is not the Agent Client Protocol"),
        ("""read _; echo '{"jsonrpc":"2.0","id":0,"error":"no"}'; cat >/dev/null""", "ended before its turn did"),
        ("""read _; echo '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":9}}'; cat""", "speaks version 9"),
        ("tail -f /dev/null & exit 4", "ended before its turn did (exit status 4)"),
    ],
)
def test_a_program_that_is_no_brain_fails_the_task_with_the_reason(home, shop, text, reason):
    shop.coder = script(text)
    shop.configure("silence = 1.5" if "Welcome" in text else "")
    shop.define("")
    task = home.task()
    shop.work()
    assert home.show(task)["status"] == "failed"
    assert f"The brain small {reason}" in home.show(task)["reason"]


@pytest.mark.parametrize(
    ("keys", "command", "reason"),
    [
        ("", "kill -9 $PPID", "ended before its turn did"),
        ("silence = 3", HANG, "gave no sign of life for 3 seconds."),
        ("timeout = 4", HANG, "ran for its limit of 4 seconds"),
        ("memory_mb = 100", "tail -c 400m /dev/zero", "it used more than its 100 MB"),
    ],
)
def test_a_brain_that_is_lost_midway_keeps_its_files_and_session_for_a_retry(home, shop, keys, command, reason):
    shop.configure(keys)
    task = home.task()
    shop.work(sh("echo kept > work.txt; echo seen-$((6*7))"), sh(command))
    assert home.show(task)["status"] == "failed"
    assert reason in home.show(task)["reason"]
    shop.configure()
    with shop.open() as org:
        org.tasks.retry(task)
    assert "seen-42" in shop.work(use("propose_branch", message="Keep the work"), "Done.")
    assert shop.repository.git("show", f"{home.show(task)['branch']}:work.txt") == "kept"


def test_cancelling_the_task_stops_the_brain(home, shop):
    task = home.task()
    assert shop.act_at("workspace/projects/*/begun", lambda org: org.tasks.cancel(task), sh(HANG))
    assert home.show(task)["status"] == "cancelled"


def test_a_pause_cuts_off_a_model_call_that_never_ends_and_settles_it(home, shop):
    task = home.task()
    shop.pause_at("workspace/projects/*/begun", sh("touch begun"), ENDLESS_PINGS)
    assert home.show(task)["status"] == "doing"
    settled = home.events("model.called") + home.events("model.failed")
    assert len(settled) == len(home.events("model.reserved"))


@pytest.mark.parametrize("metered", [True, False])
def test_a_brain_that_never_finishes_runs_out_of_turns(home, shop, metered):
    own = {"ANTHROPIC_BASE_URL": shop.server.url, "ANTHROPIC_API_KEY": "secret:KEY"}
    table = "" if metered else "[brains.small.env]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in own.items())
    shop.configure(f"max_turns = 3\nmetered = {json.dumps(metered)}\n{table}")
    shop.define("network: true")
    task = home.task()
    shop.steps.append(sh("true"))
    shop.repeats = True
    with shop.open() as org:
        org.run(until_idle=True)
        assert (org.cost()["total_usd"] > 0) == metered
    assert "Out of steps after 3" in home.show(task)["reason"]
    assert len(home.events("tool.called")) == 3


def test_an_outage_of_the_provider_only_delays_the_task(home, shop):
    task = home.task()
    last = shop.work(sh("echo seen-$((6*7))"), shop.server.overloaded, "Done.")
    assert "seen-42" in last
    assert home.show(task)["status"] == "done"
    assert len(home.events("work.deferred")) == 1


def test_a_revoked_key_pauses_the_org_and_keeps_the_task(home, shop):
    task = home.task()
    with pytest.raises(QuorumError, match="The org is paused"):
        shop.work(shop.server.bad_key)
    assert home.show(task)["status"] == "doing"


def test_a_history_that_the_provider_rejects_is_begun_afresh_once(home, shop):
    rejected = Fault(400, "The final block in a message cannot be `thinking`.")
    task = home.task()
    last = shop.work(sh("echo first"), rejected, sh("echo second"), rejected)
    assert "Your step: shell(echo first)" in last
    assert "The final block in a message cannot be" in home.show(task)["reason"]


def test_a_brain_that_cannot_load_its_session_is_told_the_steps_so_far(home, shop):
    shop.coder = Coder("small", (*SMALL.command, "forgetful"))
    shop.configure()
    task = home.task("Count the carts.")
    shop.work(sh("echo first"), use("request", kind="question", text="Which carts?"))
    with shop.open() as org:
        org.requests.answer(shop.requests()[0]["id"], "The blue ones.")
    last = shop.work("Done.")
    for told in ("Your role: Engineer", "Count the carts.", "Your step: shell(echo first)", "The blue ones."):
        assert told in last
    assert home.show(task)["status"] == "done"
    assert "cannot resume: it keeps no sessions" in home.events("brain.started")[-1]["data"]["text"]


def test_a_brain_that_says_nothing_is_asked_once_more(home, shop):
    task = home.task()
    assert "Your turn ended with no reply" in shop.work(Answer(), Answer())
    assert "ended its turn with no reply" in home.show(task)["reason"]
