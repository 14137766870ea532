"""The change that is being applied. It is written over in place, which costs the disk one sync and no metadata."""

import re
import zlib
from pathlib import Path

from quorum.store import files

_HEADER = re.compile(rb"([0-9a-f]{8}) ([0-9]{12})\n")
_TORN_HEADER = re.compile(rb"[0-9a-f \n\0]*")
_HEADER_BYTES = 22
_KEPT_BYTES = files.MB  # after a larger change, the file gives its space back


class Journal:
    """Callers hold the store's lock."""

    def __init__(self, path: Path) -> None:
        self.path, self._was_blank = path, False

    def in_use(self) -> bool:
        """It is read whole until it is once found blank, since a power cut can leave the end of an old entry."""
        used = bool(files.read_at(self.path, 0, 1 if self._was_blank else -1).strip(b"\0"))
        self._was_blank |= not used
        return used

    def begin(self, data: bytes) -> None:
        """Once this returns, the change is sure to happen."""
        try:
            files.overwrite(self.path, b"%08x %012d\n%s" % (zlib.crc32(data), len(data), data))
        except Exception:
            self.clear()  # the caller is told that it failed, so it must not happen later
            raise

    def unfinished(self) -> bytes | None:
        """None if a crash tore the entry, which is before any of its change is applied or after all of it."""
        content = files.read(self.path, 1024 * files.MB) or b""
        if header := _HEADER.match(content):
            data = content[_HEADER_BYTES : _HEADER_BYTES + int(header[2])]
            return data if zlib.crc32(data) == int(header[1], 16) else None
        return None if _TORN_HEADER.fullmatch(content[:_HEADER_BYTES]) else content

    def end(self, data: bytes, *, sync: bool) -> None:
        """Blank the entry, which may quote private context. Without `sync`, a power cut can bring it back."""
        if len(data) > _KEPT_BYTES:
            self.clear()
        else:
            files.overwrite(self.path, bytes(_HEADER_BYTES + len(data)), sync=sync)

    def sync(self) -> None:
        if self.path.exists():
            files.overwrite(self.path, b"")

    def clear(self) -> None:
        files.remove(self.path)
