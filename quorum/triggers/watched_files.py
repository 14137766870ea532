"""The files in a watched folder: which are there, which have stopped growing, and how an agent reads one."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path

from quorum.errors import DamagedFile, QuorumError
from quorum.settings import Agent
from quorum.store import files
from quorum.text import digest, tidy
from quorum.tools import access
from quorum.tools.files import LARGEST_READ

COPIES = f"{access.PROJECTS}/incoming"  # agents may read here, and it stays out of history
MOST_FILES = 10_000
KEEP_COPIES = timedelta(days=30)
SETTLE = timedelta(seconds=0.7)
SETTLE_EMPTY = timedelta(seconds=10)  # `slow-command > file` makes the file long before it fills it
_UNFINISHED = re.compile(r"(?is)~\$.*|.*(~|\.(part|partial|crdownload|download|tmp|swp))|thumbs\.db|desktop\.ini")
_OWN = (".quorum", "agents", COPIES, *(f"workspace/{name}" for name in ("audit", "goals", "tasks", "requests")))


@dataclass(frozen=True)
class ReceivedFile:
    """The watched file or webhook body that a trigger's run is started for."""

    name: str
    path: str  # where an agent reads it, relative to the org
    content: bytes


class WatchedFolder:
    """Lists the files that match a trigger's `watch` pattern, and tells when each has stopped growing.

    It polls the folders' modification times, which also works on a network drive and before the folder exists.
    """

    def __init__(self, root: Path, watch: str) -> None:
        self.folder, pattern = _folder_and_pattern(root / os.path.expanduser(watch))
        self._pattern = [_any_case(part) for part in pattern]
        if not pattern or pattern[-1] == "**":
            self._pattern.append("*")
        self._own = tuple(os.path.join(root, name, "") for name in _OWN)
        self._folders = [self.folder]
        self._names: set[str] = set()
        self._listed_version: object = None
        self._last_seen: dict[str, tuple[tuple[int, int], datetime]] = {}

    def version(self) -> object:
        """A value that changes when a file comes or goes."""
        return [files.signature(folder) for folder in self._folders]

    def names(self) -> set[str]:
        """The matching files, relative to `folder`."""
        if os.path.join(self.folder, "").startswith(self._own):
            raise QuorumError(f"Quorum keeps its own files in {self.folder}. Watch another folder.")
        if os.path.isfile(self.folder):
            raise QuorumError(f"{self.folder} is a file. Watch a folder, or a pattern such as 'inbox/*.csv'.")
        if self.version() != self._listed_version:
            self._folders = [self.folder, *self._subfolders()]
            version = self.version()
            files.entries(self.folder)  # a folder that cannot be read is an error, not an empty one
            found = (path for path in self._glob("/".join(self._pattern)) if self._wanted(path))
            self._names = {path.relative_to(self.folder).as_posix() for path in found}
            self._listed_version = version
        return self._names

    def arrived(self, name: str) -> float:
        """When a file arrived in the folder. Its mtime would not do: a move or a download keeps the old one."""
        try:
            return (self.folder / name).stat().st_ctime
        except OSError:
            return 0

    def ready_at(self, names: Iterable[str], now: datetime) -> dict[str, datetime]:
        """When each file will count as complete, if it does not change again."""
        earlier = self._last_seen
        self._last_seen = {}
        for name in names:
            try:
                info = (self.folder / name).stat()
            except OSError:
                continue
            size_and_mtime = (info.st_size, info.st_mtime_ns)
            if name in earlier and earlier[name][0] == size_and_mtime:
                self._last_seen[name] = earlier[name]
            else:
                wait = SETTLE if info.st_size else SETTLE_EMPTY
                self._last_seen[name] = (size_and_mtime, now + wait)
        return {name: ready for name, (_, ready) in self._last_seen.items()}

    def _subfolders(self) -> list[Path]:
        """The folders that match a leading part of the pattern, where a matching file may appear."""
        folders: list[Path] = []
        for depth in range(1, len(self._pattern)):
            matches = self._glob("/".join(self._pattern[:depth]))
            folders += filter(os.path.isdir, matches)
        return folders

    def _glob(self, pattern: str) -> list[Path]:
        try:
            found = list(islice(self.folder.glob(pattern), MOST_FILES + 1))
        except OSError as error:
            raise DamagedFile(self.folder, f"it cannot be read: {error.strerror}.") from None
        if len(found) > MOST_FILES:
            raise QuorumError(f"{self.folder} has over {MOST_FILES:,} entries. Move old ones, or narrow the pattern.")
        return found

    def _wanted(self, path: Path) -> bool:
        hidden = any(part.startswith(".") for part in path.relative_to(self.folder).parts)
        if hidden or _UNFINISHED.fullmatch(path.name) or str(path).startswith(self._own):
            return False
        return os.path.isfile(path) and os.path.realpath(path) == str(path)  # a link could lead anywhere


def _folder_and_pattern(path: Path) -> tuple[Path, tuple[str, ...]]:
    """Split a path before its first wildcard, into the real folder and the parts of the pattern."""
    parts = path.parts
    cut = len(parts)
    for index, part in enumerate(parts):
        # Brackets in the name of a folder that exists are not a pattern.
        if re.search(r"[*?\[]", part) and not os.path.isdir(Path(*parts[: index + 1])):
            cut = index
            break
    folder = Path(os.path.realpath(Path(*parts[:cut])))
    return folder, parts[cut:]


def _any_case(part: str) -> str:
    """Make the letters in a glob pattern match in either case, so that `*.pdf` finds SCAN.PDF."""

    def both_cases(match: re.Match[str]) -> str:
        letter = match[1]  # None for a [set], which stays as it is
        return f"[{letter.lower()}{letter.upper()}]" if letter else match[0]

    return re.sub(r"\[[^\]]*\]|([a-zA-Z])", both_cases, part)


def _safe_name(name: str) -> str:
    """A name for a file's copy: plain characters only, not hidden, and at most its last 150 bytes."""
    plain = re.sub(r"[^\w.-]+", "_", tidy(name)).lstrip(".")
    return plain.encode()[-150:].decode(errors="ignore") or "file"


def receive(root: Path, reader: Agent, trigger: str, file: Path) -> ReceivedFile:
    """Read a file, and copy it to where agents may read, unless it is there already."""
    content = files.read(file, LARGEST_READ)
    if content is None:
        raise DamagedFile(file, "there is no such file.")
    path = os.path.relpath(file, root)
    if not (access.may_read(root, reader, path) and re.fullmatch(r"[\w./ -]{1,200}", path)):
        path = f"{COPIES}/{trigger}/{digest(content, 8)}/{_safe_name(file.name)}"
        files.write(root / path, content)  # named by its content, so doing it again after a crash is harmless
    return ReceivedFile(file.name, path, content)


def old_copies(root: Path) -> Iterator[Path]:
    """The copies older than `KEEP_COPIES`. Agents can write there too, so only a file that is unchanged counts."""
    for path in (root / COPIES).glob("*/*/*"):
        if files.age(path) > KEEP_COPIES.total_seconds() and os.path.realpath(path) == str(path):
            with suppress(DamagedFile):
                content_digest = digest(files.read(path, LARGEST_READ) or b"")
                if path.parent.name in (content_digest, content_digest[:8]):  # a webhook's body, or a watched file
                    yield path
