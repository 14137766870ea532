"""Wiring the tools that reach beyond the org's own files."""

from typing import TYPE_CHECKING

from quorum.sandbox import Sandbox
from quorum.skills.catalogue import Catalogue
from quorum.tools import services
from quorum.tools.shell import Shell
from quorum.tools.skills import Skills
from quorum.work.errands import Errands

if TYPE_CHECKING:
    from quorum.org.parts import Parts
    from quorum.org.runtime import Runtime


class Equipment:
    def __init__(self, parts: "Parts", runtime: "Runtime") -> None:
        toolbox = runtime.toolbox
        self.sandbox = Sandbox(parts.config)
        self.shell = Shell(self.sandbox, lambda agent: runtime.requests.grants.of(agent).secrets)
        self.errands = Errands(parts.store, runtime.post, lambda: toolbox.tools, runtime.turn_of)
        toolbox.in_background = self.errands.begin
        runtime.sources.append(self.errands.survey)
        skills = Skills(Catalogue(parts.store))
        runtime.briefing.sections.insert(0, skills.index)
        toolbox.add([*skills.tools(), *self.shell.tools(), *services.tools()])
