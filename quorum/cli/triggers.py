"""Commands for triggers."""

from pathlib import Path
from typing import Any

import click

from quorum.cli import names
from quorum.cli.terminal import json_option, open_org, show, table, tell


@click.group()
def trigger() -> None:
    """See and fire the triggers in quorum.toml."""


@trigger.command("list")
@json_option
def list_triggers(as_json: bool) -> None:
    """List triggers, with their next and last runs."""

    def cells(row: dict[str, Any]) -> list[str]:
        last_run = ""
        if last := row["last"]:
            last_run = f"{minute(last['at'])} {last['id']} ({last['status']})"
        return [row["id"], row["when"], row["starts"], row["agent"] or row["panel"], minute(row["next"]), last_run]

    rows = open_org().triggers.list()
    if not rows and not as_json:
        tell("No triggers. Add one to quorum.toml, under [triggers.NAME].")
    show(rows, as_json, lambda rows: table(["id", "when", "starts", "who", "next", "last"], map(cells, rows)))


@trigger.command("run")
@click.argument("name", shell_complete=names.triggers)
@click.option(
    "--file", type=click.Path(dir_okay=False, path_type=Path), help="Give the run this file, as a watched folder would."
)
@click.option("--force", is_flag=True, help="Start it even if its last run is still under way.")
@json_option
def run_trigger(name: str, file: Path | None, force: bool, as_json: bool) -> None:
    """Fire a trigger now, and print the id of its work.

    `quorum run` does the work. The trigger's timetable does not move.
    """
    started = open_org().triggers.run(name, file=file, force=force)
    show(started, as_json, lambda work: work["id"])


def minute(moment: str | None) -> str:
    return (moment or "")[:16].replace("T", " ")


COMMANDS = [trigger]
