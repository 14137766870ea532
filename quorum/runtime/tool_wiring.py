"""Wiring the tools that reach beyond the org's own files."""

from typing import TYPE_CHECKING

from quorum.projects.checkouts import Checkouts
from quorum.sandbox import Sandbox
from quorum.skills.catalogue import Catalogue
from quorum.tools import services
from quorum.tools.mcp.servers import Servers
from quorum.tools.shell import Shell
from quorum.tools.skills import Skills
from quorum.tools.web import Web
from quorum.work.background_jobs import Errands
from quorum.work.project_work import Proposals

if TYPE_CHECKING:
    from quorum.runtime.runtime import Parts
    from quorum.runtime.wiring import Runtime


class Equipment:
    def __init__(self, parts: "Parts", runtime: "Runtime") -> None:
        toolbox = runtime.toolbox
        self.sandbox = Sandbox(parts.config)
        self.shell = Shell(self.sandbox, lambda agent: runtime.requests.grants.of(agent).secrets)
        self.errands = Errands(parts.store, runtime.post, lambda: toolbox.tools, runtime.turn_of, parts.board)
        toolbox.in_background = self.errands.begin
        runtime.sources.append(self.errands.survey)
        skills = Skills(Catalogue(parts.store))
        runtime.briefing.sections.insert(0, skills.index)
        toolbox.add([*skills.tools(), *self.shell.tools(), *services.tools()])
        self.web = Web(runtime.gate)
        toolbox.add(self.web.tools())
        self.servers = Servers(parts.store, parts.config)
        toolbox.changing = self.servers.tools
        toolbox.preparations.append(self.servers.prepare)
        parts.providers.on_close.append(self.servers.close)
        self.checkouts = Checkouts(parts.store, parts.config, self.sandbox)
        self._add_projects(parts, runtime)

    def _add_projects(self, parts: "Parts", runtime: "Runtime") -> None:
        proposals = Proposals(parts.store, parts.config, parts.board, self.sandbox, self.checkouts)
        runtime.toolbox.add(proposals.tools())
        runtime.briefing.sections.append(proposals.section)
        runtime.sources.append(proposals.survey)
        runtime.desk.execution.report, runtime.desk.reviews.evidence = proposals.report, proposals.evidence
        runtime.desk.execution.lasts = proposals.lasts
        self.shell.checkout = proposals.folder
