"""Requests to GitHub through githubkit: conditional, paged, one at a time, and never retried or slept on here."""

import asyncio
import re
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from quorum.extras import install_command, is_installed, needs_extra
from quorum.github.faults import CannotConnect, GitHubFault, Outage, RateLimited, Refused
from quorum.json_types import Json
from quorum.settings.outside_tools import Project
from quorum.store.secrets import SecretStore
from quorum.text import one_line

if TYPE_CHECKING:
    from githubkit import GitHub
    from httpx import Response

TIMEOUT = 20.0  # seconds for one request. GitHub itself gives up after 10
PAGE = 100  # items; the most that GitHub gives
MOST_PAGES = 100
KEPT_OF_DOWNLOAD = 512 * 1024  # bytes, from the end
LONGEST_WAIT = 86_400  # seconds


@dataclass(frozen=True)
class Page:
    """One reply's content, with the tag by which GitHub can say that it has not changed."""

    content: Any
    etag: str
    next_query: str  # empty on the last page


class PageCache:
    """Keeps replies for conditional requests. An unchanged reply does not count against the rate limit."""

    def __init__(self) -> None:
        self._pages: dict[str, Page] = {}
        self._used: set[str] = set()

    def get(self, path: str) -> Page | None:
        self._used.add(path)
        return self._pages.get(path)

    def put(self, path: str, page: Page) -> None:
        self._pages[path] = page

    def drop_unused(self) -> None:
        """Forget what was not asked for since the last call, such as the checks of an earlier commit."""
        self._pages = {path: page for path, page in self._pages.items() if path in self._used}
        self._used = set()


def check_installed() -> None:
    if not is_installed("githubkit"):
        raise CannotConnect(needs_extra("Opening pull requests", "github"))


@cache
def load_library() -> ssl.SSLContext:
    """Import githubkit and read the certificates. This takes about half a second, so keep it off the event loop."""
    check_installed()
    try:
        import githubkit  # noqa: F401
        import httpx
    except ImportError as error:
        raise CannotConnect(f"githubkit cannot be imported ({error}). Run: {install_command('github')}") from None
    try:
        certificates = httpx.create_ssl_context()
        httpx.AsyncClient(verify=certificates)  # the first client imports the transport, and reads the proxy settings
    except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
        cause = type(error).__name__  # its words may quote a proxy's password
        raise CannotConnect(f"GitHub cannot be called ({cause}). Check SSL_CERT_FILE and HTTPS_PROXY.") from None
    return certificates


def token_of(project: Project, secrets: SecretStore) -> str:
    token = secrets.get(project.token_name)
    remedy = f"Store it with `quorum secret set {project.token_name}`."
    if not token:
        raise CannotConnect(f"There is no token for {project.github}. {remedy}")
    if not re.fullmatch(r"[!-~]+", token):
        raise CannotConnect(f"The token for {project.github} has a space or another stray character in it. {remedy}")
    return token


@asynccontextmanager
async def connect(project: Project, secrets: SecretStore) -> AsyncIterator["Connection"]:
    token = token_of(project, secrets)
    certificates = await asyncio.to_thread(load_library)
    from githubkit import GitHub

    # No API version is named: each one has what Quorum reads, and an Enterprise Server refuses a newer one.
    # githubkit's retries would sleep in the job, and its cache would grow for as long as the org runs.
    async with GitHub(
        token,
        base_url=project.api_url,
        user_agent="quorum-org",
        timeout=TIMEOUT,
        ssl_verify=certificates,
        http_cache=False,
        auto_retry=False,
    ) as github:
        yield Connection(github, project)


