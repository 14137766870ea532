"""MEMORY.md: its format, hand edits, compaction, the archive and recall."""

from quorum.memory.memory import Memories, Memory
from quorum.memory.notes import Note

__all__ = ["Memories", "Memory", "Note"]
