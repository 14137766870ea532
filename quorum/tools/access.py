"""The one rule for which paths an agent may read and write."""

import os
from collections.abc import Collection
from pathlib import Path

from quorum.errors import ToolError
from quorum.knowledge import concepts
from quorum.settings import Agent
from quorum.store import files
from quorum.text import tidy

DOCS = "workspace/docs"
PROJECTS = "workspace/projects"
DECISIONS = f"{DOCS}/decisions"
SHARED = (DOCS, PROJECTS, "workspace/meetings", "workspace/goals", "workspace/tasks")
LONGEST_PATH = 1000
DEEPEST_PATH = 30


def readable_folders(root: Path, agent: Agent) -> list[str]:
    skills = ["skills"]
    if agent.skills is not None:
        names = [entry.name for entry in files.entries(root / "skills")]
        skills = [f"skills/{name}" for name in names if name.lower() in agent.skills]  # grants ignore case
    return [*SHARED, *skills, agent.folder.relative_to(root).as_posix()]


def sandbox_folders(root: Path, agent: Agent) -> list[str]:
    """The readable folders that an agent's commands see. Its own folder is left out."""
    return [name for name in readable_folders(root, agent) if not name.startswith("agents/")]


def _under(name: str, *folders: str) -> bool:
    return any(name == folder or name.startswith(folder + "/") for folder in folders)


def may_read(root: Path, agent: Agent, name: str) -> bool:
    if _under(name, concepts.FOLDER):
        return concepts.readable(root, agent.id, name)
    return _under(name, *readable_folders(root, agent)) and ".git" not in name.casefold().split("/")


def may_write(name: str) -> bool:
    parts = name.casefold().split("/")  # folded, because macOS would open Decisions/ as decisions/
    if name.startswith(PROJECTS + "/"):
        return ".git" not in parts
    return name.startswith(DOCS + "/") and parts[2] != "decisions" and not any(p.startswith(".") for p in parts)


def locate(root: Path, agent: Agent, path: str, *, write: bool = False, busy: Collection[Path] = ()) -> Path:
    """The real file behind `path`. Both its spelling and where its links lead must be allowed."""
    parts = path.split("/")
    odd = tidy(path) != path or any(ord(character) < 32 for character in path)
    too_long = len(path) > LONGEST_PATH or len(parts) > DEEPEST_PATH
    if odd or too_long or any(len(part.encode()) > 200 for part in parts):
        raise ToolError("That is not a usable path: it is too long or deep, or has control characters.")
    real = Path(os.path.realpath(root / path))
    names = {os.path.normpath(path), os.path.relpath(real, root)}
    if write and not all(map(may_write, names)):
        raise ToolError(f"You may not write {path}. Write under {DOCS}/ (not decisions/) or {PROJECTS}/.")
    if not write and not all(may_read(root, agent, name) for name in names):
        folders = "/, ".join(readable_folders(root, agent))
        raise ToolError(f"You may not read {path}. You may read: {folders}/.")
    # A running command could swap a link in between this check and the file's use.
    as_spelt = Path(os.path.normpath(root / path))
    if any(real.is_relative_to(folder) or as_spelt.is_relative_to(folder) for folder in busy):
        raise ToolError(f"A command is running in the folder of {path}. Try again when it has ended.")
    return real
