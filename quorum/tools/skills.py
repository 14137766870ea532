"""Skills for an agent: an index in its prompt, and a tool that loads one."""

from dataclasses import dataclass

from quorum.errors import ToolError, suggestion
from quorum.models.limits import Limits
from quorum.prompts import render
from quorum.settings import Agent
from quorum.skills.catalogue import SkillCatalogue
from quorum.skills.packs import LONGEST_DESCRIPTION
from quorum.text import clip, one_line
from quorum.tools.context import ToolContext
from quorum.tools.tool import Tool

MOST_LISTED_FILES = 60


@dataclass
class SkillTools:
    """The `load_skill` tool, and the index of skills in the system prompt."""

    catalogue: SkillCatalogue

    def tools(self) -> list[Tool]:
        return [Tool(self.load_skill, lasting=True, offered=lambda agent: bool(self.catalogue.of(agent)))]

    def index(self, agent: Agent, limits: Limits) -> str:
        """List every skill that the agent has. With very many, the descriptions share a fixed number of tokens."""
        default = "deny" if limits.tier.basic_tools_only else "allow"
        if agent.tools.get("load_skill", default) == "deny":
            return ""
        skills = self.catalogue.of(agent)
        share = max(limits.context // 16 // max(len(skills), 1), 15)
        lines = {}
        for name, skill in skills.items():
            description = one_line(skill.description, LONGEST_DESCRIPTION + 200)
            lines[name] = clip(description, share)
        return render("skills", skills=lines)

    def load_skill(self, context: ToolContext, name: str) -> str:
        """Bring a skill's instructions, before you begin work that it covers. Read its other files with read_file."""
        skills = {key.lower(): skill for key, skill in self.catalogue.of(context.agent).items()}
        if not (skill := skills.get(name.strip().lower())):
            raise ToolError(f"You have no skill called {name!r}{suggestion(name, skills)}")
        version = skill.version()
        others = [file for file in skill.files() if file.lower() != "skill.md"]
        facts = {"skill": skill.name, "version": version, **context.account.subjects()}
        context.store.event(
            "skill.loaded", context.agent.id, f"{context.agent.id} loaded {skill.name} ({version})", **facts
        )
        shell = context.agent.is_granted("shell")
        return render("skill", skill=skill, files=others[:MOST_LISTED_FILES], count=len(others), shell=shell)
