"""A repository's notes for contributors. They are read from git's objects, so no link can lead to another file."""

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from quorum.projects.mirror import git
from quorum.text import clip, tidy

_NOTES = (
    "agents.md",
    "claude.md",
    "gemini.md",
    ".github/copilot-instructions.md",
    ".cursorrules",
    *(
        f"{folder}contributing{ending}"
        for folder in ("", ".github/", "docs/")
        for ending in (".md", ".rst", ".txt", "")
    ),
)
_ENTRY = re.compile(r"(100644|100755|120000) blob (\w+)\t([^\0]*)\0")
_LINK = "120000"
MOST_NOTES = 4


@dataclass(frozen=True)
class ContributorNote:
    """One file of a repository that tells contributors how to work on it."""

    path: str
    text: str


async def contributor_notes(repository: Path, commit: str, room: int) -> list[ContributorNote]:
    """The notes at `commit`, in at most `room` tokens together. Files with the same content count once."""
    entries = await _entries(repository, commit, ".", ".github/", "docs/")
    by_name = {path.lower(): (mode, blob, path) for mode, blob, path in entries}
    paths: dict[str, str] = {}  # by blob
    for mode, blob, path in (by_name[name] for name in _NOTES if name in by_name):
        content = await _linked_file(repository, commit, path, blob) if mode == _LINK else blob
        if content and len(paths) < MOST_NOTES:
            paths.setdefault(content, path)
    notes = []
    for blob, path in paths.items():
        text = tidy(await git(repository, "cat-file", "blob", blob))
        notes.append(ContributorNote(path, clip(text, room // len(paths), f"\n[…the rest is in {path}]")))
    return [note for note in notes if note.text.strip()]


async def _linked_file(repository: Path, commit: str, path: str, blob: str) -> str:
    """The blob of the plain file in the same commit that a link names. Empty if it names anything else."""
    written = await git(repository, "cat-file", "blob", blob)
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
    if target.startswith(("/", "..")) or not target.isprintable() or len(target) > 1000:
        return ""
    entries = await _entries(repository, commit, target)
    return next((found for mode, found, name in entries if name == target and mode != _LINK), "")


async def _entries(repository: Path, commit: str, *paths: str) -> list[tuple[str, str, str]]:
    """The mode, blob and path of each file at `paths`, or directly in those that end with a slash."""
    listed = await git(repository, "ls-tree", "-z", commit, "--", *paths, GIT_LITERAL_PATHSPECS="1")
    return _ENTRY.findall(listed)
