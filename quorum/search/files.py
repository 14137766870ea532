"""Which files are in a collection, and how to tell that one has changed."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from quorum.search.entries import Collection

LARGEST = 50 * 1024 * 1024


def place(root: Path, collection: Collection) -> str:
    """The collection's path relative to the root, so that an org can be moved with its cache."""
    path = Path(os.path.abspath(collection.path))
    return os.path.relpath(path, root if path.is_relative_to(root) else root.resolve())


def listing(root: Path, collection: Collection) -> dict[str, os.stat_result]:
    """The collection's files by their path from the root."""
    where = place(root, collection)
    try:
        status = os.lstat(collection.path)
    except OSError:
        return {}
    inside_root = not where.startswith("../")
    if inside_root and any((root / above).is_symlink() for above in Path(where).parents[:-1]):
        return {}
    prefix = "" if where == "." else f"{where}/"
    found = _walk(str(collection.path), prefix, collection) if stat.S_ISDIR(status.st_mode) else [(where, status)]
    return {path: each for path, each in found if stat.S_ISREG(each.st_mode) and each.st_size <= LARGEST}


def _walk(folder: str, prefix: str, collection: Collection) -> Iterator[tuple[str, os.stat_result]]:
    folders = [(folder, prefix)]
    while folders:
        folder, prefix = folders.pop()
        for child in _children(folder):
            with suppress(OSError):  # the entry was removed after the folder was listed
                if child.is_dir(follow_symlinks=False):
                    if collection.recursive:
                        folders.append((child.path, f"{prefix}{child.name}/"))
                elif child.name.lower().endswith(collection.suffixes):
                    yield prefix + child.name, child.stat(follow_symlinks=False)


def _children(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as children:
            return [child for child in children if not child.name.startswith(".")]
    except OSError:
        return []


def stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def is_settled(status: os.stat_result) -> bool:
    """Whether the file system's clock has ticked since the file last changed, so another change would alter `stamp`."""
    tick = 0.1 if status.st_ctime_ns % 10**9 else 3.0
    return abs(time.time() - status.st_ctime) > tick


def fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
