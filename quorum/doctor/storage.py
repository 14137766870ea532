"""The checks of `doctor` on what a crash or a full disk can touch: history, the log and the disk."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from quorum.agents.session import Session
from quorum.doctor.findings import Findings
from quorum.errors import DamagedFile
from quorum.knowledge.members import CONTEXTS
from quorum.runtime.runtime import Runtime
from quorum.store import Store, files
from quorum.store.verify import verify

MOST_SHOWN = 10
# The runtime's private JSON files, and what it costs to delete one that cannot be read.
_STATE_FILES = {
    "tokens.json": "every token stops working; make new ones with `quorum token create`",
    "paused.json": "the org is no longer paused",
    "jobs/*.json": "the agent is told that the job's outcome is unknown",
    "charges/*.json": "the charge may be tried again, so first look in Stripe for a session with this file's name",
    "triggers/*.json": "the trigger takes its place from the log",
    "receipts/*.json": "an old copy of the request, if saved again, counts as a new answer",
    "meetings/*.json": "the meeting goes on from its minutes, without its brief",
    "checkouts/*.json": "the task loses its checkout, so first copy its folder in workspace/projects/",
    "branches/*.json": "the next run takes the branch from the log",
    "revisions/*.json": "the task goes on as a retry, and its agent opens the project itself",
    "sources/*.json": "every error in that source counts as new once more",
    "chats/*/current.json": "the next chat starts a new conversation",
}


def history(runtime: Runtime) -> Findings:
    history = runtime.store.history
    if not shutil.which("git"):
        yield "problem", "git is not installed, so nothing is committed. Install it; queued commits follow."
        return
    history.flush()
    if damage := history.repository.damage():
        yield "problem", damage
    if waiting := history.queued():
        causes = [] if damage else runtime.store.events.find(type="history.delayed", limit=1)
        cause = causes[0].text if causes else ""
        yield "problem", f"{waiting} changes wait to be committed. {cause}".strip()
    elif history.repository.hidden and not damage:
        yield "ok", "History is in .quorum/history.git. An org meant to last belongs in a folder of its own."
    elif not damage:
        yield "ok", "History is in .git."
    for reason in history.left_out.values():
        yield "warning", reason


def audit(runtime: Runtime) -> Findings:
    verdict = verify(runtime.store)
    for problem in verdict.problems[:MOST_SHOWN]:
        yield "problem", problem
    if not verdict.problems:
        yield "ok", f"The audit log is whole: {verdict.events:,} events."
    elif any(problem.startswith("workspace/") for problem in verdict.problems):
        yield (
            "warning",
            "Spend is counted from the log, so check `quorum cost`. If the org has not run since a segment was "
            "changed, `quorum git checkout REVISION -- FILE` puts it back. If it has, the break stays on record.",
        )
    yield from _set_aside(runtime.store)


def disk(runtime: Runtime) -> Findings:
    free = shutil.disk_usage(runtime.store.root).free
    if free < 200 * files.MB:
        yield "warning", f"Only {files.format_size(free)} of disk is free. The org stops when it is full, so make room."
    for check in _private_checks(runtime):
        try:
            check()
        except DamagedFile as error:
            yield "problem", str(error)


def _set_aside(store: Store) -> Findings:
    """Report the unreadable journals and half-written log lines that recovery moved to .quorum/set-aside/."""
    aside = [entry.name for entry in files.entries(store.private / "set-aside")]
    changes = [name for name in aside if ".jsonl." not in name]
    for name in changes[-MOST_SHOWN:]:
        yield (
            "problem",
            f"The journal of a change could not be read, so that change may be missing or half made. Look in "
            f".quorum/set-aside/{name} for the files it names, check them against `quorum git log`, then delete it.",
        )
    if pieces := len(aside) - len(changes):
        writes = "writes" if pieces > 1 else "write"
        them = "them" if pieces > 1 else "it"
        yield (
            "warning",
            f"A crash cut {pieces} {writes} to the log short, before anything depended on {them}. "
            "The pieces are in .quorum/set-aside/, and can be deleted.",
        )


def _private_checks(runtime: Runtime) -> Iterator[Callable[[], object]]:
    """Yield a function for each private file to check. Each raises `DamagedFile` if its file cannot be read."""
    store = runtime.store
    for task in runtime.board.tasks.open():
        yield partial(Session, store, task.id)
    for pattern, cost in _STATE_FILES.items():
        for path in sorted(store.private.glob(pattern)):
            yield partial(_read_state, store, path, cost)
    for entry in files.entries(store.private / CONTEXTS):
        if not entry.name.endswith("-journal"):
            yield partial(_check_context, Path(entry.path))


def _read_state(store: Store, path: Path, cost: str) -> None:
    try:
        store.read_json(path)
    except DamagedFile:
        raise DamagedFile(path, f"it cannot be read. Restore it from a backup. If you delete it, {cost}.") from None


def _check_context(path: Path) -> None:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as db:
            (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        remedy = "Restore it from a backup, or move it away to start empty."
        raise DamagedFile(path, f"this private context cannot be read ({' '.join(verdict.split())}). {remedy}")
