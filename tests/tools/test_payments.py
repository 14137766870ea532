import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from quorum.errors import ToolError
from quorum.testing import calls, prompt_of, says
from quorum.tools.payments import minor_units
from tests.orgs import obliging
from tests.standins.services import Stripe
from tests.work.scenes import inbox_messages, requests, results

pytest.importorskip("stripe")


@pytest.fixture
def stripe(home):
    with Stripe() as stripe:
        home.configure(f'[stripe]\nbase_url = "{stripe.url}"')
        home.write("agents/cto/agent.yaml", "role: Seller\ntools: [charge]\n")
        home.cli("secret", "set", "STRIPE_KEY", input=stripe.key)
        yield stripe


def ask(home, amount="49.90", currency="USD"):
    home.task()
    return home.run(obliging(calls("charge", amount=amount, currency=currency, description="A year of Pro")))


def approve(home, **order):
    ask(home, **order)
    assert home.cli("requests", "approve", requests(home)[0]["id"]).exit_code == 0


def kill_once_the_link_exists(home, stripe):
    """Run the org in a process of its own, and kill it while Stripe holds back its answer."""
    approve(home)
    code = (
        "import sys, quorum, quorum.testing, tests.orgs\n"
        "quorum.Org.open(sys.argv[1], model=tests.orgs.obliging(), clock=quorum.testing.Clock()).run(until_idle=True)"
    )
    started = threading.Event()
    stripe.once_made = lambda: (started.wait(), os.kill(org.pid, signal.SIGKILL), org.wait())
    org = subprocess.Popen([sys.executable, "-c", code, home.root], cwd=Path(__file__).parents[2])
    started.set()
    assert org.wait() == -signal.SIGKILL and len(stripe.sessions) == 1 and not home.events("payment.link_made")
    stripe.once_made = lambda: None


@pytest.mark.parametrize(
    ("price", "units"),
    {
        "19.99 usd": 1999,
        "0.29 eur": 29,
        "5 usd": 500,
        "5.100 usd": 510,
        "5000 jpy": 5000,
        "5000.00 krw": 5000,
        "5 isk": 500,
        "5 ugx": 500,
        "10.45 huf": 1045,
        "5.12 kwd": 5120,
    }.items(),
)
def test_amounts_are_in_the_units_that_stripe_counts(price, units):
    assert minor_units(*price.split()) == units


@pytest.mark.parametrize("price", ["1.005 usd", "10.5 jpy", "5.50 isk", "5.5 ugx", "5.124 kwd"])
def test_an_amount_is_never_rounded(price):
    with pytest.raises(ToolError, match="cannot be charged"):
        minor_units(*price.split())


@pytest.mark.parametrize("amount", ["0.00", -5, "1,000"])
def test_the_operator_is_not_asked_about_what_is_no_amount(home, stripe, amount):
    assert "above zero" in results(ask(home, amount))[0] and not requests(home)


def test_the_operator_is_not_asked_about_a_charge_that_cannot_be_made(home, stripe):
    assert "cannot be charged" in results(ask(home, "10.5", "JPY"))[0]
    assert "at least 0.50 USD" in results(ask(home, "0.49"))[0]
    assert "at least 50 JPY" in results(ask(home, "49", "jpy"))[0]
    assert "more than Stripe takes" in results(ask(home, "10000000000"))[0]
    home.cli("secret", "set", "STRIPE_KEY", input="pk_test_dummy")
    assert "publishable key" in results(ask(home))[0]
    home.cli("secret", "remove", "STRIPE_KEY")
    assert "quorum secret set STRIPE_KEY" in results(ask(home))[0]
    assert not requests(home)


@pytest.mark.parametrize("success_url", [None, "https://example.com/thanks"])
def test_the_least_amount_is_charged_on_a_new_account_with_or_without_a_success_url(home, stripe, success_url):
    if success_url:
        home.configure(f'[stripe]\nbase_url = "{stripe.url}"\nsuccess_url = "{success_url}"')
    approve(home, amount="0.30", currency="GBP")
    home.run()
    ((_, sent, _),) = stripe.requests
    assert sent["success_url"] == (success_url or "https://stripe.com")
    assert [session["amount_total"] for session in stripe.sessions] == [30]
    assert ("success_url" in home.cli("doctor").output) == (not success_url)


def test_no_job_tool_is_in_a_prompt_until_it_is_named(home, stripe):
    home.task(agent="ceo")
    assert not {"charge", "pull_logs", "pull_errors"} & {tool.name for tool in home.run().requests[0].tools}


def test_a_denied_charge_never_reaches_stripe(home, stripe):
    ask(home)
    home.cli("requests", "deny", requests(home)[0]["id"])
    assert "did not approve" in prompt_of(home.run().requests[-1]) and not stripe.requests


def test_the_whole_link_reaches_inbox_memory_and_the_next_turn(home, stripe):
    approve(home, amount=5000, currency="JPY")
    assert not stripe.requests
    model = home.run()
    (session,) = stripe.sessions
    assert (session["amount_total"], session["currency"]) == (5000, "jpy")
    for place in (prompt_of(model.requests[-1]), home.read("agents/cto/MEMORY.md"), "".join(inbox_messages(home))):
        assert session["url"] in place
    assert '<message from="stripe">' in prompt_of(model.requests[-1])
    assert "telemetry" not in str(stripe.requests[0][2]).lower()


def test_a_kill_between_the_payment_and_its_record_makes_one_link(home, stripe):
    kill_once_the_link_exists(home, stripe)
    home.configure(f'[stripe]\nbase_url = "{stripe.url}"\nsuccess_url = "{stripe.url}/changed-meanwhile"')
    home.run(obliging(says("Waiting."), says("Sent.")))
    assert (len(stripe.requests), len(stripe.sessions), len(home.events("payment.link_made"))) == (2, 1, 1)
    assert "".join(inbox_messages(home)).count(stripe.sessions[0]["url"]) == 1


@pytest.mark.parametrize("meanwhile", ["a day passes", "the account changes"])
def test_a_repeat_that_stripe_would_not_recognise_is_not_sent(home, stripe, meanwhile):
    kill_once_the_link_exists(home, stripe)
    stripe.forget_keys()
    if meanwhile == "a day passes":
        home.clock.advance(hours=24)
    else:
        stripe.key = "another-dummy-key"
        home.cli("secret", "set", "STRIPE_KEY", input=stripe.key)
    home.run()
    ((_, sent, _),) = stripe.requests
    assert f"client_reference_id is {sent['client_reference_id']}" in "".join(inbox_messages(home))


def test_a_passing_fault_is_retried_with_the_same_key(home, stripe):
    stripe.faults.append((503, {}))
    approve(home)
    home.run()
    first, second = (headers["idempotency-key"] for *_, headers in stripe.requests)
    assert first == second and len(stripe.sessions) == 1


def test_a_refusal_arrives_with_its_cause(home, stripe):
    approve(home, currency="xyz")
    assert "Stripe refused: Invalid currency: xyz" in prompt_of(home.run().requests[-1])
    assert "Invalid currency" in home.read("agents/cto/MEMORY.md")


def test_a_key_that_stripe_echoes_is_kept_nowhere(home, stripe):
    ours, stripe.key = stripe.key, "rotated-dummy-key"
    approve(home)
    prompt = prompt_of(home.run().requests[-1])
    assert "Stripe refused secret:STRIPE_KEY" in prompt and ours not in prompt + home.git("log", "-p")
