"""What a call costs, and the most that it could."""

from dataclasses import dataclass, replace

from quorum.models.contract import Request, Usage
from quorum.settings.org import Price

MILLION = 1_000_000
SEARCH_USD = 0.01


@dataclass(frozen=True)
class Rates:
    """A model's prices, in dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    # Prices for the whole call once its prompt passes a number of tokens, lowest number first.
    long_prompts: tuple[tuple[int, "Rates"], ...] = ()
    fee: float = 0  # dollars for each call
    extra: float = 0  # dollars added to the worst case of one call

    def cost(self, usage: Usage) -> float:
        rates = self._for_prompt(usage.prompt)
        prompt = usage.input * rates.input + usage.cache_read * rates.cache_read + usage.cache_write * rates.cache_write
        tokens_usd = (prompt + usage.output * rates.output) / MILLION
        return tokens_usd + usage.searches * SEARCH_USD + (self.fee if usage.prompt else 0)

    def saving(self, usage: Usage) -> float:
        """What the call would have cost with no cache, less what it did."""
        uncached = Usage(usage.prompt, usage.output, searches=usage.searches)
        return self.cost(uncached) - self.cost(usage)

    def worst(self, prompt: int, output: int) -> float:
        rates = self._for_prompt(prompt)
        highest_rate = max(rates.input, rates.cache_read, rates.cache_write)
        return (prompt * highest_rate + output * rates.output) / MILLION + self.fee + self.extra

    def for_request(self, request: Request) -> "Rates":
        """These rates, with `extra` covering a server tool's fees and what the model may write between its uses."""
        tool = request.server_tool
        if not tool:
            return self
        dearest = self.long_prompts[-1][1] if self.long_prompts else self
        between = (tool.uses + 1) * request.max_tokens * dearest.output / MILLION
        fees = tool.uses * SEARCH_USD if tool.searches else 0
        return replace(self, extra=between + fees)

    def affordable_output(self, prompt: int, usd: float) -> int:
        spare = usd - self.worst(prompt, 0)
        rate = self._for_prompt(prompt).output
        return int(spare * MILLION / rate) if rate and spare > 0 else 0

    def _for_prompt(self, prompt: int) -> "Rates":
        return next((rates for start, rates in reversed(self.long_prompts) if prompt > start), self)


FREE = Rates(0, 0, 0, 0)


def own_rates(price: Price, *, read_factor: float, write_factor: float) -> Rates:
    """The rates of a [prices] table. A cache price that it leaves out is `input` times that factor."""
    read = price.input * read_factor if price.cache_read is None else price.cache_read
    write = price.input * write_factor if price.cache_write is None else price.cache_write
    return Rates(price.input, price.output, read, write)
