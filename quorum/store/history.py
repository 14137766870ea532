"""The org's git history: one writer, fed by a queue on disk, off the agents' critical path."""

import os
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from quorum.errors import DamagedFile, QuorumError
from quorum.store import encoding, files
from quorum.store.audit import whole_lines
from quorum.store.change import Change
from quorum.store.commits import Batch, Contents
from quorum.store.locks import Lock
from quorum.store.repository import MARK, Blob, Commit, GitFailed, Repository
from quorum.store.secrets import Secrets
from quorum.store.tracking import LARGEST, OPERATOR, ROOTS, RUNTIME, clear_leftovers, tracked, walk
from quorum.text import digest

AUDIT = "workspace/audit/"
GATHER_SECONDS = 1.0
# Two clones that both added notes merge without a conflict; the log's bytes are hashed, so stay as they are.
_ATTRIBUTES = {"agents/.gitattributes": b"*.md merge=union\n", AUDIT + ".gitattributes": b"*.jsonl -text\n"}


@dataclass(frozen=True)
class Revision:
    id: str
    at: str
    author: str
    subject: str


class History:
    def __init__(
        self,
        root: Path,
        lock: Lock,
        secrets: Secrets,
        now: Callable[[], str],
        warn: Callable[[str, str, str], None],
    ) -> None:
        self._root, self._store_lock, self._secrets, self._now, self._warn = root, lock, secrets, now, warn
        self.repository = Repository(root)
        self.withheld: Callable[[], Iterable[Path]] = tuple  # folders that must stay out of history
        self.unready: Callable[[str, bytes], bool] = lambda name, data: False  # the same, for a file as it reads now
        self.left_out: dict[str, str] = {}  # files that this process would not commit, and why
        self._queue = root / ".quorum" / "queue"
        self._writer = Lock(root / ".quorum" / "locks" / "history.lock")
        self._tip, self._tree = "", dict[str, Blob]()
        self._seen: dict[str, files.Signature | None] = {}
        self._hints, self._hints_lock = set[str](), threading.Lock()
        self._touched = self._index_behind = self._log_too = False
        self._until_tidy = 0
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None

    def next_in_queue(self) -> Path:
        """A name that sorts after all that is queued, even if the clock was set back."""
        last = max((int(entry.name) for entry in files.entries(self._queue) if entry.name.isdigit()), default=0)
        return self._queue / f"{max(time.time_ns(), last + 1):020}"

    def touch(self) -> None:
        self._touched = True
        self._wake.set()

    def notice(self, names: Iterable[str] | None = None) -> None:
        """Have the writer look for hand edits at or under these paths. With None, everywhere, and commit the log."""
        with self._hints_lock:
            self._hints.update(ROOTS if names is None else names)
            self._log_too |= names is None
        self._wake.set()

    def start(self) -> None:
        """Commit in the background from now on."""
        if self._thread is None:
            self._stop.clear()
            self._thread = threading.Thread(target=self._serve, name="history", daemon=True)
            self._thread.start()
        self.notice()

    def close(self) -> None:
        if self._thread:
            self._stop.set()
            self._wake.set()
            self._thread.join()
            self._thread = None
            self._hints.update(ROOTS)
        if self._touched or self._hints:
            self._log_too = True
            self._try()

    def flush(self) -> None:
        """Commit all that is queued and every hand edit, now."""
        self.notice()
        self._try()

    def queued(self) -> int:
        return len(files.entries(self._queue))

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

    def _serve(self) -> None:
        clear_leftovers(self._root)
        retry = False
        while not self._stop.is_set():
            self._wake.wait(10 if retry else None)
            if self._stop.wait(GATHER_SECONDS):
                return
            self._wake.clear()
            retry = not self._try() or self._index_behind

    def _try(self) -> bool:
        """A failure loses nothing: the queue is on disk. Most are a person's git command, soon over."""
        for pause in (0.0, 0.1, 0.5, 3.0):
            time.sleep(pause)
            try:
                with self._writer:
                    self._drain()
                return True
            except (QuorumError, OSError) as error:
                self._tip, self._seen, problem = "", {}, str(error)
                if "lock" not in problem and "fast-import" not in problem:
                    break
        try:
            self._warn("history.delayed", problem, digest(problem + self._now()[:10]))
        except QuorumError:
            return False  # the disk is full: the scheduler stops with that cause
        return False

    def _drain(self) -> None:
        if not (self._hints or self._log_too or self._index_behind or self.queued()):
            return
        self.repository.create()
        branch = self.repository.branch()
        self._load(self.repository.tip(branch))
        with self._hints_lock:
            hints, self._hints = self._hints, set()
            log_too, self._log_too, self._touched = self._log_too, False, False
        try:
            self._commit(branch, hints if self._tip else set(ROOTS), log_too)
        except BaseException:
            with self._hints_lock:
                self._hints |= hints
                self._log_too |= log_too
            raise
        if self._index_behind:
            self._index_behind = not self.repository.catch_up_index()

    def _load(self, tip: str) -> None:
        if tip and tip != self._tip:
            if self._tip:
                # A person's commit from an index that lagged behind ours undoes ours; the files still have it.
                with self._hints_lock:
                    self._hints.update(ROOTS)
            self._tree, self._seen, self._index_behind = self.repository.tree(tip), {}, True
            # A crash between committing and clearing the queue must not commit twice.
            tickets = self.repository.run("log", "-20", "--format=%(trailers:key=Quorum-Change,valueonly)", tip)
            queued = [entry.name for entry in files.entries(self._queue)]
            done = max(set(tickets.decode("utf-8", "replace").split()) & set(queued), default="")
            self._clear([name for name in queued if name <= done], done)
        elif not tip:
            self._tree = {}
            self._introduce()
        self._tip = tip

    def _introduce(self) -> None:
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

    def _commit(self, branch: str, hints: set[str], log_too: bool) -> None:
        inside = (os.path.relpath(path, self._root) for path in self.withheld() if self._root in path.parents)
        withheld = tuple(f"{name}/" for name in sorted(set(inside)))
        self.repository.exclude([name[:-1] for name in withheld])
        batch = Batch(self._tree, lambda name, data: self._allowed(name, data, withheld))
        suspects = [name for name in self._changed(hints, withheld) if batch.differs(name, self._read(name))]
        # Under the store's lock, whatever the queue does not explain was done by hand.
        with self._store_lock:
            queue = [self._queue / entry.name for entry in files.entries(self._queue)]
            by_hand = {name: self._read(name) for name in suspects}
            log = self._grown_log()
        if queue:  # or a power cut could lose the ticket that history will name, and keep those before it
            files.sync_folder(self._queue)
        changes = [(change, path.name) for path in queue if (change := self._load_change(path))]
        written = {name for change, _ in changes for name in change.writes}
        by_hand = {name: data for name, data in by_hand.items() if data is not None or self._gone(name)}
        first_at = changes[0][0].at if changes else self._now()
        batch.hand_edits({name: data for name, data in by_hand.items() if name not in written}, first_at)
        for change, ticket in changes:
            batch.change(change, ticket)
        batch.hand_edits({name: data for name, data in by_hand.items() if name in written}, self._now())
        commits = batch.commits()
        if log and (commits or log_too):
            commits = commits or [Commit([RUNTIME], self._now(), ["Record events"])]
            commits[-1].contents |= log
            batch.contents |= log
        if commits:
            self._publish(branch, commits, batch.contents)
        last = max((commit.trailers.get("Quorum-Change", "") for commit in commits), default="")
        self._clear([path.name for path in queue], last)

    def _clear(self, tickets: list[str], committed_last: str) -> None:
        """Only the ticket that history names shows that those before it are done, so it goes last."""
        others = [ticket for ticket in tickets if ticket != committed_last]
        for ticket in others[:-1]:
            (self._queue / ticket).unlink(missing_ok=True)
        for ticket in filter(None, [*others[-1:], committed_last]):
            files.remove(self._queue / ticket)

    def _publish(self, branch: str, commits: list[Commit], contents: Contents) -> None:
        if not self._tip:
            if commits[0].authors != [OPERATOR] or commits[0].trailers:
                commits.insert(0, Commit([OPERATOR], commits[0].at, []))
            commits[0].lines, commits[0].trailers = ["Start the org's history"], dict([MARK.split(": ")])
        self._tip, self._index_behind = self.repository.commit(branch, self._tip, commits), True
        for name, data in contents.items():
            self.left_out.pop(name, None)
            if data is None:
                self._tree.pop(name, None)
            else:
                self._tree[name] = Blob.of(data)
        self._until_tidy -= len(commits)
        if self._until_tidy < 0:
            self._until_tidy = 100
            self.repository.tidy()

    def _load_change(self, path: Path) -> Change | None:
        try:
            return Change.load(files.read(path, 1024 * files.MB) or b"")
        except (ValueError, KeyError, TypeError):
            self.notice()  # its files are on disk, where the next sweep finds them
            return None

    def _changed(self, hints: set[str], withheld: tuple[str, ...]) -> list[str]:
        present = {name for hint in hints for name in walk(self._root, hint)}
        folders = tuple(f"{hint}/" for hint in hints if hint not in present and hint not in self._tree)
        known = {name for name in self._tree if name.startswith(folders)} if folders else set()
        changed = []
        for name in present | {name for name in known | (hints & self._tree.keys()) if tracked(name)}:
            path = self._root / name
            if (name.startswith(AUDIT) and name.endswith(".jsonl")) or f"{name}/".startswith(withheld):
                continue
            signature = files.signature(path)
            if signature is None or self._seen.get(name) != signature:
                self._seen[name] = signature
                changed.append(name)
        return changed

    def _gone(self, name: str) -> bool:
        path = self._root / name
        return not os.path.lexists(path) or (path.is_dir() and not path.is_symlink())

    def _read(self, name: str) -> bytes | None:
        path = self._root / name
        if self._gone(name) or os.path.realpath(path) != str(path):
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
        if f"{name}/".startswith(withheld) or self.unready(name, data):
            return False
        if len(data) > LARGEST:
            self._skip(name, f"it is over the limit of {files.size(LARGEST)}.")
            return False
        text = data.replace(b"\0", b"").decode("utf-8", "replace")  # dropping NULs reads UTF-16 well enough
        if (line := self._secrets.leak_in(text)) is None:
            return True
        warning = (
            f"{name}:{line} holds something shaped like a key, so the file is not committed. "
            "Remove it, and store it with `quorum secret set NAME`."
        )
        self.left_out[name] = warning
        self._warn("history.held", warning, digest(name + text.split("\n")[line - 1]))
        return False

    def _grown_log(self) -> Contents:
        """Segments that extend what git holds. One that was edited is not committed over the evidence."""
        grown: Contents = {}
        for entry in files.entries(self._root / AUDIT):
            blob = self._tree.get(AUDIT + entry.name)
            if entry.name.endswith(".jsonl") and (blob is None or entry.stat().st_size > blob.size):
                data = whole_lines(files.read(Path(entry.path)) or b"")
                if data and (blob is None or (len(data) > blob.size and blob.starts(data))):
                    grown[AUDIT + entry.name] = data
        return grown
