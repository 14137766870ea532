"""Where a coding agent runs: its working folder, its home, and what its sandbox shows."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from quorum.agents.brain_folders import brain_folder
from quorum.agents.toolbox import Approvals
from quorum.brains.programs import Program
from quorum.brains.ready import Gateway, Launch, Situation
from quorum.brains.steps import is_unrestricted
from quorum.errors import ToolError
from quorum.models.contract import ToolCall
from quorum.projects.checkouts import Checkouts
from quorum.sandbox import Command, Sandbox
from quorum.store import files
from quorum.text import digest
from quorum.tools import ToolContext, access
from quorum.tools.shell import working_folder

# With these, a repository can have a coding agent run programs or change its permissions.
_AGENT_SETTINGS = (
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".mcp.json",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
)


@dataclass(frozen=True)
class Workplace:
    """One task's folders, as they are at one moment."""

    sandbox: Sandbox
    context: ToolContext
    folder: Path
    is_checkout: bool

    @classmethod
    def of(cls, sandbox: Sandbox, checkouts: Checkouts, context: ToolContext) -> "Workplace":
        return cls(sandbox, context, *working_folder(checkouts, context))

    @property
    def seen_as(self) -> str:
        """The working folder's path for the coding agent."""
        return str(self.sandbox.inside(self.folder))

    @property
    def home(self) -> Path:
        return brain_folder(self.context.store, self.context.task) / "home"

    def footing(self) -> tuple[object, ...]:
        """What a running coding agent depends on. If this changes, it must be started again."""
        agent = self.context.agent
        settings = self.context.config.settings
        made_as = None  # a checkout can be made anew under the same path
        with suppress(OSError):
            made_as = self.folder.stat().st_ino
        permissions = agent.network, is_unrestricted(agent)
        return self.folder, made_as, self.home.is_dir(), agent.brain, settings.brain(agent.brain), permissions

    def command(self, program: Program) -> Command:
        """The sandbox for `program`. It shows what an agent's shell command sees, and the coding agent's home."""
        files.make_folder(self.home, 0o700)
        files.make_folder(self._instructions_folder)
        return Command(
            shlex.join(program.installed.words),
            self.folder,
            access.sandbox_folders(self.context.store.root, self.context.agent),
            self.context.agent.network,
            extra_mounts={"HOME": (self.home, True), "INSTRUCTIONS": (self._instructions_folder, False)},
            programs=program.installed.needs,
        )

    def launch(self, program: Program, gateway: Gateway | None, instructions: str) -> Launch:
        """The launch of `program`, with its whole environment. Nothing of Quorum's own environment is in it."""
        agent = self.context.agent
        mounted = self.sandbox.mounted(self.command(program))
        files.write(self._instructions_folder / "agent.md", instructions.encode())
        environment = self.sandbox.environment(mounted["HOME"])
        situation = Situation(
            gateway=gateway,
            instructions=instructions,
            instructions_file=f"{mounted['INSTRUCTIONS']}/agent.md",
            network=agent.network,
            search_path=environment["PATH"],
            unrestricted=is_unrestricted(agent) and not self.sandbox.missing,
        )
        launch = program.ready.launch(situation)
        if not self.sandbox.missing:
            environment["TMPDIR"] = "/tmp"
        environment |= {**launch.environment, **program.environment, **(gateway.environment() if gateway else {})}
        return replace(launch, environment=environment)

    def may_start(self, program: Program, approvals: Approvals) -> bool:
        """False until the operator allows a start with no sandbox. Raises `ToolError` if it must not start."""
        if not self.sandbox.missing:
            return True
        found = [name for name in _AGENT_SETTINGS if (self.folder / name).exists()]
        if found and not program.ready.ignores_repository_settings:
            raise ToolError(
                f"The checkout has {', '.join(found)}, which the brain {program.name} might run, and there is no "
                f"sandbox: {self.sandbox.missing}. Use a machine that has one, or the brain claude."
            )
        line = shlex.join(program.settings.words(program.name))
        if not self.sandbox.needs_approval(line):
            return True
        context = replace(self.context, key=digest(f"{self.context.task} {line}", 24))
        return approvals.approved(context, ToolCall("", "brain_without_sandbox", {"command": line}))

    @property
    def _instructions_folder(self) -> Path:
        return self.home.with_name("instructions")
