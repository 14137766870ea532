"""Asking history where a file's content came from."""

from contextlib import suppress
from typing import Literal

from quorum.store.audit import Event
from quorum.store.git.repository import GitFailed, Repository

_FORMAT = "--format=%(trailers:key=Quorum-Event,valueonly,separator=%x20)%x00%B%x00"


def of(repository: Repository, name: str, content: bytes | None, event: Event) -> Literal["revert", "earlier", "edit"]:
    """How a file came by its content, given an event that changed it.

    It is `earlier` if the branch has gone back to before the event, or never had it, and the file is as committed.
    """
    with suppress(GitFailed):
        if repository.is_halfway():
            return "earlier"
        if repository.run("cat-file", "blob", f"HEAD:{name}") != content:
            return "edit"
        fields = repository.run("log", _FORMAT, "--", f":(literal){name}").decode("utf-8", "replace").split("\0")
        messages = fields[1::2]
        if messages and (messages[0].startswith("Revert") or "\nThis reverts commit " in messages[0]):
            return "revert"
        logged = (id.strip().partition(":") for id in fields[::2])
        if not any(clone == event.clone and seq.isdecimal() and int(seq) >= event.seq for clone, _, seq in logged):
            return "earlier"
    return "edit"


def last_version(repository: Repository, name: str) -> bytes | None:
    """What a file held before it was deleted, on any branch."""
    with suppress(GitFailed):
        options = ("-1", "--all", "--reflog", "--no-renames", "--diff-filter=AM", "--format=%H")
        if commit := repository.run("log", *options, "--", f":(literal){name}").decode().strip():
            return repository.run("cat-file", "blob", f"{commit}:{name}")
    return None
