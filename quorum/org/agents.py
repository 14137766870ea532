"""`org.agents`, and `org.agent(id)`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from quorum.errors import DamagedFile, QuorumError
from quorum.json_types import Json
from quorum.org.memory import MemoryHandle
from quorum.org.rows import Rows
from quorum.runtime.runtime import Parts
from quorum.settings import Agent
from quorum.settings.agent import documents_folder, id_problem
from quorum.store import OPERATOR
from quorum.store.pause import Pause

if TYPE_CHECKING:
    from asyncio import Runner

    from quorum.runtime.event_loop import Guests

Listener = Callable[[str], None]
Approval = Callable[[str, Json], bool]


class Agents:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def list(self) -> Rows:
        config = self._parts.fresh().config
        rows = {id: agent.as_json() for id, agent in config.agents.items()}
        for id, error in config.problems.items():
            if id:
                rows[id] = rows.get(id, {"id": id, "role": "", "status": "damaged"}) | {"reason": str(error)}
        return [rows[id] for id in sorted(rows)]

    def hire(self, id: str, role: str, *, reports_to: str = "", **fields: Any) -> Json:
        """`fields` are further keys of agent.yaml, such as `instructions`."""
        from quorum.agents.personas.documents import place_problem

        parts = self._parts.fresh()
        if (named := fields.get("documents")) and not id_problem(id := id.strip().lower()):
            home = parts.store.root / "agents" / id
            if problem := place_problem(home, documents_folder(home, str(named))):
                raise QuorumError(f"Cannot hire {id}: {problem}.")
        id = parts.runtime.staff.hire(id, OPERATOR, role=role, reports_to=reports_to, **fields)
        return parts.config.agent(id).as_json()

    def memories(self) -> Rows:
        """Every memory file, with its size against the threshold."""
        parts, rows = self._parts.fresh(), []
        for id in parts.config.agents:
            for panel in ("", *parts.memories.panels(id)):
                rows.append(_size(parts, id, panel))
        return rows


def _size(parts: Parts, agent: str, panel: str = "") -> Json:
    """A memory that cannot be read has a `reason` in place of its figures."""
    try:
        return MemoryHandle(parts, agent, panel).size()
    except DamagedFile as error:
        return {"id": parts.memories.of(agent, panel).subject, "agent": agent, "reason": str(error)}


class AgentHandle:
    def __init__(self, parts: Parts, id: str) -> None:
        self._parts, self.id = parts, id
        self.memory = MemoryHandle(parts, id)

    def panel(self, name: str) -> MemoryHandle:
        """This agent's memory of one panel's debates."""
        return self.memory.of_panel(name)

    def show(self) -> Json:
        parts = self._parts.fresh()
        agent, runtime = parts.config.agent(self.id), parts.runtime
        route, total = parts.providers.route(agent.model), f"total@{agent.id}"
        offered = runtime.toolbox.offered(agent, route.limits)
        manager = parts.config.manager(agent)
        return agent.as_json() | {
            "manager": manager.id if manager else None,
            "runs_on": route.model.name,
            "tools": {tool.name: tool.permission(agent) for tool in offered},
            "granted": runtime.requests.grants.of(agent.id).model_dump(mode="json"),
            "memory": _size(parts, agent.id),
            "panels": parts.memories.panels(agent.id),
            "open_tasks": [task.id for task in parts.board.tasks.open() if task.fields.agent == agent.id],
            "notices": runtime.personas.notices(agent, route.limits),
            "cost_usd": parts.purse.ledger.spent(total)[total],
        }

    def train(self, *, afresh: bool = False, progress: Listener | None = None) -> Json:
        """Distil PERSONA.md from the documents that changed, or with `afresh` from all of them.

        Hand edits to the profile are committed and then replaced; `edits_in` names the commit.
        """
        from quorum.agents.personas.training import Training

        parts, progress = self._parts, progress or (lambda line: None)
        agent, runtime = _able(parts, self.id), parts.runtime
        training, limits = Training(parts.store, runtime.gate, agent, progress), runtime.gate.limits(agent.model)
        workers = 1 if limits.small else parts.config.settings.work.concurrency
        report = runtime.complete(training.run(workers, afresh), progress)
        progress("Indexing the documents")
        runtime.personas.index(agent, training.folder)
        return report | {"notices": runtime.personas.notices(agent, limits)}

    def chat(
        self, text: str, *, new: bool = False, on_text: Listener | None = None, approve: Approval | None = None
    ) -> Json:
        """Send one message in the conversation with this agent. See `Chat.say`."""
        with self.conversation(new=new) as chat:
            return chat.say(text, on_text=on_text, approve=approve)

    @contextmanager
    def conversation(self, *, new: bool = False, progress: Listener | None = None) -> Iterator["Chat"]:
        """The conversation so far, or a `new` one. Its model stays loaded until the block ends."""
        runtime = self._parts.fresh().runtime
        if new:
            runtime.chats.start_anew(self.id)
        with runtime.loop(progress) as runner:
            yield Chat(self._parts, self.id, runner)

    def pause(self) -> None:
        """It takes no further step, and its tasks wait."""
        self._parts.fresh().runtime.staff.set_status(self.id, "paused")

    def resume(self) -> None:
        """Also brings back a retired agent, with its memory."""
        self._parts.fresh().runtime.staff.set_status(self.id, "active")

    def retire(self, successor: str = "") -> list[str]:
        """Its memory stays. Returns the open tasks that went to `successor`, by default its manager."""
        return self._parts.fresh().runtime.staff.retire(self.id, successor)


class Chat:
    def __init__(self, parts: Parts, id: str, runner: "Runner | Guests") -> None:
        self._parts, self.id, self._runner = parts, id, runner

    def show(self) -> Json:
        """The `summary`, the `recent` exchanges, any `unanswered` message, and `notices` for the operator."""
        runtime = self._parts.fresh().runtime
        agent = self._parts.config.agent(self.id)
        notices = runtime.personas.notices(agent, runtime.gate.limits(agent.model))
        return runtime.chats.conversation(self.id).model_dump() | {"notices": notices}

    def say(self, text: str, *, on_text: Listener | None = None, approve: Approval | None = None) -> Json:
        """Returns the `reply`, which `on_text` hears in pieces as it comes.

        `approve` gets the name and arguments of a call to a tool that is set to `ask`. Without it, the answer is no.
        """
        from quorum.agents.chat import Operator

        operator = Operator(on_text or (lambda piece: None), approve or (lambda tool, arguments: False))
        return self._runner.run(self._parts.runtime.chats.say(_able(self._parts, self.id), text, operator))

    def start_anew(self) -> None:
        """The agent's memory stays."""
        self._parts.runtime.chats.start_anew(self.id)


def _able(parts: Parts, id: str) -> Agent:
    """The agent as its file now stands, if a model may be called for it."""
    agent = parts.fresh().config.agent(id)
    Pause(parts.store).check()
    if agent.status == "retired":
        raise QuorumError(f"{id} is retired. Bring it back with `quorum agent resume {id}`.")
    return agent
