"""Waiting, as a run starts, for a save that began before it.

A new process has not seen the files before, so only history and the board can tell that one is cut short or gone.
"""

from contextlib import suppress

from quorum.errors import BeingSaved, NotFound
from quorum.store import Store, files, saves
from quorum.store.git.repository import GitFailed
from quorum.work.board import Board


def outwait(store: Store, board: Board) -> None:
    with saves.waiting(True):
        _outwait_settings(store)
        _outwait_damaged(store, board)
        _outwait_awaited(store, board)


def _outwait_settings(store: Store) -> None:
    """Half of a settings file may lack its cap."""
    paths = (store.root / "quorum.toml", *store.root.glob("agents/*/agent.yaml"))
    fresh = [path for path in paths if 0 <= files.age(path) < saves.LONG_REST]
    with suppress(GitFailed, BeingSaved):  # a save that lasts is reported when the file is read again
        committed = store.history.committed("") if fresh else {}
        for path in fresh:
            blob = committed.get(store.relative(path))
            if blob and files.length(path) < blob.size:
                store.saves.accept(path, blob.size)
                store.saves.wait(path)


def _outwait_damaged(store: Store, board: Board) -> None:
    """Half of a record looks damaged, so a damaged one rests like a file that is much shorter."""
    for error in board.damaged():
        with suppress(BeingSaved):
            store.saves.wait_for_rest(error.path)


def _outwait_awaited(store: Store, board: Board) -> None:
    """A task is told at once if what it waits for is deleted."""
    for key in {key for task in board.tasks.open() for key in task.fields.awaited}:
        folder = board.folders.get(key.kind)
        if folder and folder.status(key.id) is None:
            with suppress(BeingSaved, NotFound):
                store.saves.wait(folder.file(key.id), size_before=1)
