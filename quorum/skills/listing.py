"""The org's skills and what is wrong with them, as `skill list`, `skill check` and `doctor` show them."""

from collections.abc import Iterable

from quorum.errors import DamagedFile
from quorum.json_types import Json
from quorum.settings import Agent
from quorum.skills.catalogue import SkillCatalogue
from quorum.skills.packs import Skill
from quorum.store import Store


def skill_rows(store: Store) -> list[Json]:
    return [_row(name, skill) for name, skill in SkillCatalogue(store).scan().items()]


def skill_findings(store: Store, roster: Iterable[Agent]) -> list[Json]:
    rows = skill_rows(store)
    found = [(row["id"], "problem", row["problem"]) for row in rows if row["problem"]]
    for row in rows:
        found += [(row["id"], "warning", f"Skill {row['id']}: {text}.") for text in row["warnings"]]
    present = {row["id"].lower() for row in rows}
    for agent in roster:
        for name in sorted(set(agent.skills or ()) - present):
            found.append((name, "warning", f"agents/{agent.id}/agent.yaml names {name!r}, which is not in skills/."))
    return [{"id": id, "level": level, "text": text} for id, level, text in found]


def _row(name: str, skill: Skill | DamagedFile) -> Json:
    try:
        if isinstance(skill, DamagedFile):
            raise skill
        version = skill.version()
    except DamagedFile as error:
        return {"id": name, "description": "", "version": "", "warnings": [], "problem": str(error)}
    warnings = list(skill.warnings)
    return {"id": name, "description": skill.description, "version": version, "warnings": warnings, "problem": ""}
