"""A one-to-one conversation between the operator and an agent. Its text is kept outside history."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from quorum.agents.session import Session, session_file
from quorum.agents.system_prompt import PromptBuilder
from quorum.agents.toolbox import Toolbox
from quorum.errors import DamagedFile, QuorumError, ToolError
from quorum.json_types import Json
from quorum.memory import Memories
from quorum.memory.compaction import Compactor
from quorum.memory.recall import Recall
from quorum.memory.summariser import Summariser
from quorum.models.budget import Account
from quorum.models.contract import Message, Reply, Request, ToolCall
from quorum.models.gate import Gate
from quorum.prompts import render
from quorum.settings import Agent, Config
from quorum.store import OPERATOR, Store
from quorum.text import clip, tidy, tokens
from quorum.tools import ToolContext, notes

MOST_STEPS = 6
LONGEST_HISTORY = 8000  # tokens
_ASKS_TO_REMEMBER = re.compile(r"(?i)(?:^|[.!?]\s+|please\s+)(?:remember|don.t forget)\b[^?]*$")


class Exchange(BaseModel):
    at: str
    message: str
    reply: str

    @property
    def size(self) -> int:
        return tokens(self.message) + tokens(self.reply) + 10


class Conversation(BaseModel):
    """What the next prompt needs. Every exchange is also in a log, which is never shortened."""

    id: str = Field(default_factory=lambda: os.urandom(4).hex(), pattern=r"^\w+$")
    summary: str = ""
    recent: list[Exchange] = []
    exchanges: int = 0
    unanswered: str = ""


@dataclass(frozen=True)
class Operator:
    """The other side of a chat: it hears the reply as it comes, and is asked about a tool that is set to `ask`."""

    hears: Callable[[str], None]
    approves: Callable[[str, Json], bool]

    def approver(self, context: ToolContext, call: ToolCall) -> bool:
        if not self.approves(call.name, call.arguments):
            raise ToolError("The operator did not approve this call.")
        return True


@dataclass(frozen=True)
class Chats:
    store: Store
    config: Config
    gate: Gate
    prompt_builder: PromptBuilder
    memories: Memories
    compactor: Compactor
    summariser: Summariser
    recall: Recall
    panels: Callable[[Agent], list[Json]]

    def conversation(self, agent: str) -> Conversation:
        try:
            return Conversation.model_validate(self.store.read_json(self._file(agent)))
        except (ValidationError, DamagedFile):
            raise DamagedFile(self._file(agent), "this is not a conversation. Start anew with --new.") from None

    def start_anew(self, agent: str) -> None:
        with self.store.change(OPERATOR):
            self._save(agent, Conversation())

    async def say(self, agent: Agent, text: str, operator: Operator) -> Json:
        limits, text = self.gate.limits(agent.model), tidy(text).strip()
        if not text:
            raise QuorumError("A message needs some text.")
        if clip(text, longest := limits.session // 2) != text:
            raise QuorumError(f"A message to {agent.id} is at most {longest:,} tokens. Send it in parts.")
        claim = self.store.claim(f"chat-{agent.id}")
        if not claim.take():
            raise QuorumError(f"{agent.id} is answering in another chat. Try again when it has finished.")
        try:
            memory = self.memories.of(agent.id)
            context = ToolContext(self.store, self.config, self.recall, agent, memory, limits, Account(agent.model))
            conversation = self.conversation(agent.id)
            conversation.unanswered = text
            with self.store.change(OPERATOR):
                self._save(agent.id, conversation)
                self.store.remove(session_file(self.store, _session_name(agent)))
            await self._shorten(context, conversation)
            return await self._answer(context, conversation, operator)
        finally:
            claim.release()

    async def _answer(self, context: ToolContext, conversation: Conversation, operator: Operator) -> Json:
        """Earlier exchanges go as plain text, with no signed thinking, so the system prompt is free to change."""
        agent, text = context.agent, conversation.unanswered
        toolbox = Toolbox(notes.TOOLS, operator.approver)
        session = await self._open(context, conversation, toolbox)
        earlier = [m for x in conversation.recent for m in (Message("user", x.message), Message("assistant", x.reply))]
        said: list[str] = []

        def record(reply: Reply) -> None:
            session.record(reply)
            if reply.text.strip() and reply.stop != "refusal":
                said.append(reply.text.strip())
            if said and reply.stop in ("end", "length") and not request.next_tools:
                self._close(agent, conversation, "\n\n".join(said))

        for _ in range(MOST_STEPS):
            request = _request(context, session, toolbox, earlier, text)
            stream = _Stream(operator.hears if not request.next_tools else lambda piece: None, apart=bool(said))
            reply = await self.gate.reply(replace(request, on_text=stream.add), context.account, record=record)
            stream.finish(reply.text)
            if not conversation.unanswered:
                used = [{"tool": result["name"], "failed": result["failed"]} for result in session.of_kind("result")]
                return {"id": agent.id, "reply": "\n\n".join(said), "cut_off": reply.stop == "length", "tools": used}
            if not reply.calls and not request.next_tools:
                cause = "the model refused" if reply.stop == "refusal" else "the model's answer was empty"
                raise QuorumError(f"{agent.id} gave no reply: {cause}. {reply.detail}".strip())
            for call in session.pending():
                self.config.reload([agent.id])  # permissions are checked against the file as it is now
                await toolbox.run(replace(context, agent=self.config.agent(agent.id)), session, call)
        raise QuorumError(f"{agent.id} called tools {MOST_STEPS} times and gave no reply.")

    async def _open(self, context: ToolContext, conversation: Conversation, toolbox: Toolbox) -> Session:
        agent, limits, text = context.agent, context.limits, conversation.unanswered
        seen = await self.compactor.view(context.memory, context.account)
        attached = await self.prompt_builder.attached(agent, [context.memory], text, limits)
        if not attached and conversation.recent and tokens(text) < 6:  # "Why?" is about whatever came before
            attached = await self.prompt_builder.attached(
                agent, [context.memory], conversation.recent[-1].message, limits
            )
        panels = clip(render("chat/panels", panels=self.panels(agent)), min(800, limits.context // 20))
        today = context.memory.now().strftime("%A %Y-%m-%d")
        setting = render("chat/setting", panels=panels, summary=conversation.summary, today=today, limits=limits)
        *stable, memory = self.prompt_builder.system(agent, limits, seen.text)
        session = Session(self.store, _session_name(agent))
        with self.store.change(agent.id):
            tools = [tool.spec for tool in toolbox.offered(agent, limits)]
            opening = render("chat/message", attached=attached, text=text)
            session.open((*stable, f"{memory}\n\n{setting}"), tools, opening, agent=agent.id)
        return session

    def _close(self, agent: Agent, conversation: Conversation, reply: str) -> None:
        exchange = Exchange(at=self.store.now(), message=conversation.unanswered, reply=reply)
        conversation.recent.append(exchange)
        conversation.unanswered, conversation.exchanges = "", conversation.exchanges + 1
        self.store.log(self._file(agent.id).with_name(f"{conversation.id}.jsonl"), exchange.model_dump())
        self._save(agent.id, conversation)
        self.store.remove(session_file(self.store, _session_name(agent)))
        self.store.event("chat.answered", agent.id, f"{agent.id} answered in a chat", chat=conversation.id)

    async def _shorten(self, context: ToolContext, conversation: Conversation) -> None:
        limit, recent, id = min(context.limits.session // 2, LONGEST_HISTORY), conversation.recent, context.agent.id
        before = tokens(conversation.summary) + sum(x.size for x in recent)
        if before <= limit:
            return
        cut, room = len(recent), limit // 2
        while cut and (room := room - recent[cut - 1].size) >= 0:
            cut -= 1
        older = [line for x in recent[:cut] for line in (f"{OPERATOR}: {x.message}", f"{id}: {x.reply}")]
        keep = f"chat:{id}"
        how = await self.summariser.summarise(
            "chat", conversation.summary, older, limit // 4, agent=id, account=context.account, keep=keep
        )
        conversation.summary, conversation.recent = how.text, recent[cut:]
        sizes = before, tokens(how.text) + sum(x.size for x in conversation.recent)
        with self.store.change(id):
            self._save(id, conversation)
            self.summariser.record(id, "chat", id, f"{conversation.id} {conversation.exchanges}", sizes, how)
            self.summariser.forget(keep)

    def _file(self, agent: str) -> Path:
        return self.store.private / "chats" / agent / "current.json"

    def _save(self, agent: str, conversation: Conversation) -> None:
        self.store.write_json(self._file(agent), conversation.model_dump())


def _session_name(agent: Agent) -> str:
    """The steps of one reply. No task's id starts with a dot."""
    return f".chat-{agent.id}"


