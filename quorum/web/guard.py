"""The checks that every request passes first: where it comes from, and how large it is."""

import re

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from quorum.knowledge.members import Forbidden
from quorum.org import Org
from quorum.settings.server import ServerSettings
from quorum.store import files
from quorum.web.errors import TooLarge, refusal

LARGEST_BODY = files.MB
_LOOPBACK = {"localhost", "127.0.0.1", "[::1]"}
_REMEDY = "Behind a proxy, add its name to allowed_hosts under [server] in quorum.toml."


def foreign(headers: Headers, settings: ServerSettings, bound: str) -> str:
    """Why a request may have come from another site's page, by DNS rebinding or a form; or "" if it cannot have."""
    host = headers.get("host", "").lower()
    origin = headers.get("origin")
    allowed = {*_LOOPBACK, bound, *settings.allowed_hosts}
    if host not in allowed and _without_port(host) not in allowed:
        return f"The Host {host[:100]!r} is not this server's. {_REMEDY}"
    if origin is not None:
        scheme, _, site = origin.lower().partition("://")
        # Another port on this machine is another site.
        if scheme not in ("http", "https") or site not in (host, *settings.allowed_hosts):
            return f"The Origin {origin[:100]!r} is not this server's. {_REMEDY}"
    return ""


def _without_port(host: str) -> str:
    return re.sub(r":\d+\Z", "", host)


class Guard:
    """ASGI middleware that refuses a foreign Host or Origin and an oversized body, and adds security headers."""

    def __init__(self, app: ASGIApp, org: Org, bound: str) -> None:
        self._app = app
        self._org = org
        self._bound = bound

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        send = _with_headers(send)
        settings = await run_in_threadpool(self._org.tokens.server)
        length = headers.get("content-length", "")
        if problem := foreign(headers, settings, self._bound):
            await refusal(Forbidden(problem))(scope, receive, send)
        elif length.isdecimal() and int(length) > LARGEST_BODY:
            await refusal(_too_large())(scope, receive, send)
        else:
            await self._app(scope, _size_limited(receive), send)


def _too_large() -> TooLarge:
    return TooLarge(f"A request's body is at most {files.format_size(LARGEST_BODY)}. Send less at a time.")


def _size_limited(receive: Receive) -> Receive:
    """Wrap `receive` to enforce the size limit as the body arrives, because a chunked body declares no length."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > LARGEST_BODY:
            raise _too_large()
        return message

    return counting


def _with_headers(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.setdefault("X-Content-Type-Options", "nosniff")
            headers.setdefault("Cache-Control", "no-store")
        await send(message)

    return sending
