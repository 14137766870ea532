"""Reading skills. Published ones bend the format, so only a missing description or broken YAML skips one."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from quorum.errors import DamagedFile
from quorum.store import encoding, files, frontmatter
from quorum.store.parsing import key_form, parse_yaml
from quorum.text import tokens

LARGEST = files.MB
MOST_FILES = 2000
LONGEST_DESCRIPTION = 1024
ADVISED_TOKENS = 5000
NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_CLUTTER = {".git", "node_modules", "__pycache__", ".venv", ".DS_Store"}
_ENTRY = re.compile(r"(?m)^([\w-]+) *:[ \xa0]+(?![|>])(\S.*(?:\n[ \t]+\S.*)*)")


@dataclass(frozen=True)
class Skill:
    """A skill's folder, with the description and body of its SKILL.md and any warnings about its format."""

    folder: Path
    description: str
    body: str
    warnings: tuple[str, ...] = ()
    ignored: frozenset[str] = frozenset()  # files in the folder that are no part of the skill

    @property
    def name(self) -> str:
        """The folder's name and not the front matter's, since agent.yaml and the access rule go by the folder."""
        return self.folder.name

    def files(self) -> list[str]:
        return [name for name in contents(self.folder) if name not in self.ignored]

    def version(self) -> str:
        """A digest of every file, so that an event says exactly what was used."""
        hasher = hashlib.sha256()
        for name in self.files():
            try:
                with open(self.folder / name, "rb") as file:
                    hasher.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
            except OSError as error:
                raise DamagedFile(self.folder / name, f"it cannot be read: {error.strerror}.") from None
        return hasher.hexdigest()[:12]


def contents(folder: Path) -> list[str]:
    """A skill's plain files. Links are left out: they could lead anywhere."""
    names: list[str] = []
    for parent, folders, leaves in os.walk(folder):
        folders[:] = sorted(set(folders) - _CLUTTER)
        paths = (Path(parent, leaf) for leaf in sorted(set(leaves) - _CLUTTER))
        names += [path.relative_to(folder).as_posix() for path in paths if path.is_file() and not path.is_symlink()]
        if len(names) > MOST_FILES:
            raise DamagedFile(folder, f"a skill may have {MOST_FILES:,} files, and this has more.")
    return names


def main_file(folder: Path) -> Path | None:
    return next((Path(entry.path) for entry in files.entries(folder) if entry.name.lower() == "skill.md"), None)


def load(path: Path) -> Skill:
    text = encoding.decode(files.read(path, LARGEST) or b"", path)
    frontmatter.refuse_conflicts(text, path)
    if not (found := frontmatter.span(text, path)):
        raise DamagedFile(path, "it has no front matter. Begin it with ---, `name:`, `description:` and ---.", 1)
    head_start, head_end, body_start = found
    head = text[head_start:head_end]
    body = text[body_start:].strip()
    warnings = []
    try:
        data = parse_yaml(head, path, 2).data
    except DamagedFile:
        data = parse_yaml(_ENTRY.sub(partial(_quote_if_invalid, path), head), path, 2).data
        warnings.append("its front matter is not valid YAML without quotes")
    fields = {key_form(key): value for key, value in data.items()}
    description = fields.get("description")
    if not isinstance(description, str) or not description.strip():
        raise DamagedFile(path, "it has no description. Add one that says what it does and when to use it.", 1)
    warnings += _format_warnings(path.parent.name, fields, description, body)
    return Skill(path.parent, " ".join(description.split()), body, tuple(warnings))


def _format_warnings(folder: str, fields: dict[str, Any], description: str, body: str) -> Iterator[str]:
    if fields.get("name") != folder:
        yield f"its name should be that of its folder, {folder}"
    if len(folder) > 64 or not NAME.fullmatch(folder):
        yield "its name should be up to 64 lower-case letters, digits and hyphens"
    if len(description) > LONGEST_DESCRIPTION:
        yield f"its description is over {LONGEST_DESCRIPTION:,} characters"
    if tokens(body) > ADVISED_TOKENS:
        yield f"its body is over the advised {ADVISED_TOKENS:,} tokens"
    if "allowed_tools" in fields:
        yield "allowed-tools grants nothing here; only agent.yaml does"


def _quote_if_invalid(path: Path, entry: re.Match[str]) -> str:
    """An entry that is not YAML by itself, such as `argument-hint: [a] [b]`, is taken as text."""
    try:
        parse_yaml(entry[0], path, 2)
    except DamagedFile:
        return f"{entry[1]}: {frontmatter.dump(' '.join(entry[2].split()))}"
    return entry[0]
