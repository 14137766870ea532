"""The REST API. One table of endpoints makes both the routes and the OpenAPI document."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.routing import Route

from quorum.errors import QuorumError
from quorum.knowledge.operations import OPERATIONS, Operation
from quorum.knowledge.schemas import Arguments, Name, Prose, Result, Statement
from quorum.org import Org
from quorum.web.auth import Authenticator, bearer
from quorum.web.errors import Json, whole_body

PREFIX = "/api/v1"
Reader = Annotated[str, Field(pattern=r"^((agent|member):)?[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]


class NewGoal(Arguments):
    text: Prose
    debate: bool | None = Field(None, description="Whether a meeting comes first. Left out, the lead decides.")
    budget_usd: Annotated[float, Field(ge=0, le=1e9)] | None = None


class Denial(Arguments):
    note: str = ""


class Approval(Denial):
    always: bool = Field(False, description="Also approve this same call, with these same arguments, in future.")


class Answer(Arguments):
    text: str = ""
    secret: str = Field("", description="The name of a stored secret to grant.")


class Edits(Arguments):
    text: Prose | None = None
    title: Name | None = None
    kind: Literal["concept", "playbook"] | None = None
    visible_to: Annotated[list[Reader], Field(max_length=100)] | None = None


class Rejection(Arguments):
    reason: Statement


class NewToken(Arguments):
    member: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
    scope: Literal["read", "remember", "operator"]


@dataclass(frozen=True)
class Call:
    org: Org
    request: Request
    body: bytes

    @property
    def id(self) -> str:
        return str(self.request.path_params["id"])

    def json(self) -> object:
        try:
            return json.loads(self.body or b"{}")
        except (ValueError, RecursionError):
            raise QuorumError("The body is not JSON. Send the arguments as one JSON object, in UTF-8.") from None


@dataclass(frozen=True)
class Endpoint:
    name: str
    method: str
    path: str
    summary: str
    run: Callable[..., Any]  # takes the call, then the fields of `arguments` that were given
    arguments: type[Arguments] | None = None
    result: type[Result] | Literal["object", "array"] = "object"
    scope: str = "operator"


def _twin(operation: Operation) -> Endpoint:
    def run(call: Call, **given: Any) -> Any:
        return call.org.knowledge.call(bearer(call.request), operation.name, given)

    path, shapes = f"/tools/{operation.name}", (operation.arguments, operation.result)
    return Endpoint(operation.name, "POST", path, operation.description, run, *shapes, operation.scope)


def _fire(call: Call) -> Any:
    return call.org.tokens.fire(bearer(call.request), call.id, call.body)


ENDPOINTS = [
    *map(_twin, OPERATIONS.values()),
    Endpoint("status", "GET", "/status", "What is happening, and what waits.", lambda call: call.org.status()),
    Endpoint("add_goal", "POST", "/goals", "Add a goal.", lambda call, **given: call.org.goals.add(**given), NewGoal),
    Endpoint("show_goal", "GET", "/goals/{id}", "A goal and its progress.", lambda call: call.org.goals.show(call.id)),
    Endpoint(
        "list_requests", "GET", "/requests", "The open requests.", lambda call: call.org.requests.list(), None, "array"
    ),
    Endpoint(
        "approve_request",
        "POST",
        "/requests/{id}/approve",
        "Approve a request.",
        lambda call, **given: call.org.requests.approve(call.id, **given),
        Approval,
    ),
    Endpoint(
        "deny_request",
        "POST",
        "/requests/{id}/deny",
        "Deny a request.",
        lambda call, **given: call.org.requests.deny(call.id, **given),
        Denial,
    ),
    Endpoint(
        "answer_request",
        "POST",
        "/requests/{id}/answer",
        "Answer a request.",
        lambda call, **given: call.org.requests.answer(call.id, **given),
        Answer,
    ),
    Endpoint(
        "review_queue",
        "GET",
        "/knowledge/queue",
        "The proposals that wait, each with its likely duplicates.",
        lambda call: call.org.knowledge.queue(),
        result="array",
    ),
    Endpoint(
        "approve_proposal",
        "POST",
        "/knowledge/{id}/approve",
        "Approve a proposal. Whatever is given replaces what was proposed.",
        lambda call, **given: call.org.knowledge.approve(call.id, **given),
        Edits,
    ),
    Endpoint(
        "reject_proposal",
        "POST",
        "/knowledge/{id}/reject",
        "Reject a proposal.",
        lambda call, reason: call.org.knowledge.reject(call.id, reason),
        Rejection,
    ),
    Endpoint(
        "create_token",
        "POST",
        "/tokens",
        "Make the first token of a new member. An existing member's is made only on the org's machine.",
        lambda call, **given: {"token": call.org.tokens.create(**given, new_member=True)},
        NewToken,
    ),
    Endpoint(
        "fire_webhook", "POST", "/webhooks/{id}", "Fire a trigger. The body may be any text.", _fire, scope="webhook"
    ),
]


async def _handle(endpoint: Endpoint, request: Request) -> Json:
    """`Org` reads files and takes locks, so all of it runs in worker threads."""
    auth: Authenticator = request.app.state.auth
    await run_in_threadpool(auth.admit, request, endpoint.scope)
    call = Call(request.app.state.org, request, await whole_body(request))
    return Json(await run_in_threadpool(_run, endpoint, call))


def _run(endpoint: Endpoint, call: Call) -> Any:
    if endpoint.arguments is None:
        return endpoint.run(call)
    return endpoint.run(call, **endpoint.arguments.of(call.json()).model_dump(exclude_unset=True, exclude_none=True))


def routes() -> list[Route]:
    return [Route(PREFIX + e.path, partial(_handle, e), methods=[e.method], name=e.name) for e in ENDPOINTS]
