"""Hints that files have changed. They are only hints: a slow rescan catches whatever they miss."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from quorum.store import files
from quorum.store.git.tracking import AUDIT, tracked

_WANTED: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    *filter(None, [getattr(events, "EventsLostEvent", None)]),  # watchdog 6 has none
]


class Watcher(events.FileSystemEventHandler):
    """Collects the names of tracked files that change, and calls `wake` when they or the wake file do."""

    def __init__(self, root: Path, wake_file: Path, wake: Callable[[], None]) -> None:
        self._wake_file = wake_file
        self._audit = root / AUDIT
        self._root = root
        self._prefix = os.path.join(root, "")
        self._wake = wake
        self._observer = Observer()
        self._watches: dict[Path, tuple[int, ObservedWatch]] = {}  # with each folder's inode
        self._lock = threading.Lock()
        self._names: set[str] = set()
        self.problem = ""  # why some folder cannot be watched

    def start(self) -> None:
        self._observer.start()
        self.watch_folders()

    def stop(self) -> None:
        self._observer.stop()
        self._observer.join()

    def watch_folders(self) -> None:
        """Watch each tracked folder that now exists. workspace/projects/ can be huge, and is left alone."""
        workspace = self._root / "workspace"
        trees = [self._root / "agents", self._root / "skills"]
        trees += [Path(entry.path) for entry in files.entries(workspace) if entry.name != "projects"]
        self.problem = ""
        if not self._wake_file.exists():
            files.write(self._wake_file, b"\n")
        for folder in (self._root, workspace, self._wake_file.parent, *trees):
            try:
                self._watch(folder, recursive=folder in trees)
            except FileNotFoundError:
                continue
            except OSError as error:
                self.problem = error.strerror or str(error)

    def take(self) -> set[str]:
        """The paths, relative to the org, that changed since the last call."""
        with self._lock:
            names = self._names
            self._names = set()
        if any(name.count("/") <= 1 and name != "quorum.toml" for name in names):
            self.watch_folders()
        return names

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        paths = (os.fsdecode(path).removeprefix(self._prefix) for path in (event.src_path, event.dest_path) if path)
        names = {name for name in paths if tracked(name, event.is_directory)}
        if os.fsdecode(event.src_path) == str(self._wake_file):
            self._wake()
        if event.event_type == "events_lost":
            names = {"quorum.toml", "agents", "skills", "workspace"}
        if names:
            with self._lock:
                first = not self._names
                self._names = self._names | names
            if first:
                self._wake()

    def _watch(self, folder: Path, recursive: bool) -> None:
        inode = folder.stat().st_ino
        if not folder.is_dir():
            return
        if known := self._watches.get(folder):
            old_inode, old_watch = known
            if old_inode == inode and self._alive(old_watch):
                return
            with suppress(KeyError):
                self._observer.unschedule(old_watch)
        # Appends to the audit log are ignored: every change makes one, and another process touches the wake file.
        wanted = [kind for kind in _WANTED if folder != self._audit or kind is not events.FileModifiedEvent]
        watch = self._observer.schedule(self, str(folder), recursive=recursive, event_filter=wanted)
        self._watches[folder] = (inode, watch)

    def _alive(self, watch: ObservedWatch) -> bool:
        return any(emitter.watch == watch and emitter.is_alive() for emitter in self._observer.emitters)
