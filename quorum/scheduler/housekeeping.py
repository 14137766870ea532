"""The daily clean-up: expired private context, and the working files of work that closed long ago."""

from datetime import timedelta
from pathlib import Path

from quorum.agents.brain_folders import erase_brain_folder, tasks_with_brain_folders
from quorum.agents.session import session_file
from quorum.knowledge.private_contexts import PrivateContexts
from quorum.store import RUNTIME, Store, files
from quorum.work.board import CLOSED, Board

KEEP_CLOSED_DAYS = 30
_WORKING_FOLDERS = ("sessions", "sessions/closed", "outputs", "replies", "meetings")  # in .quorum/


class Housekeeping:
    """Runs when the scheduler starts and once a day after that, even while the org is paused."""

    def __init__(self, store: Store, board: Board, private_contexts: PrivateContexts) -> None:
        self._store = store
        self._board = board
        self._private_contexts = private_contexts
        self._due_at = store.clock.now()

    def run_if_due(self) -> None:
        now = self._store.clock.now()
        if not now < self._due_at <= now + timedelta(days=1):  # the clock may have been set back
            self._due_at = now + timedelta(days=1)
            self._private_contexts.sweep()
            self._remove_old_working_files()

    def _remove_old_working_files(self) -> None:
        old = [
            Path(entry.path)
            for folder in _WORKING_FOLDERS
            for entry in files.entries(self._store.private / folder)
            if files.age(entry.path) > KEEP_CLOSED_DAYS * 86_400 and not self._needed(folder, entry.name)
        ]
        for path in old:
            files.remove(path)
        for task in tasks_with_brain_folders(self._store):
            if not session_file(self._store, task).exists():
                erase_brain_folder(self._store, task)
        if old:
            text = f"Removed {len(old)} working files of closed work"
            self._store.event("sessions.pruned", RUNTIME, text, count=len(old))

    def _needed(self, folder: str, name: str) -> bool:
        id, _, ending = name.rpartition(".")
        if folder == "sessions":
            return ending != "jsonl" or self._board.tasks.status(id) not in (*CLOSED, None)
        return folder == "meetings" and self._board.meetings.status(id) == "running"
