"""Finding a source's files, and streaming their lines whatever their compression and encoding."""

import bz2
import glob
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from quorum.sources import json_array
from quorum.store.encoding import STRAY_BYTES, WESTERN, Encoding, detect

LONGEST_LINE = 65_536  # characters; the rest of a longer line is passed over
_SAMPLE = 32_768  # bytes at the start of a file, from which its encoding and layout are detected
_WORD_BYTES = bytes(range(0x30, 0x100))  # any of these may be part of a longer character
UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, json_array.DamagedArray)
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_UNSUPPORTED_FORMATS = (b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"LPKSHHRH")  # zip, zstd, systemd's journal


def find(root: Path, patterns: Iterable[str]) -> list[Path]:
    """The files that `patterns` match and their rotated copies, each listed once."""
    found: dict[str, Path] = {}
    workspace = Path(os.path.realpath(root / "workspace"))
    for pattern in map(os.path.expanduser, patterns):
        for named in _expand(root, pattern):
            for path in _with_rotated_copies(named):
                real = Path(os.path.realpath(path))
                # Agents write in the workspace, so a link there must not lead the reader out of it.
                leaves_workspace = path.is_relative_to(root / "workspace") and not real.is_relative_to(workspace)
                if real.is_file() and not leaves_workspace:
                    found.setdefault(str(real), path)
    return list(found.values())


def _expand(root: Path, pattern: str) -> list[Path]:
    """The paths that a glob matches. A pattern that names an existing path, or matches none, is taken literally."""
    literal = root / pattern
    if literal.exists():
        return [literal]
    matches = sorted(glob.glob(pattern, root_dir=root, recursive=True))
    return [root / match for match in matches] or [literal]


def _with_rotated_copies(path: Path) -> list[Path]:
    """The files in a folder, or a file and its rotated copies."""
    if path.is_dir():
        return sorted(child for child in path.iterdir() if not child.name.startswith("."))
    name, stem, suffix = map(re.escape, (path.name, path.stem, path.suffix))
    rotated = re.compile(
        rf"(?:{name}(?:[._-]\d[\d._T-]*)?|{stem}(?:\.\d+|[._-]\d{{4}}[\d._T-]+){suffix})(?:\.gz|\.bz2|\.xz)?"
    )
    siblings = path.parent.iterdir() if path.parent.is_dir() else ()
    return sorted(sibling for sibling in siblings if rotated.fullmatch(sibling.name))


def lines(path: Path, encoding: str = "") -> Iterator[str]:
    """The lines of a log file. May raise one of `UNREADABLE`, even after yielding some lines."""
    with path.open("rb") as raw:
        start = raw.peek(8)
        if start.startswith(_UNSUPPORTED_FORMATS):
            raise OSError("it is not text, nor packed with gzip, bzip2 or xz")
        decompress = next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)
        stream = decompress(raw) if decompress else raw
        sample = _sample(stream)
        found = Encoding(encoding) if encoding else _encoding_of(sample)
        is_array = json_array.opens(sample.decode(found.codec, "ignore"))
        errors = "surrogateescape" if found.other_lines and not is_array else STRAY_BYTES
        with io.TextIOWrapper(stream, found.codec, errors) as text:
            for line in json_array.lines(text) if is_array else _bounded_lines(text):
                if errors != STRAY_BYTES:
                    line = found.read_line(line.encode(found.codec, errors))
                yield line[:LONGEST_LINE].rstrip().lstrip("\0\ufeff")


def _bounded_lines(text: IO[str]) -> Iterator[str]:
    while line := text.readline(LONGEST_LINE):
        rest = line
        while len(rest) == LONGEST_LINE and rest[-1] != "\n":
            rest = text.readline(LONGEST_LINE)
            line = line.lstrip("\0") or rest  # truncating a log in place leaves a run of NULs
        yield line


def _sample(stream: IO[bytes]) -> bytes:
    try:
        sample = stream.read(_SAMPLE)
    except UNREADABLE:
        sample = b""  # `lines` meets the same error again, after the lines that can be read
    stream.seek(0)
    return sample


def _encoding_of(sample: bytes) -> Encoding:
    found = detect(sample.rstrip(_WORD_BYTES) if len(sample) == _SAMPLE else sample)
    # Several programs may write to one log, so a stray Western byte does not decide for the whole file.
    return Encoding() if (found.other_lines or found.codec) in WESTERN else found
