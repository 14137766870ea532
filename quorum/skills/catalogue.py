"""The org's skills as they are on disk now, and which of them an agent has."""

from pathlib import Path

from quorum.errors import DamagedFile
from quorum.settings import Agent
from quorum.skills import packs
from quorum.skills.packs import Skill
from quorum.store import Store, files
from quorum.text import digest


class SkillCatalogue:
    """The skills in the org's skills/ folder. A SKILL.md is read again only when it has changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.folder = store.root / "skills"
        self._loaded: dict[Path, tuple[object, Skill | DamagedFile]] = {}

    def scan(self) -> dict[str, Skill | DamagedFile]:
        folders = (Path(entry.path) for entry in files.entries(self.folder) if entry.is_dir())
        return {folder.name: self._load(folder) for folder in folders}

    def of(self, agent: Agent) -> dict[str, Skill]:
        """The agent's skills: all, if its agent.yaml has no `skills`. A problem with a skill is reported once."""
        granted = {
            name: skill for name, skill in self.scan().items() if agent.skills is None or name.lower() in agent.skills
        }
        for name, skill in granted.items():
            if text := _warning(name, skill):
                self._store.warn_once("skill.warning", text, digest(text))
        return {name: skill for name, skill in granted.items() if isinstance(skill, Skill)}

    def _load(self, folder: Path) -> Skill | DamagedFile:
        if folder.is_symlink():
            return DamagedFile(folder, "it is a link, which agents may not follow. Copy it in with `quorum skill add`.")
        if not (path := packs.main_file(folder)):
            return DamagedFile(folder, "it has no SKILL.md.")
        version = files.signature(path)
        if path not in self._loaded or self._loaded[path][0] != version:
            try:
                self._loaded[path] = version, packs.load(path)
            except DamagedFile as error:
                self._loaded[path] = version, error
        return self._loaded[path][1]


def _warning(name: str, skill: Skill | DamagedFile) -> str:
    """What to tell the operator about a skill. Empty if nothing is wrong with it."""
    if isinstance(skill, DamagedFile):
        return f"Skill {name} is skipped. {skill}"
    problems = "; ".join(skill.warnings)
    return f"Skill {name}: {problems}." if problems else ""
