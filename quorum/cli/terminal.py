"""What every command shares: opening the org, and printing text so that it stays text."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from quorum.text import one_line, printable

if TYPE_CHECKING:
    from quorum.org import Org

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
limit_option = click.option(
    "--limit", type=click.IntRange(1, 1000), default=10, show_default=True, metavar="N", help="The most results."
)
DOLLARS = click.FloatRange(min=0, max=1e9)


def chosen_folder() -> Path | None:
    folder: Path | None = click.get_current_context().find_root().params.get("folder")
    return folder


def open_org(*, needs_settings: bool = True) -> "Org":
    """The org, closed again when the command ends."""
    from quorum.org import Org

    root = chosen_folder() or Org.find()
    return click.get_current_context().with_resource(Org.open(root) if needs_settings else Org(root))


def say(text: str = "") -> None:
    """A result, on stdout."""
    click.echo(printable(text))


def tell(text: str) -> None:
    """Progress or advice, on stderr."""
    click.echo(printable(text), err=True)


def show(value: Any, as_json: bool, render: Callable[[Any], str]) -> None:
    if as_json:
        click.echo(json.dumps(value, indent=2, default=str))
    elif text := render(value):
        say(text)


def listing(rows: Sequence[Mapping[str, Any]], as_json: bool, columns: Sequence[str], empty: str) -> None:
    if not rows and not as_json:
        tell(empty)
    show(rows, as_json, lambda rows: table(columns, ([row.get(name) for name in columns] for row in rows)))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [[one_line(plain(value), 240) for value in row] for row in rows]
    if not cells:
        return ""
    used = [n for n in range(len(headings)) if any(row[n] for row in cells)]
    lines = [[heading.upper().replace("_", " ") for heading in headings], *cells]
    widths = {n: max(len(line[n]) for line in lines) for n in used}
    return "\n".join("  ".join(line[n].ljust(widths[n]) for n in used).rstrip() for line in lines)


def details(record: Mapping[str, Any], names: Sequence[str], *bodies: str) -> str:
    """`name: value` lines for what is set, then longer texts."""
    lines = (f"{name.replace('_', ' ')}: {text}" for name in names if (text := one_line(plain(record.get(name)), 600)))
    return "\n\n".join(filter(None, ["\n".join(lines), *bodies]))


def plain(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {text}" for key, item in value.items() if (text := plain(item)))
    if isinstance(value, list | tuple):
        return ", ".join(map(plain, value))
    return "" if value is None or value is False else "yes" if value is True else str(value)


def given(text: str) -> str:
    """The argument, or standard input if it is `-`."""
    return read_input("-") if text == "-" else text


def read_input(name: str, limit: int = 20 * 1024 * 1024) -> str:
    """The text of a file, or of standard input for `-`, in whatever encoding it was saved."""
    from quorum.errors import DamagedFile
    from quorum.store import encoding, files

    label = "standard input" if name == "-" else name
    try:
        # Opened plainly, so that a pipe such as <(git diff) works.
        with click.open_file(name, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise DamagedFile(label, f"it cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise DamagedFile(label, f"it is over the limit of {files.size(limit)}.")
    return encoding.decode(data, label)


def interactive() -> bool:
    return sys.stdin.isatty()
