"""The folder in which a coding agent keeps its own session of one task."""

import os
import subprocess
from pathlib import Path

from quorum.store import Store, files


def brain_folder(store: Store, task: str) -> Path:
    return store.private / "brains" / task


def tasks_with_brain_folders(store: Store) -> list[str]:
    return [entry.name for entry in files.entries(store.private / "brains")]


def erase_brain_folder(store: Store, task: str) -> None:
    """This uses `rm`, because package caches leave read-only folders."""
    folder = brain_folder(store, task)
    if os.path.lexists(folder):
        script = 'rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }'
        subprocess.run(["sh", "-c", script, "sh", folder], env={"PATH": os.defpath}, capture_output=True, check=False)
