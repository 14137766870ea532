"""What history's tip holds, and which files are known to agree with it, so that a sweep need not read them."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from quorum.errors import QuorumError
from quorum.store import files
from quorum.store.git.commits import Contents
from quorum.store.git.repository import Blob, Repository

WORTH_SAVING = 200  # files


class TipCache(Mapping[str, Blob]):
    """It keeps only strings and numbers: an old org has tens of thousands of files, and objects are slow to make."""

    def __init__(self, repository: Repository, cache: Path) -> None:
        self._repository, self._cache = repository, cache
        self.tip, self._blobs = "", dict[str, str]()
        self._agreed: dict[str, int] = {}  # a hash of each file's signature when it equalled its blob
        self._unsaved = False

    def __getitem__(self, name: str) -> Blob:
        sha, size = self._blobs[name].split()
        return Blob(sha, int(size))

    def __contains__(self, name: object) -> bool:
        return name in self._blobs

    def __iter__(self) -> Iterator[str]:
        return iter(self._blobs)

    def __len__(self) -> int:
        return len(self._blobs)

    def load(self, tip: str) -> bool:
        """Follow the branch to `tip`. True if an earlier process left it there, with its work complete."""
        if not self._blobs and tip:
            self._restore()
            if self.tip == tip:
                return True
        before, self.tip = self._blobs, ""
        self._blobs = {name: _row(blob) for name, blob in (self._repository.tree(tip) if tip else {}).items()}
        self._agreed = {name: look for name, look in self._agreed.items() if before.get(name) == self._blobs.get(name)}
        self.tip, self._unsaved = tip, True
        return False

    def agrees(self, name: str, signature: files.Signature | None) -> bool:
        return signature is not None and self._agreed.get(name) == hash(signature)

    def confirm(self, name: str, signature: files.Signature | None) -> None:
        """Note that the file, as it looked before it was read, is what the tip holds."""
        if signature and name in self._blobs:
            self._agreed[name], self._unsaved = hash(signature), True

    def advance(self, tip: str, contents: Contents) -> None:
        self.tip, self._unsaved = tip, True
        for name, data in contents.items():
            self._agreed.pop(name, None)
            if data is None:
                self._blobs.pop(name, None)
            else:
                self._blobs[name] = _row(Blob.of(data))

    def save(self) -> None:
        if self._unsaved and self.tip and len(self) > WORTH_SAVING:
            body = json.dumps([self.tip, self._blobs, self._agreed]).encode()
            with suppress(QuorumError):
                files.write(self._cache, b"%08x%s" % (zlib.crc32(body), body))
        self._unsaved = False

    def _restore(self) -> None:
        with suppress(QuorumError):
            data = files.read(self._cache) or b""
            if data[8:] and data[:8] == b"%08x" % zlib.crc32(data[8:]):
                self.tip, self._blobs, self._agreed = json.loads(data[8:])


def _row(blob: Blob) -> str:
    return f"{blob.sha} {blob.size}"
