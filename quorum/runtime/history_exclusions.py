"""What stays out of git history: personas' documents, and knowledge that is not approved."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from quorum.errors import DamagedFile
from quorum.knowledge import concepts
from quorum.settings import Config
from quorum.settings.agent import definition_file, documents_folder
from quorum.store import encoding, files

_DOCUMENTS_KEY = re.compile(r"(?mi)^documents *: *[\"']?([^\"'#\n]+)")


class HistoryExclusions:
    """The org's `Exclusions`. `config` is a function, because history must work while quorum.toml is damaged."""

    def __init__(self, root: Path, config: Callable[[], Config]) -> None:
        self._root = root
        self._config = config
        self._named: dict[str, tuple[files.Signature | None, str]] = {}  # by agent: its file's version, and the key

    def folders(self) -> Iterator[Path]:
        """Personas' documents: as the roster has them, and as any agent.yaml now says, valid or not."""
        with suppress(DamagedFile):
            yield from filter(None, [agent.documents_folder for agent in self._config().agents.values()])
        for entry in files.entries(self._root / "agents"):
            if named := self._documents_key(Path(entry.path)):
                yield documents_folder(Path(entry.path), named)

    def excludes(self, name: str, content: bytes) -> bool:
        return concepts.unapproved(name, content)

    def _documents_key(self, agent_folder: Path) -> str:
        version = files.signature(f"{agent_folder}/agent.yaml")
        known_version, named = self._named.get(agent_folder.name, (None, ""))
        if version is None or version != known_version:
            named = _read_documents_key(agent_folder)
            self._named[agent_folder.name] = version, named
        return named


def _read_documents_key(agent_folder: Path) -> str:
    with suppress(DamagedFile):
        path = definition_file(agent_folder)
        if line := _DOCUMENTS_KEY.search(encoding.decode(files.read(path) or b"", path)):
            return line[1].strip()
    return ""
