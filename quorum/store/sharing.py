"""What lets a repository be cloned and merged: its attributes, its merge driver, and keeping out of git's way."""

import shlex
import sys
import time
from contextlib import suppress
from pathlib import Path

from quorum.errors import CannotWrite
from quorum.store import files
from quorum.store.repository import GitFailed, Repository
from quorum.store.tracking import ROOTS

# With core.autocrlf, a checkout would otherwise differ from history in every line.
AS_STORED = "".join(f"/{name} -text\n/{name}/** -text\n" for name in ROOTS).encode()
# These are in .git/info, where they overrule the union merge that a clone with no driver falls back on.
_MERGED = ("MEMORY.md", "panels/*.md", "archive/**/*.md", "grants.yaml")
_RULES = [*(f"/agents/*/{name}" for name in _MERGED), "/workspace/docs/decisions/*.md"]
REBASE_SECONDS = 20  # the longest that one step of a rebase is waited for
MERGE_SECONDS = 1.5


def install_driver(repository: Repository) -> None:
    """Git takes no merge driver from a clone's files, so each clone sets up its own."""
    # -P: git starts it in the org's folder, and nothing that was pulled into that may be imported.
    python = f"{shlex.quote(sys.executable.replace('%', '%%'))} -P -m quorum.merging %O %A %B %P"
    fallback = "case %P in agents/*.md) git merge-file --union %A %O %B ;; *) git merge-file %A %O %B ;; esac"
    command, noted = f"{python} || {fallback}", repository.folder / "info" / "quorum-driver"
    if files.read(noted) == (wanted := "\n".join([command, *_RULES]).encode("utf-8", "surrogateescape")):
        return
    with suppress(GitFailed):  # someone holds the config; the next commit tries again
        repository.run("config", "--replace-all", "merge.quorum.driver", command)
        path = repository.folder / "info" / "attributes"
        lines = [line for line in (files.read(path) or b"").splitlines() if not line.endswith(b" merge=quorum")]
        files.write(path, b"\n".join([*lines, *(f"{rule} merge=quorum".encode() for rule in _RULES), b""]))
        files.write(noted, wanted)


def rebasing(folder: Path) -> Path | None:
    return next((path for name in ("rebase-merge", "rebase-apply") if (path := folder / name).exists()), None)


def merging(folder: Path) -> bool:
    """Whether git has begun a merge, and not yet moved the branch. It notes ORIG_HEAD before it touches a file."""
    began = files.modified(folder / "ORIG_HEAD")
    if began is None or not 0 <= time.time() - began < MERGE_SECONDS:
        return False
    return (files.modified(folder / "logs" / "HEAD") or 0) < began


def wait_for_git(root: Path, repository: Repository) -> None:
    """A rebase winds the files back, the log among them. An event written then would fork this clone's chain."""
    folder = root / ".git"
    while ((rebase := rebasing(folder)) or merging(folder)) and not repository.hidden:
        if rebase and ((rebase / "stopped-sha").exists() or abs(files.age(rebase)) > REBASE_SECONDS):
            raise CannotWrite(
                "The org's repository is halfway through a rebase, so its files are not as they should be. "
                "Finish it with `git rebase --continue` or `git rebase --abort`, and start again."
            )
        time.sleep(0.02)
