"""A task's stored conversation. It only grows: when it must change, it is closed and a new one opened."""

import json
import os
from pathlib import Path
from typing import Any

from quorum.errors import DamagedFile
from quorum.json_types import Json
from quorum.models.contract import Message, Reply, ToolCall, ToolResult, ToolSpec
from quorum.store import Store, files
from quorum.store.audit import whole_lines
from quorum.text import tokens


def session_file(store: Store, task: str) -> Path:
    return store.private / "sessions" / f"{task}.jsonl"


class Session:
    """Entries: `open` (the frozen prompt), `user`, `reply`, `start` and `result` of a call, `logged`.

    Each method that adds one must be called inside a change.
    """

    def __init__(self, store: Store, task: str) -> None:
        self._store, self.task, self._path = store, task, session_file(store, task)
        self.entries: list[Json] = []
        for number, line in enumerate(whole_lines(files.read(self._path) or b"").split(b"\n")[:-1], 1):
            try:
                entry = json.loads(line)
                if (entry["is"] == "open") != (number == 1):
                    raise ValueError(entry["is"])
            except (ValueError, KeyError, TypeError):
                remedy = "Delete the file to start the task's conversation afresh."
                raise DamagedFile(self._path, f"this line is not part of a session. {remedy}", number) from None
            self.entries.append(entry)

    @property
    def opening(self) -> Json:
        return self.entries[0]

    def open(self, system: tuple[str, ...], tools: list[ToolSpec], text: str, **facts: Any) -> None:
        self.discard()
        specs = [vars(tool) for tool in tools]
        self._add("open", id=os.urandom(8).hex(), system=system, tools=specs, text=text, **facts)

    def discard(self) -> None:
        """Move the conversation so far among the closed ones."""
        if self.entries:
            closed = self._path.parent / "closed" / f"{self.task[:50]}.{self.opening['id']}.jsonl"
            self._store.write_bytes(closed, self._store.read_bytes(self._path))
        if self.entries or self._path.exists():
            self._store.write_bytes(self._path, b"")
        self.entries = []

    def tell(self, text: str, **facts: Any) -> None:
        self._add("user", text=text, **facts)

    def record(self, reply: Reply) -> None:
        message = reply.message()
        # A reply that was cut off, refused or empty counts as a step, but the provider must not see it again.
        usable = reply.stop == "pause" or bool(reply.calls) or (reply.stop == "end" and bool(reply.text.strip()))
        calls = [vars(call) for call in message.calls]
        facts = {"calls": calls, "raw": message.raw, "tokens": message.tokens, "detail": reply.detail}
        self._add("reply", text=reply.text, stop=reply.stop, usable=usable, **facts)

    def start(self) -> None:
        self._add("start")

    def finish(self, call: ToolCall, text: str, failed: bool, **facts: Any) -> None:
        self._add("result", id=call.id, name=call.name, arguments=call.arguments, text=text, failed=failed, **facts)

    def mark_logged(self) -> None:
        self._add("logged")

    def of_kind(self, kind: str, entries: list[Json] | None = None) -> list[Json]:
        return [entry for entry in (self.entries if entries is None else entries) if entry["is"] == kind]

    def since(self, key: str, value: object = True) -> list[Json]:
        """The entries after the last one with this key and value."""
        last = max((n for n, entry in enumerate(self.entries) if entry.get(key) == value), default=-1)
        return self.entries[last + 1 :]

    def latest(self, key: str) -> Any:
        return next((entry[key] for entry in reversed(self.entries) if key in entry), None)

    @property
    def last(self) -> Json:
        return next(entry for entry in reversed(self.entries) if entry["is"] != "logged")

    @property
    def steps(self) -> int:
        """Model calls since the task was started, retried or resumed, across compactions."""
        attempt = self.since("resumed")
        return len(self.of_kind("reply", attempt)) + sum(entry["steps"] for entry in self.of_kind("open", attempt))

    def results(self) -> list[Json]:
        """The outcomes of this attempt's tool calls, across compactions."""
        attempt = self.since("resumed")
        return [r for entry in self.of_kind("open", attempt) for r in entry["results"]] + self.of_kind(
            "result", attempt
        )

    def pending(self) -> list[ToolCall]:
        """The last reply's calls that have no result yet, in order."""
        replies = self.of_kind("reply")
        done = len(self.of_kind("result", self.since("is", "reply")))
        return [ToolCall(**call) for call in replies[-1]["calls"][done:]] if replies else []

    def files_seen(self) -> dict[str, str]:
        return {name: version for entry in self.entries for name, version in entry.get("seen", {}).items()}

    def messages(self) -> tuple[Message, ...]:
        messages: list[Message] = []
        for entry in self.entries:
            if entry["is"] == "reply" and entry["usable"]:
                calls = tuple(ToolCall(**call) for call in entry["calls"])
                messages.append(Message("assistant", entry["text"], calls, (), tuple(entry["raw"]), entry["tokens"]))
            elif entry["is"] in ("open", "user"):
                messages.append(Message("user", entry["text"]))
            elif entry["is"] == "result":
                earlier = messages.pop().results if messages[-1].results else ()
                result = ToolResult(entry["id"], entry["text"], entry["failed"])
                messages.append(Message("user", results=(*earlier, result)))
        return tuple(messages)

    def size(self) -> int:
        """Tokens added since it opened."""
        return sum(entry.get("size", 0) for entry in self.entries[1:])

    def _add(self, kind: str, **facts: Any) -> None:
        entry = {"is": kind, **facts}
        if "text" in facts:
            # Thinking is signed, not shown; its signature is about as long as what the provider reads again.
            hidden = sum(len(block.get("signature", "")) for block in facts.get("raw", ())) // 6
            arguments = "".join(json.dumps(call["arguments"], ensure_ascii=False) for call in facts.get("calls", ()))
            entry["size"] = tokens(facts["text"] + arguments) + hidden + 10
        self.entries.append(self._store.log(self._path, entry))
