"""Messages and asynchronous results, one file each in the agent's inbox."""

from collections.abc import Iterable
from typing import Annotated, Literal

from quorum.store import Store, files
from quorum.store.records import Fields, Folder, Record
from quorum.store.schema import AnyCase, Words


class InboxMessageFields(Fields):
    noun = "message"
    closed = ("read",)
    status: Annotated[Literal["unread", "read"], AnyCase] = "unread"
    source: str = "operator"
    tasks: Words = ()  # those that have yet to see it; with none, the agent's next step does


InboxMessage = Record[InboxMessageFields]


class Inboxes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._folders: dict[str, Folder[InboxMessageFields]] = {}
        self._listed: dict[str, files.Signature | None] = {}
        store.subscribe(self.mark_stale)

    def of(self, agent: str) -> Folder[InboxMessageFields]:
        if agent not in self._folders:
            self._folders[agent] = Folder(
                self._store, self._store.root / "agents" / agent / "inbox", InboxMessageFields
            )
        return self._folders[agent]

    def unread(self, agent: str, task: str) -> tuple[list[InboxMessage], list[InboxMessage]]:
        """Letters for this task, and letters for no task in particular."""
        self._look_for_new(agent)
        messages = self.of(agent).open()
        return [x for x in messages if task in x.fields.tasks], [x for x in messages if not x.fields.tasks]

    def _look_for_new(self, agent: str) -> None:
        """The watcher tells of another process's letter a moment late, and by then its task may have ended."""
        folder = self.of(agent)
        if (version := files.signature(folder.path)) != self._listed.get(agent):
            self._listed[agent], known = version, set(folder.ids())
            inside = self._store.relative(folder.path)
            folder.mark_stale(f"{inside}/{e.name}" for e in files.entries(folder.path) if e.name[:-3] not in known)

    def mark_read(self, agent: str, message: InboxMessage, task: str) -> None:
        if others := [id for id in message.fields.tasks if id != task]:
            self.of(agent).update(message.id, tasks=others)
        else:
            self.of(agent).update(message.id, status="read")

    def mark_stale(self, names: Iterable[str] | None = None) -> None:
        if names is None:
            for folder in list(self._folders.values()):
                folder.mark_stale()
        for name in names or ():
            parts = name.split("/")
            if parts[0] == "agents" and len(parts) > 1 and parts[1] in self._folders:
                self._folders[parts[1]].mark_stale([name])

    def save_views(self) -> None:
        for folder in self._folders.values():
            folder.save_view()
