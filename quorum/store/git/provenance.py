"""Asking history where a file's content came from."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from quorum.store.audit import Event
from quorum.store.git.repository import GitFailed, Repository
from quorum.store.git.tracking import RUNTIME

_TRAILERS = "--format=%(trailers:key=Quorum-Change,key=Quorum-Event,separator=%x20)"
_EVENT_OF_A_CHANGE = re.compile(r"Quorum-Change: \S+ Quorum-Event: (\w+):(\d+)")
MOST_VERSIONS = 20


def of(repository: Repository, name: str, content: bytes | None, event: Event) -> Literal["revert", "earlier", "edit"]:
    """How a file came by its content, given an event that changed it.

    It is `earlier` if the branch has gone back to before the event, or never had it, and the file is as committed.
    """
    with suppress(GitFailed):
        if repository.run("cat-file", "blob", f"HEAD:{name}") != content:
            return "edit"
        if _is_a_revert(repository, name):
            return "revert"
        logged = _EVENT_OF_A_CHANGE.findall(_log(repository, _TRAILERS, name))
        if not any(clone == event.clone and int(seq) >= event.seq for clone, seq in logged):
            return "earlier"
    return "edit"


def _is_a_revert(repository: Repository, name: str) -> bool:
    """Whether the file's last commit says that it is one, or is a person's that also cut back the work's worklog."""
    commit, committer, message = _log(repository, "--format=%H%n%cn%n%B", name, "-1").split("\n", 2)
    if committer == RUNTIME:
        return False
    if message.startswith("Revert") or "\nThis reverts commit " in message:
        return True
    counts = repository.run("show", "--numstat", "--format=", commit, "--", "agents/*/worklog/*").splitlines()
    return any(line.startswith(b"0\t") for line in counts)


def _log(repository: Repository, format: str, name: str, *options: str) -> str:
    return repository.run("log", format, *options, "--", f":(literal){name}").decode("utf-8", "replace")


def versions(repository: Repository, name: str) -> Iterator[bytes]:
    """A file's latest committed versions, newest first, on any branch. It may have been deleted since."""
    with suppress(GitFailed):
        options = (f"-{MOST_VERSIONS}", "--all", "--reflog", "--no-renames", "--diff-filter=AM")
        for commit in _log(repository, "--format=%H", name, *options).split():
            yield repository.run("cat-file", "blob", f"{commit}:{name}")
