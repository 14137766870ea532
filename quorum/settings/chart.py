"""Who answers to whom. It is worked out once for each roster, so that a turn's cost does not grow with head count."""

from collections.abc import Mapping

from quorum.settings.agent import Agent


class Chart:
    def __init__(self, agents: Mapping[str, Agent], lead: str) -> None:
        self._named = {id.lower(): agent for id, agent in reversed(list(agents.items()))} | dict(agents)
        self.roster = [agent for agent in agents.values() if agent.status != "retired"]
        unled = (agent for agent in self.roster if not agent.reports_to)
        self.lead = self.find(lead) if lead else next(unled, self.roster[0] if self.roster else None)
        self._reports: dict[str, list[Agent]] = {}
        for agent in self.roster:
            if boss := self.manager(agent):
                self._reports.setdefault(boss.id, []).append(agent)

    def find(self, id: str) -> Agent | None:
        """In any letter case."""
        return self._named.get(id) or self._named.get(id.strip().lower())

    def manager(self, agent: Agent) -> Agent | None:
        """Whom an agent answers to: `reports_to`, or else the lead."""
        bosses = (self.find(agent.reports_to), self.lead)
        return next((boss for boss in bosses if boss and boss.id != agent.id and boss.status != "retired"), None)

    def reports(self, agent: Agent) -> list[Agent]:
        return self._reports.get(agent.id, [])
