"""The org's git history: one writer, fed by a queue on disk, off the agents' critical path."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from quorum.errors import DamagedFile, QuorumError
from quorum.event_types import LoggedType
from quorum.store import encoding, files
from quorum.store.audit import whole_lines
from quorum.store.change import Change
from quorum.store.git import sharing
from quorum.store.git.commits import Batch, Contents
from quorum.store.git.exclusions import Exclusions
from quorum.store.git.queue import CommitQueue
from quorum.store.git.repository import MARK, Blob, Commit, GitFailed, Repository
from quorum.store.git.secret_files import SecretFiles
from quorum.store.git.tip_cache import TipCache
from quorum.store.git.tracking import LARGEST, OPERATOR, ROOTS, RUNTIME, clear_leftovers, survey
from quorum.store.journal import Journal
from quorum.store.locks import Lock
from quorum.store.secrets import SecretStore
from quorum.text import digest

AUDIT = "workspace/audit/"
GATHER_SECONDS = 1.0  # how long changes gather before they are committed
PACKING_TIMEOUT = 5  # seconds that `close` waits for packing to end
CROWDED = 40  # changes in one batch, after which the next gathers three times as long, to leave the disk to the agents
# Two clones that both added notes merge without a conflict; the log's bytes are hashed, so stay as they are.
_ATTRIBUTES = {
    "agents/.gitattributes": b"*.md merge=union\n",
    AUDIT + ".gitattributes": b"*.jsonl -text\n",
    ".gitattributes": sharing.AS_STORED,
}


@dataclass(frozen=True)
class Revision:
    """A commit in the log of one file."""

    id: str
    at: str
    author: str
    subject: str


class History:
    """Commits queued changes and people's hand edits to git, and reads old versions of files."""

    def __init__(
        self,
        root: Path,
        lock: Lock,
        journal: Journal,
        secrets: SecretStore,
        exclusions: Exclusions,
        now: Callable[[], str],
        warn: Callable[[LoggedType, str, str], None],
    ) -> None:
        self._root = root
        self._store_lock = lock
        self._now = now
        self._warn = warn
        self.repository = Repository(root)
        self._secret_files = SecretFiles(root, self.repository, secrets)
        self._exclusions = exclusions
        self.left_out: dict[str, str] = {}  # files that this process would not commit, and why
        self.queue = CommitQueue(root / ".quorum" / "queue")
        self._journal = journal
        self._history_lock = Lock(root / ".quorum" / "locks" / "history.lock")
        self._tip_cache = TipCache(self.repository, root / ".quorum" / "cache" / "holdings")
        self._stale_paths: set[str] = set()  # paths at or under which to look for hand edits
        self._stale_lock = threading.Lock()
        self._touched = False  # this process has made a change since the last commit
        self._index_behind = False  # git's index does not yet show the latest commit
        self._include_log = False  # commit the audit log even if no file changed
        self._crowded = False  # the last batch had more than CROWDED changes
        self._until_packing = 0  # commits left before the next check for packing
        self._packing: subprocess.Popen[bytes] | None = None
        self._wake = threading.Event()
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    def touch(self) -> None:
        self._touched = True
        self._wake.set()

    def mark_stale(self, names: Iterable[str] | None = None) -> None:
        """Have the writer look for hand edits at or under these paths. With None, everywhere, and commit the log."""
        paths = ROOTS if names is None else names
        if stale_paths := [name for name in paths if not _is_segment(name)]:
            with self._stale_lock:
                self._stale_paths.update(stale_paths)
                self._include_log |= names is None
            self._wake.set()

    def commit_log(self) -> None:
        """Have the audit log committed even if no file changes. Otherwise it is committed only along with files."""
        with self._stale_lock:
            self._include_log = True
        self._wake.set()

    def start(self) -> None:
        """Commit in the background from now on."""
        if self._thread is None:
            self._stop.clear()
            self._thread = threading.Thread(target=self._commit_loop, name="history", daemon=True)
            self._thread.start()
        self.mark_stale()

    def close(self) -> None:
        if self._thread:
            self._stop.set()
            self._wake.set()
            self._thread.join()
            self._thread = None
            self._stale_paths.update(ROOTS)
        if self._touched or self._stale_paths:
            self._include_log = True
            if self._try_drain() and not self._index_behind:
                self._tip_cache.save()
        if self._packing:  # a folder is often copied or removed next, and most packings take a moment
            with suppress(subprocess.TimeoutExpired):
                self._packing.wait(PACKING_TIMEOUT)
            self._packing = None

    def flush(self) -> None:
        """Commit all that is queued and every hand edit, now."""
        self.mark_stale()
        self._try_drain()

    @contextmanager
    def writes_paused(self) -> Iterator[None]:
        """Commit everything, and keep every Quorum process from writing until the block ends."""
        with self._history_lock, self._store_lock:
            self.flush()
            yield

    def queued(self) -> int:
        return self.queue.count()

    def committed(self, prefix: str) -> dict[str, Blob]:
        if not (self.repository.folder / "HEAD").exists():
            return {}
        tip = self.repository.run("rev-list", "-1", "--ignore-missing", "HEAD", "--").decode().strip()
        tree = self.repository.tree(tip) if tip else {}
        return {name: blob for name, blob in tree.items() if name.startswith(prefix)}

    def log(self, name: str) -> list[Revision]:
        """The commits that changed a file, newest first."""
        self.flush()
        rows = self.repository.run("log", "--format=%h%x00%aI%x00%an%x00%s", "--", f":(literal){name}")
        return [Revision(*row.split("\0")) for row in rows.decode("utf-8", "replace").split("\n") if row]

    def text_at(self, revision: str, name: str) -> str | None:
        try:
            return encoding.decode(self.repository.run("show", "--end-of-options", f"{revision}:{name}"), name)
        except GitFailed:
            return None

    def _commit_loop(self) -> None:
        clear_leftovers(self._root)
        retry = False
        while not self._stop.is_set():
            self._wake.wait(10 if retry else None)
            if self._stop.wait(GATHER_SECONDS * (3 if self._crowded else 1)):
                return
            self._wake.clear()
            retry = not self._try_drain() or self._index_behind

    def _try_drain(self) -> bool:
        """Commit, and retry: most failures are a person's git command, soon over. The queue outlasts any failure."""
        for pause in (0.0, 0.1, 0.5, 3.0):
            time.sleep(pause)
            try:
                with self._history_lock:
                    self._drain()
                return True
            except (QuorumError, OSError) as error:
                self._tip_cache.tip = ""
                problem = str(error)
                if "lock" not in problem and "fast-import" not in problem:
                    break
        try:
            self._warn("history.delayed", problem, digest(problem + self._now()[:10]))
        except QuorumError:
            return False  # the disk is full: the scheduler stops with that cause
        return False

    def _drain(self) -> None:
        self._journal.sync_ahead(self._store_lock)
        with self._store_lock:  # first, because git may fail
            self._journal.checkpoint()
        if not (self._stale_paths or self._include_log or self._index_behind) and self.queue.empty():
            return
        self.repository.create()
        branch = self.repository.branch()
        self._load_tip(self.repository.tip(branch))
        with self._stale_lock:
            stale_paths = self._stale_paths
            self._stale_paths = set()
            include_log = self._include_log
            self._include_log = False
            self._touched = False
        try:
            self._commit(branch, stale_paths if self._tip_cache.tip else set(ROOTS), include_log)
        except BaseException:
            with self._stale_lock:
                self._stale_paths |= stale_paths
                self._include_log |= include_log
            raise
        if self._index_behind:
            self._index_behind = not self.repository.catch_up_index()

    def _load_tip(self, tip: str) -> None:
        if tip and tip != self._tip_cache.tip:
            if self._tip_cache.tip:
                # A person's commit from an index that lagged behind ours undoes ours; the files still have it.
                with self._stale_lock:
                    self._stale_paths.update(ROOTS)
            self._index_behind = not self._tip_cache.load(tip)
            self._drop_committed(tip)
        elif not tip:
            self._tip_cache.load("")
            self._prepare_new_history()

    def _drop_committed(self, tip: str) -> None:
        """A crash between committing and clearing the queue must not commit twice."""
        if queued := self.queue.sealed():
            tickets = self.repository.run("log", "-20", "--format=%(trailers:key=Quorum-Change,valueonly)", tip)
            committed = set(tickets.decode("utf-8", "replace").split())
            done = max(committed & set(queued), default="")
            for name in queued:
                if name <= done:
                    self.queue.drop(name)

    def _prepare_new_history(self) -> None:
        """Before the first commit: write git's attributes, and warn if the org is inside another repository."""
        if self.repository.hidden:
            text = (
                "This org is inside another git repository, so its history is in .quorum/history.git. "
                "An org meant to last belongs in a folder of its own: `quorum init DIR`."
            )
            self._warn("history.placed", text, "hidden")
            # In the work tree, these would change how the other repository treats the files.
            rules = f"agents/**/*.md merge=union\n{AUDIT}*.jsonl -text\n"
            files.write(self.repository.folder / "info" / "attributes", rules.encode())
            return
        for name, content in _ATTRIBUTES.items():
            if not (self._root / name).exists():
                files.write(self._root / name, content)

    def _withheld_folders(self) -> tuple[str, ...]:
        """The excluded folders that are inside the org, relative to its root, each ending in a slash."""
        inside = (path for path in self._exclusions.folders() if self._root in path.parents)
        names = {os.path.relpath(path, self._root) for path in inside}
        return tuple(f"{name}/" for name in sorted(names))

    def _commit(self, branch: str, stale_paths: set[str], include_log: bool) -> None:
        withheld = self._withheld_folders()
        self.repository.exclude([name[:-1] for name in withheld])
        sharing.install_driver(self.repository)
        batch = Batch(self._tip_cache, lambda name, data: self._allowed(name, data, withheld))
        edited = self._find_edited(stale_paths, withheld, batch)
        # Under the store's lock, whatever the queue does not explain was done by hand.
        with self._store_lock:
            self._journal.checkpoint()  # or recovery would queue again what is committed by then
            self.queue.seal()
            queue = self.queue.sealed()
            by_hand = {name: self._read(name) for name in edited}
            log = self._grown_log()
        changes = self._queued_changes(queue)
        written = {name for change, _ in changes for name in change.writes}
        by_hand = {name: data for name, data in by_hand.items() if data is not None or self._is_gone(name)}
        self._secret_files.begin_batch([*by_hand, *written])
        first_at = changes[0][0].at if changes else self._now()
        batch.hand_edits({name: data for name, data in by_hand.items() if name not in written}, first_at)
        for change, ticket in changes:
            batch.change(change, ticket)
        batch.hand_edits({name: data for name, data in by_hand.items() if name in written}, self._now())
        commits = batch.commits()
        if log and (commits or include_log):
            commits = commits or [Commit([RUNTIME], self._now(), ["Record events"])]
            commits[-1].contents |= log
            batch.contents |= log
        if commits:
            self._publish(branch, commits, batch.contents)
        for name, data in by_hand.items():
            if not batch.differs(name, data):
                self._tip_cache.confirm(name, edited[name])
        for ticket in queue:  # in order: the last is what shows, after a crash, that the others are done
            self.queue.drop(ticket)

    def _queued_changes(self, queue: list[str]) -> list[tuple[Change, str]]:
        """The readable changes in these sealed batches, each with the name of its batch."""
        lines = [(change, ticket) for ticket in queue for change in self.queue.changes(ticket)]
        changes = [(change, ticket) for change, ticket in lines if change]
        self._crowded = len(lines) > CROWDED
        if len(changes) < len(lines):
            self.mark_stale()  # an unreadable change's files are on disk, where the next sweep finds them
        return changes

    def _publish(self, branch: str, commits: list[Commit], contents: Contents) -> None:
        if not self._tip_cache.tip:
            if commits[0].authors != [OPERATOR] or commits[0].trailers:
                commits.insert(0, Commit([OPERATOR], commits[0].at, []))
            commits[0].lines = ["Start the org's history"]
            key, value = MARK.split(": ")
            commits[0].trailers = {key: value}
        self._tip_cache.advance(self.repository.commit(branch, self._tip_cache.tip, commits), contents)
        self._index_behind = True
        for name in contents:
            self.left_out.pop(name, None)
        self._until_packing -= len(commits)
        if self._until_packing < 0:
            self._until_packing = 50
            self._packing = self.repository.pack_if_due() or self._packing

    def _find_edited(
        self, stale_paths: set[str], withheld: tuple[str, ...], batch: Batch
    ) -> dict[str, files.Signature | None]:
        """The files at or under `stale_paths` that differ from the latest commit, each with its signature."""
        edited = {}
        for name, signature in survey(self._root, stale_paths, self._tip_cache):
            if self._tip_cache.agrees(name, signature) or _is_segment(name) or f"{name}/".startswith(withheld):
                continue
            if batch.differs(name, self._read(name)):
                edited[name] = signature
            else:
                self._tip_cache.confirm(name, signature)
        return edited

    def _is_gone(self, name: str) -> bool:
        path = f"{self._root}/{name}"
        return not os.path.lexists(path) or (os.path.isdir(path) and not os.path.islink(path))

    def _read(self, name: str) -> bytes | None:
        path = self._root / name
        if self._is_gone(name) or os.path.realpath(path) != str(path):
            return None  # what a link points at is not the org's
        try:
            return files.read(path, LARGEST)
        except DamagedFile as error:
            self._skip(name, error.problem)
            return None

    def _skip(self, name: str, problem: str) -> None:
        self.left_out[name] = f"{name} is left out of history: {problem}"
        self._warn("history.skipped", self.left_out[name], digest(name))

    def _allowed(self, name: str, data: bytes, withheld: tuple[str, ...]) -> bool:
        if f"{name}/".startswith(withheld) or self._exclusions.excludes(name, data):
            return False
        if len(data) > LARGEST:
            self._skip(name, f"it is over the limit of {files.format_size(LARGEST)}.")
            return False
        if hold := self._secret_files.hold(name, data):
            self.left_out[name] = hold.notice
            self._warn("history.held", hold.notice, hold.digest)
        return hold is None

    def _grown_log(self) -> Contents:
        """Audit segments that extend their committed version. An edited one is left out, so git keeps the evidence."""
        grown: Contents = {}
        for entry in files.entries(self._root / AUDIT):
            blob = self._tip_cache.get(AUDIT + entry.name)
            if entry.name.endswith(".jsonl") and (blob is None or entry.stat().st_size > blob.size):
                data = whole_lines(files.read(Path(entry.path)) or b"")
                if data and (blob is None or (len(data) > blob.size and blob.starts(data))):
                    grown[AUDIT + entry.name] = data
        return grown


def _is_segment(name: str) -> bool:
    return name.startswith(AUDIT) and name.endswith(".jsonl")
