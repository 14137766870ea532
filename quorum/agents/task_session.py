"""Keeping a task's session true and bounded: opening it, adding news, and reopening it from a summary."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from quorum.agents import worklog
from quorum.agents.inbox import Inboxes, InboxMessage
from quorum.agents.session import Session
from quorum.agents.system_prompt import PromptBuilder
from quorum.agents.toolbox import Toolbox
from quorum.json_types import Json
from quorum.memory import Note
from quorum.memory.compaction import Compactor
from quorum.memory.summariser import Summariser, Summary
from quorum.prompts import render
from quorum.text import clip, digest, tokens
from quorum.tools import ToolContext


@dataclass(frozen=True)
class Assignment:
    title: str
    topic: str  # what it is about, for recall; a change to it is passed on to the agent
    prompt: Callable[[], str]
    file: str = ""  # the document it should produce, if that is known


class TaskSessions:
    def __init__(
        self,
        prompt_builder: PromptBuilder,
        compactor: Compactor,
        summariser: Summariser,
        inboxes: Inboxes,
        toolbox: Toolbox,
    ) -> None:
        self._prompt_builder, self._compactor, self._summariser = prompt_builder, compactor, summariser
        self._inboxes, self._toolbox = inboxes, toolbox

    def resume(self, context: ToolContext, session: Session, work: Assignment) -> None:
        """Add what sets an ended turn going again: an answer, a result, feedback, or a changed task."""
        letters, _ = self._inboxes.unread(context.agent.id, context.task)
        changed = session.latest("topic") != digest(work.topic)
        if letters or changed:
            with context.store.change(context.agent.id, unit=context.task):
                text = self._read(context, letters, changed=work.prompt() if changed else "")
                session.tell(text, resumed=True, topic=digest(work.topic))

    async def prepare(self, context: ToolContext, session: Session, work: Assignment) -> None:
        """Bring the session up to date for the next model call."""
        while reason := self._outdated(context, session):
            await self.open(context, session, work, reason)
        _, letters = self._inboxes.unread(context.agent.id, context.task)
        known = {key for entry in session.entries for key in entry.get("keys", ())}
        new = [block for block in context.memory.read().contents if block.key not in known]
        notes = [block.shown for block in new if not _already_said(block.note, session, letters)]
        if sum(map(tokens, notes)) > context.limits.memory // 2:
            await self.open(context, session, work, "much was added to the memory")
            notes = []
        if letters or notes:
            with context.store.change(context.agent.id, unit=context.task):
                if letters:
                    session.tell(self._read(context, letters))
                if notes:
                    session.tell(render("noted", notes=notes), keys=[block.key for block in new], quiet=True)

    async def open(self, context: ToolContext, session: Session, work: Assignment, reason: str = "") -> None:
        """Open the session. With a `reason`, the one it replaces is carried over as a summary."""
        carried = await self._carry(context, session) if reason else None
        retractions = context.memory.retractions()  # first, so that a deletion from here on opens it again
        seen = await self._compactor.view(context.memory, context.account)
        attached = await self._prompt_builder.attached(context.agent, [context.memory], work.topic, context.limits)
        summary, recent, how = carried or ("", [], None)
        today = context.memory.now().strftime("%A %Y-%m-%d")
        lasting = _lasting(session, context.limits.context // 4) if reason else []
        attached = "\n\n".join(filter(None, [attached, *lasting]))
        text = render("opening", prompt=work.prompt(), attached=attached, summary=summary, recent=recent, today=today)
        facts = {
            "agent": context.agent.id,
            "role": self._role(context),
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
        system = self._prompt_builder.system(context.agent, context.limits, seen.text)
        with context.store.change(context.agent.id, unit=context.task):
            worklog.write(context.store, session, work.title)
            if how:
                sizes = session.opening["size"] + session.size(), tokens(text)
                content, about = session.opening["id"], context.account.subjects()
                self._summariser.record(
                    context.agent.id, "session", context.task, content, sizes, how, reason=reason, **about
                )
                self._summariser.forget(f"session:{context.task}")
            session.open(
                system, [tool.spec for tool in self._toolbox.offered(context.agent, context.limits)], text, **facts
            )

    def _role(self, context: ToolContext) -> str:
        agent = context.agent
        tools = [tool.name for tool in self._toolbox.offered(agent, context.limits)]
        sections = [section(agent, context.limits) for section in self._prompt_builder.sections]
        return digest(repr((agent.role, agent.instructions, agent.stance, sections, tools)))

    def _outdated(self, context: ToolContext, session: Session) -> str:
        if session.opening["retractions"] != context.memory.retractions():
            return "the operator deleted or corrected a note"
        if session.opening.get("redacted"):
            return "private context in it was forgotten"
        if session.opening["role"] != self._role(context):
            return "the agent's definition changed"
        return "it outgrew its bound" if session.size() > context.limits.session else ""

    def _read(self, context: ToolContext, letters: list[InboxMessage], changed: str = "") -> str:
        shown = letters[-10:]
        for message in letters:
            self._inboxes.mark_read(context.agent.id, message, context.task)
        width = context.limits.excerpt // max(len(shown), 1)
        bodies = [
            (
                x.fields.source,
                clip(x.body, width, f" […the rest is in agents/{context.agent.id}/inbox/{x.id}.md]") or "…",
            )
            for x in shown
        ]
        return render("letters", letters=bodies, more=len(letters) - len(shown), changed=changed, agent=context.agent)

    async def _carry(self, context: ToolContext, session: Session) -> tuple[str, list[str], Summary]:
        """Recent steps go over as plain text: a provider would reject their signed thinking in a new history."""
        steps = [*session.opening["recent"], *filter(None, map(_retold, session.entries[1:]))]
        previous, *steps = context.memory.without_deleted([session.opening["summary"], *steps])
        room, cut = context.limits.session // 3, len(steps)
        while cut and (room := room - tokens(steps[cut - 1])) >= 0:
            cut -= 1
        # The last step is what the agent must act on next, so its start is kept even when it is long.
        recent = steps[cut:] or [clip(step, context.limits.excerpt + 200) for step in steps[-1:]]
        older = steps[: len(steps) - len(recent)]
        how = Summary(previous, "heuristic")
        if older:
            bound, keep = min(context.limits.session // 4, 1500), f"session:{context.task}"
            how = await self._summariser.summarise(
                "session", previous, older, bound, agent=context.agent.id, account=context.account, keep=keep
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


def _already_said(note: Note, session: Session, letters: list[InboxMessage]) -> bool:
    """The agent's own notes, and those that came with a letter, are in the conversation already."""
    if note.source == "self":
        said = [str(entry["arguments"].get("text", "")) for entry in session.of_kind("result") if entry["quiet"]]
    else:
        said = [entry["text"] for entry in session.of_kind("user") if not entry.get("quiet")]
        said += [message.body for message in letters]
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
