"""Writes docs/commands.md from the commands' own help. Run it with `make docs`."""

import inspect
from collections.abc import Iterator
from pathlib import Path

import click

from quorum.cli import quorum

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"


def contexts(command: click.Command = quorum, parent: click.Context | None = None) -> Iterator[click.Context]:
    """Yield a click context for each command, with a group before its members."""
    context = click.Context(command, parent, info_name=command.name)
    yield context
    for _, member in sorted(getattr(command, "commands", {}).items()):
        yield from contexts(member, context)


def options(command: click.Command) -> list[click.Option]:
    return [option for option in command.params if isinstance(option, click.Option) and not option.hidden]


def page() -> str:
    root, *commands = contexts()
    index = [
        f"| [{context.info_name}](#quorum-{context.info_name}) | {context.command.get_short_help_str(200)} |"
        for context in commands
        if context.parent is root
    ]
    parts = [
        "# Commands",
        "<!-- Made by `make docs` from the help texts in quorum/cli/. Edit those. -->",
        *_description(root),
        "Every command takes `-h` or `--help`.",
        "\n".join(["| Command | Does |", "|---|---|", *index]),
    ]
    for context in commands:
        level = "##" if context.parent is root else "###"
        parts.append(f"{level} {_path(context)}")
        parts.extend(_description(context))
    return "\n\n".join(parts) + "\n"


def _path(context: click.Context) -> str:
    return f"{_path(context.parent)} {context.info_name}" if context.parent else "quorum"


def _description(context: click.Context) -> Iterator[str]:
    command = context.command
    arguments = [_argument(argument) for argument in command.params if isinstance(argument, click.Argument)]
    rows = [f"| `{_spelling(option)}` | {_meaning(option)} |" for option in options(command)]
    if not isinstance(command, click.Group):
        usage = [_path(context), *arguments]
        if rows:
            usage.append("[OPTIONS]")
        yield f"`{' '.join(usage)}`"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        yield f"```sh{paragraph[1:]}\n```" if paragraph.startswith("\b") else paragraph
    if rows:
        yield "\n".join(["| Option | Meaning |", "|---|---|", *rows])


def _argument(argument: click.Argument) -> str:
    """An argument as a usage line shows it. Click's own usage line differs between its versions."""
    if argument.metavar:
        return argument.metavar
    name = (argument.name or "").upper()
    if not argument.required:
        name = f"[{name}]"
    if argument.nargs == -1:
        name += "..."
    return name


def _spelling(option: click.Option) -> str:
    spelling = " / ".join(option.opts + option.secondary_opts)
    if not option.is_flag:
        choices = "|".join(getattr(option.type, "choices", ()))
        value = option.metavar or choices or option.type.name.upper()
        spelling += f" {value}"
    return spelling.replace("|", r"\|")


def _meaning(option: click.Option) -> str:
    meaning = str(option.help)
    if option.required:
        meaning += " Required."
    if option.show_default:
        meaning += f" Default: `{option.default}`."
    return meaning


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