class Connection:
    """Makes requests about one repository, and raises a `GitHubFault` for any that fails."""

    def __init__(self, github: "GitHub[Any]", project: Project) -> None:
        self._github = github
        self._project = project
        self._root = f"/repos/{project.github}"
        self.spent_for = 0.0  # seconds until the rate limit is renewed, if a reply said that none of it is left

    async def get(self, path: str, pages: PageCache) -> Any:
        return (await self._page(path, pages)).content

    async def get_all(self, path: str, pages: PageCache, key: str = "") -> list[Any]:
        """The items of every page. `key` names the list, where each page is an object."""
        path, _, query = path.partition("?")
        query = f"{query}&per_page={PAGE}".removeprefix("&")
        items: list[Any] = []
        for _ in range(MOST_PAGES):
            page = await self._page(f"{path}?{query}", pages, key)
            if not isinstance(page.content, list):
                raise self.unreadable()
            items += page.content
            if not (query := page.next_query):
                break
        return items

    async def post(self, path: str, body: Json) -> Any:
        with self._as_faults():
            return (await self._send("POST", path, json=body)).json()

    async def end_of_download(self, path: str) -> str:
        """The end of a text of any size. GitHub redirects to it, and httpx gives that other host no token."""
        kept = bytearray()
        with self._as_faults():
            response = await self._send("GET", path, stream=True)
            try:
                async with asyncio.timeout(TIMEOUT):
                    async for chunk in response.aiter_bytes():
                        kept += chunk
                        del kept[:-KEPT_OF_DOWNLOAD]
            finally:
                await response.aclose()
        return kept.decode("utf-8-sig", "replace")

    def unreadable(self) -> Outage:
        return Outage(f"{self._project.api_url} does not answer as GitHub's API does. If this lasts, check `api_url`.")

    async def _page(self, path: str, pages: PageCache, key: str = "") -> Page:
        known = pages.get(path)
        with self._as_faults():
            response = await self._send("GET", path, headers={"If-None-Match": known.etag} if known else {})
            if known and response.status_code == 304:
                return known
            content = response.json()
        if key:
            content = content.get(key) if isinstance(content, dict) else None
        # Only the link's query is used, so that no reply can send the token to another address.
        next_query = urlsplit(response.links.get("next", {}).get("url", "")).query
        page = Page(content, response.headers.get("etag", ""), next_query)
        # A full last page keeps its tag when a page is added after it, and would then hide that page.
        may_hide_a_page = isinstance(content, list) and len(content) >= PAGE and not next_query
        if page.etag and not may_hide_a_page:
            pages.put(path, page)
        return page

    async def _send(self, method: str, path: str, **options: Any) -> "Response":
        if self.spent_for:
            raise RateLimited(self.spent_for)
        async with asyncio.timeout(TIMEOUT):  # httpx's own limit is on each read, which a trickle never reaches
            response = (await self._github.arequest(method, self._root + path, **options)).raw_response
        self.spent_for = _seconds_to_renewal(response.headers)
        return response

    @contextmanager
    def _as_faults(self) -> Iterator[None]:
        from githubkit.exception import RequestError, RequestFailed, RequestTimeout
        from httpx import HTTPError

        address = self._project.api_url
        try:
            yield
        except RequestFailed as error:
            raise self._fault(error.response.raw_response) from None
        except (RequestTimeout, TimeoutError):
            raise Outage(f"{address} did not answer in {TIMEOUT:g} s. Quorum keeps trying.") from None
        except (RequestError, HTTPError) as error:
            cause = error.exc if isinstance(error, RequestError) else error
            said = one_line(str(cause), 200).rstrip(".") or type(cause).__name__
            raise Outage(f"{address} cannot be reached: {said}. Quorum keeps trying.") from None
        except ValueError:
            raise self.unreadable() from None

    def _fault(self, response: "Response") -> GitHubFault:
        status = response.status_code
        reason = _reason(response)
        repository = self._project.github
        asked = response.headers.get("retry-after", "")
        wait = max(min(int(asked), LONGEST_WAIT) if asked.isdecimal() else 0, _seconds_to_renewal(response.headers))
        if status == 429 or (status == 403 and (wait or "rate limit" in reason.lower())):
            return RateLimited(wait)
        if status >= 500 and status != 501:  # 501 is a server that lacks this one endpoint
            return Outage(f"{self._project.api_url} is out of order (HTTP {status}). Quorum keeps trying.")
        if status == 401:
            return CannotConnect(
                f"GitHub does not accept the token for {repository}, which may have expired. "
                f"Store a new one with `quorum secret set {self._project.token_name}`."
            )
        remedies = {
            403: f"Check that the token may read and write pull requests in {repository}, and read its contents.",
            404: f"Check that the token has access to {repository}, and that `repo` is that same repository.",
        }
        return Refused(f"GitHub answered {status}: {reason}. {remedies.get(status, '')}".strip(), status, reason)


def _reason(response: "Response") -> str:
    """GitHub's own words for a refusal, with those of each field that failed validation."""
    try:
        body = response.json()
        parts = [body["message"]]
        for error in body.get("errors") or ():
            is_object = isinstance(error, dict)
            parts.append(error.get("message") or f"{error.get('field')} is {error.get('code')}" if is_object else error)
        return one_line(": ".join(parts), 200).rstrip(".")
    except (ValueError, LookupError, TypeError):
        return response.reason_phrase


def _seconds_to_renewal(headers: Mapping[str, str]) -> float:
    """0 unless the primary rate limit is used up. It is measured on GitHub's clock, since ours may differ."""
    if headers.get("x-ratelimit-remaining") != "0":
        return 0
    try:
        seconds = int(headers["x-ratelimit-reset"]) - parsedate_to_datetime(headers["date"]).timestamp()
    except (KeyError, ValueError):
        return 60
    return min(max(seconds, 0) + 1, LONGEST_WAIT)
