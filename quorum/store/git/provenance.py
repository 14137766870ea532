"""Asking history where a file's content came from."""

from contextlib import suppress
from typing import Literal

from quorum.store.audit import Event
from quorum.store.git.repository import GitFailed, Repository
from quorum.store.git.tracking import RUNTIME

_EVENTS = "--format=%(trailers:key=Quorum-Event,valueonly,separator=%x20)"


def of(repository: Repository, name: str, content: bytes | None, event: Event) -> Literal["revert", "earlier", "edit"]:
    """How a file came by its content, given an event that changed it.

    It is `earlier` if the branch has gone back to before the event, or never had it, and the file is as committed.
    """
    with suppress(GitFailed):
        if repository.is_halfway():
            return "earlier"
        if repository.run("cat-file", "blob", f"HEAD:{name}") != content:
            return "edit"
        if _is_a_revert(repository, name):
            return "revert"
        logged = (id.partition(":") for id in _log(repository, _EVENTS, name).split())
        if not any(clone == event.clone and seq.isdecimal() and int(seq) >= event.seq for clone, _, seq in logged):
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


def last_version(repository: Repository, name: str) -> bytes | None:
    """What a file held before it was deleted, on any branch."""
    with suppress(GitFailed):
        options = ("-1", "--all", "--reflog", "--no-renames", "--diff-filter=AM", "--format=%H")
        if commit := repository.run("log", *options, "--", f":(literal){name}").decode().strip():
            return repository.run("cat-file", "blob", f"{commit}:{name}")
    return None
