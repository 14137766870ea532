"""Errors, sorted by who can fix them."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from quorum.event_types import LoggedType


class QuorumError(Exception):
    """For the operator: a sentence with the cause and the remedy. Never shown with a traceback."""


class NotFound(QuorumError):
    """Nothing has that id or name."""

    @classmethod
    def among(cls, noun: str, name: str, known: Iterable[str]) -> "NotFound":
        return cls(f"No {noun} is called {name[:80]!r}{suggestion(name, known)}")


class AlreadyDecided(QuorumError):
    """A request or proposal has had its answer."""


class DamagedFile(QuorumError):
    """A file that cannot be used as it is. It is never read as empty and never overwritten."""

    def __init__(self, path: Path | str, problem: str, line: int | None = None) -> None:
        self.path, self.problem, self.line = Path(path), problem, line
        super().__init__(f"{path}:{line}: {problem}" if line else f"{path}: {problem}")


class CannotWrite(QuorumError):
    """The disk is full or read-only. The org stops; what was being written is finished later."""


class ToolError(QuorumError):
    """For the model: it becomes the tool call's result. With `event`, the operator hears of it too."""

    def __init__(self, message: str, event: LoggedType | None = None) -> None:
        super().__init__(message)
        self.event = event


class OtherCallApproved(ToolError):
    """The request that held this call was approved, but for another tool or other arguments."""


class Interrupted(Exception):
    """Raised before a model call, when the work was paused or cancelled. Catch it only to stop."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a sentence about a wrong name: the nearest right one, or the choices."""
    choices = sorted(known)
    if near := get_close_matches(name[:80].lower(), choices, n=1, cutoff=0.7):
        return f"; did you mean {near[0]!r}?"
    return f". Choose from: {', '.join(choices)}." if 0 < len(choices) <= 25 else "."
