"""Caches the id of each file in the latest commit, so that unchanged files are not read again."""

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
    """The blob of each file in the branch's latest commit (its tip), and which files on disk are known to match.

    Only strings and numbers are kept: an old org has tens of thousands of files, and objects are slow to make.
    """

    def __init__(self, repository: Repository, cache: Path) -> None:
        self._repository = repository
        self._cache = cache
        self.tip = ""
        self._blobs: dict[str, str] = {}  # each file's "sha size"
        self._matched: dict[str, int] = {}  # a hash of each file's signature when it equalled its blob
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
        """Follow the branch to `tip`. True if an earlier process finished its work and saved the cache at `tip`."""
        if not self._blobs and tip:
            self._restore()
            if self.tip == tip:
                return True
        before = self._blobs
        self.tip = ""
        tree = self._repository.tree(tip) if tip else {}
        self._blobs = {name: _row(blob) for name, blob in tree.items()}
        self._matched = {
            name: signature_hash
            for name, signature_hash in self._matched.items()
            if before.get(name) == self._blobs.get(name)
        }
        self.tip = tip
        self._unsaved = True
        return False

    def agrees(self, name: str, signature: files.Signature | None) -> bool:
        return signature is not None and self._matched.get(name) == hash(signature)

    def confirm(self, name: str, signature: files.Signature | None) -> None:
        """Note that the file matches its blob. `signature` must have been taken before the file was read."""
        if signature and name in self._blobs:
            self._matched[name] = hash(signature)
            self._unsaved = True

    def advance(self, tip: str, contents: Contents) -> None:
        self.tip = tip
        self._unsaved = True
        for name, data in contents.items():
            self._matched.pop(name, None)
            if data is None:
                self._blobs.pop(name, None)
            else:
                self._blobs[name] = _row(Blob.of(data))

    def save(self) -> None:
        if self._unsaved and self.tip and len(self) > WORTH_SAVING:
            body = json.dumps([self.tip, self._blobs, self._matched]).encode()
            with suppress(QuorumError):
                files.write(self._cache, b"%08x%s" % (zlib.crc32(body), body))
        self._unsaved = False

    def _restore(self) -> None:
        with suppress(QuorumError):
            data = files.read(self._cache) or b""
            checksum = data[:8]
            body = data[8:]
            if body and checksum == b"%08x" % zlib.crc32(body):
                self.tip, self._blobs, self._matched = json.loads(body)


def _row(blob: Blob) -> str:
    return f"{blob.sha} {blob.size}"
