"""`org.skills`: listing, adding and checking skills."""

from collections.abc import Sequence

from quorum.org.rows import Rows
from quorum.runtime.runtime import Runtime
from quorum.skills.listing import skill_findings, skill_rows


class Skills:
    """The skills in the org's skills/ folder, which agents load when they need them."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def list(self) -> Rows:
        """Every skill, with `id`, `description`, `version`, `warnings`, and a `problem` if it cannot be loaded."""
        return skill_rows(self._runtime.store)

    def add(self, source: str, *, only: Sequence[str] = (), replace: bool = False) -> Rows:
        """Copy in the skills of a folder or a git URL, or `only` these, and return them as `list` does.

        `replace` overwrites a skill of the same name.
        """
        from quorum.skills.install import install

        added = install(self._runtime.store, source, only, replace)
        return [row for row in self.list() if row["id"] in added]

    def check(self) -> Rows:
        """What is wrong with the skills. Each finding has `id`, `level` (warning or problem) and `text`."""
        return skill_findings(self._runtime.store, self._runtime.fresh().config.roster())
