"""A stored conversation. It only grows: when it must change, it is closed and a new one is opened."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from quorum.agents import session_entries
from quorum.agents.session_entries import (
    BrainStep,
    BrainTold,
    CallOutline,
    CallResult,
    CallStarted,
    Logged,
    ModelReply,
    Opening,
    SessionEntry,
    UserMessage,
)
from quorum.errors import DamagedFile
from quorum.models.contract import Message, Reply, ToolCall, ToolResult, ToolSpec
from quorum.models.thinking import thinking_tokens
from quorum.store import Store, files
from quorum.store.audit import whole_lines
from quorum.text import digest, tokens

E = TypeVar("E", bound=SessionEntry)


def session_file(store: Store, task: str) -> Path:
    return store.private / "sessions" / f"{task}.jsonl"


def new_session_id() -> str:
    return os.urandom(8).hex()


class Session:
    """The conversation of one task, in .quorum/sessions/. Methods that write must be called inside a change."""

    def __init__(self, store: Store, task: str) -> None:
        self.task = task
        self._store = store
        self._path = session_file(store, task)
        self.reload()

    def reload(self) -> None:
        lines = whole_lines(files.read(self._path) or b"").split(b"\n")[:-1]
        self.entries = [self._parse(line, number) for number, line in enumerate(lines, 1)]

    def open(self, opening: Opening) -> None:
        self.discard()
        self.add(opening)

    def discard(self) -> None:
        """Move the conversation so far to the folder of closed ones."""
        if self.entries:
            closed = self._path.parent / "closed" / f"{self.task[:50]}.{self.opening.id}.jsonl"
            self._store.write_bytes(closed, self._store.read_bytes(self._path))
        if self.entries or self._path.exists():
            self._store.write_bytes(self._path, b"")
        self.entries = []

    def add(self, entry: SessionEntry) -> None:
        if not (self._store.is_pending(self._path) or self._path.exists()):  # .quorum was deleted during the turn
            for earlier in self.entries:
                self._store.log(self._path, session_entries.to_json(earlier))
        # Kept as it will be read back, which is without secrets.
        stored = self._store.log(self._path, session_entries.to_json(_with_size(entry)))
        self.entries.append(session_entries.from_json(stored))

    def record(self, reply: Reply) -> None:
        message = reply.message()
        answered = reply.stop == "end" and bool(reply.text.strip())
        entry = ModelReply(
            text=reply.text,
            stop=reply.stop,
            usable=answered or bool(reply.calls) or reply.stop == "pause",
            calls=[vars(call) for call in message.calls],
            raw=list(message.raw),
            tokens=message.tokens,
            detail=reply.detail,
            at=self._store.now(),
        )
        self.add(entry)

    @property
    def opening(self) -> Opening:
        first = self.entries[0]
        assert isinstance(first, Opening)
        return first

    @property
    def last(self) -> SessionEntry:
        """The last entry of the conversation itself."""
        return next(entry for entry in reversed(self.entries) if not isinstance(entry, Logged | BrainStep | BrainTold))

    @property
    def topic(self) -> str:
        """A digest of the task's text, as the agent was last told it."""
        told = [message.topic for message in self.all(UserMessage) if message.topic]
        return told[-1] if told else self.opening.topic

    @property
    def steps(self) -> int:
        """Model calls in this attempt, across compactions."""
        carried = sum(opening.steps for opening in self.in_attempt(Opening))
        return carried + len(self.in_attempt(ModelReply))

    @property
    def time_told(self) -> datetime | None:
        """The last time that the agent was told. A session from before times were kept has none."""
        return _latest(entry.at for entry in self.entries if isinstance(entry, Opening | UserMessage))

    @property
    def last_step_at(self) -> datetime | None:
        return _latest(entry.at for entry in self.entries if isinstance(entry, ModelReply | BrainStep))

    def all(self, kind: type[E]) -> list[E]:
        return _only(kind, self.entries)

    def in_attempt(self, kind: type[E]) -> list[E]:
        """The entries of one kind since the task was last started, retried or resumed."""
        resumptions = (n for n, entry in enumerate(self.entries) if isinstance(entry, UserMessage) and entry.resumed)
        return _only(kind, self.entries[max(resumptions, default=0) :])

    def outlines(self) -> list[CallOutline]:
        """This attempt's tool calls, across compactions."""
        carried = [CallOutline(**outline) for opening in self.in_attempt(Opening) for outline in opening.results]
        return carried + [_outline(result) for result in self.in_attempt(CallResult)]

    def pending_calls(self) -> list[ToolCall]:
        """The last reply's calls that have no result yet, in order."""
        replies = self.all(ModelReply)
        if not replies:
            return []
        done = len(self.last_results())
        return [ToolCall(**call) for call in replies[-1].calls[done:]]

    def last_results(self) -> list[CallResult]:
        """The results of the last reply's calls."""
        return _only(CallResult, self._since(ModelReply))

    def unlogged_steps(self) -> tuple[str, ...]:
        """A line for each tool call that is not in the worklog yet."""
        return tuple(entry.log for entry in self._since(Logged) if isinstance(entry, CallResult | BrainStep))

    def note_keys(self) -> set[str]:
        """The keys of the notes that the agent has been shown."""
        return {*self.opening.keys, *(key for message in self.all(UserMessage) for key in message.keys or ())}

    def files_seen(self) -> dict[str, str]:
        seen = dict(self.opening.seen)
        for result in self.all(CallResult):
            seen.update(result.seen)
        return seen

    def files_written(self) -> list[str]:
        """In all of the task's attempts."""
        writes = [result for result in self.all(CallResult) if result.name in ("write_file", "edit_file")]
        return list(dict.fromkeys([*self.opening.written, *(name for result in writes for name in result.seen)]))

    def tools(self) -> tuple[ToolSpec, ...]:
        return tuple(ToolSpec(**spec) for spec in self.opening.tools)

    def messages(self) -> tuple[Message, ...]:
        """The conversation as the model is sent it."""
        messages: list[Message] = []
        for entry in self.entries:
            if isinstance(entry, ModelReply) and entry.usable:
                calls = tuple(ToolCall(**call) for call in entry.calls)
                messages.append(Message("assistant", entry.text, calls, raw=tuple(entry.raw), tokens=entry.tokens))
            elif isinstance(entry, Opening | UserMessage):
                messages.append(Message("user", entry.text))
            elif isinstance(entry, CallResult):
                earlier = messages.pop().results if messages[-1].results else ()
                result = ToolResult(entry.id, entry.text, entry.failed)
                messages.append(Message("user", results=(*earlier, result)))
        return tuple(messages)

    def size(self) -> int:
        """Tokens added since the session opened."""
        return sum(entry.size for entry in self.entries if isinstance(entry, UserMessage | ModelReply | CallResult))

    def _since(self, kind: type[SessionEntry]) -> list[SessionEntry]:
        """The entries from the last one of this kind on."""
        last = max((n for n, entry in enumerate(self.entries) if isinstance(entry, kind)), default=0)
        return self.entries[last:]

    def _parse(self, line: bytes, number: int) -> SessionEntry:
        try:
            entry = session_entries.from_json(json.loads(line))
            if isinstance(entry, Opening) != (number == 1):
                raise ValueError("only the first line opens a session")
        except (ValueError, KeyError, TypeError):
            remedy = "Delete the file to start the task's conversation afresh."
            raise DamagedFile(self._path, f"this line is not part of a session. {remedy}", number) from None
        return entry


def _only(kind: type[E], entries: Iterable[SessionEntry]) -> list[E]:
    return [entry for entry in entries if isinstance(entry, kind)]


def _latest(times: Iterable[str]) -> datetime | None:
    known = list(filter(None, times))
    return datetime.fromisoformat(known[-1]) if known else None


def _outline(result: CallResult) -> CallOutline:
    call = digest(json.dumps([result.name, result.arguments, result.text]))
    return CallOutline(result.name, result.failed, call, result.log)


def _with_size(entry: SessionEntry) -> SessionEntry:
    if isinstance(entry, CallStarted | Logged | BrainStep | BrainTold):
        return entry
    text = entry.text
    thinking = 0
    if isinstance(entry, ModelReply):
        text += "".join(json.dumps(call["arguments"], ensure_ascii=False) for call in entry.calls)
        thinking = thinking_tokens(entry.raw)
    return replace(entry, size=tokens(text) + thinking + 10)
