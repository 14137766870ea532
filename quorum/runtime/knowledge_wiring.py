"""Wiring together private context, the knowledge base and their tools."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from quorum.agents.redaction import redact
from quorum.knowledge.knowledge_base import KnowledgeShelf, Search
from quorum.knowledge.members import Member
from quorum.knowledge.operations import Caller
from quorum.knowledge.private_contexts import Contexts
from quorum.knowledge.review import Review
from quorum.models.limits import Limits
from quorum.settings import Agent
from quorum.store import OPERATOR
from quorum.tools import knowledge
from quorum.work.delivery import Post

if TYPE_CHECKING:
    from quorum.runtime.runtime import Parts


class Knowing:
    def __init__(self, parts: "Parts", search: Search, post: Post) -> None:
        store, config, folder = parts.store, parts.config, parts.board.folders["concept"]
        self.contexts = Contexts(store, config, partial(redact, store))
        self.shelf = KnowledgeShelf(config, folder, search)
        self.review = Review(store, folder, lambda key, agent, text: post.deliver(key, agent, OPERATOR, text))
        self.tools = knowledge.tools(self.caller)
        self.attachment: Callable[[Agent, str, Limits], str] = partial(knowledge.attachment, self.shelf)

    def caller(self, member: Member) -> Caller:
        return Caller(member, self.contexts, self.shelf, self.review)
