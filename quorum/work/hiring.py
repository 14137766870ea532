"""Hiring, pausing and retiring agents."""

from dataclasses import dataclass
from typing import Any

from quorum.errors import QuorumError
from quorum.event_types import LoggedType
from quorum.settings import Agent, Config
from quorum.settings.agent import definition_file, id_problem
from quorum.store import OPERATOR, Store, frontmatter, parsing
from quorum.text import one_line, tidy
from quorum.work.board import CLOSED, Board, awaits_answer

_STATUS_EVENTS: dict[str, LoggedType] = {
    "active": "agent.resumed",
    "paused": "agent.paused",
    "retired": "agent.retired",
}


@dataclass
class Hiring:
    """Writes agents' definition files to hire, pause or retire them, and hands on a retired agent's work."""

    store: Store
    config: Config
    board: Board

    def __post_init__(self) -> None:
        self.store.subscribe(self._reload)

    def hire(self, id: str, actor: str, *, role: str, reports_to: str = "", **fields: Any) -> str:
        id = id.strip().lower()
        if problem := id_problem(id):
            raise QuorumError(problem[0].upper() + problem[1:])
        with self.store.change(actor):
            self.config.reload()
            path = self.store.root / "agents" / id / "agent.yaml"
            if id in map(str.lower, [*self.config.agents, *self.config.problems]):
                raise QuorumError(f"There is already an agent called {id}.")
            if actor != OPERATOR and path.parent.exists():
                raise QuorumError(f"agents/{id}/ holds an earlier agent's memory. Choose another id.")
            self._check_head_count()
            if problem := self.config.settings.unknown_model(fields.get("model", "")):
                raise QuorumError(f"Cannot hire {id}: {problem}")
            boss = self.config.agent(reports_to).id if reports_to else ""
            if boss and self.config.agent(boss).status == "retired":
                raise QuorumError(f"{boss} is retired, so nobody can report to them.")
            if not role.strip():
                raise QuorumError("An agent needs a role.")
            text = _definition_yaml({"role": role.strip(), "reports_to": boss, **fields})
            parsing.parse_yaml(text, path).validate(Agent)
            self.store.write(path, text)
            self.store.event("agent.hired", actor, f"Hired {id}: {one_line(role)}", agent=id, reports_to=boss)
        return id

    def set_status(self, id: str, status: str) -> None:
        agent = self.config.agent(id)
        if agent.status == status:
            raise QuorumError(f"{agent.id} is already {status}.")
        if agent.status == "retired":
            if status == "paused":
                raise QuorumError(f"{agent.id} is retired. `quorum agent resume {agent.id}` brings them back.")
            self._check_head_count()
        verb = "resumed" if status == "active" else status
        with self.store.change(OPERATOR):
            self._edit(agent, status=None if status == "active" else status)
            self.store.event(_STATUS_EVENTS[status], OPERATOR, f"{verb.capitalize()} {agent.id}", agent=agent.id)

    def retire(self, id: str, successor: str = "") -> list[str]:
        """Retire an agent, and return the ids of the tasks that moved.

        The agent's folder and memory stay. Open tasks and direct reports go to the successor, or else the manager.
        """
        agent = self.config.agent(id)
        if agent.id == self.config.lead().id:
            raise QuorumError(f"{agent.id} is the lead. Name another under [org] in quorum.toml first.")
        heir = self.config.agent(successor) if successor else self.config.manager(agent)
        if heir is None or heir.id == agent.id or heir.status == "retired":
            raise QuorumError(f"Name another agent, who is not retired, to take over from {agent.id}.")
        with self.store.change(OPERATOR):
            self.set_status(agent.id, "retired")
            for report in self.config.roster():
                if report.reports_to == agent.id.lower():
                    new_manager = (agent.reports_to or None) if report.id == heir.id else heir.id
                    self._edit(report, reports_to=new_manager)
            return self.reassign(agent, heir, OPERATOR)

    def reassign(self, agent: Agent, heir: Agent, actor: str) -> list[str]:
        theirs = (task for task in self.board.tasks.open() if task.fields.agent.lower() == agent.id.lower())
        moved = [task.id for task in theirs if task.status not in CLOSED]
        with self.store.change(actor):
            for request in filter(awaits_answer, self.board.requests.open()):
                # An answer belongs in the heir's memory. An approval stays with the agent who made the call.
                if request.fields.agent == agent.id and request.fields.task in moved and not request.fields.tool:
                    self.board.requests.update(request.id, agent=heir.id)
            for id in moved:
                self.board.tasks.update(id, agent=heir.id)
                said = f"{id} goes from {agent.id} to {heir.id}"
                self.store.event("task.reassigned", actor, said, task=id, agent=heir.id)
        return moved

    def _check_head_count(self) -> None:
        head_count = len(self.config.roster())
        most = self.config.settings.work.max_agents
        if head_count >= most:
            raise QuorumError(f"The org is at its head count of {most}. Raise [work] max_agents in quorum.toml.")

    def _edit(self, agent: Agent, **fields: Any) -> None:
        if agent.id in self.config.problems:
            raise self.config.problems[agent.id]
        path = definition_file(agent.folder)
        self.store.write(path, frontmatter.patch(self.store.read(path) or "", fields, path))

    def _reload(self, names: list[str]) -> None:
        definitions = [name for name in names if name.startswith("agents/") and name.endswith("ml")]  # .yaml or .yml
        if definitions:
            self.config.reload([name.split("/")[1] for name in definitions])


def _definition_yaml(fields: dict[str, Any]) -> str:
    """The text of a new agent.yaml, without the empty fields."""
    given = {key: value for key, value in fields.items() if value not in (None, "", {})}
    tidied = {key: tidy(value) if isinstance(value, str) else value for key, value in given.items()}
    return frontmatter.lines(tidied)
