"""Prices and context sizes from the genai-prices package. Its data is read from disk, and never fetched."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cache

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

from quorum.models.builtin_providers import is_closed_model, is_own_server
from quorum.models.prices import Rates

_SELLER_OF = {"bedrock": "aws", "bedrock_converse": "aws", "vertex": "google", "vertex_ai": "google"}
_BEDROCK_NAME = re.compile(r"([a-z-]+\.)?(anthropic|amazon|meta|mistral|deepseek|openai|qwen)\.")
# Those that name a seller, and cannot be the owner of a model on Hugging Face.
_GATEWAY_PREFIXES = ("bedrock", "bedrock_converse", "vertex_ai", "openrouter", "groq", "deepseek", "mistral", "azure")
_TOKEN_PRICES = ("input_mtok", "output_mtok", "output_reasoning_mtok", "cache_read_mtok", "cache_write_mtok")


def listed_rates(name: str, provider: str, base_url: str | None, when: datetime) -> Rates | None:
    model = listed(name, provider, base_url)
    if model is None:
        return None
    price = model.get_prices(when)
    tiered = (value for value in (getattr(price, key) for key in _TOKEN_PRICES) if isinstance(value, TieredPrices))
    starts = sorted({tier.start for value in tiered for tier in value.tiers})
    long_prompts = tuple((start, Rates(*_token_rates(price, start + 1))) for start in starts)
    return Rates(*_token_rates(price, 0), long_prompts, fee=_at(price.requests_kcount, 0, default=0) / 1000)


@cache
def listed(name: str, provider: str, base_url: str | None) -> ModelInfo | None:
    """The list's entry for a model, also under the name that a gateway gives it."""
    for model, seller, address in _guesses(name, provider, base_url):
        with suppress(LookupError):
            return get_snapshot().find_provider_model(model, None, seller, address)[1]
    return None


def _guesses(name: str, provider: str, base_url: str | None) -> Iterator[tuple[str, str | None, str | None]]:
    """A model's name with a seller or an address to look it up under, the surest first."""
    if base_url:
        yield name, None, base_url
    # An open model's name says nothing of who serves it, or at what price.
    closed = is_closed_model(name)
    if closed or not is_own_server(provider, name, base_url):
        yield name, _SELLER_OF.get(provider, provider), None
    if not base_url or provider == "ollama":
        return
    while "/" in name:  # such as bedrock/us.anthropic.claude-sonnet-5-6
        prefix, _, name = name.partition("/")
        if not (closed or prefix in _GATEWAY_PREFIXES):
            return
        yield name, _SELLER_OF.get(prefix, prefix), None
    if _BEDROCK_NAME.match(name):
        yield name, "aws", None
    if closed:
        yield name, None, None
        yield name.replace(".", "-"), "anthropic", None  # gateways write claude-sonnet-5.6


def _token_rates(price: ModelPrice, prompt: int) -> tuple[float, float, float, float]:
    """The prices of input, output, cache reads and cache writes, for a prompt of this many tokens."""
    input = _at(price.input_mtok, prompt, default=0)
    output = max(_at(price.output_mtok, prompt, default=0), _at(price.output_reasoning_mtok, prompt, default=0))
    return input, output, _at(price.cache_read_mtok, prompt, input), _at(price.cache_write_mtok, prompt, input)


def _at(price: Decimal | TieredPrices | None, prompt: int, default: float) -> float:
    if isinstance(price, TieredPrices):
        return float(next((tier.price for tier in reversed(price.tiers) if prompt > tier.start), price.base))
    return default if price is None else float(price)
