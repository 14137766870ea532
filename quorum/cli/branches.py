"""Commands for the branches that wait to be merged."""

import shlex

import click

from quorum.cli import names
from quorum.cli.terminal import details, json_option, listing, open_org, show
from quorum.json_types import Json
from quorum.text import one_line

OPEN_STATUSES = ("todo", "doing", "blocked")
_branch = click.argument("id", shell_complete=names.branches)


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def branches(context: click.Context, as_json: bool) -> None:
    """List, read and dismiss the branches that wait to be merged.

    You merge a branch yourself, with git or on your forge, and Quorum notices. With no command, this lists them.
    """
    if context.invoked_subcommand is None:
        context.invoke(list_branches, as_json=as_json)


@branches.command("list")
@json_option
def list_branches(as_json: bool) -> None:
    """List the waiting branches, oldest first."""
    columns = ["id", "project", "branch", "changes", "tests", "conflicts", "pull_request"]
    listing(open_org().branches.list(), as_json, columns, "No branch waits.")


@branches.command("show")
@_branch
@json_option
def show_branch(id: str, as_json: bool) -> None:
    """Show a waiting branch, its test result and its whole diff.

    ID is the branch's task, or its name.
    """

    def render(branch: Json) -> str:
        keys = ["id", "title", "agent", "project", "branch", "target", "commit", "tests", "pull_request"]
        moved = "Someone has pushed to it since that commit. The diff has their changes, which were not tested."
        conflict = "\n".join(conflict_lines(branch))
        return details(branch, keys, moved if branch["moved"] else "", conflict, branch["diffstat"], branch["diff"])

    show(open_org().branches.show(id), as_json, render)


def conflict_lines(branch: Json) -> list[str]:
    """Where a branch conflicts with its target, and the remedy if its task can be revised now."""
    if not branch["conflicts"]:
        return []
    paths = one_line(", ".join(branch["conflicts"]), 200)
    lines = [f"Conflicts with {branch['target'] or 'the base'}: {paths}"]
    if branch["task_status"] not in (None, *OPEN_STATUSES):
        command = f'quorum task revise {shlex.quote(branch["id"])} "Settle the conflicts."'
        lines.append(f"To have its agent mend that: `{command}`")
    return lines


@branches.command("dismiss")
@_branch
@click.argument("note", default="")
@json_option
def dismiss_branch(id: str, note: str, as_json: bool) -> None:
    """Stop waiting for a branch that you will not merge.

    The branch stays in the repository. Its agent remembers this, with NOTE as your reason.
    """
    show(open_org().branches.dismiss(id, note), as_json, _dismissed)


def _dismissed(branch: Json) -> str:
    if branch["ended"] == "merged":
        return f"{branch['branch']} has been merged, so it no longer waits."
    return f"Dismissed {branch['branch']}. It stays in the repository."


COMMANDS = [branches]
