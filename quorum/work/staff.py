"""Hiring, pausing and retiring agents."""

from dataclasses import dataclass
from typing import Any

from quorum.errors import QuorumError
from quorum.settings import Agent, Config
from quorum.settings.agent import definition_file, id_problem
from quorum.store import OPERATOR, Store, frontmatter, parsing
from quorum.text import one_line, tidy
from quorum.work.board import Board


@dataclass
class Staff:
    store: Store
    config: Config
    board: Board

    def __post_init__(self) -> None:
        self.store.listeners.append(self._reload)

    def hire(self, id: str, actor: str, *, role: str, reports_to: str = "", **fields: Any) -> str:
        id = id.strip().lower()
        if problem := id_problem(id):
            raise QuorumError(problem[0].upper() + problem[1:])
        with self.store.change(actor):
            self.config.reload()
            path, most = self.store.root / "agents" / id / "agent.yaml", self.config.settings.work.max_agents
            if id in map(str.lower, [*self.config.agents, *self.config.problems]):
                raise QuorumError(f"There is already an agent called {id}.")
            if actor != OPERATOR and path.parent.exists():
                raise QuorumError(f"agents/{id}/ holds an earlier agent's memory. Choose another id.")
            if len(self.config.roster()) >= most:
                raise QuorumError(f"The org is at its head count of {most}. Raise [work] max_agents in quorum.toml.")
            if problem := self.config.settings.unknown_model(fields.get("model", "")):
                raise QuorumError(f"Cannot hire {id}: {problem}")
            boss = self.config.agent(reports_to).id if reports_to else ""
            given = {key: value for key, value in {"role": role.strip(), "reports_to": boss, **fields}.items() if value}
            text = frontmatter.lines({key: tidy(v) if isinstance(v, str) else v for key, v in given.items()})
            parsing.parse_yaml(text, path).validate(Agent)
            self.store.write(path, text)
            self.store.event("agent.hired", actor, f"Hired {id}: {one_line(role)}", agent=id, reports_to=boss)
        return id

    def set_status(self, id: str, status: str) -> None:
        agent = self.config.agent(id)
        if agent.status == status:
            raise QuorumError(f"{agent.id} is already {status}.")
        verb = {"active": "resumed"}.get(status, status)
        with self.store.change(OPERATOR):
            self._edit(agent, status=None if status == "active" else status)
            self.store.event(f"agent.{verb}", OPERATOR, f"{verb.capitalize()} {agent.id}", agent=agent.id)

    def retire(self, id: str, successor: str = "") -> list[str]:
        """The folder and its memory stay. Open tasks and direct reports go to the successor, or the manager."""
        agent = self.config.agent(id)
        if agent.id == self.config.lead().id:
            raise QuorumError(f"{agent.id} is the lead. Name another under [org] in quorum.toml first.")
        heir = self.config.agent(successor) if successor else self.config.manager(agent)
        if heir is None or heir.id == agent.id or heir.status == "retired":
            raise QuorumError(f"Name another agent, who is not retired, to take over from {agent.id}.")
        with self.store.change(OPERATOR):
            self.set_status(agent.id, "retired")
            for report in self.config.roster():
                if report.reports_to == agent.id:
                    self._edit(report, reports_to=heir.id if report.id != heir.id else agent.reports_to or None)
            return self.reassign(agent, heir, OPERATOR)

    def reassign(self, agent: Agent, heir: Agent, actor: str) -> list[str]:
        moved = [task.id for task in self.board.tasks.open() if task.fields.agent == agent.id]
        with self.store.change(actor):
            for id in moved:
                self.board.tasks.update(id, agent=heir.id)
                said = f"{id} goes from {agent.id} to {heir.id}"
                self.store.event("task.reassigned", actor, said, task=id, agent=heir.id)
        return moved

    def _edit(self, agent: Agent, **fields: Any) -> None:
        if agent.id in self.config.problems:
            raise self.config.problems[agent.id]
        path = definition_file(agent.folder)
        self.store.write(path, frontmatter.patch(self.store.read(path) or "", fields, path))

    def _reload(self, names: list[str]) -> None:
        if ids := [name.split("/")[1] for name in names if name.startswith("agents/") and name.endswith("ml")]:
            self.config.reload(ids)
