"""Which files belong in the org's history, and who may be named as their author."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from quorum.store import files

OPERATOR, RUNTIME = "operator", "quorum"
ROOTS = ("quorum.toml", "agents", "skills", "workspace")
LARGEST = 50 * files.MB

# In an agent's folder only these are tracked, so a persona's documents are safe wherever they are put.
_AGENT_FOLDERS = {"archive", "inbox", "worklog", "panels"}
_CLUTTER = re.compile(
    rf"\.git|\.venv|node_modules|__pycache__|\.DS_Store|4913|\..*\.sw[a-p]|.*~|\.#.*|#.*#|{files.TEMPORARY}.*"
)


def tracked(name: str, folder: bool = False) -> bool:
    """Whether a path, relative to the org's root, is one that history and the watcher follow."""
    parts = name.split("/")
    if parts[0] not in ROOTS or parts[:2] == ["workspace", "projects"]:
        return False
    if parts[0] == "agents" and len(parts) + folder > 3 and parts[2] not in _AGENT_FOLDERS:
        return False
    return not any(_CLUTTER.fullmatch(part) for part in parts)


def walk(root: Path, name: str) -> Iterator[str]:
    """The tracked files at or under `name`. Links are not followed."""
    path = root / name
    if path.is_symlink():
        return
    if path.is_file() and tracked(name):
        yield name
    elif path.is_dir() and tracked(name, folder=True):
        try:
            with os.scandir(path) as found:
                children = [(f"{name}/{entry.name}", entry.is_file(follow_symlinks=False)) for entry in found]
        except OSError:
            return
        for child, is_file in children:
            if not is_file:
                yield from walk(root, child)
            elif tracked(child):
                yield child
