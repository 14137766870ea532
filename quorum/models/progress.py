"""Lines of progress from a model that is being downloaded or loaded."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

ProgressListener = Callable[[str], None]


class Progress:
    """Passes each line to whichever command or run is using the models."""

    def __init__(self) -> None:
        self._listener: ProgressListener | None = None

    def report(self, line: str) -> None:
        """Safe from any thread."""
        if listener := self._listener:
            listener(line)

    @contextmanager
    def heard_by(self, listener: ProgressListener | None) -> Iterator[None]:
        outer = self._listener
        self._listener = listener
        try:
            yield
        finally:
            self._listener = outer
