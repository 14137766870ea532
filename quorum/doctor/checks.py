"""Checks on an org and its surroundings, each with a remedy."""

import asyncio
import os
from collections.abc import Callable
from functools import partial

from quorum.agents.personas.documents import place_problem
from quorum.agents.session import Session
from quorum.doctor import moved_org, outside_tools, plugins, storage
from quorum.doctor.findings import Findings, Level
from quorum.errors import DamagedFile, NotFound, QuorumError, suggestion
from quorum.json_types import Json
from quorum.runtime.runtime import Runtime
from quorum.scheduler import notifications
from quorum.tools.mcp.remote import server_in
from quorum.tools.names import BUILT_IN_TOOLS
from quorum.triggers.runs import owner
from quorum.triggers.watched_files import WatchedFolder

_TEST = "This is a test. Requests, finished goals and stops will arrive here."


def examine(runtime: Runtime, notify: bool = False) -> list[Json]:
    rows = []
    for name, check in (CHECKS | {"notify": partial(_notify, send=notify)}).items():
        found: list[tuple[Level, str]] = []
        try:
            for finding in check(runtime):
                found.append(finding)
        except QuorumError as error:
            found.append(("problem", str(error)))
        rows += [{"id": name, "level": level, "text": text} for level, text in found]
    return list({row["text"]: row for row in reversed(rows)}.values())[::-1]


def _settings(runtime: Runtime) -> Findings:
    config = runtime.fresh().config
    for error in config.problems.values():
        yield "problem", str(error)
    yield "ok", f"{(count := len(config.roster()))} agent{'s' * (count != 1)}, led by {config.lead().id}."
    for name, panel in config.settings.panels.items():
        for id in panel.members:
            if id not in map(str.lower, [*config.agents, *config.problems]):
                yield "problem", f"Panel {name} names {id!r}, who is not an agent{suggestion(id, config.agents)}"


def _agents(runtime: Runtime) -> Findings:
    config, tools = runtime.config, {*BUILT_IN_TOOLS, *runtime.user_tools.registry.names()}
    for agent in config.roster():
        file = f"agents/{agent.id}/agent.yaml"
        if agent.reports_to and agent.reports_to not in map(str.lower, config.agents):
            yield "warning", f"{file}: reports_to names no agent{suggestion(agent.reports_to, config.agents)}"
        for name in sorted(name for name in agent.tools.keys() - tools if not server_in(name)):
            yield "warning", f"{file}: there is no tool called {name!r}{suggestion(name, tools)}"
        if (folder := agent.documents_folder) and (problem := place_problem(agent.folder, folder)):
            yield "problem", f"{file}: {problem}."
        elif folder and not os.path.isdir(folder):
            yield "warning", f"{file}: the documents are not in {folder}, so {agent.id} runs on its profile alone."


def _model(runtime: Runtime) -> Findings:
    runtime.providers.check()
    yield "ok", f"Runs on {runtime.providers.describe()}."
    if runtime.providers.route().provider not in ("local", "given") and not runtime.budget.caps():
        yield "warning", "No cap limits the org's spend. Set daily_usd under [budget] in quorum.toml."
    if paused := runtime.pause.state():
        yield "warning", f"The org is paused. {paused['reason'] or '`quorum resume` lets it go on.'}"


def _memory(runtime: Runtime) -> Findings:
    compactor = runtime.fresh().services.compactor
    readable = 0
    for agent in runtime.config.agents:
        for panel in ("", *runtime.memories.panels(agent)):
            memory = runtime.memories.of(agent, panel)
            try:
                too_long = memory.read().tokens > compactor.limits(memory).memory
                memory.archive.names()
            except DamagedFile as error:
                yield "problem", str(error)
                continue
            readable += 1
            if too_long and not compactor.due(memory):
                yield (
                    "warning",
                    f"{memory.about['path']} is too long, and compaction cannot shorten it. Unpin something.",
                )
    yield "ok", f"{readable} {'memory' if readable == 1 else 'memories'} can be read."


def _work(runtime: Runtime) -> Findings:
    for error in runtime.board.damaged():
        yield "problem", str(error)
    for id, obstacle in runtime.services.tasks.obstacles({}).items():
        if obstacle.fault:
            yield "warning", f"Task {id} cannot run. {obstacle.reason}"
    for task in runtime.board.tasks.open():
        Session(runtime.store, task.id)  # raises if it is damaged


def _triggers(runtime: Runtime) -> Findings:
    sound = 0
    for row in runtime.fresh().trigger_listing.rows():
        try:
            if warning := _trigger_warning(runtime, row):
                yield "warning", f"Trigger {row['id']} {warning}"
            sound += not warning
        except QuorumError as error:
            yield "problem", f"Trigger {row['id']} in quorum.toml cannot fire. {error}"
    if sound:
        yield "ok", f"{sound} trigger{'s' * (sound > 1)} can fire."


def _trigger_warning(runtime: Runtime, row: Json) -> str:
    settings = runtime.config.settings
    agent = owner(runtime.config, trigger := settings.triggers[row["id"]])
    if trigger.panel and trigger.panel not in settings.panels:
        raise NotFound.among("panel", trigger.panel, settings.panels)
    if trigger.watch:
        watch = WatchedFolder(runtime.store.root, trigger.watch)
        if not watch.names() and not os.path.isdir(watch.folder):
            return f"watches {watch.folder}, which does not exist yet."
    if trigger.at and not row["next"] and not row["last"]:
        return "is set for a time already past, and will not fire. Change `at`."
    return f"starts work for {agent.id}, who is paused." if agent.status == "paused" and not trigger.meeting else ""


def _notify(runtime: Runtime, send: bool = False) -> Findings:
    store, addresses = runtime.store, notifications.addresses(runtime.config)
    if not addresses and send:
        yield "problem", "There is nobody to notify. Add `urls` under [notify] in quorum.toml."
    if addresses and not notifications.installed():
        raise QuorumError(notifications.NO_EXTRA)
    for address in addresses:
        name = f"Notification {address.label}"
        try:
            address.service(store)
            if send and (problem := asyncio.run(address.send(store, runtime.config.settings.org.name, [_TEST]))):
                raise QuorumError(problem)
        except QuorumError as error:
            yield "problem", f"{name}: {error}"
            continue
        yield "ok", f"{name} " + ("took a test message." if send else "is well formed. `doctor --notify` tries it.")
        if not address.secret:
            yield "warning", f"{name} is in quorum.toml, and so in git. If it holds a token, write secret:NAME."


CHECKS: dict[str, Callable[[Runtime], Findings]] = {
    "settings": _settings,
    "agents": _agents,
    "model": _model,
    "plugins": plugins.check,
    "sandbox": outside_tools.sandbox,
    "skills": outside_tools.skills,
    "projects": outside_tools.projects,
    "mcp": outside_tools.mcp,
    "web": outside_tools.web,
    "jobs": outside_tools.jobs,
    "memory": _memory,
    "work": _work,
    "triggers": _triggers,
    "notify": _notify,
    "travel": moved_org.check,
    "history": storage.history,
    "audit": storage.audit,
    "disk": storage.disk,
}
