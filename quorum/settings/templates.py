"""The orgs that `quorum init` can start from."""

from pathlib import Path

from quorum.errors import NotFound, QuorumError
from quorum.store import files

DEFAULT = "starter"
_FOLDER = Path(__file__).parents[1] / "templates"


def names() -> list[str]:
    return [entry.name for entry in files.entries(_FOLDER) if entry.is_dir()]


def check(template: str, root: Path) -> None:
    """Raise if an org cannot be made from this template in this folder."""
    if template not in names():
        raise NotFound.among("template", template, names())
    if root.is_file():
        raise QuorumError(f"{root} is a file. Name a folder.")
    if (root / "quorum.toml").exists():
        raise QuorumError(f"{root.absolute()} is already an org. Nothing was changed.")


def copy(template: str, root: Path) -> None:
    check(template, root)
    files.ORG_FOLDERS.discard(root.resolve())
    source = _FOLDER / template
    found = (path for path in source.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    # quorum.toml goes last, so that an interrupted `init` can simply be run again.
    for path in sorted(found, key=lambda path: path.name == "quorum.toml"):
        target = root / path.relative_to(source)
        if not target.exists():
            files.write(target, path.read_bytes())
