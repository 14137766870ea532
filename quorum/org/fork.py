"""`org.fork`: a separate org, as this one was at some time."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date
from pathlib import Path

from quorum.dates import utc_stamp
from quorum.errors import DamagedFile, QuorumError
from quorum.json_types import Json
from quorum.org import fork_files, fork_work
from quorum.org.fork_files import File, Point
from quorum.runtime.runtime import Runtime
from quorum.settings.org import load
from quorum.store import OPERATOR, RUNTIME, files

SETTINGS = "quorum.toml"


def fork(original: Runtime, folder: str | Path, at: str | date | None) -> Json:
    store = original.store
    root = _checked_folder(store.root, folder)
    store.history.flush()
    when = at.isoformat() if isinstance(at, date) else at
    repository = store.history.repository
    point = fork_files.find_point(
        repository, "HEAD" if when is None else when.strip(), original.config.settings.org.zone
    )
    contents = fork_files.files_at(repository, point.commit)
    if SETTINGS not in contents:
        raise QuorumError(f"Commit {point.commit[:7]} has no {SETTINGS}. `quorum doctor` says if it is left out.")
    try:
        switched_off = fork_files.switch_off(contents)
        with _removed_on_failure(root):
            held = _build(original, root, contents, point)
    except DamagedFile as error:
        problem = f"{error.path.name}: {error.problem}"
        raise QuorumError(f"The org cannot be forked at commit {point.commit[:7]}. {problem}") from None
    facts = {"path": str(root), "commit": point.commit, "at": utc_stamp(point.at)}
    return facts | {"switched_off": switched_off, "secrets": store.secrets.names(), "held": held}


def _checked_folder(org: Path, folder: str | Path) -> Path:
    root = Path(os.path.realpath(os.path.expanduser(folder)))
    if root.is_relative_to(org):
        raise QuorumError(f"{root} is inside this org. Name a folder outside it, such as {org}-fork.")
    try:
        if root.exists() and not root.is_dir():
            raise QuorumError(f"{root} is a file. Name a new or empty folder.")
        if root.exists() and os.listdir(root):
            raise QuorumError(f"{root} is not empty. Name a new or empty folder.")
    except OSError as error:
        raise QuorumError(f"{root} cannot be used: {error.strerror}.") from None
    return root


@contextmanager
def _removed_on_failure(root: Path) -> Iterator[None]:
    """Make the folder. If the block fails, leave the disk as it was: the folder empty, or not there."""
    missing = [folder for folder in (root, *root.parents) if not os.path.lexists(folder)]
    try:
        try:
            root.mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            raise QuorumError(f"The fork cannot be written to {root}: {error.strerror}.") from None
    except BaseException:
        with suppress(OSError):
            for entry in list(root.iterdir()):
                if entry.is_dir():
                    shutil.rmtree(entry, ignore_errors=True)
                else:
                    entry.unlink()
        for folder in missing:
            with suppress(OSError):
                folder.rmdir()
        raise


def _build(original: Runtime, root: Path, contents: dict[str, File], point: Point) -> list[Json]:
    """Write the fork, and return the work that is held in it."""
    for name, file in contents.items():
        if name != SETTINGS:
            files.write(root / name, file.data, mode=0o755 if file.executable else None)
    _copy_personas_documents(original, root)
    with closing(Runtime(root, original.store.clock, None, (), {})) as new:
        said = f"Forked from {original.store.root.name} as it was on {point.at.date()}, at commit {point.commit[:7]}"
        with new.store.change(OPERATOR, apart=True, subject=said):
            new.store.event("org.forked", OPERATOR, said, commit=point.commit, as_of=utc_stamp(point.at))
            new.pause.pause(OPERATOR, "It is a new fork.")
            if fork_work.mission_was_adopted(original, new, point.commit):
                new.store.event("mission.adopted", RUNTIME, "The mission was a goal before the fork", digest="mission")
            held = fork_work.prepare(original, new, point.commit)
        # Last, so that a fork which was cut short is no org, and cannot run before it is paused.
        files.write(root / SETTINGS, contents[SETTINGS].data)
        load(root / SETTINGS, original.provider_registry)
        new.store.history.flush()
    return held


def _copy_personas_documents(original: Runtime, root: Path) -> None:
    """History leaves these out, so those in an agent's own folder are copied as they are now."""
    for agent in original.config.roster():
        source = agent.documents_folder
        target = root / "agents" / agent.id
        if source and source.is_dir() and agent.folder in source.parents and target.is_dir():
            shutil.copytree(source, target / source.relative_to(agent.folder), symlinks=True, dirs_exist_ok=True)
