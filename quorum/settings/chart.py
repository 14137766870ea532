"""Who answers to whom. It is worked out once for each roster, so that a turn's cost does not grow with head count."""

from collections.abc import Mapping

from quorum.settings.agent import Agent


class Chart:
    """The org chart: the agents that are not retired, the lead, and each agent's manager and reports."""

    def __init__(self, agents: Mapping[str, Agent], lead: str) -> None:
        # Of ids that differ only in case, an exact match wins, and then the first.
        by_lower_case = {id.lower(): agent for id, agent in reversed(list(agents.items()))}
        self._by_id = by_lower_case | dict(agents)
        self.roster = [agent for agent in agents.values() if agent.status != "retired"]
        self.lead = self.find(lead) if lead else _default_lead(self.roster)
        self._reports: dict[str, list[Agent]] = {}
        for agent in self.roster:
            if manager := self.manager(agent):
                self._reports.setdefault(manager.id, []).append(agent)

    def find(self, id: str) -> Agent | None:
        """The agent with this id, in upper or lower case."""
        return self._by_id.get(id) or self._by_id.get(id.strip().lower())

    def manager(self, agent: Agent) -> Agent | None:
        """Whom an agent answers to: `reports_to`, or else the lead."""
        for manager in (self.find(agent.reports_to), self.lead):
            if manager and manager.id != agent.id and manager.status != "retired":
                return manager
        return None

    def reports(self, agent: Agent) -> list[Agent]:
        return self._reports.get(agent.id, [])


def _default_lead(roster: list[Agent]) -> Agent | None:
    """The first agent that reports to no one, or else the first agent."""
    for agent in roster:
        if not agent.reports_to:
            return agent
    return roster[0] if roster else None
