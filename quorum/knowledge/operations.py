"""The knowledge tools, each declared once for agents, MCP and REST. No argument names a member."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_type_hints

from quorum.knowledge import schemas
from quorum.knowledge.knowledge_base import KnowledgeBase, described
from quorum.knowledge.members import Member
from quorum.knowledge.private_contexts import PrivateContexts
from quorum.knowledge.review import ReviewQueue

USUAL_LIMIT = 10


@dataclass(frozen=True)
class Caller:
    """Who calls a knowledge tool, and all that the tool may use.

    `member` comes from a token, or from the runtime for an agent.
    """

    member: Member
    contexts: PrivateContexts
    knowledge_base: KnowledgeBase
    review: ReviewQueue


@dataclass(frozen=True)
class Operation:
    """One knowledge tool: its description, the token scope it needs, its schemas and its function."""

    name: str
    description: str
    scope: str
    private: bool  # its arguments or result must be hidden from the operator, or kept out of history for now
    arguments: type[schemas.Arguments]
    result: type[schemas.Result]
    run: Callable[[Caller, Any], schemas.Result]


OPERATIONS: dict[str, Operation] = {}


def _operation(scope: str, *, private: bool = True) -> Callable[[Callable[[Caller, Any], schemas.Result]], Operation]:
    """Declare a function `(caller, given) -> result`. Its docstring is written for the model."""

    def declare(run: Callable[[Caller, Any], schemas.Result]) -> Operation:
        hints = get_type_hints(run)
        docstring = inspect.getdoc(run) or ""
        description = " ".join(docstring.split())
        operation = Operation(run.__name__, description, scope, private, hints["given"], hints["return"], run)
        return OPERATIONS.setdefault(operation.name, operation)

    return declare


@_operation("remember")
def remember_context(caller: Caller, given: schemas.ToRemember) -> schemas.Saved:
    """Save short statements to your private context, which only you can retrieve: facts, decisions, preferences
    and open loops, not transcripts. Saving a statement again in the same thread updates it."""
    return schemas.Saved(items=caller.contexts.remember(caller.member, given.items, given.thread_key or ""))


@_operation("read")
def retrieve_context(caller: Caller, given: schemas.ToRetrieve) -> schemas.Retrieved:
    """Pick up where you left off. Returns `private`, your own statements that match the query, and `reference`, the
    team's approved playbooks and concepts that do. An empty query gives your newest statements."""
    limit = given.limit or USUAL_LIMIT
    return schemas.Retrieved(
        private=caller.contexts.retrieve(caller.member, given.query, given.thread_key or "", limit),
        reference=caller.knowledge_base.search(caller.member, given.query, limit),
    )


@_operation("remember")
def promote_context(caller: Caller, given: schemas.ToPromote) -> schemas.Concept:
    """Propose one of your private statements as team knowledge. A person reads and reviews the copy."""
    item = caller.contexts.get(caller.member, given.context_id)
    proposal = caller.review.propose(caller.member, item.statement)
    return schemas.Concept(**described(proposal))


@_operation("remember")
def forget_context(caller: Caller, given: schemas.ToForget) -> schemas.Forgotten:
    """Delete one of your private statements by context_id, or all of a thread's by thread_key. It cannot be undone."""
    count = caller.contexts.forget(caller.member, given.context_id or "", given.thread_key or "")
    return schemas.Forgotten(deleted=count)


@_operation("remember")
def remember_knowledge(caller: Caller, given: schemas.ToPropose) -> schemas.Concept:
    """Propose something that the whole team should know. Nobody can find it until a person approves it."""
    proposal = caller.review.propose(caller.member, given.statement, given.title or "")
    return schemas.Concept(**described(proposal))


@_operation("read", private=False)
def search_knowledge(caller: Caller, given: schemas.ToSearch) -> schemas.Matches:
    """Search the team's approved concepts and playbooks."""
    matches = caller.knowledge_base.search(caller.member, given.query, given.limit or USUAL_LIMIT)
    return schemas.Matches(results=matches)


@_operation("read", private=False)
def read_concept(caller: Caller, given: schemas.ToRead) -> schemas.Concept:
    """Read a whole concept or playbook, by an id from a search or from referenced_ids."""
    return caller.knowledge_base.read(caller.member, given.concept_id)
