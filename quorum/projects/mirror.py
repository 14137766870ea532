"""Git outside the sandbox. It opens only bare repositories of Quorum's own, and never a checkout."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from quorum.errors import ToolError
from quorum.sandbox import Finished, process
from quorum.settings.outside_tools import Project
from quorum.store import Store, files
from quorum.text import digest, one_line

PREFIX = "quorum/"
SECONDS = 900
MEMORY_MB = 8192
SETTINGS = (
    *("-c", "core.hooksPath=/dev/null"),
    *("-c", "core.fsmonitor=false"),
    *("-c", "core.quotePath=false"),
    *("-c", "gc.autoDetach=false"),
    *("-c", "gc.pruneExpire=90.days.ago"),  # a deleted branch's commits show whether it was squashed first
)
# The GIT_ variables that the operator signs in with are kept. The others can point at another repository.
_INHERITED_VARIABLE = re.compile(
    r"(?!GIT_)|GIT_(SSH|SSL|ASKPASS|PROXY|EXEC_PATH|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY|VALUE))"
)
_REMOTE = re.compile(r"[^/]+:")  # as git tells an address from a path
_OTHER_FORMAT = re.compile(r"mismatched algorithms|does not support (?:algorithm|this repository's object format)")
_NOT_SIGNED_IN = re.compile(
    r"could not read (?:Username|Password)|Authentication failed|Permission denied \(publickey|returned error: 40[13]"
)
_HOW_TO_SIGN_IN = (
    "Git uses the operator's own credentials, never the project's `token`. They must set up a credential helper "
    "(such as with `gh auth setup-git`) or an SSH key, with write access, for the user that runs Quorum."
)
_NOT_IN_A_BRANCH_NAME = re.compile(r"[\s~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|^[-/.]|[/.]$")


@dataclass(frozen=True)
class Tips:
    """Where a repository's branches stand."""

    base_name: str  # empty if it is not known
    base: str  # the commit
    branches: dict[str, str]  # the commit of each quorum/* branch, and of any other that was asked for
    base_is_configured: bool = False

    @property
    def base_is_lasting(self) -> bool:
        """False if the base is only a HEAD that a person has detached, or has on an agent's branch."""
        return self.base_is_configured or (bool(self.base_name) and not self.base_name.startswith(PREFIX))


def is_branch_name(name: str) -> bool:
    return 0 < len(name) <= 200 and name.isprintable() and not _NOT_IN_A_BRANCH_NAME.search(name)


def is_remote(project: Project) -> bool:
    return bool(_REMOTE.match(project.repo)) and not project.repo.startswith("file://")


def git_environment(repository: Path) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if _INHERITED_VARIABLE.match(name)}
    return inherited | {"GIT_TERMINAL_PROMPT": "0", "GIT_DIR": str(repository)}


async def _run_git(repository: Path, *arguments: str, **environment: str) -> Finished:
    environment = git_environment(repository) | environment
    return await process.run(["git", *SETTINGS, *arguments], repository, environment, SECONDS, MEMORY_MB)


async def git(repository: Path, *arguments: str, **environment: str) -> str:
    done = await _run_git(repository, *arguments, **environment)
    if not done.ok:
        remedy = f" {_HOW_TO_SIGN_IN}" if _NOT_SIGNED_IN.search(done.output) else ""
        message = f"git {arguments[0]} failed.{remedy} {done.report()}"
        without_credentials = re.sub(r"(?<=://)[^/@\s]+@", "", message)
        raise ToolError(without_credentials)
    return done.output.rstrip()


async def diffstat(repository: Path, old: str, new: str) -> str:
    return await git(repository, "diff-tree", "-r", "--stat=100", "--stat-count=30", old, new)


async def patch(repository: Path, old: str, new: str) -> str:
    return await git(repository, "diff-tree", "-r", "--patch", "--irreversible-delete", old, new)


