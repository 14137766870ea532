"""The only functions that write the org's files. Each is durable when it returns."""

import errno
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from quorum.errors import CannotWrite, DamagedFile

MB = 1024 * 1024
TEMPORARY = ".quorum-tmp-"
Signature = tuple[int, int, int]
_BAD_PATH = {errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.ELOOP, errno.EILSEQ}


class Obstructed(CannotWrite):
    """The path itself cannot be a file. Unlike a full disk, waiting will not mend it."""


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise (Obstructed if error.errno in _BAD_PATH else CannotWrite)(
            f"Cannot write {path}: {error.strerror}. No file was cut short; mend the cause and start again."
        ) from error


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path, mode: int = 0o777) -> None:
    if not os.path.isdir(folder):
        make_folder(folder.parent)
        with _writing(folder):
            folder.mkdir(mode, exist_ok=True)
            sync_folder(folder.parent)


def check_place(path: Path) -> None:
    """Refuse a path at which no file can be made."""
    if any(len(os.fsencode(part)) > 255 for part in path.parts):
        raise DamagedFile(path, "a name in this path is over 255 bytes. Shorten it.")
    nearest = next(parent for parent in path.parents if os.path.lexists(parent))
    if not os.path.isdir(nearest):
        raise DamagedFile(nearest, f"this is not a folder, so it cannot hold {path.name}. Move it away.")


def write(path: Path, data: bytes, mode: int | None = None, only_if: Callable[[], bool] = lambda: True) -> bool:
    """Replace `path` all at once, keeping its permissions. A symbolic link stays a link.

    `only_if` is asked after the slow part, at the last instant. Returns whether the file was replaced.
    """
    path = Path(os.path.realpath(path)) if os.path.islink(path) else path
    make_folder(path.parent)
    if mode is None:
        with suppress(OSError):
            mode = stat.S_IMODE(path.stat().st_mode)
    temporary = path.with_name(TEMPORARY + os.urandom(6).hex())
    with _writing(path):
        try:
            with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode or 0o666), "wb") as file:
                if mode is not None:
                    os.fchmod(file.fileno(), mode)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if not only_if():
                return False
            os.replace(temporary, path)
        finally:
            temporary.unlink(missing_ok=True)
        sync_folder(path.parent)
    return True


def clear_leftovers(folder: Path, older_than: float = 0) -> None:
    """Remove the temporary files of writers that were killed."""
    with suppress(OSError):
        for path in folder.glob(TEMPORARY + "*"):
            if not older_than or age(path) > older_than:
                path.unlink(missing_ok=True)


def write_at(path: Path, offset: int, data: bytes) -> None:
    """Make `data` the end of a log, from `offset` on. Repeating it after a crash changes nothing."""
    if offset == 0:
        make_folder(path.parent)
    with _writing(path):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            if os.fstat(descriptor).st_size > offset:
                os.ftruncate(descriptor, offset)
            done = 0
            while done < len(data):
                done += os.pwrite(descriptor, data[done:], offset + done)
            os.fsync(descriptor)
        except OSError:
            os.ftruncate(descriptor, offset)
            raise
        finally:
            os.close(descriptor)
        if offset == 0:
            sync_folder(path.parent)


def move(source: Path, target: Path) -> None:
    make_folder(target.parent)
    with _writing(target):
        os.replace(source, target)
        sync_folder(source.parent)


def remove(path: Path) -> None:
    with _writing(path), suppress(FileNotFoundError):
        path.unlink()
        sync_folder(path.parent)


def read(path: Path, limit: int = 64 * MB) -> bytes | None:
    """The file's bytes, or None if there is no such file. Any other trouble is an error."""
    try:
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            info = os.fstat(descriptor)
            if not stat.S_ISREG(info.st_mode):
                raise DamagedFile(path, "this is not a regular file. Move it away.")
            if info.st_size > limit:
                raise DamagedFile(path, f"it is {size(info.st_size)}; the limit is {size(limit)}. Shorten it.")
            with open(descriptor, "rb", closefd=False) as file:
                return file.read()
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise DamagedFile(path, f"it cannot be read: {error.strerror}.") from error


def size(count: int) -> str:
    return f"{round(count / MB, 1):g} MB" if count >= MB else f"{count // 1024} KB"


def signature(path: Path | os.DirEntry[str]) -> Signature | None:
    """Changes whenever the content does. None for a file that is not there."""
    try:
        info = path.stat()
    except OSError:
        return None
    # File times move in ticks, so a file written just now may change again without showing it.
    fresh = 0 <= time.time_ns() - info.st_ctime_ns < 20_000_000
    return info.st_size, info.st_ino, -time.monotonic_ns() if fresh else info.st_ctime_ns


def modified(path: Path) -> float | None:
    try:
        return path.stat().st_mtime
    except OSError:
        return None


def age(path: Path) -> float:
    """Seconds since a file was written; 0 if it is not there."""
    return 0 if (at := modified(path)) is None else time.time() - at


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, by name, without hidden files. Empty if there is no such folder."""
    try:
        with os.scandir(folder) as found:
            return sorted((e for e in found if not e.name.startswith(".")), key=lambda e: e.name)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise DamagedFile(folder, f"it cannot be read: {error.strerror}.") from error
