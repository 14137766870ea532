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
    name: str
    path: str  # where an agent reads it, relative to the org
    content: bytes


class WatchedFolder:
    """Polls the folders' own times, which also works on a network drive and before the folder exists."""

    def __init__(self, root: Path, watch: str) -> None:
        whole = root / os.path.expanduser(watch)
        wild = (n for n, part in enumerate(whole.parts) if re.search(r"[*?\[]", part))
        # Brackets in the name of a folder that exists are not a pattern.
        cut = next((n for n in wild if not os.path.isdir(Path(*whole.parts[: n + 1]))), len(whole.parts))
        self.folder, rest = Path(os.path.realpath(Path(*whole.parts[:cut]))), whole.parts[cut:]
        self._pattern = [*map(_any_case, rest), *(["*"] if rest[-1:] in ((), ("**",)) else [])]
        self._own = tuple(os.path.join(root, name, "") for name in _OWN)
        self._folders, self._names = [self.folder], set[str]()
        self._listed: object = None
        self._sightings: dict[str, tuple[tuple[int, int], datetime]] = {}

    def version(self) -> object:
        """Changes when a file comes or goes."""
        return [files.signature(folder) for folder in self._folders]

    def names(self) -> set[str]:
        """The matching files, relative to `folder`."""
        if os.path.join(self.folder, "").startswith(self._own):
            raise QuorumError(f"Quorum keeps its own files in {self.folder}. Watch another folder.")
        if os.path.isfile(self.folder):
            raise QuorumError(f"{self.folder} is a file. Watch a folder, or a pattern such as 'inbox/*.csv'.")
        if self.version() != self._listed:
            above = ("/".join(self._pattern[:n]) for n in range(1, len(self._pattern)))
            self._folders = [self.folder, *(path for part in above for path in self._glob(part) if os.path.isdir(path))]
            version = self.version()
            files.entries(self.folder)  # a folder that cannot be read is an error, not an empty one
            found = (path for path in self._glob("/".join(self._pattern)) if self._wanted(path))
            self._names, self._listed = {path.relative_to(self.folder).as_posix() for path in found}, version
        return self._names

    def arrived(self, name: str) -> float:
        """When a file came to be here. Its mtime would not do: a move or a download keeps the old one."""
        try:
            return (self.folder / name).stat().st_ctime
        except OSError:
            return 0

    def ready_at(self, names: Iterable[str], now: datetime) -> dict[str, datetime]:
        """When each file will count as complete, if it does not change again."""
        earlier, self._sightings = self._sightings, {}
        for name in names:
            try:
                info = (self.folder / name).stat()
            except OSError:
                continue
            look = info.st_size, info.st_mtime_ns
            unchanged = name in earlier and earlier[name][0] == look
            self._sightings[name] = earlier[name] if unchanged else (look, now + (SETTLE if look[0] else SETTLE_EMPTY))
        return {name: ready for name, (_, ready) in self._sightings.items()}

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


def _any_case(part: str) -> str:
    """`*.pdf` should find SCAN.PDF."""
    return re.sub(r"\[[^\]]*\]|([a-zA-Z])", lambda m: f"[{m[1].lower()}{m[1].upper()}]" if m[1] else m[0], part)


def receive(root: Path, reader: Agent, trigger: str, file: Path) -> ReceivedFile:
    """Read a file, and copy it to where agents may read, unless it is there already."""
    if (content := files.read(file, LARGEST_READ)) is None:
        raise DamagedFile(file, "there is no such file.")
    plain = re.sub(r"[^\w.-]+", "_", tidy(file.name)).lstrip(".").encode()[-150:].decode(errors="ignore") or "file"
    path = os.path.relpath(file, root)
    if not (access.may_read(root, reader, path) and re.fullmatch(r"[\w./ -]{1,200}", path)):
        path = f"{COPIES}/{trigger}/{digest(content, 8)}/{plain}"
        files.write(root / path, content)  # named by its content, so doing it again after a crash is harmless
    return ReceivedFile(file.name, path, content)


def old_copies(root: Path) -> Iterator[Path]:
    """Copies past their time. Agents can write here too, so only a file that is still as it arrived counts."""
    for path in (root / COPIES).glob("*/*/*"):
        if files.age(path) > KEEP_COPIES.total_seconds() and os.path.realpath(path) == str(path):
            with suppress(DamagedFile):
                mark = digest(files.read(path, LARGEST_READ) or b"")
                if path.parent.name in (mark, mark[:8]):  # a webhook's body, or a watched file
                    yield path
