"""Who a request is from, and whether they are asking too often. A request from loopback needs a token too."""

import math
import threading
import time
from collections.abc import Callable

from starlette.requests import HTTPConnection

from quorum.knowledge.members import Member, TooFast, Unauthenticated
from quorum.knowledge.tokens import Token
from quorum.org import Org


def bearer(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").strip().partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("Send `Authorization: Bearer TOKEN`. `quorum token create` makes a token.")
    return token.strip()


class Authenticator:
    """Checks the bearer token of a request, and limits each member's requests per minute."""

    def __init__(self, org: Org, seconds: Callable[[], float] = time.monotonic) -> None:
        self._org = org
        self._seconds = seconds
        self._lock = threading.Lock()
        self._used: dict[Member, tuple[float, float]] = {}  # requests that still count, and when that was computed

    def admit(self, request: HTTPConnection, scope: str = "") -> Token:
        """The caller's token, if it is valid and covers `scope`. This reads files, so call it in a worker thread."""
        token = self._org.tokens.authenticate(bearer(request))
        self._check_rate(token.member, self._org.tokens.server().requests_per_minute)
        if scope:
            token.require(scope)
        return token

    def _check_rate(self, member: Member, per_minute: int) -> None:
        """Count one request in a leaky bucket that drains at `per_minute`. Raises `TooFast` if the bucket is full."""
        with self._lock:
            now = self._seconds()
            used, then = self._used.get(member, (0.0, now))
            used = min(used, per_minute)  # the limit may have been lowered
            drained = (now - then) * per_minute / 60
            used = max(used - drained, 0) + 1
            if used > per_minute:
                wait = math.ceil((used - per_minute) * 60 / per_minute)
                raise TooFast(f"A member may make {per_minute:,} requests a minute. Try again in {wait} s.", wait)
            self._used[member] = used, now
