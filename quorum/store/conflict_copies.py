"""The second version of a file that a sync tool leaves beside it, when two machines changed it at once."""

import re

_MARK = re.compile(
    r" ?\([^()]*(?:conflicted copy|case conflict|copie en conflit|copia en conflicto|konflikt stehende)[^()]*\)"
    r"| ?\((?:SFConflict |conflict[ _]on[ _]|conflict \d|conflicted(?: \d+)?(?=\)))[^()]*\)"  # Seafile, Unison, pCloud
    r"|\.sync-conflict-\d{8}-\d{6}(?:-\w+)?"  # Syncthing
    r"|_conflict-\d{8}-\d{6}"  # ownCloud
    r"|_[^_]+_[a-z]{3}-\d\d-\d{6}-\d{4}_\w*conflict"  # Synology Drive
    r"| ?\[conflict(?: \d+)?\]"  # Google Drive
    r"|\.conflict\d*(?=\.|$)",  # Resilio, rclone
    re.IGNORECASE,
)


def original_of(name: str) -> str | None:
    """The name of the file that `name` is a conflict copy of. None for any other name."""
    if "onfli" not in name.lower():
        return None
    return _MARK.sub("", name) if _MARK.search(name) else None


def copy_in(path: str) -> str:
    """The start of a path in the org, up to the file or folder that is a conflict copy. Empty if none is."""
    parts = path.split("/")
    return next(("/".join(parts[: n + 1]) for n, part in enumerate(parts) if original_of(part)), "")


def notice(path: str) -> str:
    """What to tell the operator about a conflict copy, given its path in the org."""
    parts = path.split("/")
    originals = [original_of(part) or part for part in parts]
    original = "/".join(originals)
    said = f"{path} is a sync tool's conflict copy of {original}, so it is not used."
    in_a_memory = parts[0] == "agents" and parts[1:2] == originals[1:2] and len(parts) > 2
    if in_a_memory and originals[2].lower() in ("memory.md", "panels", "archive"):
        return f"{said} Add its notes with `quorum memory merge {parts[1]}`."
    return f"{said} Copy over what you need, and delete it."
