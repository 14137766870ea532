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
    """The body of `POST /goals`."""

    text: Prose
    debate: bool | None = Field(None, description="Whether a meeting comes first. Left out, the lead decides.")
    budget_usd: Annotated[float, Field(ge=0, le=1e9)] | None = None


class Amendment(Arguments):
    """The body of `POST /goals/{id}/amend`."""

    text: Prose


class ChangeRequest(Arguments):
    """The body of `POST /tasks/{id}/revise`."""

    text: Prose
    merge_base: bool = Field(False, description="Merge the project's base into the branch, even with no conflict.")


class Dismissal(Arguments):
    """The body of `POST /branches/{id}/dismiss`."""

    note: str = ""


class NewDecision(Arguments):
    """The body of `POST /decisions`."""

    text: Prose
    replaces: str | None = Field(None, description="The id of the decision or meeting that this overrules.")


class Denial(Arguments):
    """The body of `POST /requests/{id}/deny`."""

    note: str = ""


class Approval(Denial):
    """The body of `POST /requests/{id}/approve`."""

    always: bool = Field(False, description="Also approve this same call, with these same arguments, in future.")


class Answer(Arguments):
    """The body of `POST /requests/{id}/answer`."""

    text: str = ""
    secret: str = Field("", description="The name of a stored secret to grant.")


class Edits(Arguments):
    """The body of `POST /knowledge/{id}/approve`: the fields that replace what was proposed."""

    text: Prose | None = None
    title: Name | None = None
    kind: Literal["concept", "playbook"] | None = None
    visible_to: Annotated[list[Reader], Field(max_length=100)] | None = None


class Rejection(Arguments):
    """The body of `POST /knowledge/{id}/reject`."""

    reason: Statement


class NewToken(Arguments):
    """The body of `POST /tokens`."""

    member: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
    scope: Literal["read", "remember", "operator"]


@dataclass(frozen=True)
class Call:
    """One authenticated REST request, with its body and the org that it acts on."""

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
    """One REST endpoint: its route, its handler, and what the OpenAPI document says about it."""

    name: str
    method: str
    path: str
    summary: str
    run: Callable[..., Any]  # takes the call, then the fields of `arguments` that were given
    arguments: type[Arguments] | None = None
    result: type[Result] | Literal["object", "array"] = "object"
    scope: str = "operator"


def _tool_endpoint(operation: Operation) -> Endpoint:
    """The REST endpoint of a knowledge tool."""

    def run(call: Call, **given: Any) -> Any:
        return call.org.knowledge.call(bearer(call.request), operation.name, given)

    return Endpoint(
        name=operation.name,
        method="POST",
        path=f"/tools/{operation.name}",
        summary=operation.description,
        run=run,
        arguments=operation.arguments,
        result=operation.result,
        scope=operation.scope,
    )


def _fire_webhook(call: Call) -> Any:
    return call.org.tokens.fire(bearer(call.request), call.id, call.body)


ENDPOINTS = [
    *map(_tool_endpoint, OPERATIONS.values()),
    Endpoint("status", "GET", "/status", "What is happening, and what waits.", lambda call: call.org.status()),
    Endpoint("add_goal", "POST", "/goals", "Add a goal.", lambda call, **given: call.org.goals.add(**given), NewGoal),
    Endpoint("show_goal", "GET", "/goals/{id}", "A goal and its progress.", lambda call: call.org.goals.show(call.id)),
    Endpoint(
        "amend_goal",
        "POST",
        "/goals/{id}/amend",
        "Correct a goal, and have the lead plan again. A closed goal is reopened.",
        lambda call, text: call.org.goals.amend(call.id, text),
        Amendment,
    ),
    Endpoint(
        "revise_task",
        "POST",
        "/tasks/{id}/revise",
        "Ask for changes to a finished task.",
        lambda call, **given: call.org.tasks.revise(call.id, **given),
        ChangeRequest,
    ),
    Endpoint(
        "show_branch",
        "GET",
        "/branches/{id}",
        "The waiting branch of a task, with its diff.",
        lambda call: call.org.branches.show(call.id),
    ),
    Endpoint(
        "dismiss_branch",
        "POST",
        "/branches/{id}/dismiss",
        "Stop waiting for a task's branch.",
        lambda call, **given: call.org.branches.dismiss(call.id, **given),
        Dismissal,
    ),
    Endpoint(
        "decide",
        "POST",
        "/decisions",
        "Record a decision for the whole org.",
        lambda call, **given: call.org.decide(**given),
        NewDecision,
    ),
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
        "fire_webhook",
        "POST",
        "/webhooks/{id}",
        "Fire a trigger. The body may be any text.",
        _fire_webhook,
        scope="webhook",
    ),
]


async def _handle(endpoint: Endpoint, request: Request) -> Json:
    """Answer a REST request. `Org` reads files and takes locks, so every call to it runs in a worker thread."""
    auth: Authenticator = request.app.state.auth
    await run_in_threadpool(auth.admit, request, endpoint.scope)
    call = Call(request.app.state.org, request, await whole_body(request))
    return Json(await run_in_threadpool(_run, endpoint, call))


def _run(endpoint: Endpoint, call: Call) -> Any:
    if endpoint.arguments is None:
        return endpoint.run(call)
    arguments = endpoint.arguments.of(call.json())
    given = arguments.model_dump(exclude_unset=True, exclude_none=True)
    return endpoint.run(call, **given)


def routes() -> list[Route]:
    return [
        Route(PREFIX + endpoint.path, partial(_handle, endpoint), methods=[endpoint.method], name=endpoint.name)
        for endpoint in ENDPOINTS
    ]
