"""Git outside the sandbox. It opens only bare repositories of Quorum's own, and never a checkout."""

import os
import re
import shutil
from pathlib import Path

from quorum.errors import ToolError
from quorum.sandbox import process
from quorum.settings.outside_tools import Project
from quorum.store import Store, files
from quorum.text import digest

PREFIX = "quorum/"
SECONDS = 900
MEMORY_MB = 8192
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.quotePath=false", "gc.autoDetach=false")
# The GIT_ variables that the operator signs in with are kept. The others can point at another repository.
_INHERITED_VARIABLE = re.compile(
    r"(?!GIT_)|GIT_(SSH|SSL|ASKPASS|PROXY|EXEC_PATH|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY|VALUE))"
)
_REMOTE = re.compile(r"[^/]+:")  # as git tells an address from a path
_OTHER_FORMAT = re.compile(r"mismatched algorithms|does not support (?:algorithm|this repository's object format)")


async def git(repository: Path, *arguments: str, **environment: str) -> str:
    settings = [part for setting in _SETTINGS for part in ("-c", setting)]
    inherited = {name: value for name, value in os.environ.items() if _INHERITED_VARIABLE.match(name)}
    environment = inherited | {"GIT_TERMINAL_PROMPT": "0", "GIT_DIR": str(repository)} | environment
    done = await process.run(["git", *settings, *arguments], repository, environment, SECONDS, MEMORY_MB)
    if not done.ok:
        message = f"git {arguments[0]} failed. {done.report()}"
        without_credentials = re.sub(r"(?<=://)[^/@\s]+@", "", message)
        raise ToolError(without_credentials)
    return done.output.rstrip()


async def make_bare(folder: Path, object_format: str) -> None:
    files.make_folder(folder)
    await git(folder, "init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")


def address(store: Store, name: str, project: Project) -> str:
    """Where to fetch and push. A folder must be one that no agent can write, and not the org's own history."""
    if _REMOTE.match(project.repo) and not project.repo.startswith("file://"):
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

    async def fetch(self) -> dict[str, str]:
        """Update the mirror, and return the commit of each quorum/* branch and of "base"."""
        for stale in [*self.folder.glob("*.lock"), *self.folder.glob("refs/**/*.lock")]:  # left by a crash
            files.remove(stale)
        try:
            await self._fetch(self.object_format)
        except ToolError as error:
            if not _OTHER_FORMAT.search(str(error)):
                raise
            other = "sha256" if self.object_format == "sha1" else "sha1"
            shutil.rmtree(self.folder)
            await self._fetch(other)
        listed = await git(self.folder, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        return dict(re.findall(r"(?m)^(\S+) ([0-9a-f]{40,64})$", listed))

    async def _fetch(self, object_format: str) -> None:
        await make_bare(self.folder, object_format)
        base = f"refs/heads/{self._base}" if self._base else "HEAD"
        refspecs = (f"+{base}:refs/heads/base", f"+refs/heads/{PREFIX}*:refs/heads/{PREFIX}*")
        options = ("--quiet", "--prune", "--update-shallow")
        await git(self.folder, "fetch", *options, "--", self._address, *refspecs, LC_ALL="C")  # its error is read

    async def fork_point(self, commit: str) -> str:
        output = await git(self.folder, "merge-base", "refs/heads/base", commit)
        return output.split()[-1]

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
        await git(source, "push", "--quiet", *flags, "--", self._address, f"{commit}:refs/heads/{branch}")
