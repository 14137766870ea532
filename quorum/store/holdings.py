"""What history's tip holds, and which files are known to agree with it, so that a sweep need not read them."""

import json
from contextlib import suppress
from pathlib import Path

from quorum.errors import QuorumError
from quorum.store import files
from quorum.store.commits import Contents
from quorum.store.repository import Blob, Repository

WORTH_SAVING = 200  # files


class Holdings:
    def __init__(self, repository: Repository, cache: Path) -> None:
        self._repository, self._cache = repository, cache
        self.tip, self.tree = "", dict[str, Blob]()
        self._agreed: dict[str, files.Signature] = {}  # how each file looked when it equalled its blob
        self._unsaved = False

    def load(self, tip: str) -> bool:
        """Follow the branch to `tip`. True if an earlier process left it there, with its work complete."""
        if not self.tree and tip:
            self._restore()
            if self.tip == tip:
                return True
        before, self.tip = self.tree, ""
        self.tree = self._repository.tree(tip) if tip else {}
        self._agreed = {name: look for name, look in self._agreed.items() if before[name] == self.tree.get(name)}
        self.tip, self._unsaved = tip, True
        return False

    def agrees(self, name: str, signature: files.Signature | None) -> bool:
        return signature is not None and self._agreed.get(name) == signature

    def confirm(self, name: str, signature: files.Signature | None) -> None:
        """Note that the file, as it looked before it was read, is what the tip holds."""
        if signature and name in self.tree:
            self._agreed[name], self._unsaved = signature, True

    def advance(self, tip: str, contents: Contents) -> None:
        self.tip, self._unsaved = tip, True
        for name, data in contents.items():
            self._agreed.pop(name, None)
            if data is None:
                self.tree.pop(name, None)
            else:
                self.tree[name] = Blob.of(data)

    def save(self) -> None:
        if self._unsaved and self.tip and len(self.tree) > WORTH_SAVING:
            rows = [(name, blob.sha, blob.size, self._agreed.get(name)) for name, blob in self.tree.items()]
            with suppress(QuorumError):
                files.write(self._cache, json.dumps([self.tip, rows]).encode())
        self._unsaved = False

    def _restore(self) -> None:
        with suppress(ValueError, TypeError, QuorumError):
            tip, rows = json.loads(files.read(self._cache) or b"")
            tree = {name: Blob(sha, size) for name, sha, size, _ in rows}
            self._agreed, self.tip, self.tree = {row[0]: tuple(row[3]) for row in rows if row[3]}, tip, tree
