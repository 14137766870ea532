"""What is wrong between each project and GitHub, kept across runs so that it is said once and a wait is kept."""

from datetime import datetime, timedelta
from typing import Any

from quorum.settings.outside_tools import Project
from quorum.store import RUNTIME, Store
from quorum.text import digest


class Trouble:
    """Keeps each project's present problems, and the end of each token's rate limit, in .quorum/github.json."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._file = store.private / "github.json"

    def problems(self, name: str) -> list[str]:
        return list(self._store.read_json(self._file).get("problems", {}).get(name, ()))

    def set_problems(self, name: str, problems: list[str]) -> list[str]:
        """Log each problem that is new, or that all are over. Returns the new ones."""
        problems = list(dict.fromkeys(map(self._store.secrets.withhold, problems)))
        before = self.problems(name)
        if problems == before:
            return []
        new = [problem for problem in problems if problem not in before]
        with self._store.change(RUNTIME):
            self._set("problems", name, problems)
            for problem in new:
                self._store.event("github.failed", RUNTIME, f"[projects.{name}] {problem}", project=name)
            if not problems:
                self._store.event("github.recovered", RUNTIME, f"GitHub works again for {name}", project=name)
        return new

    def limited_until(self, project: Project) -> datetime | None:
        """When the project's token may be used again, if that is still to come."""
        span = self._store.read_json(self._file).get("limits", {}).get(self._account(project))
        if not span:
            return None
        start, end = map(datetime.fromisoformat, span)
        return end if start <= self._store.clock.now() < end else None  # the clock may have been set back

    def limit(self, project: Project, seconds: float) -> None:
        now = self._store.clock.now()
        span = [now.isoformat(), (now + timedelta(seconds=seconds)).isoformat()]
        with self._store.change(RUNTIME):
            self._set("limits", self._account(project), span)

    def _account(self, project: Project) -> str:
        """Projects that share a token share its rate limit."""
        return digest(f"{project.api_url} {project.token_name}", 8)

    def _set(self, table: str, key: str, value: Any) -> None:
        state = self._store.read_json(self._file)
        self._store.write_json(self._file, state | {table: state.get(table, {}) | {key: value}})
