"""`org.agents`, and `org.agent(id)`."""

from typing import Any

from quorum.errors import DamagedFile
from quorum.org.memory import MemoryHandle
from quorum.org.parts import Parts
from quorum.org.work import Json, Rows
from quorum.store import OPERATOR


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
        parts = self._parts.fresh()
        id = parts.runtime.staff.hire(id, OPERATOR, role=role, reports_to=reports_to, **fields)
        return parts.config.agent(id).as_json()

    def memories(self) -> Rows:
        """Every memory file, with its size against the threshold."""
        parts, rows = self._parts.fresh(), []
        for id in parts.config.agents:
            for panel in ("", *parts.memories.panels(id)):
                try:
                    rows.append(MemoryHandle(parts, id, panel).size())
                except DamagedFile as error:
                    rows.append({"id": parts.memories.of(id, panel).subject, "agent": id, "reason": str(error)})
        return rows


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
            "memory": self.memory.size(),
            "panels": parts.memories.panels(agent.id),
            "open_tasks": [task.id for task in parts.board.tasks.open() if task.fields.agent == agent.id],
            "cost_usd": parts.purse.ledger.spent(total)[total],
        }

    def pause(self) -> None:
        """It takes no further step, and its tasks wait."""
        self._parts.fresh().runtime.staff.set_status(self.id, "paused")

    def resume(self) -> None:
        """Also brings back a retired agent, with its memory."""
        self._parts.fresh().runtime.staff.set_status(self.id, "active")

    def retire(self, successor: str = "") -> list[str]:
        """Its memory stays. Returns the open tasks that went to `successor`, by default its manager."""
        return self._parts.fresh().runtime.staff.retire(self.id, successor)
