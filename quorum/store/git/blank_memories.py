"""Giving a new agent its memory file. If a task's commit made the file, a revert of that commit would conflict."""

import re
from collections.abc import Iterable
from pathlib import Path

from quorum.store import files
from quorum.store.git.commits import Contents, Tree
from quorum.store.git.org_facts import OrgFacts
from quorum.store.locks import Lock

_DEFINITION = re.compile(r"agents/([a-z][\w-]*)/agent\.ya?ml")


def write(root: Path, store_lock: Lock, facts: OrgFacts, new_files: Iterable[str], tree: Tree) -> Contents:
    """Write a blank memory for each agent that is defined in one of `new_files` and has none. Returns them."""
    written: Contents = {}
    for definition in filter(None, map(_DEFINITION.fullmatch, new_files)):
        name = f"agents/{definition[1]}/MEMORY.md"
        path = root / name
        with store_lock:
            has_one = tree.has(name) or any(entry.name.lower() == "memory.md" for entry in files.entries(path.parent))
            blank = None if has_one or not (root / definition[0]).exists() else facts.blank_memory(definition[1])
            if blank and files.write(path, blank, only_if=lambda present: not present.exists()):
                written[name] = blank
    return written
