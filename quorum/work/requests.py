"""Asking the operator, and bringing the answer back."""

import re
from typing import Any

from quorum.errors import QuorumError, ToolError
from quorum.models.budget import BudgetReached
from quorum.models.contract import ToolCall
from quorum.store import OPERATOR, RUNTIME, Store, files
from quorum.store.secrets import KEY_SHAPED, SHORTEST
from quorum.text import digest, one_line, quoted, slug, tidy
from quorum.tools import Turn
from quorum.work.board import Board, Request, answer_of, question_of
from quorum.work.delivery import Post
from quorum.work.grants import Grants, exact

LONGEST_ANSWER = 100_000
_HOW = {
    "approval": "Set status above to approved or denied. A note here is passed on.",
    "credential": "Do not type the value here. Run: quorum requests answer {id} --secret NAME",
    "budget": "Caps are changed in the settings, never by an answer. A note here is passed on.",
}


class Requests:
    def __init__(self, store: Store, board: Board, post: Post) -> None:
        self._store, self._board, self._folder, self._post = store, board, board.requests, post
        self.grants = Grants(store)

    def open(self) -> list[Request]:
        return [request for request in self._folder.open() if request.status == "open"]

    def ask(self, agent: str, kind: str, text: str, *, id: str = "", **fields: Any) -> Request:
        """Raise a request, unless the same one is open. Call it inside a change."""
        about = digest(f"{agent} {kind} {id} {fields.get('goal', '')} {' '.join(text.casefold().split())}")
        if same := next((request for request in self._folder.open() if request.fields.about == about), None):
            return same
        id = id or self._folder.new_id(text)
        how = _HOW.get(kind, "Write your answer here and save.").format(id=id)
        body = f"{quoted(text)}\n\n## Answer\n<!-- {how} -->"
        request = self._folder.create(id, body, status="open", kind=kind, agent=agent, **fields, about=about)
        said = f"{agent} {'tells you' if kind == 'message' else f'asks ({kind})'}: {one_line(text, 200)} [{id}]"
        self._store.event("request.raised", agent, said, request=id, kind=kind, task=fields.get("task"))
        return request

    def approved(self, turn: Turn, call: ToolCall) -> bool:
        """Whether this exact call may run now. The first time, it is held and the operator is asked."""
        id, arguments = f"{slug(call.name, 40)}-{turn.key[:10]}", exact(call.arguments)
        request = self._folder.find(id)
        if request is None and self.grants.allows(turn.agent.id, call.name, arguments):
            return True
        if request is None or not request.fields.settled:
            with self._store.change(turn.agent.id, unit=turn.task):
                if request is None:
                    text = f"May I call {call.name} with exactly these arguments?\n{arguments}"
                    self.ask(
                        turn.agent.id, "approval", text, id=id, task=turn.task, tool=call.name, arguments=arguments
                    )
                self._post.wait_for(turn.task, f"request:{id}")
            return False
        if request.status != "approved":
            raise ToolError(f"The operator did not approve this call. {answer_of(request)}")
        if (request.fields.tool, request.fields.arguments) != (call.name, arguments):
            raise ToolError(f"The operator approved something else: {request.fields.tool} {request.fields.arguments}")
        return True

    def hold_for_budget(self, work: str, error: BudgetReached) -> None:
        """`work` waits until the cap is no longer the one in force. One request stands for each cap."""
        cap = digest(repr(error.cap))
        with self._store.change(RUNTIME):
            request = next((request for request in self._folder.open() if request.fields.cap == cap), None)
            if request is None:
                self.ask(error.agent, "budget", str(error), id=self._folder.new_id("budget"), cap=cap, holds=[work])
            elif work not in request.fields.holds:
                self._folder.update(request.id, holds=[*request.fields.holds, work])

    def withdraw(self, id: str, why: str) -> None:
        """Close a request that needs no answer any more."""
        with self._store.change(RUNTIME):
            self._folder.update(id, status="answered", answer=f"(Closed by Quorum: {why})", delivered=self._store.now())
            self._store.event("request.withdrawn", RUNTIME, f"Closed request {id}: {why}", request=id)

    def reply(self, id: str, status: str, text: str = "", *, secret: str = "", always: bool = False) -> Request:
        """The operator's word, by command. It is delivered in the same change."""
        with self._store.change(OPERATOR):
            request, text = self._folder.get(id), tidy(text).strip()
            self._check(request, status, text, secret, always)
            facts = {"answer": text or None, "secret": secret or None, "always": always or None}
            request = self._folder.update(id, status=status, **{k: v for k, v in facts.items() if v})
            if request.fields.cap:
                self._answered(request)
            else:
                self._deliver(request)
            return self._folder.get(id)

    def take_answer(self, request: Request, patience: float) -> float | None:
        """Deliver an answer that was written in the file. Returns the seconds until it should be looked at again.

        With the status still `open`, the person may be typing, so the file must first rest for `patience`.
        """
        answer, fields = answer_of(request) or request.fields.secret, request.fields
        if fields.cap or (request.status in ("open", "answered") and not answer and fields.kind != "message"):
            return None
        if request.status == "open":
            if not answer or fields.kind == "approval" or fields.delivered:
                return None
            if (rest := patience - files.age(self._folder.file(request.id))) > 0:
                return rest
        with self._store.change(OPERATOR):
            if (request := self._folder.get(request.id)).status == "open":
                request = self._folder.update(request.id, status="answered")
            if not request.fields.delivered:
                self._deliver(self._without_typed_credential(request))
        return None

    def _check(self, request: Request, status: str, text: str, secret: str, always: bool) -> None:
        id, fields = request.id, request.fields
        if request.status != "open":
            raise QuorumError(f"Request {id} is already {request.status}. Nothing was changed.")
        if status == "answered" and fields.tool:
            raise QuorumError(f"Request {id} holds a call. Use `quorum requests approve {id}` or `deny`.")
        if status == "answered" and not (text or secret or fields.kind == "message"):
            raise QuorumError("Give an answer, or --secret NAME for a credential.")
        if always and not fields.tool:
            raise QuorumError(f"Request {id} holds no call, so there is nothing to approve always.")
        if len(text) > LONGEST_ANSWER:
            raise QuorumError(f"An answer has at most {LONGEST_ANSWER:,} characters. Put the rest in workspace/docs/.")
        if KEY_SHAPED.search(self._store.secrets.scrub(text)) or _bare_credential(request, text, status):
            raise QuorumError(f"That looks like a credential. Use `quorum requests answer {id} --secret NAME`.")

    def _without_typed_credential(self, request: Request) -> Request:
        """A value typed into the file moves to the secrets. Writing the file again scrubs it from there."""
        answer = self._store.secrets.scrub(answer_of(request))
        shaped = KEY_SHAPED.search(answer)
        if not (value := shaped[0] if shaped else _bare_credential(request, answer, request.status)):
            return request
        name = request.fields.secret or "KEY_" + re.sub(r"\W", "_", request.id.upper(), flags=re.ASCII)[-40:]
        self._store.secrets.set(name, value)
        return self._folder.update(request.id, secret=name)

    def _deliver(self, request: Request) -> None:
        fields, granted = request.fields, request.status != "denied"
        lines = [
            f"{request.status.capitalize()}{', always' * (fields.always and granted)}: {answer_of(request)}".strip(": ")
        ]
        if fields.secret and granted:
            if self._store.secrets.get(fields.secret) is None:
                raise QuorumError(f"There is no secret {fields.secret}. Store it: `quorum secret set {fields.secret}`.")
            self.grants.add_secret(fields.agent, fields.secret)
            lines.append(f"You may use secret:{fields.secret}, by name.")
        if fields.always and fields.tool and request.status == "approved":
            self.grants.add_call(fields.agent, fields.tool, fields.arguments)
        self._answered(request)
        # The agent's own words are marked as such, or they would gain the operator's authority in its memory.
        lines.append(f"(In reply to your own words: {one_line(question_of(request), 200)})")
        if fields.agent and (fields.kind != "message" or answer_of(request)):
            kind = "grant" if fields.secret or request.status == "approved" else ""
            self._post.deliver(f"request:{request.id}", fields.agent, OPERATOR, "\n".join(lines), kind=kind)
        self._folder.update(request.id, delivered=self._store.now())

    def _answered(self, request: Request) -> None:
        facts = {"request": request.id, "agent": request.fields.agent, "secret": request.fields.secret or None}
        self._store.event(f"request.{request.status}", OPERATOR, f"Request {request.id} was {request.status}", **facts)


def _bare_credential(request: Request, answer: str, status: str) -> str:
    """The answer, if it is one unbroken word given to a request for a credential."""
    one_word = len(answer.split()) == 1 and len(answer) >= SHORTEST and "secret:" not in answer
    return answer if request.fields.kind == "credential" and status != "denied" and one_word else ""
