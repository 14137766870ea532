"""The branches that wait to be merged: a file for each in .quorum/branches/, and its diff beside it."""

from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

from quorum.errors import DamagedFile
from quorum.store import Store, files

LONGEST_DIFF = 1_000_000  # characters


@dataclass(frozen=True)
class WaitingBranch:
    """A branch that a task has pushed, and that is neither merged nor dismissed."""

    task: str
    agent: str
    project: str
    name: str
    commit: str  # the last that the task pushed
    diffstat: str = ""
    tests: str = ""  # the outcome for `commit`
    pull_request: str = ""
    proposed: str = ""  # when `commit` was pushed
    base: str = ""  # the commit at which it leaves its target
    base_name: str = ""  # the project's base branch when the work began; empty if that is not known
    onto: str = ""  # a person's branch that it builds on, and that is its target in place of the base
    tip: str = ""  # the commit that the diff is of, if someone has pushed after `commit`
    earlier_agents: tuple[str, ...] = ()  # of other tasks that pushed to it before
    seen: str = ""  # a digest of the repository's state when the branch was last found unmerged
    announced: bool = False

    @property
    def target(self) -> str:
        """The branch that this one is to be merged into. Empty for the repository's default branch."""
        return self.onto or self.base_name


class BranchRecords:
    """Reads and writes the records of waiting branches. A task has at most one, and so has a branch."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._folder = store.private / "branches"

    def tasks(self) -> list[str]:
        return [name.removesuffix(".json") for name in self._store.names(self._folder) if name.endswith(".json")]

    def of(self, task: str) -> WaitingBranch | None:
        found = self._store.read_json(self._file(task))
        if not found:
            return None
        known = {field.name: found[field.name] for field in fields(WaitingBranch) if field.name in found}
        try:
            known["earlier_agents"] = tuple(known.get("earlier_agents", ()))
            return WaitingBranch(**known)
        except TypeError:
            raise DamagedFile(self._file(task), "this is not the JSON that Quorum wrote. Delete it.") from None

    def all(self) -> list[WaitingBranch]:
        """Oldest first. A damaged record is left out, so that it stops no other; `damaged` has it."""
        found = []
        for task in self.tasks():
            with suppress(DamagedFile):
                found.append(self.of(task))
        return sorted(filter(None, found), key=lambda branch: branch.proposed)

    def named(self, project: str, name: str) -> WaitingBranch | None:
        return next((branch for branch in self.all() if (branch.project, branch.name) == (project, name)), None)

    def damaged(self) -> list[DamagedFile]:
        errors = []
        for task in self.tasks():
            try:
                self.of(task)
            except DamagedFile as error:
                errors.append(error)
        return errors

    def diff(self, task: str) -> str:
        return (files.read(self._diff_file(task)) or b"").decode(errors="replace")

    def add(self, branch: WaitingBranch, diff: str) -> None:
        """Record a push. The record takes the place of any for the same branch, and keeps its pull request."""
        if earlier := self.named(branch.project, branch.name):
            agents = dict.fromkeys([*earlier.earlier_agents, earlier.agent])
            others = tuple(agent for agent in agents if agent != branch.agent)
            branch = replace(branch, pull_request=earlier.pull_request, earlier_agents=others)
            self.remove(earlier.task)
        self.save(branch, diff)

    def save(self, branch: WaitingBranch, diff: str | None = None) -> None:
        self._store.write_json(self._file(branch.task), asdict(branch))
        if diff is None:
            return
        diff = self._store.secrets.scrub(diff)
        if len(diff) > LONGEST_DIFF:
            whole_lines = diff[:LONGEST_DIFF].rpartition("\n")[0]
            diff = f"{whole_lines}\n[The diff is cut here. Git has all of it, on {branch.name}.]"
        self._store.write_bytes(self._diff_file(branch.task), diff.encode(errors="replace"))

    def remove(self, task: str) -> None:
        self._store.remove(self._file(task))
        self._store.remove(self._diff_file(task))

    def _file(self, task: str) -> Path:
        return self._folder / f"{task}.json"

    def _diff_file(self, task: str) -> Path:
        return self._folder / f"{task}.diff"
