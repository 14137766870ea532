"""What a call costs, and the most that it could."""

import json
import re
from dataclasses import dataclass, replace

from quorum.models.contract import Message, Request, Usage
from quorum.settings import Settings

MILLION = 1_000_000
SEARCH_USD = 0.01
SERVER_TOOL_TOKENS = 3000  # allowed for the instructions that the provider adds for a server tool


@dataclass(frozen=True)
class Rates:
    """A model's prices, in dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    long_prompt_factor: float = 1  # applies to the whole call once its prompt passes 100,000 tokens
    extra: float = 0  # dollars added to the worst case of one call

    def cost(self, usage: Usage) -> float:
        prompt = usage.input * self.input + usage.cache_read * self.cache_read + usage.cache_write * self.cache_write
        tokens_usd = (prompt + usage.output * self.output) * self._factor(usage.prompt) / MILLION
        return tokens_usd + usage.searches * SEARCH_USD

    def saving(self, usage: Usage) -> float:
        """What the call would have cost with no cache, less what it did."""
        uncached = Usage(usage.prompt, usage.output, searches=usage.searches)
        return self.cost(uncached) - self.cost(usage)

    def worst(self, prompt: int, output: int) -> float:
        highest_rate = max(self.input, self.cache_read, self.cache_write)
        return (prompt * highest_rate + output * self.output) * self._factor(prompt) / MILLION + self.extra

    def for_request(self, request: Request) -> "Rates":
        """These rates, with `extra` covering a server tool's fees and what the model may write between its uses."""
        tool = request.server_tool
        if not tool:
            return self
        between = (tool.uses + 1) * request.max_tokens * self.output * self.long_prompt_factor / MILLION
        fees = tool.uses * SEARCH_USD if tool.searches else 0
        return replace(self, extra=between + fees)

    def affordable_output(self, prompt: int, usd: float) -> int:
        spare = usd - self.worst(prompt, 0)
        if self.output and spare > 0:
            return int(spare * MILLION / (self.output * self._factor(prompt)))
        return 0

    def _factor(self, prompt: int) -> float:
        return self.long_prompt_factor if prompt > 100_000 else 1


FREE = Rates(0, 0, 0, 0)
_CLAUDE = {
    ("opus-5-6", "opus-5-5"): Rates(4, 20, 0.20, 5),
    ("sonnet-5-6", "sonnet-5-5"): Rates(2, 10, 0.10, 2.5),
    ("haiku-5-5",): Rates(0.10, 0.50, 0.01, 0.125, long_prompt_factor=5),
    ("fable-5-2", "mythos-5-2"): Rates(8, 40, 0.20, 10),
    ("fable-5-1",): Rates(10, 50, 0.25, 12.5),
    ("fable-5",): Rates(10, 50, 1, 12.5),
    ("opus-5", "opus-4-8", "opus-4-7", "opus-4-6"): Rates(5, 25, 0.50, 6.25),
    ("sonnet-5",): Rates(2, 10, 0.20, 2.5),
    ("sonnet-4-6",): Rates(3, 15, 0.30, 3.75),
    ("haiku-4-5",): Rates(1, 5, 0.10, 1.25),
}
BUILT_IN = {f"claude-{name}": rates for names, rates in _CLAUDE.items() for name in names}


def rates_for(name: str, provider: str, settings: Settings) -> Rates | None:
    """A model's rates, or None if unknown. Only a local model, or one passed to `Org.open`, is free by default."""
    if price := settings.prices.get(name):
        read_factor = 0.1 if provider == "anthropic" else 1
        write_factor = 1.25 if provider == "anthropic" else 1
        return Rates(
            price.input,
            price.output,
            price.input * read_factor if price.cache_read is None else price.cache_read,
            price.input * write_factor if price.cache_write is None else price.cache_write,
        )
    if provider in ("local", "given"):
        return FREE
    undated = re.sub(r"-\d{8}$", "", name)
    return BUILT_IN.get(undated)


def most_prompt_tokens(request: Request) -> int:
    """An upper bound on the prompt tokens that a request is billed for.

    With a server tool, the prompt is read once more for each use, and once for a use that is refused.
    """
    first = _most_tokens_sent(request)
    tool = request.server_tool
    if not tool:
        return first
    added = (min(n, tool.uses) * tool.tokens + n * request.max_tokens for n in range(tool.uses + 2))
    return sum(first + SERVER_TOOL_TOKENS + tokens for tokens in added)


def _most_tokens_sent(request: Request) -> int:
    """An upper bound on the tokens sent: the last measured size of the conversation, plus one for each later byte."""
    count = 0
    for message in reversed(request.messages):
        if message.tokens:
            return count + message.tokens + 100
        count += _message_bytes(message) + 20
    tools = [json.dumps(vars(tool)) for tool in request.tools]
    overhead = 800 if request.tools or request.schema else 50
    return count + _bytes(*request.system, *tools, json.dumps(request.schema)) + overhead


def _message_bytes(message: Message) -> int:
    if message.raw:
        return _bytes(json.dumps(message.raw))
    calls = (json.dumps(vars(call)) for call in message.calls)
    results = (result.text + result.call_id for result in message.results)
    return _bytes(message.text, *calls, *results)


def _bytes(*texts: str) -> int:
    return sum(len(text.encode("utf-8", "replace")) for text in texts)
