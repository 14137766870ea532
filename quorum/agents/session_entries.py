"""The kinds of line in a session's file, and how each is stored."""

from dataclasses import dataclass, field, fields
from typing import Literal

from quorum.json_types import Json
from quorum.models.contract import Stop

BrainStop = Literal["", "stopped", "held", "answered"]
_OPTIONAL = {"optional": True}  # such a field is left out of the file while it is empty or false


@dataclass(frozen=True, kw_only=True)
class Opening:
    """The first entry: the frozen prompt, and what is carried over from the session that this one replaces."""

    id: str
    system: list[str]
    tools: list[Json]  # each has the fields of a `ToolSpec`
    text: str  # the first message
    agent: str
    role: str = ""  # a digest of the agent's definition
    topic: str = ""  # a digest of the task's text
    keys: list[str] = field(default_factory=list)  # of the notes in the prompt: digests of their text, and ids
    retractions: int = 0  # changes when the operator deletes or corrects a note
    summary: str = ""
    recent: list[str] = field(default_factory=list)  # the last steps, retold as text
    skills: list[str] = field(default_factory=list)  # the loaded skills, word for word
    steps: int = 0
    results: list[Json] = field(default_factory=list)  # each has the fields of a `CallOutline`
    seen: dict[str, str] = field(default_factory=dict)  # a digest of each file that was read or written
    written: list[str] = field(default_factory=list)
    size: int = 0  # in tokens, here and in the other entries
    at: str = field(default="", metadata=_OPTIONAL)  # the time that `text` gives
    mission: str = field(default="", metadata=_OPTIONAL)  # a digest of the org's mission
    schemas: str = field(default="", metadata=_OPTIONAL)  # a digest of the outside tools' schemas
    redacted: bool = field(default=False, metadata=_OPTIONAL)  # private context was removed from the file


@dataclass(frozen=True, kw_only=True)
class UserMessage:
    """Text that was added for the model to read: inbox messages, new notes, or a nudge."""

    text: str
    resumed: bool = field(default=False, metadata=_OPTIONAL)  # it begins a new attempt at the task
    topic: str = field(default="", metadata=_OPTIONAL)
    keys: list[str] | None = field(default=None, metadata=_OPTIONAL)  # of the notes that it passes on
    quiet: bool = field(default=False, metadata=_OPTIONAL)  # it quotes the memory, so it stays out of summaries
    at: str = field(default="", metadata=_OPTIONAL)  # the time that `text` gives, if it does
    size: int = 0


@dataclass(frozen=True, kw_only=True)
class ModelReply:
    """One reply of the model. It is stored before any of its calls runs."""

    text: str
    stop: Stop
    usable: bool  # if not, it counts as a step, but the provider must not see it again
    calls: list[Json]  # each has the fields of a `ToolCall`
    raw: list[Json]
    tokens: int
    detail: str
    at: str = field(default="", metadata=_OPTIONAL)
    size: int = 0


@dataclass(frozen=True)
class CallStarted:
    """A call that is not safe to repeat has begun. With no result after it, its outcome is unknown."""


@dataclass(frozen=True, kw_only=True)
class CallResult:
    """What a tool call gave."""

    id: str
    name: str
    arguments: Json
    text: str
    failed: bool
    seen: dict[str, str]
    quiet: bool
    lasting: bool  # it is instructions, which are never summarised
    log: str  # its line in the worklog
    ends_turn: str = field(default="", metadata=_OPTIONAL)  # the tool's `TurnEnd`, if the call succeeded
    size: int = 0


@dataclass(frozen=True)
class Logged:
    """The results before this entry are in the worklog."""


@dataclass(frozen=True, kw_only=True)
class BrainStep:
    """A coding agent used one of its own tools. Only the coding agent keeps the result."""

    log: str  # its line in the worklog
    at: str
    approved: bool = field(default=False, metadata=_OPTIONAL)  # it used up an approval, and was stored before it ran


@dataclass(frozen=True, kw_only=True)
class BrainTold:
    """A coding agent's own session holds the messages among the first `entries` of this one."""

    brain: str
    session: str  # the coding agent's id for it
    folder: str  # where it works, as it sees that
    entries: int
    # Empty while it works. Otherwise it stopped in good order, and so has the results before this entry too.
    ended: BrainStop = field(default="", metadata=_OPTIONAL)


@dataclass(frozen=True)
class CallOutline:
    """As much of a `CallResult` as a later session needs, to notice a call that keeps failing."""

    name: str
    failed: bool
    call: str  # a digest of the name, arguments and result
    log: str


SessionEntry = Opening | UserMessage | ModelReply | CallStarted | CallResult | Logged | BrainStep | BrainTold

_KINDS: dict[str, type[SessionEntry]] = {
    "open": Opening,
    "user": UserMessage,
    "reply": ModelReply,
    "start": CallStarted,
    "result": CallResult,
    "logged": Logged,
    "step": BrainStep,
    "told": BrainTold,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def to_json(entry: SessionEntry) -> Json:
    stored: Json = {"is": _NAMES[type(entry)]}
    for each in fields(entry):
        value = getattr(entry, each.name)
        if value or not each.metadata.get("optional"):
            stored[each.name] = value
    return stored


def from_json(stored: Json) -> SessionEntry:
    """Raises KeyError or TypeError if `stored` is not an entry."""
    kind = _KINDS[stored["is"]]
    return kind(**{each.name: stored[each.name] for each in fields(kind) if each.name in stored})
