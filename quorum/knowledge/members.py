"""Who is calling: one of the org's agents, or the holder of a token."""

from dataclasses import dataclass
from typing import Literal

from quorum.errors import QuorumError

CONTEXTS = "context"  # the folder in .quorum/ with each member's private context


class Unauthenticated(QuorumError):
    """No token, or one that is unknown or revoked."""


class Forbidden(QuorumError):
    """The caller is known, and may not do this."""


class TooFast(QuorumError):
    """The caller should try again after `seconds`."""

    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(message)
        self.seconds = seconds


@dataclass(frozen=True)
class Member:
    """A caller's identity. Each kind is its own namespace: a token for `cto` shares nothing with the agent `cto`."""

    kind: Literal["agent", "member", "webhook"]
    name: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def context_file(self) -> str:
        return f"{self.kind}-{self.name}.sqlite"

    @property
    def actor(self) -> str:
        """The name in events and commits, where an agent goes by its bare id."""
        return self.name if self.kind == "agent" else str(self)
