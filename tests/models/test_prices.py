"""Prices from genai-prices, checked against that package's own sums."""

from datetime import UTC, datetime

import genai_prices
import pytest

from quorum.models.contract import Usage
from quorum.models.price_list import listed, listed_rates
from tests.models.brought import GPT, run, spent
from tests.standins import Answer, Call

NOON = datetime(2026, 12, 15, 12, tzinfo=UTC)
GATEWAY = "http://127.0.0.1:4000"


@pytest.mark.parametrize("prompt", [2000, 150_000, 272_000, 272_001, 600_000])
@pytest.mark.parametrize("hour", [2, 12])
@pytest.mark.parametrize(
    ("provider", "name"),
    [
        ("anthropic", "claude-haiku-5-5"),
        ("openai", "gpt-6-sol"),
        ("google", "gemini-3.1-pro-preview"),
        ("deepseek", "deepseek-flash"),
    ],
)
def test_a_call_costs_what_the_list_says_and_never_more_than_its_worst_case(provider, name, hour, prompt):
    when = NOON.replace(hour=hour)
    rates = listed_rates(name, provider, None, when)
    usage = Usage(prompt - 1500, 3000, cache_read=500, cache_write=1000)
    theirs = genai_prices.Usage(input_tokens=prompt, output_tokens=3000, cache_read_tokens=500, cache_write_tokens=1000)
    listed_usd = genai_prices.calc_price(theirs, name, provider_id=provider, genai_request_timestamp=when).total_price
    assert rates.cost(usage) == pytest.approx(float(listed_usd))
    assert rates.cost(Usage(0, 3000, cache_write=prompt)) <= rates.worst(prompt, 3000)


@pytest.mark.parametrize(
    ("name", "prices"),
    [
        ("claude-sonnet-5-6", (2, 10, 0.10, 2.5)),
        ("claude-opus-5-6", (4, 20, 0.20, 5)),
        ("claude-fable-5-2", (8, 40, 0.20, 10)),
        ("claude-opus-4-6", (5, 25, 0.50, 6.25)),
        ("claude-haiku-4-5-20251001", (1, 5, 0.10, 1.25)),
    ],
)
def test_claude_costs_what_it_did_in_the_first_release(name, prices):
    rates = listed_rates(name, "anthropic", None, NOON)
    assert (rates.input, rates.output, rates.cache_read, rates.cache_write) == prices


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
@pytest.mark.parametrize(
    "name",
    [
        "anthropic/claude-sonnet-5-6",
        "anthropic/claude-sonnet-5.6",
        "openrouter/anthropic/claude-sonnet-5.6",
        "bedrock/us.anthropic.claude-sonnet-5-6",
        "anthropic.claude-sonnet-5-6",
        "vertex_ai/claude-sonnet-5-6",
        "my-team/claude-sonnet-5-6",
    ],
)
def test_a_gateways_name_for_a_model_has_its_price(provider, name):
    assert 10 <= listed_rates(name, provider, GATEWAY, NOON).output <= 11


@pytest.mark.parametrize(
    "name",
    ["claude-next", "qwen", "deepseek-r1", "mistral:latest", "google/gemma-3-27b-it", "openai/gpt-oss-120b", "", "a/"],
)
def test_an_unknown_model_or_an_open_one_on_an_unknown_server_has_no_listed_price(name):
    assert listed(name, "openai", GATEWAY) is None


def test_a_price_of_ones_own_allows_for_openais_dearer_cache_writes(home):
    home.task()
    with GPT.serve([Answer(calls=(Call("list_files"),)), "Done."]) as server:
        GPT.set_up(home, server, f'[prices."{GPT.name}"]\ninput = 100\noutput = 0\ncache_read = 0')
        run(home)
    assert server.billed.cache_writes
    assert spent(home)["total_usd"] == pytest.approx((server.billed.input + server.billed.cache_writes * 1.25) / 10_000)
