"""The version of the org's files. What a newer Quorum wrote is not touched, not even to recover from a crash."""

import re
from contextlib import suppress
from pathlib import Path

from quorum.errors import CannotWrite, DamagedFile
from quorum.store import encoding, files

FORMAT = 1
_DECLARED = re.compile(r"""(?mi)^[ \t\xa0]*["']?format["']?[ \t\xa0]*=[ \t\xa0]*["']?(\d{1,9}(?:\.\d{1,9})?)""")


class NewerFormat(CannotWrite):
    """Like a full disk, it stops a running org, and fails no task."""


def refuse_newer(path: Path, text: str) -> None:
    """Nothing else in quorum.toml need be valid, since a newer one may hold anything."""
    from quorum.store import parsing  # slow to import, and shell completion loads this package

    try:
        declared = [str(value) for key, value in parsing.parse_toml(text, path).data.items() if key.lower() == "format"]
    except DamagedFile:
        declared = _DECLARED.findall(re.split(r"(?m)^[ \t]*\[", text)[0])
    for found in declared:
        if re.fullmatch(r"\d+(\.\d+)?", found) and float(found) > FORMAT:
            raise NewerFormat(
                f"{path}: this org is in format {found}, and this Quorum knows only format {FORMAT}. "
                "Upgrade Quorum; this version leaves the org as it is."
            )


class FormatCheck:
    """Cheap enough to ask before every change: the file is read again only when it has changed."""

    def __init__(self, root: Path) -> None:
        self._path = root / "quorum.toml"
        self._passed: files.Signature | None = None

    def __call__(self) -> None:
        if (signature := files.signature(self._path)) != self._passed:
            with suppress(DamagedFile):  # whoever needs the settings reports that
                refuse_newer(self._path, encoding.decode(files.read(self._path) or b"", self._path))
            self._passed = signature
