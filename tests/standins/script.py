"""The steps of a stand-in's script."""

import json
from dataclasses import dataclass, field, replace

THOUGHT = "Pondering"  # all thinking text repeats this word, so a test can look for leaks


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)  # a string is sent as it is, valid JSON or not
    id: str | None = None  # None makes one up

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass(frozen=True)
class Fault:
    """An error response. Its type follows from the status."""

    status: int
    message: str = "Scripted fault"
    code: str | None = None
    headers: dict = field(default_factory=dict)
    param: str | None = None  # the request's field at fault, where the provider names it


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: tuple[Call, ...] = ()
    stop: str | None = None  # in the provider's words; None is the usual one for this content
    blocks: tuple[dict, ...] = ()  # Anthropic only: sent between the thinking and the text
    # Stop before the stop reason: "end" closes cleanly, "drop" breaks the connection, "ping" sends
    # keep-alives without end, and a Fault arrives as an event inside the 200.
    cut: str | Fault | None = None
    read_again: int = 0  # Anthropic only: input tokens that its server tools added
    thinking: int = 0  # tokens spent from the output limit before the text, unless thinking is off

    @property
    def thought(self):
        """The text of the thinking, at four characters a token."""
        return (f"{THOUGHT}. " * self.thinking)[: self.thinking * 4]


ENDLESS_PINGS = Answer(cut="ping")


@dataclass(frozen=True)
class Verbatim:
    """Exactly this response, to imitate a server that bends the protocol."""

    body: str | bytes
    content_type: str = "text/event-stream"
    status: int = 200
    headers: dict = field(default_factory=dict)
    drop: bool = False
    ping: str | bytes = ""  # sent after the body again and again, until one side hangs up


def calls(name, /, **arguments):
    return Answer(calls=(Call(name, arguments),))


def within(answer, limit, stop):
    """The answer cut off at `limit` tokens with the reason `stop`, and its size. Thinking is spent first."""
    characters = len(answer.text) + sum(len(json.dumps(call.arguments)) for call in answer.calls)
    size = answer.thinking + characters // 4 + 1
    if limit is None or size <= limit:
        return answer, size
    thinking = min(answer.thinking, limit)
    room = limit - thinking
    partial = tuple(replace(call, arguments='{"') for call in answer.calls[:1] if room)
    return replace(answer, thinking=thinking, text=answer.text[: room * 4], calls=partial, stop=stop), limit
