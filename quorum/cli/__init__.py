"""The command line: parse, call `Org`, print. Heavy imports wait until a command needs them."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from quorum.cli import agents, audit, knowledge, meetings, memory, org, requests, serving, triggers, work
from quorum.errors import QuorumError
from quorum.text import printable


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except QuorumError as error:
            raise click.ClickException(printable(str(error))) from None
        except BrokenPipeError:  # as in `quorum audit | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            context.exit(0)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option("-C", "folder", type=click.Path(path_type=Path), metavar="DIR", help="The org's folder.")
@click.version_option(package_name="quorum-org")
def quorum(folder: Path | None) -> None:
    """Run a long-lived organisation of LLM agents that lives in a folder."""


for _module in (org, work, agents, memory, meetings, requests, triggers, knowledge, serving, audit):
    for _command in _module.COMMANDS:
        quorum.add_command(_command)


def main() -> None:
    quorum(prog_name="quorum")
