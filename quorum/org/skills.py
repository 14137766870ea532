"""`org.skills`."""

from collections.abc import Sequence

from quorum.org.rows import Rows
from quorum.runtime.runtime import Runtime
from quorum.skills.listing import skill_findings, skill_rows


class Skills:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def list(self) -> Rows:
        """Each has `warnings`, and `problem` if it cannot be loaded."""
        return skill_rows(self._runtime.store)

    def add(self, source: str, *, only: Sequence[str] = (), replace: bool = False) -> Rows:
        """Copy in the skills of a folder or a git URL: all that it holds, or `only` these."""
        from quorum.skills.install import install

        added = install(self._runtime.store, source, only, replace)
        return [row for row in self.list() if row["id"] in added]

    def check(self) -> Rows:
        """What is amiss, each with `id`, `level` (warning or problem) and `text`."""
        return skill_findings(self._runtime.store, self._runtime.fresh().config.roster())
