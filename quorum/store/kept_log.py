"""A second name for each segment of the audit log, in a folder that git's checkouts do not touch.

Git never writes a file in place: it removes the file and makes another. So whatever a checkout, reset, revert or stash
does to the log, the hard link here still has every event, and keeping it costs no write.
"""

import os
import shutil
from pathlib import Path

from quorum.store import files

DRIVER_FILE = "info/quorum-driver"  # in a repository that Quorum has committed to


class KeptLog:
    """The links, in the org's own .git once it has one, since `git clean` removes .quorum."""

    def __init__(self, log_folder: Path, private: Path) -> None:
        self._log_folder = log_folder
        self._in_private = private / "log"
        self._in_git = private.parent / ".git" / "quorum-log"
        self._sign_of_own_git = f"{private.parent}/.git/{DRIVER_FILE}"
        self._copies = False  # the drive has no hard links

    @property
    def folder(self) -> Path:
        return self._in_git if os.path.exists(self._sign_of_own_git) else self._in_private

    def names(self) -> set[str]:
        return {entry.name for entry in files.entries(self.folder)}

    def is_linked(self, segment: str) -> bool:
        try:
            return os.path.samefile(self._log_folder / segment, self.folder / segment)
        except OSError:
            return False

    def is_ahead(self, segment: str) -> bool:
        """Whether the log's file is gone, or is only the start of the kept one."""
        kept = self.folder / segment
        present = self._log_folder / segment
        if files.length(kept) <= files.length(present):
            return False
        return files.read_at(kept, 0).startswith(files.read_at(present, 0))

    def keep(self, segment: str) -> None:
        folder = self.folder
        source = self._log_folder / segment
        if not (self._copies and files.length(source) == files.length(folder / segment)):
            files.link(source, folder / segment)
            self._copies = not self.is_linked(segment)
        if folder != self._in_private:
            shutil.rmtree(self._in_private, ignore_errors=True)

    def appended(self, segment: str, offset: int, lines: bytes) -> None:
        if not offset:
            self.keep(segment)
        elif self._copies and files.length(self.folder / segment) == offset:
            files.write_at(self.folder / segment, offset, lines, synced=False)

    def put_back(self, segment: str) -> None:
        files.link(self.folder / segment, self._log_folder / segment)

    def drop(self, segment: str) -> None:
        files.remove(self.folder / segment)
