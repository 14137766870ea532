"""A runtime for a long-lived organisation of LLM agents that lives in a folder."""

from typing import TYPE_CHECKING, Any

from quorum.errors import QuorumError

if TYPE_CHECKING:
    from quorum.org import Org

__all__ = ["Org", "QuorumError"]


def __getattr__(name: str) -> Any:
    # Imported on use, so that `quorum --help` does not load the runtime.
    if name == "Org":
        from quorum.org import Org

        return Org
    raise AttributeError(f"module 'quorum' has no attribute {name!r}")
