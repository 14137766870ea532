"""Which of an agent's tools are left out of its prompt, because its provider would refuse the whole request."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from quorum.settings import Agent
from quorum.tools.mcp.remote import server_in
from quorum.tools.outside import OutsideTool
from quorum.tools.tool import Tool

MOST_NAMED = 2


@dataclass(frozen=True)
class LeftOut:
    """Tools that one agent goes without, for one reason."""

    agent: str
    tools: list[str]
    reason: str  # with the remedy

    def __str__(self) -> str:
        names = ", ".join(self.tools[:MOST_NAMED])
        if more := self.tools[MOST_NAMED:]:
            names += f" and {len(more)} more"
        return f"{self.agent} works without {names}: {self.reason}"


def left_out(granted: list[Tool], agent: Agent, most_tools: int | None) -> list[LeftOut]:
    """Quorum's own tools are never left out."""
    outside = [tool for tool in granted if isinstance(tool, OutsideTool)]
    by_reason = defaultdict(list)
    for tool in outside:
        if tool.problem:
            by_reason[tool.problem].append(tool.name)
    if most_tools is not None:
        room = max(most_tools - (len(granted) - len(outside)), 0)
        usable = [tool.name for tool in outside if not tool.problem]
        if excess := _by_priority(usable, agent)[room:]:
            remedy = f"In agents/{agent.id}/agent.yaml, name the tools that it needs, or deny others."
            by_reason[f"its model takes at most {most_tools} tools. {remedy}"] = sorted(excess)
    return [LeftOut(agent.id, tools, reason) for reason, tools in by_reason.items()]


def _by_priority(names: list[str], agent: Agent) -> list[str]:
    """Tools that agent.yaml names come first. Then servers take turns, so that a large one crowds out no other."""
    taken = Counter[str]()
    turn = {}
    for name in sorted(names):
        taken[server_in(name)] += 1
        turn[name] = taken[server_in(name)]
    return sorted(names, key=lambda name: (name not in agent.tools, turn[name], name))
