"""The settings and roster in force. A bad edit is recorded, and the last good version stays."""

from collections.abc import Container, Iterable
from pathlib import Path

from quorum.errors import DamagedFile, NotFound, QuorumError
from quorum.plugins import BUILT_IN_PROVIDERS
from quorum.settings import agent as agent_file
from quorum.settings import org as org_file
from quorum.settings.agent import Agent
from quorum.settings.chart import Chart
from quorum.store import files
from quorum.store.format import NewerFormat


class Config:
    def __init__(self, root: Path, providers: Container[str] = BUILT_IN_PROVIDERS) -> None:
        self._providers = providers
        self.root, self.path = root, root / "quorum.toml"
        self._signatures: dict[Path, files.Signature | None] = {self.path: files.signature(self.path)}
        self.settings = org_file.load(self.path, self._providers)
        self.agents: dict[str, Agent] = {}
        self.problems: dict[str, DamagedFile] = {}  # by agent id; "" is quorum.toml
        self.news: set[str] = set()  # files that have come to mean something else, until someone reports them
        self._chart: tuple[object, object, Chart] | None = None
        self.reload()

    def reload(self, only: Iterable[str] | None = None) -> None:
        """Read what changed in quorum.toml, and among all agents or `only` those."""
        if self._reload_settings():
            self.news.add("quorum.toml")
            only, self._signatures = None, {self.path: self._signatures[self.path]}
        folder = self.root / "agents"
        if only is None:
            only = {entry.name for entry in files.entries(folder)} | self.agents.keys() | self.problems.keys()
        self.news |= {f"agents/{id}/agent.yaml" for id in only if id and self._reload_agent(folder / id)}

    @property
    def chart(self) -> Chart:
        agents, settings = self.agents, self.settings  # each is replaced when it changes, never edited
        if not (known := self._chart) or known[0] is not agents or known[1] is not settings:
            known = self._chart = agents, settings, Chart(agents, settings.org.lead)
        return known[2]

    def agent(self, id: str) -> Agent:
        if found := self.agents.get(id) or self.chart.find(id):
            return found
        if id and id in self.problems:
            raise self.problems[id]
        raise NotFound.among("agent", id, self.agents)

    def roster(self) -> list[Agent]:
        """Everyone who can be given work, now or after a pause."""
        return list(self.chart.roster)

    def lead(self) -> Agent:
        """The agent that [org] names, or else the first who reports to nobody."""
        if lead := self.chart.lead:
            return lead
        if self.settings.org.lead:
            try:
                return self.agent(self.settings.org.lead)
            except NotFound as error:
                raise NotFound(f"The lead in quorum.toml is unknown. {error}") from None
        for problem in self.problems.values():
            raise problem
        raise QuorumError("The org has no agent. Add agents/<id>/agent.yaml with a line such as `role: Founder`.")

    def manager(self, agent: Agent) -> Agent | None:
        return self.chart.manager(agent)

    def _changed(self, path: Path) -> bool:
        before, self._signatures[path] = self._signatures.get(path), files.signature(path)
        return before is None or before != self._signatures[path]

    def _reload_settings(self) -> bool:
        if not self._changed(self.path):
            return False
        try:
            before, self.settings = self.settings, org_file.load(self.path, self._providers)
        except NewerFormat:
            self._signatures[self.path] = None  # so that every later reload is refused too
            raise
        except DamagedFile as error:
            self.problems[""] = error
            return False
        self.problems.pop("", None)
        return before != self.settings

    def _reload_agent(self, folder: Path) -> bool:
        id = folder.name
        try:
            path = agent_file.definition_file(folder)
            if not self._changed(path):
                return False
            agent = agent_file.load(path, self.settings)
        except DamagedFile as error:
            self.problems[id] = error
            return False
        self.problems.pop(id, None)
        if agent == self.agents.get(id):
            return False
        others = {key: value for key, value in self.agents.items() if key != id}
        self.agents = dict(sorted((others | ({id: agent} if agent else {})).items()))
        return True
