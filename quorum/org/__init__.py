"""The public Python API. Commands and servers call this, and hold no rules of their own."""

from quorum.org.org import Org

__all__ = ["Org"]