def _request(context: ToolContext, session: Session, toolbox: Toolbox, earlier: list[Message], text: str) -> Request:
    tools = tuple(tool.spec for tool in toolbox.offered(context.agent, context.limits))
    messages = session.messages()
    request = Request(tuple(session.opening["system"]), (*earlier, *messages), tools, purpose="chat")
    request = replace(request, agent=context.agent.id, max_tokens=min(context.limits.reply, 4000))
    if not context.limits.small:
        return request
    # A small model with tools answers in JSON, which cannot stream. It gets one only when told to remember.
    plain = replace(request, messages=(*earlier, messages[0]), tools=())
    led = tuple(replace(tool, description=render("chat/small_note")) for tool in tools if tool.name == "remember")
    if led and not session.of_kind("reply") and _ASKS_TO_REMEMBER.search(text):
        return replace(plain, tools=led, next_tools=led)
    return plain


class _Stream:
    """Passes on one model call's text, and sees to it that the listener ends up with the true reply."""

    def __init__(self, hears: Callable[[str], None], apart: bool) -> None:
        self._hears, self._heard, self._gap = hears, "", "\n\n" * apart

    def add(self, piece: str) -> None:
        self._hears(piece if self._heard else self._gap + piece)
        self._heard += piece

    def finish(self, text: str) -> None:
        heard = tidy(self._heard)
        if not text.startswith(heard):  # the stream broke, and the call was made again
            self._hears(f"\n\n[The reply in full:]\n{text}")
        elif rest := text.removeprefix(heard):
            self.add(rest)
