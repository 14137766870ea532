"""Commands that act on history: `quorum undo` and `quorum fork`."""

import shlex
from pathlib import Path
from typing import Any

import click

from quorum.cli import names
from quorum.cli.terminal import json_option, open_org, say, show, tell
from quorum.text import one_line

_ACTIONS = {"delete": "Delete", "restore": "Restore", "partly": "Partly restore", "keep": "Keep", "gone": "Skip"}


@click.command()
@click.argument("task", shell_complete=names.tasks)
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
@click.option("--dry-run", is_flag=True, help="Show what would be done, and change nothing.")
@json_option
def undo(task: str, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Take back a task's documents and notes, as a new commit.

    It first shows what it will do, and what cannot be taken back. Later edits by others stay. The task does not run
    again.
    """
    org = open_org()
    plan = org.undo(task, dry_run=True)
    if dry_run or plan["already_undone"]:
        show(plan, as_json, _plan_text)
        return
    write = tell if as_json else say
    write(_plan_text(plan))
    if not yes:
        click.confirm("Undo it? Git history will still hold what is taken back", abort=True, err=True)
    done = org.undo(task)
    if _plan_text(done) != _plan_text(plan):
        write(f"The org changed meanwhile, so this was done instead.\n{_plan_text(done)}")
    show(done, as_json, lambda done: f"{done['id']} is undone.")


def _plan_text(plan: dict[str, Any]) -> str:
    if plan["already_undone"]:
        return f"{plan['id']} is already undone. Nothing was changed."
    lines = [f"Undo {plan['id']}: {plan['title']}"]
    for document in plan["documents"]:
        why = f" ({document['why']})" if document["why"] else ""
        lines.append(f"  {_ACTIONS[document['action']]} {one_line(document['path'], 300)}{why}")
    lines += [f"  Remove {note['agent']}'s note: {one_line(note['text'], 200)}" for note in plan["notes"]]
    lines.append("  Mark the task as undone, and withdraw its result")
    if plan["stays"]:
        lines.append("Not taken back:")
        lines += [f"  {one_line(effect['text'], 800)}" for effect in plan["stays"]]
    return "\n".join(lines)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path), shell_complete=names.folders)
@click.option("--at", metavar="DATE|COMMIT", help="As the org then was. A day means its end. By default, now.")
@json_option
def fork(folder: Path, at: str | None, as_json: bool) -> None:
    """Make a separate org in DIR, as this one is or once was.

    The fork has its own history, log and spend, and starts paused. It has no secrets or tokens. Its triggers, channels,
    projects, MCP servers, log sources and grants are commented out.
    """
    show(open_org().fork(folder, at=at), as_json, _fork_text)


def _fork_text(fork: dict[str, Any]) -> str:
    when = fork["at"][:16].replace("T", " ")
    lines = [f"Forked into {fork['path']}, as of {when} UTC (commit {fork['commit'][:7]})."]
    if fork["switched_off"]:
        lines.append(f"Commented out, until you turn them on: {', '.join(fork['switched_off'])}.")
    if fork["secrets"]:
        lines.append(f"Secrets that were not copied: {', '.join(fork['secrets'])}.")
    lines += [f"The {held['kind']} {held['id']} is blocked. {held['reason']}" for held in fork["held"]]
    lines.append(f"The fork is paused. Go on with `quorum -C {shlex.quote(fork['path'])} resume`.")
    return "\n".join(lines)


COMMANDS = [undo, fork]
