"""Commands for skills."""

import click

from quorum.cli import names
from quorum.cli.terminal import json_option, listing, open_org, say, show, tell


@click.group()
def skill() -> None:
    """List, add and check skill packs."""


@skill.command("list")
@json_option
def list_skills(as_json: bool) -> None:
    """List skills, with their versions and descriptions."""
    empty = "No skills. Add one with `quorum skill add FOLDER`."
    listing(open_org().skills.list(), as_json, ["id", "version", "description", "problem"], empty)


@skill.command()
@click.argument("source", shell_complete=names.folders)
@click.option(
    "--only", multiple=True, metavar="NAME", help="Take only this skill, where SOURCE has several. May be repeated."
)
@click.option("--replace", is_flag=True, help="Replace a skill of the same name.")
def add(source: str, only: tuple[str, ...], replace: bool) -> None:
    """Copy skills into the org.

    SOURCE is a folder or a git URL that holds one or more SKILL.md files.
    """
    for row in open_org().skills.add(source, only=only, replace=replace):
        say(f"Added {row['id']}.")
        for warning in row["warnings"]:
            tell(f"Skill {row['id']}: {warning}.")


@skill.command()
@json_option
def check(as_json: bool) -> None:
    """Check skills against the Agent Skills format. Exits 1 if one cannot be loaded."""
    findings = open_org().skills.check()
    lines = [f"{row['level']:<8}{row['text']}" for row in findings]
    show(findings, as_json, lambda _: "\n".join(lines) or "Nothing is amiss.")
    click.get_current_context().exit(any(row["level"] == "problem" for row in findings))


COMMANDS = [skill]
