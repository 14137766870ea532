"""A command in one folder under workspace/projects/, with a clean environment and nothing private in view."""

import os
import re
import shlex
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from quorum.errors import ToolError
from quorum.sandbox import bubblewrap, long_lived, process
from quorum.sandbox.bubblewrap import ORG
from quorum.sandbox.long_lived import LongLived
from quorum.sandbox.process import Finished
from quorum.settings import Config
from quorum.store import files

__all__ = ["Command", "Finished", "Sandbox"]

_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
_LENT = Path("/lent")
_OPERATORS = re.compile(r"[;&|<>`$(){}\\\n\r*?\[\]~!#]")


@dataclass(frozen=True)
class Command:
    """A shell command line, and what the sandbox lets it read, write and reach."""

    line: str
    folder: Path  # directly under workspace/projects/; the one folder of the org that the command can write
    readable: Sequence[str] = ()  # more of the org's folders, relative to its root
    network: bool = False
    environment: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None
    # For the runtime's own commands: extra folders to mount, each with whether it is writable.
    # The key is the environment variable that gives the command the folder's path.
    extra_mounts: Mapping[str, tuple[Path, bool]] = field(default_factory=dict)
    programs: Sequence[Path] = ()  # shown read-only under their own paths, as those in [sandbox] read are


class Sandbox:
    """Runs commands within limits on time and memory, and inside bubblewrap where this machine has it."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._root = config.root
        self.busy = Counter[Path]()  # folders in which a command is running

    @cached_property
    def missing(self) -> str:
        """Why commands run without a sandbox here. Empty if they run in one."""
        return bubblewrap.why_not()

    def needs_approval(self, line: str) -> bool:
        """With no sandbox, only a plain command that starts with an allowed prefix runs unasked."""
        if not self.missing:
            return False
        try:
            words = shlex.split(line)
            prefixes = map(shlex.split, self._config.settings.sandbox.allow_unsandboxed)
            if _OPERATORS.search(line):
                return True
            return not any(prefix and words[: len(prefix)] == prefix for prefix in prefixes)
        except ValueError:
            return True

    async def run(self, command: Command) -> Finished:
        """Run `command`, in the sandbox if there is one. The caller must first have asked `needs_approval`."""
        settings = self._config.settings.sandbox
        folder = command.folder
        if "\0" in command.line:
            raise ToolError("A command cannot hold a NUL character.")
        self._make_working_folder(folder)
        # Each process is held to the limit by the kernel, and all of them together by watching.
        limit = f'ulimit -d {settings.memory_mb * 1024} 2>/dev/null; ulimit -c 0; exec "$@"'
        shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        arguments = ["/bin/sh", "-c", limit, "sh", shell, "-c", command.line]
        extra_mounts = self.mounted(command)
        with self.occupying(folder), tempfile.TemporaryDirectory(prefix="quorum-", ignore_cleanup_errors=True) as home:
            if not self.missing:
                arguments = [*self._bubblewrap_arguments(command), *arguments]
            basics = self.environment(home if self.missing else "/tmp", trusted=bool(command.extra_mounts))
            environment = {**basics, **command.environment, **extra_mounts}
            timeout = command.timeout or settings.timeout
            return await process.run(arguments, folder, environment, timeout, settings.memory_mb)

    @asynccontextmanager
    async def start(self, command: Command) -> AsyncIterator[LongLived]:
        """Make the sandbox of `command` for a long-lived program, which the caller names and watches."""
        self._make_working_folder(command.folder)
        with_launcher = replace(command, programs=[*command.programs, *long_lived.launcher().needs])
        with self.occupying(command.folder):
            arguments = [] if self.missing else self._bubblewrap_arguments(with_launcher)
            async with long_lived.started(arguments, command.folder) as program:
                yield program

    def inside(self, path: Path) -> Path:
        """Where a command sees one of the org's folders."""
        return path if self.missing else ORG / path.relative_to(self._root)

    def mounted(self, command: Command) -> dict[str, str]:
        """Where `command` sees each of its extra mounts."""
        mounts = command.extra_mounts.items()
        return {name: str(source if self.missing else _LENT / name) for name, (source, _) in mounts}

    @contextmanager
    def occupying(self, folder: Path) -> Iterator[None]:
        self.busy[folder] += 1
        try:
            yield
        finally:
            self.busy -= Counter([folder])  # in place, and drops a count of nought

    def environment(self, home: str, trusted: bool = False) -> dict[str, str]:
        """The variables that every command has."""
        extra = [os.path.expanduser(folder) for folder in self._config.settings.sandbox.path]
        system_path = os.environ.get("PATH", _PATH) if self.missing else _PATH
        path = ":".join([*extra, system_path])
        if trusted:
            # The output of the runtime's own commands is trusted outside the sandbox,
            # so no program may come from the checkout, as from .venv/bin.
            agent_writable = (ORG, self._root / "workspace")
            folders = (folder for folder in map(Path, path.split(":")) if folder.is_absolute())
            path = ":".join(str(folder) for folder in folders if not any(map(folder.is_relative_to, agent_writable)))
        org = self._root if self.missing else ORG
        return {"PATH": path, "HOME": home, "TMPDIR": home, "LANG": "C.UTF-8", "TERM": "dumb", "ORG": str(org)}

    def _make_working_folder(self, folder: Path) -> None:
        if folder.parent != self._root / "workspace" / "projects" or folder.resolve() != folder or folder.is_file():
            raise ToolError(f"{folder.name} is not a plain folder directly under workspace/projects/.")
        files.make_folder(folder)

    def _bubblewrap_arguments(self, command: Command) -> list[str]:
        settings = self._config.settings.sandbox
        inside = self.inside(command.folder)
        mounts: dict[Path, tuple[Path, bool]] = {}
        for name in command.readable:
            readable = self._root / name
            if readable.resolve() == readable:  # not reached through a link
                mounts[ORG / name] = (readable, False)
        mounts[inside] = (command.folder, True)
        configured = (agent.documents_folder for agent in self._config.agents.values())
        documents = [folder for folder in configured if folder]
        for folder in documents:  # a persona's documents may have been put in a shared folder
            if any(folder.is_relative_to(source) for source, _ in list(mounts.values())) and folder.is_dir():
                mounts[ORG / folder.relative_to(self._root)] = (self._empty_folder(), False)
        hidden = [self._root, Path.home().resolve(), *documents]
        programs = [path for path in command.programs if not bubblewrap.shows(path, hidden)]
        arguments = bubblewrap.arguments(
            mounts=mounts | {_LENT / name: mount for name, mount in command.extra_mounts.items()},
            hidden=hidden,
            tools=[*(Path(os.path.expanduser(folder)).resolve() for folder in settings.read), *programs],
            network=command.network,
            tmp=settings.memory_mb * files.MB // 2,
        )
        return [*arguments, "--chdir", str(inside), "--"]

    def _empty_folder(self) -> Path:
        empty = self._root / ".quorum" / "empty"
        files.make_folder(empty)
        return empty
