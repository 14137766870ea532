"""Copying skills into the org, from a folder or a git repository. Nothing in them is run."""

import dataclasses
import os
import re
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from quorum.errors import NotFound, QuorumError
from quorum.skills import packs
from quorum.skills.packs import Skill
from quorum.store import OPERATOR, Store, files
from quorum.store.git.checkout_files import files_of_checkout, files_of_folder
from quorum.text import slug

LARGEST = 20 * files.MB
CLONE_SECONDS = 300
DEEPEST = 4
_URL = re.compile(r"(?:https?|ssh|git|file)://\S+|[\w.-]+@[\w.-]+:\S+")


def install(store: Store, source: str, only: Sequence[str] = (), replace: bool = False) -> list[str]:
    """Add every skill found in `source`, or `only` some. If one cannot be added, none is."""
    with _fetched(source) as top:
        found = {slug(path.parent.name, 64) or "skill": path for path in _find(top, DEEPEST)}
        if not found:
            raise QuorumError(f"There is no SKILL.md in {_without_credentials(source)}.")
        for name in only:
            if name not in found:
                raise NotFound.among("skill there", name, found)
        skills = {name: _without_ignored(path) for name, path in found.items() if not only or name in only}
        with store.change(OPERATOR):
            for name, skill in skills.items():
                _copy(store, skill, store.root / "skills" / name, replace)
                store.event(
                    "skill.added",
                    OPERATOR,
                    f"Added skill {name}",
                    skill=name,
                    source=_without_credentials(source),
                    version=skill.version(),
                )
        for name, skill in skills.items():
            for file in skill.files():
                if (skill.folder / file).stat().st_mode & stat.S_IXUSR:
                    (store.root / "skills" / name / file).chmod(0o755)
    return list(skills)


def _without_ignored(main_file: Path) -> Skill:
    """The skill without what git ignores in its folder. In the org, no rule might keep such a file out of history."""
    skill = packs.load(main_file)
    kept = files_of_checkout(skill.folder)
    if main_file.name not in kept:  # the whole skill is ignored, which says nothing about any one file
        kept = files_of_folder(skill.folder)
    ignored = set(skill.files()) - {*kept, main_file.name}
    return dataclasses.replace(skill, ignored=frozenset(ignored))


def _copy(store: Store, skill: Skill, target: Path, replace: bool) -> None:
    names = skill.files()
    if sum((skill.folder / name).stat().st_size for name in names) > LARGEST:
        raise QuorumError(f"Skill {target.name} is over the limit of {files.format_size(LARGEST)}. Nothing was added.")
    if target.is_symlink() or (files.entries(target) and not replace):
        raise QuorumError(f"There is already a skill called {target.name}. Use --replace. Nothing was added.")
    for name in set(packs.contents(target)) - set(names):
        store.remove(target / name)
    for name in names:
        store.write_bytes(target / name, files.read(skill.folder / name))


def _find(folder: Path, depth: int) -> Iterator[Path]:
    main_file = packs.main_file(folder)
    if main_file and not main_file.is_symlink():
        yield main_file
    elif depth:
        # Hidden folders count: skills are often kept in .agents/skills/.
        for path in sorted(folder.iterdir()):
            if path.name not in (".git", "node_modules") and path.is_dir() and not path.is_symlink():
                yield from _find(path, depth - 1)


@contextmanager
def _fetched(source: str) -> Iterator[Path]:
    if not _URL.fullmatch(source):
        path = Path(os.path.expanduser(source)).resolve()
        if not source or not (path.is_dir() or (path.is_file() and path.name.lower() == "skill.md")):
            raise QuorumError(f"{source} is neither a folder nor a git URL.")
        yield path if path.is_dir() else path.parent
        return
    repository = re.split("[/:]", source.rstrip("/").removesuffix(".git"))[-1]
    name = slug(repository, 64) or "skill"
    environment = {key: value for key, value in os.environ.items() if not re.match("GIT_(DIR|WORK|INDEX|COMMON)", key)}
    with tempfile.TemporaryDirectory() as scratch:
        clone = ["git", "-c", "core.hooksPath=/dev/null", "clone", "--quiet", "--depth=1", "--", source, name]
        try:
            done = subprocess.run(
                clone, cwd=scratch, env=environment, capture_output=True, text=True, timeout=CLONE_SECONDS, check=False
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise QuorumError(_without_credentials(f"Cannot clone {source}: {error}")) from None
        if done.returncode:
            raise QuorumError(_without_credentials(f"Cannot clone {source}: {done.stderr.strip()}"))
        yield Path(scratch, name)


def _without_credentials(text: str) -> str:
    """`text` without any password or token that a URL in it holds."""
    return re.sub(r"(?<=://)[^/@\s]+@", "", text)
