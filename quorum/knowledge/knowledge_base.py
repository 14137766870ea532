"""Reading and searching approved knowledge, as one member may see it today."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from quorum.errors import DamagedFile, NotFound
from quorum.knowledge.concepts import ConceptFields, ConceptRecord, approved, title_of
from quorum.knowledge.members import Member
from quorum.knowledge.schemas import LONGEST_STATEMENT, Concept, Match
from quorum.search import Collection, Entry, Hit, passages
from quorum.settings import Config
from quorum.store.records import Folder


class Search(Protocol):
    """The search function that a knowledge base is given. Returns the passages that best match a query."""

    def __call__(
        self, query: str, collections: list[Collection], limit: int, *, relevant_only: bool = False
    ) -> list[Hit]: ...


def _entries(path: Path) -> list[Entry]:
    if (page := approved(path)) is None:
        return []
    title = page.fields.title
    return passages(page.body if title in page.body else f"# {title}\n{page.body}")


def collection_at(folder: Path) -> Collection:
    """The search collection of all approved concepts. The caller must leave out those that a member may not see."""
    return Collection("knowledge", folder, _entries)


def described(page: ConceptRecord) -> dict[str, Any]:
    about = page.fields.model_dump(include={"kind", "status", "author"})
    return {"id": page.id, "concept_id": page.id, "title": title_of(page), "statement": page.body, **about}


class KnowledgeBase:
    """Reads and searches the approved concepts that a member may see. With no member, the operator sees them all."""

    def __init__(self, config: Config, folder: Folder[ConceptFields], search: Search) -> None:
        self._config = config
        self._folder = folder
        self._search = search
        self._collection = collection_at(folder.path)

    def read(self, member: Member, id: str) -> Concept:
        if page := self._get_visible(member, id):
            return Concept(**described(page))
        # One answer for missing, hidden and unapproved, with no suggestion that could name a hidden one.
        raise NotFound("No concept has that concept_id. search_knowledge gives the ids.")

    def search(self, member: Member | None, query: str, limit: int, *, relevant_only: bool = False) -> list[Match]:
        # A concept has many passages and some are hidden, so ask for more until there are enough or no more.
        asked = limit * 4
        while self._folder.path.is_dir():
            hits = self._search(query, [self._collection], asked, relevant_only=relevant_only)
            found = list(islice(self._matches(member, hits), limit))
            if len(found) == limit or len(hits) < asked:
                return found
            asked *= 8
        return []

    def _matches(self, member: Member | None, hits: list[Hit]) -> Iterator[Match]:
        best: dict[str, Hit] = {}
        for hit in hits:
            best.setdefault(hit.path, hit)
        for path, hit in best.items():
            if page := self._if_visible(member, approved(self._config.root / path)):
                long = len(page.body) > LONGEST_STATEMENT
                shown = {"statement": hit.text if long else page.body, "truncated": long}
                yield Match.model_validate(described(page) | shown)

    def _get_visible(self, member: Member, id: str) -> ConceptRecord | None:
        with suppress(NotFound, DamagedFile):
            return self._if_visible(member, self._folder.get(id))
        return None

    def _if_visible(self, member: Member | None, page: ConceptRecord | None) -> ConceptRecord | None:
        agents = {id.lower() for id in (*self._config.agents, *self._config.problems)}
        if page and (member is None or page.fields.shown_to(member, agents)):
            return page
        return None
