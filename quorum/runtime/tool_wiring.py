"""Wiring the tools that reach beyond the org's own files."""

from typing import TYPE_CHECKING

from quorum.projects.checkouts import Checkouts
from quorum.sandbox import Sandbox
from quorum.skills.catalogue import Catalogue
from quorum.tools import services as job_tools
from quorum.tools.mcp.servers import McpServers
from quorum.tools.shell import Shell
from quorum.tools.skills import SkillTools
from quorum.tools.web import WebTools
from quorum.work.background_jobs import BackgroundJobs
from quorum.work.project_work import ProjectWork

if TYPE_CHECKING:
    from quorum.runtime.runtime import Runtime
    from quorum.runtime.wiring import Services


class ToolWiring:
    def __init__(self, runtime: "Runtime", services: "Services") -> None:
        toolbox = services.toolbox
        self.sandbox = Sandbox(runtime.config)
        self.shell = Shell(self.sandbox, lambda agent: services.requests.grants.of(agent).secrets)
        self.background_jobs = BackgroundJobs(
            runtime.store, services.delivery, lambda: toolbox.tools, services.context_of, runtime.board
        )
        toolbox.in_background = self.background_jobs.begin
        services.sources.append(self.background_jobs.add_due_work)
        skills = SkillTools(Catalogue(runtime.store))
        services.prompt_builder.sections.insert(0, skills.index)
        toolbox.add([*skills.tools(), *self.shell.tools(), *job_tools.tools()])
        self.web = WebTools(services.gate)
        toolbox.add(self.web.tools())
        self.servers = McpServers(runtime.store, runtime.config)
        toolbox.changing = self.servers.tools
        toolbox.preparations.append(self.servers.prepare)
        runtime.providers.on_close.append(self.servers.close)
        self.checkouts = Checkouts(runtime.store, runtime.config, self.sandbox)
        self._add_projects(runtime, services)

    def _add_projects(self, runtime: "Runtime", services: "Services") -> None:
        proposals = ProjectWork(runtime.store, runtime.config, runtime.board, self.sandbox, self.checkouts)
        services.toolbox.add(proposals.tools())
        services.prompt_builder.sections.append(proposals.section)
        services.sources.append(proposals.add_due_work)
        services.dispatcher.task_runner.report, services.dispatcher.reviews.evidence = (
            proposals.report,
            proposals.evidence,
        )
        services.dispatcher.task_runner.lasts = proposals.lasts
        self.shell.checkout = proposals.folder
