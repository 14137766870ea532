"""The provider's side of the endpoint: its address, its key and its errors."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2

from quorum.models.connection import NO_KEY, Connection
from quorum.models.contract import ModelFault, Usage
from quorum.models.endpoint.request import BrainRequest
from quorum.models.faults import ProviderError
from quorum.models.route import Route, protocol_of
from quorum.store.secrets import SecretStore

ANTHROPIC_ADDRESS = "https://api.anthropic.com"
ANTHROPIC_VERSION = "2023-06-01"
# No other header of the brain's is passed on. Its token is in one, and others choose who is billed.
_PASSED_HEADERS = {
    "anthropic": ("anthropic-version", "anthropic-beta", "user-agent"),
    "openai": ("openai-beta", "anthropic-beta", "user-agent"),
}


class Upstream:
    """Sends requests to one provider, with the key that the brain never sees."""

    def __init__(self, route: Route, connection: Connection[httpx2.AsyncClient], secrets: SecretStore) -> None:
        self._protocol = protocol_of(route)
        self._address = (route.address or ANTHROPIC_ADDRESS).rstrip("/")
        self._own_headers = {name.lower(): value for name, value in route.headers.items()}
        self._secrets = secrets
        self._connection = connection

    async def connect(self) -> None:
        """Make the client, which takes a moment the first time. Raises a `ModelFault` for bad settings."""
        await self._connection.client()

    @asynccontextmanager
    async def post(self, request: BrainRequest) -> AsyncIterator[httpx2.Response]:
        http = await self._connection.client()
        url = self._address + request.api.path + ("?beta=true" if request.beta else "")
        headers = self._headers(request)
        content = request.content()
        # A redirect would take the key to another server.
        async with http.stream("POST", url, content=content, headers=headers, follow_redirects=False) as response:
            yield response

    def fault(self, model: str, response: httpx2.Response, error: object, usage: Usage | None) -> ModelFault:
        """The fault for an error that the provider sent."""
        read = ProviderError.read(response.status_code, error, response.headers)
        return read.fault(model, lambda message: self._connection.redact(self.redact(message)), usage)

    def broken(self, error: Exception) -> ModelFault:
        return self._connection.broken(error)

    def redact(self, text: str) -> str:
        """Some servers repeat the key, or another header, in their errors."""
        return self._secrets.scrub(self._connection.without_key(text))

    def _headers(self, request: BrainRequest) -> dict[str, str]:
        headers = {
            "authorization": f"Bearer {self._connection.key or NO_KEY}",  # as both providers' SDKs send it
            "content-type": "application/json",
            "accept-encoding": "identity",
        }
        if self._protocol == "anthropic":
            headers["anthropic-version"] = ANTHROPIC_VERSION
        given = {name: request.headers.get(name, "") for name in _PASSED_HEADERS[self._protocol]}
        passed = {name: self._secrets.scrub(value) for name, value in given.items() if value and value.isascii()}
        headers |= passed | self._own_headers
        if "anthropic-beta" in passed and "anthropic-beta" in self._own_headers:
            headers["anthropic-beta"] += f",{passed['anthropic-beta']}"
        return headers
