"""Wiring together private context, the knowledge base and their tools."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from quorum.agents.redaction import redact
from quorum.knowledge.knowledge_base import KnowledgeBase, Search
from quorum.knowledge.members import Member
from quorum.knowledge.operations import Caller
from quorum.knowledge.private_contexts import PrivateContexts
from quorum.knowledge.review import ReviewQueue
from quorum.models.limits import Limits
from quorum.settings import Agent
from quorum.store import OPERATOR
from quorum.tools import knowledge
from quorum.work.delivery import Delivery

if TYPE_CHECKING:
    from quorum.runtime.runtime import Runtime


class KnowledgeWiring:
    def __init__(self, runtime: "Runtime", search: Search, delivery: Delivery) -> None:
        store, config, folder = runtime.store, runtime.config, runtime.board.folders["concept"]
        self.contexts = PrivateContexts(store, config, partial(redact, store))
        self.knowledge_base = KnowledgeBase(config, folder, search)
        self.review = ReviewQueue(store, folder, lambda key, agent, text: delivery.deliver(key, agent, OPERATOR, text))
        self.tools = knowledge.tools(self.caller)
        self.attachment: Callable[[Agent, str, Limits], str] = partial(knowledge.attachment, self.knowledge_base)

    def caller(self, member: Member) -> Caller:
        return Caller(member, self.contexts, self.knowledge_base, self.review)
