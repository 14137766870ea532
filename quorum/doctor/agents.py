"""`doctor`'s check that the manager, tools and documents named in each agent.yaml exist, and that it fits."""

import os

from quorum.agents.personas.documents import location_problem
from quorum.doctor.findings import Findings
from quorum.errors import suggestion
from quorum.runtime.runtime import Runtime
from quorum.settings import Agent
from quorum.text import tokens
from quorum.tools.mcp.remote import server_in
from quorum.tools.names import BUILT_IN_TOOLS


def check(runtime: Runtime) -> Findings:
    config = runtime.config
    tools = {*BUILT_IN_TOOLS, *runtime.user_tools.registry.names()}
    for agent in config.roster():
        file = f"agents/{agent.id}/agent.yaml"
        if agent.reports_to and agent.reports_to not in map(str.lower, config.agents):
            yield "warning", f"{file}: reports_to names no agent{suggestion(agent.reports_to, config.agents)}"
        for name in sorted(agent.tools.keys() - tools):
            if not server_in(name):  # MCP tools have a check of their own
                yield "warning", f"{file}: there is no tool called {name!r}{suggestion(name, tools)}"
        yield from _length(runtime, agent, file)
        folder = agent.documents_folder
        if not folder:
            continue
        if problem := location_problem(agent.folder, folder):
            yield "problem", f"{file}: {problem}."
        elif not os.path.isdir(folder):
            yield "warning", f"{file}: the documents are not in {folder}, so {agent.id} runs on its profile alone."


def _length(runtime: Runtime, agent: Agent, file: str) -> Findings:
    """An agent's definition is never cut, so a long one leaves its prompts little room for the work."""
    route = runtime.providers.route(agent.model)
    size = tokens(" ".join([agent.role, agent.stance, agent.instructions, *agent.expertise]))
    if size > route.limits.context // 4 and not route.plugin_problem:
        share = f"about {size:,} of the {route.limits.context:,} tokens that {route.model.name} can read"
        remedy = "Shorten them, or give the agent a larger model."
        yield "warning", f"{file}: the role, stance and instructions take {share}. {remedy}"
