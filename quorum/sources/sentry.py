"""Sentry's issues as groups, and the latest stack trace of each."""

import asyncio
import json
import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

import httpx2

from quorum.clock import SystemClock
from quorum.errors import ToolError
from quorum.settings.sources_and_stripe import Source
from quorum.sources.groups import Group, LogQuery, ScanResult, excerpt
from quorum.store.secrets import SecretStore
from quorum.text import one_line

MOST_PAGES = 10
MOST_TRIES = 4
LONGEST_WAIT = 60  # seconds
LARGEST = 20_000_000  # bytes in one answer
_MOST_FRAMES = 15
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError)


class Refused(ToolError):
    """This one request will not succeed; others may."""


class Sentry:
    """A client for one Sentry source, which retries and keeps to the rate limit. Use it with `async with`."""

    def __init__(self, source: Source, secrets: SecretStore, clock: SystemClock) -> None:
        self._source = source
        self._secrets = secrets
        self._clock = clock
        self._issues_url = f"{source.base_url.rstrip('/')}/api/0/organizations/{quote(source.sentry, safe='')}/issues/"
        self._wait = 0.0

    async def __aenter__(self) -> "Sentry":
        headers = {"Authorization": f"Bearer {self._secrets.get(self._source.key)}"}
        self._client = await asyncio.to_thread(httpx2.AsyncClient, headers=headers, timeout=30)  # loads certificates
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.aclose()

    async def issues(self, question: LogQuery) -> ScanResult:
        query = question.query
        if not re.search(r"\bis:", query):
            query = f"is:unresolved {query}".strip()
        params = {
            "query": query,
            "start": _utc_text(question.since),
            "end": _utc_text(question.until),
            "sort": "freq",
            "limit": 100,
            "project": self._source.project or -1,
            "environment": self._source.environment,
        }
        groups: dict[str, Group] = {}  # an issue can move to the next page while we read
        remarks = []
        for _ in range(MOST_PAGES):
            try:
                page, cursor = await self._get(self._issues_url, params)
                groups |= {group.key: group for group in self._groups(page)}
            except ToolError as error:
                if not groups:
                    raise
                remarks.append(f"The list is incomplete: {error}")
                break
            if not cursor:
                break
            params["cursor"] = cursor
        else:
            remarks.append(f"Only the {len(groups):,} most frequent issues were read; narrow the query.")
        return ScanResult(list(groups.values()), sum(group.count for group in groups.values()), remarks)

    async def add_traces(self, groups: list[Group]) -> list[str]:
        """Add the latest stack trace to each group's example. Returns remarks on the traces that are missing."""
        remarks = []
        for group in groups:
            try:
                url = f"{self._issues_url}{quote(group.key, safe='')}/events/latest/"
                event, _ = await self._get(url, {"environment": self._source.environment})
                group.example = excerpt(f"{group.example}\n{_trace(event)}", self._secrets)
            except (Refused, *_MALFORMED):
                remarks.append(f"Sentry gave no readable latest event for issue {group.key}.")
            except ToolError as error:
                return [*remarks, f"Some stack traces are missing: {error}"]
        return remarks

    def _groups(self, page: Any) -> list[Group]:
        try:
            return [self._group(issue) for issue in page]
        except _MALFORMED:
            raise Refused("the answer is not a list of Sentry issues. Check the source's base_url.") from None

    def _group(self, issue: dict[str, Any]) -> Group:
        matching = issue.get("filtered") or issue  # the events that the query matched, when it chose among them
        first = _timestamp(matching.get("firstSeen"))
        last = _timestamp(matching.get("lastSeen"))
        title = excerpt(f"{issue.get('shortId') or issue['id']} {issue['title']}", self._secrets)
        where = excerpt("\n".join(filter(None, (issue.get("culprit"), issue.get("permalink")))), self._secrets)
        return Group(str(issue["id"]), title, where, True, int(matching["count"]), first, last)

    async def _get(self, url: str, params: dict[str, Any]) -> tuple[Any, str]:
        """Fetch `url`, with retries. Returns the parsed answer, and the cursor of the next page."""
        for attempt in range(MOST_TRIES):
            if self._wait > LONGEST_WAIT:
                raise ToolError(f"Sentry's rate limit is used up for the next {self._wait:.0f} seconds.")
            await self._clock.sleep(self._wait)
            try:
                response, body = await self._fetch(url, params)
            except httpx2.HTTPError as error:
                problem = f"Sentry could not be reached ({type(error).__name__})."
                self._wait = 2**attempt
                continue
            retryable = response.status_code == 429 or response.status_code >= 500
            backoff = 2**attempt if retryable else 0
            self._wait = max(self._requested_wait(response.headers), backoff)
            if not retryable:
                return self._read(response.status_code, body), _cursor(response)
            problem = f"Sentry answered {response.status_code} to the last of {MOST_TRIES} tries."
        raise ToolError(problem)

    async def _fetch(self, url: str, params: dict[str, Any]) -> tuple[httpx2.Response, bytearray]:
        body = bytearray()
        async with self._client.stream("GET", url, params=params) as response:
            async for part in response.aiter_bytes():
                body += part
                if len(body) > LARGEST:
                    raise Refused(f"Sentry's answer is larger than {LARGEST:,} bytes.")
        return response, body

    def _requested_wait(self, headers: httpx2.Headers) -> float:
        try:
            if "retry-after" in headers:
                return float(headers["retry-after"])
            if headers.get("x-sentry-rate-limit-remaining") == "0":
                return float(headers["x-sentry-rate-limit-reset"]) - self._clock.now().timestamp()
        except (KeyError, ValueError):
            return 1
        return 0

    def _read(self, status: int, body: bytearray) -> Any:
        if status in (401, 403):
            raise Refused(f"Sentry refused secret:{self._source.key} ({status}). It needs the scope event:read.")
        if 300 <= status < 400:
            raise Refused("Sentry answered with a redirect, which is not followed. Check the source's base_url.")
        if status != 200:
            detail = one_line(excerpt(body[:200_000].decode(errors="replace"), self._secrets), 300)
            raise Refused(f"Sentry answered {status} for the organisation {self._source.sentry!r}: {detail}")
        try:
            return json.loads(body)
        except (ValueError, RecursionError):
            raise Refused("the answer is not JSON. Check the source's base_url.") from None


