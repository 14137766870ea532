"""A model that runs on this computer, with no key: llama.cpp in a child process."""

from quorum.models.local.model import LocalModel
from quorum.models.local.weights import DEFAULT_MODEL, cached, installed

__all__ = ["DEFAULT_MODEL", "LocalModel", "cached", "installed"]
