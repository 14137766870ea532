"""Running a command where it can do little harm."""

from quorum.sandbox.sandbox import Command, Finished, Sandbox

__all__ = ["Command", "Finished", "Sandbox"]