def _utc_text(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _timestamp(text: str | None) -> float | None:
    return datetime.fromisoformat(text).timestamp() if text else None


def _cursor(response: httpx2.Response) -> str:
    """Only the cursor is taken from the link, so the token never goes to an address that an answer names."""
    link = response.links.get("next", {})
    if link.get("results") != "true":
        return ""
    return link.get("cursor") or parse_qs(urlsplit(link["url"]).query).get("cursor", [""])[0]


def _trace(event: dict[str, Any]) -> str:
    """An event's stack trace, oldest frame first. Local variables are left out: they often hold customers' data."""
    lines = []
    parts = {entry["type"]: entry["data"] for entry in event.get("entries") or ()}
    exceptions = parts.get("exception") or parts.get("threads") or {}
    for exception in exceptions.get("values") or [{}]:
        stacktrace = exception.get("stacktrace") or parts.get("stacktrace") or {}
        frames = stacktrace.get("frames") or []
        # Of a long trace, only the application's own frames and the innermost frame are shown.
        shown = [frame for frame in frames if frame.get("inApp") or frame is frames[-1] or len(frames) <= _MOST_FRAMES]
        for frame in shown[-_MOST_FRAMES:]:
            lines += _frame_lines(frame)
        if exception.get("type"):
            lines.append(f"{exception['type']}: {exception.get('value') or ''}")
    return "\n".join(lines) or str(event.get("message") or "The latest event has no stack trace.")


def _frame_lines(frame: dict[str, Any]) -> list[str]:
    """A frame's file, line number and function, then its line of code if Sentry has it."""
    file = frame.get("filename") or frame.get("module") or "?"
    line_number = frame.get("lineNo")
    lines = [f"  {file}:{line_number or '?'} in {frame.get('function') or '?'}"]
    for number, code in frame.get("context") or ():
        if code and number == line_number:
            lines.append(f"    {code.strip()}")
    return lines
