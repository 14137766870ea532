"""`org.skills`."""

from collections.abc import Sequence

from quorum.errors import DamagedFile
from quorum.org.rows import Rows
from quorum.runtime.runtime import Runtime
from quorum.skills.catalogue import Catalogue


class Skills:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def list(self) -> Rows:
        """Each has `warnings`, and `problem` if it cannot be loaded."""
        rows: Rows = []
        for name, skill in Catalogue(self._runtime.store).scan().items():
            try:
                if isinstance(skill, DamagedFile):
                    raise skill
                facts = {"description": skill.description, "version": skill.version(), "warnings": [*skill.warnings]}
                rows.append({"id": name, **facts, "problem": ""})
            except DamagedFile as error:
                rows.append({"id": name, "description": "", "version": "", "warnings": [], "problem": str(error)})
        return rows

    def add(self, source: str, *, only: Sequence[str] = (), replace: bool = False) -> Rows:
        """Copy in the skills of a folder or a git URL: all that it holds, or `only` these."""
        from quorum.skills.install import install

        added = install(self._runtime.store, source, only, replace)
        return [row for row in self.list() if row["id"] in added]

    def check(self) -> Rows:
        """What is amiss, each with `id`, `level` (warning or problem) and `text`."""
        rows = self.list()
        found = [(row["id"], "problem", row["problem"]) for row in rows if row["problem"]]
        found += [(row["id"], "warning", f"Skill {row['id']}: {text}.") for row in rows for text in row["warnings"]]
        for agent in self._runtime.fresh().config.roster():
            for name in sorted(set(agent.skills or ()) - {row["id"].lower() for row in rows}):
                found.append(
                    (name, "warning", f"agents/{agent.id}/agent.yaml names {name!r}, which is not in skills/.")
                )
        return [{"id": id, "level": level, "text": text} for id, level, text in found]
