"""A store on its own, with no org around it."""

from quorum.clock import SystemClock
from quorum.store import Store


class NoExclusions:
    def folders(self):
        return ()

    def excludes(self, name, content):
        return False


def open_store(root, clock=None):
    return Store(root, clock or SystemClock(), NoExclusions())
