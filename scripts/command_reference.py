"""Writes docs/commands.md from the commands' own help. Run it with `make docs`."""

import inspect
from collections.abc import Iterator
from pathlib import Path

import click

from quorum.cli import quorum

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"


def contexts(command: click.Command = quorum, parent: click.Context | None = None) -> Iterator[click.Context]:
    """One for each command, with a group before its members."""
    yield (context := click.Context(command, parent, info_name=command.name))
    for _, member in sorted(getattr(command, "commands", {}).items()):
        yield from contexts(member, context)


def options(command: click.Command) -> list[click.Option]:
    return [option for option in command.params if isinstance(option, click.Option) and not option.hidden]


def page() -> str:
    root, *commands = contexts()
    index = [
        f"| [{c.info_name}](#quorum-{c.info_name}) | {c.command.get_short_help_str(200)} |"
        for c in commands
        if c.parent is root
    ]
    parts = [
        "# Commands",
        "<!-- Made by `make docs` from the help texts in quorum/cli/. Edit those. -->",
        *_description(root),
        "Every command takes `-h` or `--help`.",
        "\n".join(["| Command | Does |", "|---|---|", *index]),
    ]
    for context in commands:
        parts += [f"{'##' if context.parent is root else '###'} {_path(context)}", *_description(context)]
    return "\n\n".join(parts) + "\n"


def _path(context: click.Context) -> str:
    return f"{_path(context.parent)} {context.info_name}" if context.parent else "quorum"


def _description(context: click.Context) -> Iterator[str]:
    command = context.command
    arguments = [_argument(argument) for argument in command.params if isinstance(argument, click.Argument)]
    rows = [f"| `{_spelling(option)}` | {_meaning(option)} |" for option in options(command)]
    if not isinstance(command, click.Group):
        yield f"`{' '.join([_path(context), *arguments, *['[OPTIONS]'] * bool(rows)])}`"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        yield f"```sh{paragraph[1:]}\n```" if paragraph.startswith("\b") else paragraph
    if rows:
        yield "\n".join(["| Option | Meaning |", "|---|---|", *rows])


def _argument(argument: click.Argument) -> str:
    """Click's own usage line differs between its versions."""
    name = (argument.name or "").upper()
    return argument.metavar or (name if argument.required else f"[{name}]") + "..." * (argument.nargs == -1)


def _spelling(option: click.Option) -> str:
    value = option.metavar or "|".join(getattr(option.type, "choices", ())) or option.type.name.upper()
    return (" / ".join(option.opts + option.secondary_opts) + f" {value}" * (not option.is_flag)).replace("|", r"\|")


def _meaning(option: click.Option) -> str:
    return (
        f"{option.help}{' Required.' * option.required}{f' Default: `{option.default}`.' * bool(option.show_default)}"
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
