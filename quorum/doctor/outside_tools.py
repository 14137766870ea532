"""`doctor`'s checks of the sandbox, skills, projects, MCP servers, web tools, log sources and Stripe.

They start no server, and use no network.
"""

import os
import shutil

from quorum.doctor.findings import Findings
from quorum.errors import ToolError, suggestion
from quorum.projects.mirror import address
from quorum.runtime.runtime import Runtime
from quorum.sandbox import usage
from quorum.skills.listing import skill_findings
from quorum.sources import logfiles
from quorum.tools.mcp.remote import PREFIX, server_in
from quorum.tools.payments import DEFAULT_SUCCESS_URL
from quorum.tools.web import NAMES


def sandbox(runtime: Runtime) -> Findings:
    missing = runtime.services.sandbox.missing
    if not missing:
        yield "ok", "Commands run in a bubblewrap sandbox."
        return
    needed = any(agent.projects or agent.brain or agent.is_granted("shell") for agent in runtime.config.roster())
    if needed:
        cost = "Commands and work on projects need your approval, and then run as you."
        yield "warning", f"There is no sandbox: {missing}. {cost}"
        if not usage.measurable():
            yield "warning", "There is neither /proc nor `ps` here, so [sandbox] memory_mb is not enforced."
    else:
        yield "ok", f"There is no sandbox: {missing}. No agent needs one."


def skills(runtime: Runtime) -> Findings:
    for row in skill_findings(runtime.store, runtime.fresh().config.roster()):
        yield row["level"], row["text"]


def projects(runtime: Runtime) -> Findings:
    declared = runtime.config.settings.projects
    roster = runtime.config.roster()
    for name, project in declared.items():
        try:
            address(runtime.store, name, project)
        except ToolError as error:
            yield "problem", str(error)
            continue
        if not project.test:
            yield "warning", f"[projects.{name}] has no `test`, so its branches are pushed untested."
        if users := [agent.id for agent in roster if name in agent.projects]:
            yield "ok", f"Project {name} is granted to {', '.join(users)}."
        else:
            yield "warning", f"No agent works on {name}. Add `projects: [{name}]` to an agent.yaml."
    for agent in roster:
        for name in sorted(set(agent.projects) - declared.keys()):
            yield "warning", f"agents/{agent.id}/agent.yaml: there is no [projects.{name}]{suggestion(name, declared)}"


def mcp(runtime: Runtime) -> Findings:
    declared = runtime.config.settings.mcp
    servers = runtime.services.mcp_servers
    for name in declared:
        try:
            server = servers.with_secrets(name)
        except ToolError as error:
            yield "problem", str(error)
            continue
        if server.command and not _program_exists(runtime, server.words[0], server.env.get("PATH")):
            yield "problem", f"MCP server {name} cannot start: there is no program {server.words[0]!r}."
        elif servers.answered(name):
            yield "ok", f"MCP server {name} is set up."
        else:
            yield "ok", f"MCP server {name} is set up, and has yet to answer."
    tools = {tool.name for tool in servers.tools()}
    for agent in runtime.config.roster():
        file = f"agents/{agent.id}/agent.yaml"
        for grant in filter(server_in, agent.tools):
            name = server_in(grant)
            if name not in declared:
                yield "warning", f"{file}: there is no [mcp.{name}] in quorum.toml{suggestion(name, declared)}"
            elif servers.answered(name) and grant not in {PREFIX + name, *tools}:
                yield "warning", f"{file}: MCP server {name} has no tool {grant!r}{suggestion(grant, tools)}"


def left_out(runtime: Runtime) -> Findings:
    """Name the tools that an agent is granted and goes without. A server's tools are those that it last listed."""
    for agent in runtime.config.roster():
        limits = runtime.providers.route(agent.model).limits
        for group in runtime.services.tool_catalogue.left_out(agent, limits):
            yield "warning", str(group)


def web(runtime: Runtime) -> Findings:
    for agent in runtime.config.roster():
        granted = list(filter(agent.is_granted, NAMES))
        if granted and not runtime.services.web_tools.available(agent):
            yield "warning", f"{agent.id} does not run on Claude, so lacks {' and '.join(granted)}. Use an MCP server."


def jobs(runtime: Runtime) -> Findings:
    """Check that the log sources and the `charge` tool have their files and keys."""
    settings = runtime.config.settings
    secrets = runtime.store.secrets
    for name, source in settings.sources.items():
        if source.sentry and not secrets.get(source.key):
            yield "problem", f"[sources.{name}] needs a token. Store it with `quorum secret set {source.key}`."
        try:
            if source.files and not logfiles.find(runtime.store.root, source.files):
                yield "warning", f"[sources.{name}] has no file at {', '.join(source.files)}."
        except OSError as error:
            yield "problem", f"[sources.{name}] cannot be read: {error}."
    for agent in runtime.config.roster():
        if any(map(agent.is_granted, ("pull_logs", "pull_errors"))) and not settings.sources:
            yield "warning", f"{agent.id} has no logs to read. Add [sources.NAME] to quorum.toml."
        key = settings.stripe.key
        if agent.is_granted("charge") and not secrets.get(key):
            yield "warning", f"{agent.id} cannot charge without a key. Store it with `quorum secret set {key}`."
        elif agent.is_granted("charge") and not settings.stripe.success_url:
            yield "warning", f"Customers land on {DEFAULT_SUCCESS_URL} after paying. Set success_url under [stripe]."


def _program_exists(runtime: Runtime, program: str, path: str | None) -> bool:
    command = runtime.store.root / program if os.sep in program else program
    return bool(shutil.which(command, path=path))
