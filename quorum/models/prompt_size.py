"""How many tokens a request's prompt has: at most, probably, and at least."""

import json
from collections.abc import Iterator

from quorum.models.contract import Message, Request
from quorum.text import tokens

SERVER_TOOL_TOKENS = 3000  # allowed for the instructions that the provider adds for a server tool


def likely_prompt_tokens(request: Request) -> int:
    return sum(map(tokens, _texts(request)))


def least_prompt_tokens(request: Request) -> int:
    """A word is at least one token. Tools are left out, because some chat templates drop them."""
    said = (text for message in request.messages for text in (message.text, *(r.text for r in message.results)))
    return sum(len(text.split()) for text in (*request.system, *said))


def _texts(request: Request) -> Iterator[str]:
    yield from request.system
    yield from (json.dumps(vars(tool), ensure_ascii=False) for tool in request.tools)
    for message in request.messages:
        yield message.text
        yield from (json.dumps(call.arguments, ensure_ascii=False) for call in message.calls)
        yield from (result.text for result in message.results)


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
