"""The shell, for agents that have been granted it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from quorum.errors import ToolError
from quorum.projects.checkouts import Checkouts
from quorum.sandbox import Command, Sandbox
from quorum.tools import access
from quorum.tools.context import ToolContext
from quorum.tools.grants import Grants
from quorum.tools.tool import Tool

_RESERVED_PREFIXES = ("LD_", "DYLD_", "BASH_")
_RESERVED_NAMES = ("PATH", "HOME", "ENV", "IFS")


def working_folder(checkouts: Checkouts, context: ToolContext) -> tuple[Path, bool]:
    """The task's checkout, or else a folder of the agent's own; and whether it is a checkout."""
    if checkout := checkouts.usable(context.task, context.agent):
        return checkouts.folder(checkout), True
    return context.store.root / access.PROJECTS / context.agent.id, False


@dataclass
class Shell:
    """The `shell` tool."""

    sandbox: Sandbox
    grants: Grants
    checkouts: Checkouts

    def tools(self) -> list[Tool]:
        def risky(arguments: dict[str, object]) -> bool:
            return self.sandbox.needs_approval(str(arguments["command"]))

        # The sandbox enforces the timeout, so that output printed before it is not lost.
        return [Tool(self.shell, default="deny", timeout=None, risky=risky, outside_text=True)]

    async def shell(
        self,
        context: ToolContext,
        command: Annotated[str, Field(min_length=1, max_length=30_000)],
        secrets: list[str] = [],  # noqa: B006
    ) -> str:
        """Run a shell command in your working folder under workspace/projects/, the one place it can write.
        The folders you may read, such as $ORG/workspace/docs and $ORG/skills, are there read-only. Nothing
        outlives the command. `secrets` names those granted to you that it needs, as environment variables."""
        folder, _ = working_folder(self.checkouts, context)
        shared = access.sandbox_folders(context.store.root, context.agent)
        environment = self._secret_values(context, secrets)
        finished = await self.sandbox.run(Command(command, folder, shared, context.agent.network, environment))
        report = f"In {context.store.relative(folder)}. {finished.report()}"
        if not finished.ok:
            raise ToolError(report)
        return report

    def _secret_values(self, context: ToolContext, names: list[str]) -> dict[str, str]:
        values = {}
        for given in names:
            name = given.removeprefix("secret:")
            if name not in self.grants.of(context.agent.id).secrets:
                raise ToolError(f"You have not been granted secret:{name}. Ask with `request`, of kind credential.")
            if name.startswith(_RESERVED_PREFIXES) or name in _RESERVED_NAMES:
                raise ToolError(f"A secret called {name} would change how the shell starts. It needs another name.")
            if (value := context.store.secrets.get(name)) is None:
                raise ToolError(f"secret:{name} is no longer stored. Ask with `request`, of kind credential.")
            values[name] = value
        return values
