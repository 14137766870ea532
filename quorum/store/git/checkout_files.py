"""Asking git about a person's own folders, with their ignore rules in force. Nothing there is changed or run."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from quorum.store.git.repository import GitFailed, git_command

_SETTINGS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false")
# A partial clone fetches what it lacks, with whatever program its settings name, unless no protocol is allowed.
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "none", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
_LIST = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")


def checkout_around(folder: Path) -> Path | None:
    """The top folder of the checkout that `folder` is in, if any."""
    return next((top for top in (folder, *folder.parents) if os.path.lexists(top / ".git")), None)


def files_of_checkout(folder: Path) -> list[str]:
    """The files under a folder that git does not ignore. Raises `GitFailed` if git cannot tell."""
    folder = folder.resolve()
    if top := checkout_around(folder):
        return _names(ask(top / ".git", top, *_LIST, cwd=folder))
    return files_of_folder(folder)


def files_of_folder(folder: Path, skipped: Sequence[str] = ()) -> list[str]:
    """The files that are not ignored by a rule inside the folder, a global rule or a pattern in `skipped`."""
    with empty_repository() as repository:
        listed = ask(repository, folder, *_LIST, *(f"--exclude={pattern}" for pattern in skipped))
    names = []
    for name in _names(listed):
        if name.endswith("/"):  # a checkout, which has rules of its own
            names += [name + inner for inner in files_of_checkout(folder / name)]
        else:
            names.append(name)
    return names


@contextmanager
def empty_repository() -> Iterator[Path]:
    """A temporary git folder, with which git reads the ignore rules of a folder that has no repository."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "objects").mkdir()
        (folder / "refs").mkdir()
        (folder / "HEAD").write_text("ref: refs/heads/main\n")
        yield folder


def ask(
    repository: Path, top: Path, *arguments: str, cwd: Path | None = None, stdin: bytes = b"", isolated: bool = False
) -> bytes:
    """Run a git command that only reads. If `isolated`, the person's global settings are not read.

    The repository is named outright, because git does not look for one in a folder that another user owns.
    """
    environment = _ENVIRONMENT | {"GIT_DIR": str(repository), "GIT_WORK_TREE": str(top)}
    if isolated:
        environment["GIT_CONFIG_GLOBAL"] = os.devnull
    command = [*git_command(environment), *_SETTINGS, *arguments]
    try:
        # A session of its own, so that Ctrl-C in the terminal does not fail the commit that follows it.
        done = subprocess.run(
            command,
            cwd=cwd or top,
            env=os.environ | environment,
            input=stdin,
            capture_output=True,
            start_new_session=True,
            check=False,
        )
    except OSError as error:
        raise GitFailed(f"git cannot tell which files in {top} are ignored: {error.strerror}.") from None
    errors = done.stderr.decode("utf-8", "replace").strip().splitlines()
    # Git only warns of an ignore file that it cannot read, and then lists what that file ignores.
    unread = [line for line in errors if "unable to access" in line]
    if unread or done.returncode not in (0, 1):  # 1 means that nothing was found
        cause = next(iter(unread or errors), f"exit status {done.returncode}")
        raise GitFailed(f"git cannot tell which files in {top} are ignored: {cause}")
    return done.stdout


def _names(listed: bytes) -> list[str]:
    return [os.fsdecode(name) for name in listed.split(b"\0") if name]
