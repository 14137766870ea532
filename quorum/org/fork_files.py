"""The files that a fork starts with: the org's at one commit, without its log and with its outside links off."""

import os
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time, tzinfo
from pathlib import Path

from quorum.dates import local_minute, parse_moment
from quorum.errors import DamagedFile, NotFound, QuorumError
from quorum.store import encoding, parsing
from quorum.store.git.repository import GitFailed, Repository
from quorum.store.git.tracking import ROOTS, tracked

OFF = "# off: "
# The tables of quorum.toml through which an org hears from the world or acts on it.
OUTSIDE_TABLES = ("triggers", "notify", "channels", "digest", "projects", "mcp", "sources")
_HOW_TO_TURN_ON = f'# This org is a fork. To turn something on, delete "{OFF}" from the start of its lines.\n'
_LOG = "workspace/audit/"


@dataclass(frozen=True)
class Point:
    """The commit that a fork starts from, and its time."""

    commit: str
    at: datetime


@dataclass(frozen=True)
class File:
    """A file's content in history, and whether it is a program."""

    data: bytes
    executable: bool = False


def find_point(repository: Repository, at: str, zone: tzinfo) -> Point:
    """The commit that `at` names, or the last one by that date. A day with no time means the end of that day."""
    if not repository.has_commits():
        raise QuorumError("The org has no history to fork. `quorum doctor` says why.")
    with suppress(GitFailed):
        commit = repository.run("rev-parse", "--verify", "--end-of-options", f"{at}^{{commit}}").decode().strip()
        return _points(repository, "-1", commit)[0]
    try:
        moment = parse_moment(at, zone, time.max)
    except ValueError:
        raise NotFound(
            f"{at[:80]!r} is neither a commit of this org nor clearly a date. "
            "Take a commit from `quorum git log`, or write a date like 2026-03-02 or 2026-03-02T09:30."
        ) from None
    points = _points(repository, "--first-parent", "HEAD")
    for point in points:
        if point.at <= moment:
            return point
    raise NotFound(f"The org's history begins on {local_minute(points[-1].at, zone)}, which is after {at}.")


def _points(repository: Repository, *revisions: str) -> list[Point]:
    rows = (row.split() for row in repository.run("log", "--format=%H %at", *revisions, "--").decode().splitlines())
    return [Point(commit, datetime.fromtimestamp(int(seconds), UTC)) for commit, seconds in rows]


def last_events(repository: Repository, commit: str, task: str = "") -> dict[str, int]:
    """For each clone's chain, the number of the latest event whose files `commit` holds: of any work, or of `task`."""
    latest: dict[str, int] = {}
    of_task = ["--fixed-strings", f"--grep=Quorum-Task: {task}"] if task else []
    ids = repository.run("log", "--format=%(trailers:key=Quorum-Event,valueonly)", *of_task, commit, "--")
    for clone, seq in re.findall(r"(\w+):(\d{1,18})", ids.decode("utf-8", "replace")):
        latest[clone] = max(latest.get(clone, 0), int(seq))
    return latest


def files_at(repository: Repository, commit: str) -> dict[str, File]:
    """The org's files in a commit, by name. Links, the log, and names that lead out of the org are left out."""
    entries = []
    for row in repository.run("ls-tree", "-r", "-z", commit, "--", *ROOTS).split(b"\0")[:-1]:
        about, _, raw_name = row.partition(b"\t")
        mode, _, blob = about.decode().split()
        name = os.fsdecode(raw_name)
        is_inside = tracked(name) and not {"", ".", ".."} & set(name.split("/"))
        is_log = name.startswith(_LOG) and name != f"{_LOG}.gitattributes"
        if mode.startswith("100") and is_inside and not is_log:
            entries.append((name, blob, mode == "100755"))
    contents = _contents(repository, [blob for _, blob, _ in entries])
    return {name: File(data, executable) for (name, _, executable), data in zip(entries, contents, strict=True)}


def _contents(repository: Repository, blobs: list[str]) -> list[bytes]:
    with tempfile.TemporaryFile() as wanted:
        wanted.write("".join(f"{blob}\n" for blob in blobs).encode())
        wanted.seek(0)
        output = repository.run("cat-file", "--batch=%(objectsize)", istream=wanted)
    contents = []
    start = 0
    for blob in blobs:
        body = output.index(b"\n", start) + 1
        size = output[start:body].strip()
        if not size.isdigit():
            raise GitFailed(f"{repository.folder} has lost the object {blob}. Run `quorum doctor`.")
        contents.append(output[body : body + int(size)])
        start = body + int(size) + 1
    return contents


def switch_off(files: dict[str, File]) -> list[str]:
    """Comment out the outside tables of quorum.toml, and every grant. Returns what was switched off."""
    path = Path("quorum.toml")
    settings = files[path.name].data
    text, names = _without_outside_tables(encoding.decode(settings, path), path)
    files[path.name] = File(encoding.encode(text, settings, path))
    for name in [name for name in files if re.fullmatch(r"agents/[^/]+/grants\.yaml", name, re.IGNORECASE)]:
        data = files[name].data
        granted = encoding.decode(data, name)
        if (text := _commented(granted)) != granted:
            files[name] = File(encoding.encode(_HOW_TO_TURN_ON + text, data, Path(name)))
            names.append(name)
    return names


def _without_outside_tables(text: str, path: Path) -> tuple[str, list[str]]:
    """Each setting is commented out where it stands, so that the file keeps its comments and order."""
    tables = parsing.parse_toml(text, path).data
    names = [f"[{key}]" for key, value in tables.items() if key.lower() in OUTSIDE_TABLES and value]
    kept = []
    table = ""
    statement = ""
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        statement += line
        try:
            keys = list(parsing.parse_toml(statement, path).data)
        except DamagedFile:
            continue  # a string or a list goes on in the next line
        if keys and statement.lstrip().startswith("["):
            table = keys[0]
        is_off = keys and (table or keys[0]).lower() in OUTSIDE_TABLES
        kept.append(re.sub(r"(?m)^(?=.)", OFF, statement) if is_off else statement)
        statement = ""
    result = "".join(kept) + statement
    if any(key.lower() in OUTSIDE_TABLES for key in parsing.parse_toml(result, path).data):
        raise DamagedFile(path, "its triggers and channels could not be switched off.")
    return (_HOW_TO_TURN_ON + result if names and _HOW_TO_TURN_ON not in result else result), names


def _commented(text: str) -> str:
    return re.sub(r"(?m)^(?=[ \t]*[^\s#])", OFF, text)
