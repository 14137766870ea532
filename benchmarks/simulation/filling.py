"""A disk that fills while the org runs."""

import errno
import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.simulation.calls import WRITES, Call, intercepted

_NEED_ROOM = (*WRITES, "mkdir", "open", "file", "posix_fallocate")


class Filling:
    """From a chosen write on, this process's writes fail with ENOSPC.

    SQLite and git do not write through Python, so the kernel's limit on file size is set to zero to fail them too.
    That needs no root, but applies to every file, so do not print to a file meanwhile.
    """

    def __init__(self, root: Path, at: int | None, briefly: bool = False) -> None:
        """`briefly` fails that one write alone, as when something else soon frees some room."""
        self._root = root
        self._at = at
        self._briefly = briefly
        self._limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        self.writes = 0
        self.full = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Count and fail writes inside the block. The disk has room again afterwards."""
        try:
            with intercepted(self._handle):
                yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, self._limits)

    def _handle(self, call: Call) -> Any:
        if call.name in _NEED_ROOM and self._takes_room(call):
            self.writes += 1
            if self.writes == self._at or (self.full and not self._briefly):
                self.full = True
                if not self._briefly:
                    resource.setrlimit(resource.RLIMIT_FSIZE, (0, self._limits[1]))
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return call.make()

    def _takes_room(self, call: Call) -> bool:
        target = call.targets[0]
        if isinstance(target, Path):
            return target.is_relative_to(self._root) and not target.exists()
        return os.fstat(target).st_dev == self._root.stat().st_dev
