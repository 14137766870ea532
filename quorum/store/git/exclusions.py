"""What the layers above the store want kept out of git history."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol


class Exclusions(Protocol):
    """Says which files stay out of history. It is asked before each batch of commits, on the thread that commits."""

    def folders(self) -> Iterable[Path]:
        """Folders whose files are never committed."""

    def excludes(self, name: str, content: bytes) -> bool:
        """Whether a file must stay out of history for as long as it has this content."""
