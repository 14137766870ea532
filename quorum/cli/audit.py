"""Commands for the audit log and git history."""

import json
import sys
from contextlib import suppress
from typing import Any

import click

from quorum.cli import names
from quorum.cli.terminal import json_option, open_org, say, show, tell
from quorum.text import one_line

RECENT = 50


def _format_event(event: dict[str, Any]) -> str:
    when = event["at"][:19].replace("T", " ")
    text = one_line(str(event["data"].get("text", "")), 400)
    return f"{when}  {one_line(event['type']):<20} {one_line(event['actor']):<10} {text}"


@click.group(invoke_without_command=True)
@click.option(
    "--type", default="", metavar="TYPE", help="Only this type, such as task.done; task matches all of that kind."
)
@click.option(
    "--actor",
    default="",
    metavar="ID",
    shell_complete=names.agents,
    help="Only what this agent did; or operator, or quorum.",
)
@click.option(
    "--limit", type=click.IntRange(min=0), metavar="N", help=f"Only the last N. On a terminal, {RECENT} by default."
)
@click.option("--follow", is_flag=True, help="Keep printing new events; with --json, one object a line.")
@json_option
@click.pass_context
def audit(context: click.Context, type: str, actor: str, limit: int | None, follow: bool, as_json: bool) -> None:
    """Show the log of everything that happened."""
    if context.invoked_subcommand:
        return
    log = open_org(needs_settings=False).audit
    if limit is None and (follow or (sys.stdout.isatty() and not as_json)):
        limit = RECENT
    if follow:
        with suppress(KeyboardInterrupt):
            for event in log.follow(type=type, actor=actor, limit=limit):
                say(json.dumps(event) if as_json else _format_event(event))
        return
    events = log.list(type=type, actor=actor, limit=limit)
    show(events, as_json, lambda events: "\n".join(map(_format_event, events)))
    if not events and not as_json:
        tell("No events match.")


@audit.command()
@json_option
def verify(as_json: bool) -> None:
    """Check that no event was edited, removed or reordered.

    It names the place of each problem, and exits 1 if there is one. A log that git took back, by a checkout, reset,
    revert or stash, is no problem: its events were kept, and it is listed as a rewind.
    """

    def render(verdict: dict[str, Any]) -> str:
        findings = verdict["problems"] or [f"The audit log is whole: {verdict['events']:,} events."]
        return "\n".join([*findings, *verdict.get("rewinds", ())])

    verdict = open_org(needs_settings=False).audit.verify()
    show(verdict, as_json, render)
    click.get_current_context().exit(0 if verdict["ok"] else 1)


class _PassThrough(click.Command):
    """A command whose arguments are not parsed as options, except for a lone `--help`."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        # Left to click, `--` and `--help` would never reach git.
        if arguments != ["--help"]:
            arguments = ["--", *arguments]
        return super().parse_args(context, arguments)


@click.command(cls=_PassThrough)
@click.argument("args", nargs=-1, type=click.UNPROCESSED, shell_complete=names.files)
def git(args: tuple[str, ...]) -> None:
    """Run git on the org's history.

    ARGS go to git as they are, as in `quorum git log --stat`. It finds the history also where that is kept apart,
    in .quorum/history.git.
    """
    status = open_org(needs_settings=False).audit.git(args)
    click.get_current_context().exit(status)


COMMANDS = [audit, git]
