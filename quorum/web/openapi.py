"""The OpenAPI document, made from the table that makes the routes."""

from functools import cache
from importlib.metadata import version
from typing import Any

from quorum.knowledge.schemas import schema_of
from quorum.web.api import ENDPOINTS, PREFIX, Endpoint
from quorum.web.errors import CODES

_REFUSALS = {
    401: "No token, or one that is unknown or revoked.",
    403: "The token's scope does not cover this, or the Host or Origin is foreign.",
    404: "Nothing that the caller may see has that id.",
    409: "The request or proposal has had its answer.",
    413: "The body is over the limit.",
    422: "The arguments are wrong, or over a limit.",
    429: "Too many requests. Retry-After says how long to wait.",
    503: "A file is damaged, or the disk cannot be written.",
}
_ERROR = {
    "type": "object",
    "required": ["error", "cause"],
    "properties": {"error": {"type": "string", "enum": list(CODES.values())}, "cause": {"type": "string"}},
}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _operation(endpoint: Endpoint) -> dict[str, Any]:
    result = {"type": endpoint.result} if isinstance(endpoint.result, str) else schema_of(endpoint.result)
    refusals = {str(status): {"$ref": f"#/components/responses/{CODES[status]}"} for status in _REFUSALS}
    operation: dict[str, Any] = {
        "operationId": endpoint.name,
        "description": f"{endpoint.summary} Scope: `{endpoint.scope}`.",
        "tags": ["tools" if endpoint.path.startswith("/tools/") else endpoint.scope],
        "responses": {"200": {"description": "Done.", **_json(result)}, **refusals},
    }
    if "{id}" in endpoint.path:
        operation["parameters"] = [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}]
    if endpoint.arguments:
        schema = schema_of(endpoint.arguments)
        required = "required" in schema or "minProperties" in schema
        operation["requestBody"] = {"required": required, **_json(schema)}
    elif endpoint.method == "POST":
        operation["requestBody"] = {"content": {"text/plain": {"schema": {}}, "application/json": {"schema": {}}}}
    return operation


@cache
def document() -> dict[str, Any]:
    error = _json({"$ref": "#/components/schemas/Error"})
    return {
        "openapi": "3.1.0",
        "info": {"title": "Quorum", "version": version("quorum-org")},
        "security": [{"token": []}],
        "paths": {PREFIX + endpoint.path: {endpoint.method.lower(): _operation(endpoint)} for endpoint in ENDPOINTS},
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Error": _ERROR},
            "responses": {CODES[status]: {"description": text, **error} for status, text in _REFUSALS.items()},
        },
    }
