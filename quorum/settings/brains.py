"""The schema of [brains.NAME]: a coding agent that does agents' tasks."""

import re
from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from quorum.settings.outside_tools import Line, check_quotation_marks, command_line
from quorum.store.parsing import BadKey
from quorum.store.schema import Schema

# The brains that need no table, each with its command line.
READY_COMMANDS = {"claude": "claude-agent-acp", "codex": "codex-acp", "opencode": "opencode acp"}

Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Seconds = Annotated[float, Field(gt=0, le=7 * 86_400)]


class BrainSettings(Schema):
    """[brains.NAME] in quorum.toml. In `env`, secret:NAME stands for a stored secret."""

    command: Line = ""  # a brain with ready settings may leave it out
    args: tuple[Text, ...] = ()
    env: dict[str, Text] = {}
    metered: bool = True  # whether its model calls pass through the gate
    model: str = ""  # an alias from [models]; by default the agent's model
    max_turns: PositiveInt = 200  # steps in one attempt at a task
    timeout: Seconds = 3600  # for one attempt
    silence: Seconds = 900  # with no sign of life, before it counts as hung
    memory_mb: PositiveInt = 4096  # for the brain and all that it starts

    @model_validator(mode="after")
    def _can_be_started(self) -> Self:
        for name in self.env:
            if not re.fullmatch(r"[^=\x00\s]+", name):
                raise BadKey("env", f"{name[:60]!r} is not the name of an environment variable.")
        check_quotation_marks(self.command, self.args)
        return self

    def words(self, name: str) -> list[str]:
        """The command line of the brain called `name`."""
        if not self.command:
            return [*READY_COMMANDS[name].split(), *self.args]
        return command_line(self.command, self.args)
