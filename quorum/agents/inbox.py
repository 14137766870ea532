"""Messages and asynchronous results, one file each in the agent's inbox."""

from collections.abc import Iterable
from typing import Annotated, Literal

from quorum.store import Store, files
from quorum.store.records import Fields, Folder, Record
from quorum.store.schema import AnyCase, Words


class InboxMessageFields(Fields):
    """The front matter of an inbox message."""

    noun = "message"
    closed = ("read",)
    status: Annotated[Literal["unread", "read"], AnyCase] = "unread"
    source: str = "operator"
    tasks: Words = ()  # the tasks that have yet to see the message; with none, the agent's next step sees it


InboxMessage = Record[InboxMessageFields]


class Inboxes:
    """Every agent's inbox folder, kept up to date with changes on disk."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._folders: dict[str, Folder[InboxMessageFields]] = {}
        self._listed: dict[str, files.Signature | None] = {}
        store.subscribe(self.mark_stale)

    def of(self, agent: str) -> Folder[InboxMessageFields]:
        if agent not in self._folders:
            path = self._store.root / "agents" / agent / "inbox"
            self._folders[agent] = Folder(self._store, path, InboxMessageFields)
        return self._folders[agent]

    def unread(self, agent: str, task: str) -> tuple[list[InboxMessage], list[InboxMessage]]:
        """Unread messages for this task, and unread messages for no task in particular."""
        self._look_for_new(agent)
        messages = self.of(agent).open()
        for_task = [message for message in messages if task in message.fields.tasks]
        general = [message for message in messages if not message.fields.tasks]
        return for_task, general

    def _look_for_new(self, agent: str) -> None:
        """Find messages from other processes now: the file watcher may report one only after its task has ended."""
        folder = self.of(agent)
        version = files.signature(folder.path)
        if version == self._listed.get(agent):
            return
        known = set(folder.ids())
        self._listed[agent] = version
        inside = self._store.relative(folder.path)
        new = [entry.name for entry in files.entries(folder.path) if entry.name[:-3] not in known]
        folder.mark_stale(f"{inside}/{name}" for name in new)

    def mark_read(self, agent: str, message: InboxMessage, task: str) -> None:
        if others := [id for id in message.fields.tasks if id != task]:
            self.of(agent).update(message.id, tasks=others)
        else:
            self.of(agent).update(message.id, status="read")

    def mark_stale(self, names: Iterable[str] | None = None) -> None:
        if names is None:
            for folder in list(self._folders.values()):
                folder.mark_stale()
            return
        for name in names:
            parts = name.split("/")
            if parts[0] == "agents" and len(parts) > 1 and parts[1] in self._folders:
                self._folders[parts[1]].mark_stale([name])

    def save_views(self) -> None:
        for folder in self._folders.values():
            folder.save_view()
