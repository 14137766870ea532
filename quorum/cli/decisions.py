"""`quorum decide`."""

from typing import Any

import click

from quorum.cli import names
from quorum.cli.terminal import given, json_option, open_org, show, tell
from quorum.text import one_line


@click.command()
@click.argument("text")
@click.option(
    "--replaces", metavar="ID", shell_complete=names.decisions, help="The decision or meeting that this overrules."
)
@json_option
def decide(text: str, replaces: str | None, as_json: bool) -> None:
    """Record your decision for the whole org.

    TEXT, which may be - for standard input, is kept verbatim and given to tasks, plans, meetings and chats.
    """
    decision = open_org().decide(given(text), replaces=replaces)
    show(decision, as_json, _recorded)
    tell_of_goals(decision["goals"])
    if decision["similar"]:
        tell("These decisions still hold, and may be on the same subject:")
        for other in decision["similar"]:
            subject = other["topic"] and f" (on: {one_line(other['topic'], 80)})"
            tell(f"  {other['id']}: {one_line(other['decision'], 120)}{subject}")
        tell("To replace one, give the same command again with --replaces ID.")


def tell_of_goals(goals: list[dict[str, Any]]) -> None:
    """Say what becomes of each goal that was planned on an overruled decision."""
    for goal in goals:
        id = goal["id"]
        if goal["status"] in ("done", "failed", "cancelled"):
            remedy = f"To bring its work into line: quorum goal amend {id} TEXT"
            tell(f"Goal {id} is {goal['status']}, and was not reopened. {remedy}")
        else:
            tell(f"The lead will plan goal {id} for the new decision.")


def _recorded(decision: dict[str, Any]) -> str:
    replaced = f" It replaces {decision['replaces']}." if decision["replaces"] else ""
    return f"Recorded {decision['id']}.{replaced}"


COMMANDS = [decide]
