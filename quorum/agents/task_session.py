"""Keeping a task's session true and bounded: opening it, adding news, and reopening it from a summary."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from quorum.agents import worklog
from quorum.agents.inbox import Inboxes, Letter
from quorum.agents.session import Session
from quorum.agents.system_prompt import Briefing
from quorum.agents.toolbox import Toolbox
from quorum.json_types import Json
from quorum.memory import Note
from quorum.memory.compaction import Compactor
from quorum.memory.summariser import Condensed, Condenser
from quorum.prompts import render
from quorum.text import clip, digest, tokens
from quorum.tools import Turn


@dataclass(frozen=True)
class Assignment:
    title: str
    topic: str  # what it is about, for recall; a change to it is passed on to the agent
    prompt: Callable[[], str]
    file: str = ""  # the document it should produce, if that is known


class Context:
    def __init__(
        self, briefing: Briefing, compactor: Compactor, condenser: Condenser, inboxes: Inboxes, toolbox: Toolbox
    ) -> None:
        self._briefing, self._compactor, self._condenser = briefing, compactor, condenser
        self._inboxes, self._toolbox = inboxes, toolbox

    def resume(self, turn: Turn, session: Session, work: Assignment) -> None:
        """Add what sets an ended turn going again: an answer, a result, feedback, or a changed task."""
        letters, _ = self._inboxes.unread(turn.agent.id, turn.task)
        changed = session.latest("topic") != digest(work.topic)
        if letters or changed:
            with turn.store.change(turn.agent.id, unit=turn.task):
                text = self._read(turn, letters, changed=work.prompt() if changed else "")
                session.tell(text, resumed=True, topic=digest(work.topic))

    async def prepare(self, turn: Turn, session: Session, work: Assignment) -> None:
        """Bring the session up to date for the next model call."""
        while reason := self._outdated(turn, session):
            await self.open(turn, session, work, reason)
        _, letters = self._inboxes.unread(turn.agent.id, turn.task)
        known = {key for entry in session.entries for key in entry.get("keys", ())}
        new = [block for block in turn.memory.read().contents if block.key not in known]
        notes = [block.shown for block in new if not _already_said(block.note, session, letters)]
        if sum(map(tokens, notes)) > turn.limits.memory // 2:
            await self.open(turn, session, work, "much was added to the memory")
            notes = []
        if letters or notes:
            with turn.store.change(turn.agent.id, unit=turn.task):
                if letters:
                    session.tell(self._read(turn, letters))
                if notes:
                    session.tell(render("noted", notes=notes), keys=[block.key for block in new], quiet=True)

    async def open(self, turn: Turn, session: Session, work: Assignment, reason: str = "") -> None:
        """Open the session. With a `reason`, the one it replaces is carried over as a summary."""
        carried = await self._carry(turn, session) if reason else None
        retractions = turn.memory.retractions()  # first, so that a deletion from here on opens it again
        seen = await self._compactor.view(turn.memory, turn.account)
        attached = await self._briefing.attached(turn.agent, [turn.memory], work.topic, turn.limits)
        summary, recent, how = carried or ("", [], None)
        today = turn.memory.now().strftime("%A %Y-%m-%d")
        lasting = _lasting(session, turn.limits.context // 4) if reason else []
        attached = "\n\n".join(filter(None, [attached, *lasting]))
        text = render("opening", prompt=work.prompt(), attached=attached, summary=summary, recent=recent, today=today)
        facts = {
            "agent": turn.agent.id,
            "role": self._role(turn),
            "topic": session.latest("topic") if reason else digest(work.topic),
            "keys": [block.key for block in seen.document.contents],
            "retractions": retractions,
            "summary": summary,
            "recent": recent,
            "skills": lasting,
            "steps": session.steps if reason else 0,
            "results": [_outline(result) for result in session.results()] if reason else [],
            "seen": session.files_seen() if reason else {},
            "written": written(session) if reason else [],
        }
        system = self._briefing.system(turn.agent, turn.limits, seen.text)
        with turn.store.change(turn.agent.id, unit=turn.task):
            worklog.write(turn.store, session, work.title)
            if how:
                sizes = session.opening["size"] + session.size(), tokens(text)
                content, about = session.opening["id"], turn.account.subjects()
                self._condenser.record(turn.agent.id, "session", turn.task, content, sizes, how, reason=reason, **about)
                self._condenser.forget(f"session:{turn.task}")
            session.open(system, [tool.spec for tool in self._toolbox.offered(turn.agent, turn.limits)], text, **facts)

    def _role(self, turn: Turn) -> str:
        agent = turn.agent
        tools = [tool.name for tool in self._toolbox.offered(agent, turn.limits)]
        sections = [section(agent, turn.limits) for section in self._briefing.sections]
        return digest(repr((agent.role, agent.instructions, agent.stance, sections, tools)))

    def _outdated(self, turn: Turn, session: Session) -> str:
        if session.opening["retractions"] != turn.memory.retractions():
            return "the operator deleted or corrected a note"
        if session.opening.get("redacted"):
            return "private context in it was forgotten"
        if session.opening["role"] != self._role(turn):
            return "the agent's definition changed"
        return "it outgrew its bound" if session.size() > turn.limits.session else ""

    def _read(self, turn: Turn, letters: list[Letter], changed: str = "") -> str:
        shown = letters[-10:]
        for letter in letters:
            self._inboxes.mark_read(turn.agent.id, letter, turn.task)
        width = turn.limits.excerpt // max(len(shown), 1)
        bodies = [
            (x.fields.source, clip(x.body, width, f" […the rest is in agents/{turn.agent.id}/inbox/{x.id}.md]") or "…")
            for x in shown
        ]
        return render("letters", letters=bodies, more=len(letters) - len(shown), changed=changed, agent=turn.agent)

    async def _carry(self, turn: Turn, session: Session) -> tuple[str, list[str], Condensed]:
        """Recent steps go over as plain text: a provider would reject their signed thinking in a new history."""
        steps = [*session.opening["recent"], *filter(None, map(_retold, session.entries[1:]))]
        previous, *steps = turn.memory.without_deleted([session.opening["summary"], *steps])
        room, cut = turn.limits.session // 3, len(steps)
        while cut and (room := room - tokens(steps[cut - 1])) >= 0:
            cut -= 1
        # The last step is what the agent must act on next, so its start is kept even when it is long.
        recent = steps[cut:] or [clip(step, turn.limits.excerpt + 200) for step in steps[-1:]]
        older = steps[: len(steps) - len(recent)]
        how = Condensed(previous, "heuristic")
        if older:
            bound, keep = min(turn.limits.session // 4, 1500), f"session:{turn.task}"
            how = await self._condenser.condense(
                "session", previous, older, bound, agent=turn.agent.id, account=turn.account, keep=keep
            )
        return how.text, recent, how


def written(session: Session) -> list[str]:
    """The files that the task has written, in all its attempts."""
    writes = (r for r in session.of_kind("result") if r["name"] in ("write_file", "edit_file"))
    return list(dict.fromkeys([*session.opening["written"], *(name for r in writes for name in r["seen"])]))


def _lasting(session: Session, room: int) -> list[str]:
    """Loaded skills go over word for word. Only if they would crowd out the context do the earliest drop."""
    loaded = [*session.opening["skills"], *(r["text"] for r in session.of_kind("result") if r["lasting"])]
    newest_first = list(dict.fromkeys(reversed(loaded)))
    return [text for text in newest_first if (room := room - tokens(text)) >= 0][::-1]


def _outline(result: Json) -> Json:
    return {"name": result["name"], "failed": result["failed"], "call": call_digest(result), "log": result["log"]}


def call_digest(result: Json) -> str:
    return result.get("call") or digest(json.dumps([result["name"], result["arguments"], result["text"]]))


def _already_said(note: Note, session: Session, letters: list[Letter]) -> bool:
    """The agent's own notes, and those that came with a letter, are in the conversation already."""
    if note.source == "self":
        said = [str(entry["arguments"].get("text", "")) for entry in session.of_kind("result") if entry["quiet"]]
    else:
        said = [entry["text"] for entry in session.of_kind("user") if not entry.get("quiet")]
        said += [letter.body for letter in letters]
    return bool(note.id) and any(note.text.removesuffix(" […]") in text for text in said)


def _retold(entry: Json) -> str:
    """An entry as text. What quotes the memory is left out, so that a deleted note does not live on here."""
    if entry.get("quiet") or entry.get("lasting"):
        outcome = " It failed." if entry.get("failed") else ""
        return f"You called {entry['name']}.{outcome}" if entry["is"] == "result" else ""
    if entry["is"] == "result":
        arguments = clip(json.dumps(entry["arguments"], ensure_ascii=False), 200)
        return (
            f"You called {entry['name']} {arguments}\n{'It failed' if entry['failed'] else 'Result'}: {entry['text']}"
        )
    if entry["is"] == "reply":
        return f"You said: {entry['text']}" if entry["usable"] and entry["text"].strip() else ""
    return str(entry.get("text", ""))
