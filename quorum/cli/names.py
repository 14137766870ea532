"""The names that a shell can complete. They come from listing folders, because opening the org is too slow for Tab."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from quorum.errors import QuorumError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _org_root(context: click.Context) -> Path:
    # The shell has not expanded the line yet.
    typed = context.find_root().params.get("folder") or ""
    chosen = os.path.expanduser(os.path.expandvars(typed))
    here = Path(os.path.abspath(chosen))
    candidates = [here] if chosen else [here, *here.parents]
    for folder in candidates:
        if (folder / "quorum.toml").exists():
            return folder
    raise FileNotFoundError(here / "quorum.toml")


def _matching(names: Iterable[str], typed: str) -> list[str]:
    """Hidden files, names that would read as an option, and names that could steer a terminal are left out."""
    return sorted({name for name in names if name.startswith(typed) and name.isprintable() and name[:1] not in ".-"})


def _from_org(read: Callable[[Path], Iterable[str]]) -> Completer:
    def complete(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
        try:
            return _matching(read(_org_root(context)), typed)
        except (OSError, ValueError, RecursionError, QuorumError):
            return []

    return complete


def _record_ids(folder: str) -> Completer:
    def read(root: Path) -> list[str]:
        return [name[:-3] for name in os.listdir(root / folder) if name.lower().endswith(".md")]

    return _from_org(read)


def _table_names(kind: str) -> Completer:
    def read(root: Path) -> list[str]:
        import tomllib

        from quorum.store import encoding, files

        path = root / "quorum.toml"
        data = files.read(path, files.MB) or b""
        settings = tomllib.loads(encoding.decode(data, path))
        names: list[str] = []
        for key, table in settings.items():
            if key.lower() == kind and type(table) is dict:
                names.extend(table)
        return names

    return _from_org(read)


def _agent_ids(root: Path) -> set[str]:
    found = (root / "agents").glob("*/*.[yY]*")
    return {path.parent.name for path in found if path.name.lower() in ("agent.yaml", "agent.yml")}


agents = _from_org(_agent_ids)
secrets = _from_org(lambda root: os.listdir(root / ".quorum" / "secrets"))
branches = _from_org(lambda root: [path.stem for path in (root / ".quorum" / "branches").glob("*.json")])
goals = _record_ids("workspace/goals")
tasks = _record_ids("workspace/tasks")
requests = _record_ids("workspace/requests")
meetings = _record_ids("workspace/meetings")
decisions = _record_ids("workspace/docs/decisions")
concepts = _record_ids("workspace/knowledge")
panels = _table_names("panels")
triggers = _table_names("triggers")
models = _table_names("models")


def several_agents(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Complete the last agent id in a list such as `ceo,cto`."""
    before, comma, last = typed.rpartition(",")
    return [before + comma + id for id in agents(context, parameter, last) if id not in before.split(",")]


def files(context: click.Context, parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    return click.Path().shell_complete(context, parameter, typed)


def folders(context: click.Context, parameter: click.Parameter, typed: str) -> list["CompletionItem"]:
    return click.Path(file_okay=False).shell_complete(context, parameter, typed)


def templates(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    settings_files = Path(__file__).parents[1].glob("templates/*/quorum.toml")
    return _matching((path.parent.name for path in settings_files), typed)
