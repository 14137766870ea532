"""Every member's private context. A store is opened from a member's identity, and in no other way."""

from collections.abc import Callable, Sequence
from datetime import UTC, timedelta

from quorum.dates import utc_stamp
from quorum.errors import CannotWrite, DamagedFile, NotFound
from quorum.event_types import LoggedType
from quorum.knowledge.members import CONTEXTS, Forbidden, Member
from quorum.knowledge.private_database import PrivateDatabase
from quorum.knowledge.schemas import Item, NewItem
from quorum.settings import Config
from quorum.store import RUNTIME, Store, files
from quorum.text import digest, tidy

# Removes the copies of these items from an agent's task sessions.
Redactor = Callable[[str, Sequence[Item]], None]


class PrivateContexts:
    """Saving is no event: it is the member's own affair, and must not queue on the org's lock. Deleting is a count."""

    def __init__(self, store: Store, config: Config, redact: Redactor) -> None:
        self._store, self._config, self._redact = store, config, redact
        self._folder = store.private / CONTEXTS
        self._open: dict[Member, PrivateDatabase] = {}

    def remember(self, member: Member, items: Sequence[NewItem], thread: str) -> list[Item]:
        scrub = self._store.secrets.scrub
        clean = [item.model_copy(update={"statement": scrub(tidy(item.statement)).strip()}) for item in items]
        return self._of(member).save(clean, tidy(thread), self._store.now())

    def retrieve(self, member: Member, query: str, thread: str, limit: int) -> list[Item]:
        return self._of(member).search(tidy(query), tidy(thread), limit, self._since(), self._store.clock.now().date())

    def get(self, member: Member, id: str) -> Item:
        for item in self._of(member).find(tidy(id), since=self._since()):
            return item
        raise NotFound("None of your statements has that context_id. retrieve_context gives the ids.")

    def forget(self, member: Member, id: str, thread: str) -> int:
        count = self._erase(member, self._of(member).find(tidy(id), tidy(thread)))
        self._record("private.forgotten", member.actor, member, "forgot", count)
        return count

    def sweep(self) -> int:
        """Purge what has outlived the retention setting. One damaged store does not spare the others."""
        since, total = self._since(), 0
        for member in self._members() if since else ():
            try:
                count = self._erase(member, self._of(member).older_than(since))
            except (DamagedFile, CannotWrite) as error:
                self._store.warn_once("file.damaged", str(error), digest(str(error)))
                continue
            self._record("private.purged", RUNTIME, member, "lost to retention", count)
            total += count
        return total

    def _erase(self, member: Member, items: list[Item]) -> int:
        # The copies go first: after a crash the items are still there, so trying again finds the copies too.
        if items and member.kind == "agent":
            self._redact(member.name, items)
        return self._of(member).erase(items)

    def _record(self, type: LoggedType, actor: str, member: Member, verb: str, count: int) -> None:
        if count:
            said = f"{member.actor} {verb} {count} private statement{'s' * (count > 1)}"
            self._store.event(type, actor, said, member=str(member), count=count)

    def _since(self) -> str:
        if (days := self._config.settings.retention.private_context_days) is None:
            return ""
        return utc_stamp(self._store.clock.now().astimezone(UTC) - timedelta(days=days))

    def _of(self, member: Member) -> PrivateDatabase:
        if member.kind == "webhook" or not member.name or "/" in member.name:
            raise Forbidden("Only a member has private context.")
        return self._open.setdefault(member, PrivateDatabase(self._folder / member.context_file))

    def _members(self) -> list[Member]:
        stems = (e.name.removesuffix(".sqlite") for e in files.entries(self._folder) if e.name.endswith(".sqlite"))
        parts = (stem.partition("-") for stem in stems)
        return [Member("agent" if kind == "agent" else "member", name) for kind, _, name in parts if name]
