"""`org.audit`: the event log and git history."""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from fnmatch import fnmatchcase

from quorum.json_types import Json
from quorum.org.rows import Rows
from quorum.runtime.runtime import Runtime
from quorum.store.events import Tail, type_pattern
from quorum.store.git.repository import git_command
from quorum.store.git.sharing import rebasing
from quorum.store.verify import verify

POLL_SECONDS = 0.2


class Audit:
    """The org's audit log and its git history."""

    def __init__(self, runtime: Runtime) -> None:
        self._store = runtime.store

    def list(self, *, type: str = "", actor: str = "", limit: int | None = None) -> Rows:
        """All events, or the last `limit`, oldest first. Each has `id`, `seq`, `at`, `type`, `actor` and `data`.

        `type` and `actor` filter them. The type `task` matches `task.done` too.
        """
        return [event.as_json() for event in self._store.events.find(type=type, actor=actor, limit=limit)]

    def follow(self, *, type: str = "", actor: str = "", limit: int | None = 0) -> Iterator[Json]:
        """Yield the last `limit` events as `list` gives them, then each new one. It blocks, and never ends."""
        with self._store.lock:
            tail = Tail(self._store.audit)
            earlier = self.list(type=type, actor=actor, limit=limit)
        yield from earlier
        while True:
            for event in tail.new():
                if fnmatchcase(event.type, type_pattern(type) or "*") and actor in ("", event.actor):
                    yield event.as_json()
            time.sleep(POLL_SECONDS)

    def verify(self) -> Json:
        """Check the log's hash chains. Returns `ok`, the numbers of `events` and `chains`, and `problems`.

        `problems` names each event that was edited, removed or reordered. If git has taken the log back, which loses
        nothing, `rewinds` names each time.
        """
        verdict = verify(self._store)
        found = {"ok": not verdict.problems, **asdict(verdict)}
        if not verdict.rewinds:
            del found["rewinds"]
        return found

    def git(self, arguments: Sequence[str]) -> int:
        """Run git on the org's history, with this process's terminal. Returns its exit status."""
        history = self._store.history
        history.flush(whole_log=True)
        own = history.repository.environment()
        # A pull needs a clean tree, which a busy org seldom has for long, so the org's writes are paused for it.
        command = arguments[0] if arguments else ""
        merges = command in ("pull", "merge") and not rebasing(history.repository.folder)
        environment = {"GIT_MERGE_AUTOEDIT": "no", **os.environ, **own}
        with history.writes_paused() if merges else nullcontext():
            status = subprocess.call([*git_command(own), *arguments], cwd=self._store.root, env=environment)
        return status if status >= 0 else 128 - status  # ended by a signal, as a shell reports it
