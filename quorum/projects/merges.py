"""Whether a branch has been merged, or would conflict. Nothing here writes to the repository that it reads."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from quorum.errors import ToolError
from quorum.projects.branch_records import WaitingBranch
from quorum.projects.mirror import SETTINGS, Tips, git_environment
from quorum.store import files
from quorum.text import digest

TRAILER = "Quorum-Task"
MOST_COMMITS = 300  # that are compared to find a squashed or rebased branch
MOST_PATHS = 100
MOST_CONFLICTS = 30
Fate = Literal["", "merged", "deleted"]  # empty while the branch is there and unmerged


def state_digest(branch: WaitingBranch, tips: Tips) -> str:
    """Changes whenever `fate` or `conflicts` could come out otherwise."""
    return digest(repr((branch.commit, tips.branches.get(branch.name), *_targets(branch, tips))))


def _targets(branch: WaitingBranch, tips: Tips) -> list[str]:
    # A HEAD that is detached or on an agent's branch is a person trying that work out, and no merge.
    base = tips.base if tips.base_is_lasting else ""
    return list(filter(None, [tips.branches.get(branch.onto), base]))


@dataclass(frozen=True)
class MergeCheck:
    """Reads a mirror, or the operator's own repository. It blocks, so a run calls it on a thread."""

    git_folder: Path
    seconds: float = 120  # for each git command

    def local_tips(self, configured_base: str, earlier_base: str) -> Tips:
        """The tips of a repository that is read in place."""
        listed = self._git("for-each-ref", "--format=%(HEAD)%(objectname) %(refname:lstrip=2)", "refs/heads")
        rows = re.findall(r"(?m)^([* ])(\w+) (.+)$", listed)
        branches = {name: commit for _, commit, name in rows}
        head = next((name for mark, _, name in rows if mark == "*"), "")
        name = configured_base or (earlier_base if earlier_base in branches else head)
        return Tips(name, branches.get(name, ""), branches, bool(configured_base))

    def fate(self, branch: WaitingBranch, tips: Tips) -> Fate:
        if branch.seen == state_digest(branch, tips):
            return ""
        tip = tips.branches.get(branch.name, "")
        targets = _targets(branch, tips)
        versions = self._versions(branch, tip)
        if any(self._holds(target, version) for target in targets for version in versions):
            return "merged"
        if tip or not targets:
            return ""
        # A branch that was changed as it was squashed, and then deleted, leaves only its commit messages.
        return "merged" if any(self._names_task(branch, target) for target in targets) else "deleted"

    def conflicts(self, branch: WaitingBranch, tips: Tips) -> tuple[str, ...]:
        """The first files that merging the branch would leave with conflicts. Empty if git cannot tell."""
        if branch.seen == state_digest(branch, tips):
            return branch.conflicts
        tip = tips.branches.get(branch.name)
        targets = _targets(branch, tips)
        if not (tip and targets):
            return ()
        try:
            return self._conflicts(targets[0], tip)
        except (ToolError, OSError):  # such as with git before 2.38
            return ()

    def _conflicts(self, target: str, tip: str) -> tuple[str, ...]:
        if self._git("merge-base", target, tip, none_is_fine=True).strip() in ("", target):
            return ()
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        with self._scratch_repository("sha256" if len(tip) == 64 else "sha1") as scratch:
            listed = scratch._git("merge-tree", *options, target, tip, none_is_fine=True)
        _tree, *paths = listed.encode(errors="replace").decode().split("\0")
        return tuple(filter(None, paths))[:MOST_CONFLICTS]

    @contextmanager
    def _scratch_repository(self, object_format: str) -> Iterator["MergeCheck"]:
        """A repository that borrows this one's objects. A merge in it writes nothing here, and runs no merge driver."""
        listed = self._git("rev-parse", "--path-format=absolute", "--git-path", "objects")
        objects = Path(listed.removesuffix("\n"))
        with tempfile.TemporaryDirectory(prefix="quorum-merge-") as folder:
            scratch = replace(self, git_folder=Path(folder) / "scratch.git")
            scratch._git("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
            files.write(scratch.git_folder / "objects/info/alternates", os.fsencode(objects))
            if shallow := files.read(objects.parent / "shallow"):
                files.write(scratch.git_folder / "shallow", shallow)
            yield scratch

    def _versions(self, branch: WaitingBranch, tip: str) -> list[str]:
        """The commits whose merging would be the branch's: what was pushed, and what people have made of it."""
        versions = [branch.commit] if self._exists(branch.commit) else []
        for later in dict.fromkeys([tip, branch.tip]):
            # A branch that was reset to its base is in the base too, but has none of the work.
            if later not in ("", branch.commit) and self._exists(later) and self._names_task(branch, later):
                versions.append(later)
        return versions

    def _holds(self, target: str, commit: str) -> bool:
        """Whether the target has the commit, its files, its whole change as one commit, or a copy of each commit."""
        fork = self._git("merge-base", target, commit, none_is_fine=True).strip()
        if fork == commit:
            return True
        if fork in ("", target):
            return False
        changed = self._changed(fork, commit)
        if not changed or not changed & self._changed(fork, target):
            return False
        if not changed & self._changed(commit, target):
            return True
        in_target = self._patch_ids(self._commits(fork, target, sorted(changed)[:MOST_PATHS]))
        squashed = self._patch_ids(f"{commit} {fork}\n")
        rebased = self._patch_ids(self._commits(fork, commit, []))
        return any(ids and ids <= in_target for ids in (squashed, rebased))

    def _commits(self, fork: str, tip: str, paths: list[str]) -> str:
        """The first commits after `fork` that change any of `paths`, a line each."""
        listed = self._git("rev-list", "--no-merges", "--reverse", f"{fork}..{tip}", "--", *paths)
        return "".join(listed.splitlines(keepends=True)[:MOST_COMMITS])

    def _patch_ids(self, commits: str) -> set[str]:
        # With no context lines, a change keeps its id when the lines around it have changed.
        patches = self._git("diff-tree", "--stdin", "-r", "--unified=0", "--full-index", given=commits)
        return {line.split()[0] for line in self._git("patch-id", "--stable", given=patches).splitlines()}

    def _changed(self, old: str, new: str) -> set[str]:
        return set(self._git("diff-tree", "-r", "-z", "--name-only", old, new).split("\0")) - {""}

    def _names_task(self, branch: WaitingBranch, commit: str) -> bool:
        """Whether a commit since the branch's base, up to `commit`, has the task's trailer."""
        since = [f"^{branch.base}"] if self._exists(branch.base) else []
        task = re.sub(r"[][.*+?(){}|^$\\]", r"\\\g<0>", branch.task)
        grep = ("--extended-regexp", f"--grep={TRAILER}: {task}[[:space:]]*$")
        return bool(self._git("rev-list", "--max-count=1", *grep, commit, *since))

    def _exists(self, commit: str) -> bool:
        if not re.fullmatch("[0-9a-f]{40,64}", commit):
            return False
        return bool(self._git("rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}", none_is_fine=True))

    def _git(self, *arguments: str, given: str = "", none_is_fine: bool = False) -> str:
        """`none_is_fine` is for a command that exits with 1 when it finds nothing, or no clean merge."""
        environment = git_environment(self.git_folder) | {"GIT_LITERAL_PATHSPECS": "1", "GIT_NO_LAZY_FETCH": "1"}
        try:
            done = subprocess.run(
                ["git", *SETTINGS, *arguments],
                cwd=self.git_folder.parent,
                env=environment,
                input=given.encode(errors="surrogateescape"),
                capture_output=True,
                timeout=self.seconds,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ToolError(f"git {arguments[0]} failed. {error}") from None
        if done.returncode and not (none_is_fine and done.returncode == 1):
            raise ToolError(f"git {arguments[0]} failed. {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode(errors="surrogateescape")