async def merge_trees(repository: Path, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The merged tree, and the files in it that have conflicts. This needs git 2.38."""
    done = await _run_git(repository, "merge-tree", "--write-tree", "--name-only", "--no-messages", ours, theirs)
    merged = re.search(r"(?ms)^([0-9a-f]{40,64})$(.*)", done.output)
    if done.status not in (0, 1) or not merged:
        raise ToolError(f"git merge-tree failed. It needs git 2.38 or later. {one_line(done.report(), 200)}")
    return merged[1], list(filter(None, merged[2].split("\n")))


async def make_bare(folder: Path, object_format: str) -> None:
    files.make_folder(folder)
    await git(folder, "init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")


def address(store: Store, name: str, project: Project) -> str:
    """Where to fetch and push. A folder must be one that no agent can write, and not the org's own history."""
    if is_remote(project):
        return project.repo
    folder = (store.root / os.path.expanduser(project.repo.removeprefix("file://"))).resolve()
    if folder.is_relative_to(store.workspace):
        problem = "lies in workspace/, where agents can write. Keep the repository outside it"
    elif folder in (store.root, store.root / ".git") and not store.history.repository.hidden:
        problem = "is the org's own history, which holds every agent's memory"
    elif not ((folder / ".git").exists() or (folder / "HEAD").is_file()):
        problem = "is not a git repository"
    else:
        return str(folder)
    raise ToolError(f"repo under [projects.{name}] in quorum.toml: {folder} {problem}.", event="project.unusable")


class Mirror:
    """A project's base branch and its quorum/* branches, as last fetched. One task may use it at a time."""

    def __init__(self, store: Store, name: str, project: Project) -> None:
        self._address = address(store, name, project)
        self._base = project.base
        self.folder = store.private / "mirrors" / f"{name}-{digest(self._address, 8)}.git"

    @property
    def object_format(self) -> str:
        """The hash that names the project's objects. Every repository that exchanges them must use the same."""
        config = files.read(self.folder / "config") or b""
        return "sha256" if b"objectformat = sha256" in config.lower() else "sha1"

    async def survey(self, earlier_base: str = "", other: str = "") -> Tips:
        """`fetch`, with the name of the base, and with the branch `other` if the repository has it.

        With no `base` in the settings, work keeps the base that it began on, wherever a person has put HEAD since.
        """
        tips = await self.fetch(other, "" if self._base else earlier_base)
        if self._base:
            return tips
        if earlier_base in tips.branches:
            return Tips(earlier_base, tips.branches[earlier_base], tips.branches)
        listed = await git(self.folder, "ls-remote", "--symref", "--", self._address, "HEAD")
        head = "".join(re.findall(r"(?m)^ref: refs/heads/(\S+)\tHEAD$", listed))
        return Tips(head, tips.base, tips.branches | ({head: tips.base} if head else {}))

    async def fetch(self, *others: str) -> Tips:
        """Update the base, the quorum/* branches, and those of `others` that the repository has."""
        for stale in [*self.folder.glob("*.lock"), *self.folder.glob("refs/**/*.lock")]:  # left by a crash
            files.remove(stale)
        wanted = {name: f"refs/others/{digest(name)}/branch" for name in others if is_branch_name(name)}
        # A pattern, because git fails on a plain name that the repository lacks.
        refspecs = [f"+refs/heads/{name}*:{ref}*" for name, ref in wanted.items() if not name.startswith(PREFIX)]
        try:
            await self._fetch(self.object_format, refspecs)
        except ToolError as error:
            if not _OTHER_FORMAT.search(str(error)):
                raise
            other = "sha256" if self.object_format == "sha1" else "sha1"
            shutil.rmtree(self.folder)
            await self._fetch(other, refspecs)
        listed = await git(
            self.folder, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/others"
        )
        commits = dict(re.findall(r"(?m)^(\S+) ([0-9a-f]{40,64})$", listed))
        own = {ref.removeprefix("refs/heads/"): ref for ref in commits if ref.startswith(f"refs/heads/{PREFIX}")}
        refs = wanted | own | ({self._base: "refs/heads/base"} if self._base else {})
        branches = {name: commits[ref] for name, ref in refs.items() if ref in commits}
        return Tips(self._base, commits["refs/heads/base"], branches, bool(self._base))

    async def _fetch(self, object_format: str, more_refspecs: list[str]) -> None:
        await make_bare(self.folder, object_format)
        base = f"refs/heads/{self._base}" if self._base else "HEAD"
        refspecs = (f"+{base}:refs/heads/base", f"+refs/heads/{PREFIX}*:refs/heads/{PREFIX}*", *more_refspecs)
        options = ("--quiet", "--prune", "--update-shallow")
        await git(self.folder, "fetch", *options, "--", self._address, *refspecs, LC_ALL="C")  # its error is read

    async def fork_point(self, target: str, commit: str) -> str:
        """The last commit that the two share. Empty if they share none."""
        done = await _run_git(self.folder, "merge-base", target, commit)
        return done.output.split()[-1] if done.ok else ""

    async def contains(self, commit: str, ancestor: str) -> bool:
        return await self.fork_point(commit, ancestor) == ancestor

    async def has(self, commit: str) -> bool:
        return (await _run_git(self.folder, "cat-file", "-e", f"{commit}^{{commit}}")).ok

    async def conflict(self, target: str, commit: str) -> bool:
        """Whether merging the two would leave conflicts. Git before 2.38 cannot tell, and then this is False."""
        done = await _run_git(self.folder, "merge-tree", "--write-tree", "--no-messages", target, commit)
        return done.status == 1

    async def keep(self, source: Path, commit: str) -> None:
        """Copy in a commit that is about to be pushed. Its branch may be squashed and deleted before the next fetch."""
        await git(self.folder, "fetch", "--quiet", "--no-tags", "--update-shallow", "--", str(source), commit)

    async def scratch_repository(self, folder: Path) -> Path:
        """Make a repository in `folder` that reads the mirror's objects, so refused work never enters the mirror."""
        await make_bare(folder, self.object_format)
        files.write(folder / "objects/info/alternates", os.fsencode(self.folder / "objects"))
        if shallow := files.read(self.folder / "shallow"):
            files.write(folder / "shallow", shallow)
        return folder

    async def push(self, source: Path, commit: str, branch: str) -> None:
        """Push without force, so the push fails if someone else has added a commit to the branch."""
        if not branch.startswith(PREFIX):
            raise ToolError(f"Only {PREFIX}* branches are pushed, and this is {branch}.")
        flags = ("--no-follow-tags", "--no-signed", "--recurse-submodules=no")
        try:
            await git(source, "push", "--quiet", *flags, "--", self._address, f"{commit}:refs/heads/{branch}")
        except ToolError as error:
            if "branch is currently checked out" not in str(error):
                raise
            raise ToolError(
                f"Nothing was pushed, because the operator has {branch} checked out in their repository. "
                "Ask them to switch to another branch, and then propose again."
            ) from None
