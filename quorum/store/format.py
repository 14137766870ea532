"""The version of the org's files. What a newer Quorum wrote is not touched, not even to recover from a crash."""

import re
from contextlib import suppress
from pathlib import Path

from quorum.errors import CannotWrite, DamagedFile
from quorum.store import encoding, files

FORMAT = 1
_DECLARED = re.compile(r"""(?mi)^[ \t\xa0]*["']?format["']?[ \t\xa0]*=[ \t\xa0]*["']?(\d{1,9}(?:\.\d{1,9})?)""")


class NewerFormat(CannotWrite):
    """The org's files are in a newer format. Like a full disk, this stops a running org and fails no task."""


def refuse_newer(path: Path, text: str) -> None:
    """Raise if quorum.toml declares a newer format. The rest need not be valid: a newer file may hold anything."""
    from quorum.store import parsing  # slow to import, and shell completion loads this package

    try:
        settings = parsing.parse_toml(text, path).data
        declared = [str(value) for key, value in settings.items() if key.lower() == "format"]
    except DamagedFile:
        before_first_table = re.split(r"(?m)^[ \t]*\[", text)[0]
        declared = _DECLARED.findall(before_first_table)
    for found in declared:
        if re.fullmatch(r"\d+(\.\d+)?", found) and float(found) > FORMAT:
            raise NewerFormat(
                f"{path}: this org is in format {found}, and this Quorum knows only format {FORMAT}. "
                "Upgrade Quorum; this version leaves the org as it is."
            )


class FormatCheck:
    """Refuses a newer format. Cheap enough to call before every change: quorum.toml is reread only if it changed."""

    def __init__(self, root: Path) -> None:
        self._path = root / "quorum.toml"
        self._passed: files.Signature | None = None

    def __call__(self) -> None:
        signature = files.signature(self._path)
        if signature != self._passed:
            with suppress(DamagedFile):  # the code that loads the settings reports the damage
                refuse_newer(self._path, encoding.decode(files.read(self._path) or b"", self._path))
            self._passed = signature
