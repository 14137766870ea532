"""Errors, sorted by who can fix them."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from quorum.event_types import LoggedType


class QuorumError(Exception):
    """An error for the operator: a sentence with the cause and the remedy. Commands show it with no traceback."""


class NotFound(QuorumError):
    """Nothing has the id or name that was asked for."""

    @classmethod
    def among(cls, noun: str, name: str, known: Iterable[str]) -> "NotFound":
        return cls(f"No {noun} is called {name[:80]!r}{suggestion(name, known)}")


class AlreadyDecided(QuorumError):
    """A request or proposal has already been answered."""


class DamagedFile(QuorumError):
    """A file that cannot be used as it is. It is never read as empty and never overwritten."""

    def __init__(self, path: Path | str, problem: str, line: int | None = None) -> None:
        self.path = Path(path)
        self.problem = problem
        self.line = line
        super().__init__(f"{path}:{line}: {problem}" if line else f"{path}: {problem}")


class BeingSaved(DamagedFile):
    """An editor or git is still writing the file. Whatever needs it waits. Only a `lasting` wait is reported."""

    def __init__(self, path: Path | str, problem: str = "", *, lasting: bool = False) -> None:
        self.lasting = lasting
        super().__init__(path, problem or "a program is still writing it. Finish the save, or close that program.")


class CannotWrite(QuorumError):
    """The disk is full or read-only. The org stops; what was being written is finished later."""


class ToolError(QuorumError):
    """An error for the model: its message becomes the tool call's result.

    With `event`, an event of that type is logged too, so that the operator hears of the error.
    """

    def __init__(self, message: str, event: LoggedType | None = None) -> None:
        super().__init__(message)
        self.event = event


class OtherCallApproved(ToolError):
    """The approval request that this tool call waited on was approved, but for another tool or other arguments."""


class Interrupted(Exception):
    """Raised before a model call, when the work was paused or cancelled. Catch it only to stop."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a sentence about a wrong name: the nearest right one, or the choices."""
    choices = sorted(known)
    if near := get_close_matches(name[:80].lower(), choices, n=1, cutoff=0.7):
        return f"; did you mean {near[0]!r}?"
    if 0 < len(choices) <= 25:
        return f". Choose from: {', '.join(choices)}."
    return "."
