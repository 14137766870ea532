"""The calls that Quorum makes to GitHub. Opening a pull request is the only one that changes anything."""

import re
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from pydantic import ValidationError

from quorum.github import records
from quorum.github.connection import Connection, PageCache
from quorum.github.faults import Outage, Refused
from quorum.github.records import CheckRun, Comment, CommitStatus, InlineComment, PullRequest, Review, User
from quorum.settings.outside_tools import Project
from quorum.text import tidy

R = TypeVar("R", bound=records.Reply)
_LOG_NOISE = re.compile(r"(?m)^\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[\d;]*[A-Za-z]")  # timestamps and colours


class Client:
    """Reads and opens the pull requests of one project."""

    def __init__(self, connection: Connection, project: Project, pages: PageCache) -> None:
        self._connection = connection
        self._project = project
        self._pages = pages

    async def base_branch(self) -> str:
        return self._project.base or (await self._one(records.Repository, "")).default_branch

    async def first_commit_message(self, base: str, commit: str) -> str:
        """The message of the oldest commit that `commit` has and `base` lacks. Empty if GitHub gives none."""
        try:
            comparison = await self._one(records.Comparison, f"/compare/{quote(base)}...{quote(commit)}?per_page=1")
        except Refused:  # the token may have no access to contents
            return ""
        return comparison.commits[0].commit.message if comparison.commits else ""

    async def pull_requests_from(self, branch: str) -> list[PullRequest]:
        """Open and closed ones, newest first. Without the owner, GitHub would ignore the filter."""
        owner = self._project.github.partition("/")[0]
        listed = await self._all(PullRequest, "/pulls?" + urlencode({"head": f"{owner}:{branch}", "state": "all"}))
        return [pull for pull in listed if pull.head.ref == branch]

    async def open_pull_request(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        return self._read(PullRequest, await self._connection.post("/pulls", fields))

    async def pull_request(self, number: int) -> PullRequest:
        return await self._one(PullRequest, f"/pulls/{number}")

    async def closed_by(self, number: int) -> User | None:
        with suppress(Refused):  # the token may have no access to issues
            return (await self._one(records.Issue, f"/issues/{number}")).closed_by
        return None

    async def reviews(self, number: int) -> list[Review]:
        return await self._all(Review, f"/pulls/{number}/reviews")

    async def inline_comments(self, number: int) -> list[InlineComment]:
        return await self._all(InlineComment, f"/pulls/{number}/comments")

    async def conversation(self, number: int) -> list[Comment]:
        return await self._all(Comment, f"/issues/{number}/comments")

    async def may_write(self, login: str, association: str) -> bool:
        """Raises `Refused` if that cannot be told. A member or a collaborator may have only read access."""
        if association == "OWNER":
            return True
        try:
            found = await self._one(records.Permission, f"/collaborators/{quote(login, safe='')}/permission")
        except Refused as error:
            # A server that lacks the endpoint answers 404 too, and that says nothing of a member.
            is_nobody = "not a user" in error.reason or association not in ("MEMBER", "COLLABORATOR")
            if error.status == 404 and is_nobody:
                return False
            raise
        return found.permission in ("admin", "write")

    async def check_runs(self, commit: str) -> list[CheckRun]:
        return await self._all(CheckRun, f"/commits/{commit}/check-runs?filter=latest", "check_runs")

    async def statuses(self, commit: str) -> list[CommitStatus]:
        return await self._all(CommitStatus, f"/commits/{commit}/status", "statuses")

    async def annotations(self, run: CheckRun) -> list[records.Annotation]:
        with suppress(Refused):
            if run.output.annotations_count:
                return await self._all(records.Annotation, f"/check-runs/{run.id}/annotations")
        return []

    async def job_log(self, run: CheckRun) -> str:
        """The log of a GitHub Actions job, up to its last error. Empty if the check has none that can be read."""
        if not (run.app and run.app.slug == "github-actions"):
            return ""
        try:
            log = await self._connection.end_of_download(f"/actions/jobs/{run.id}/logs")
        except (Refused, Outage):  # logs expire, need a permission of their own, and are on another host
            return ""
        lines = _LOG_NOISE.sub("", tidy(log)).split("\n")
        errors = [number for number, line in enumerate(lines, 1) if line.startswith("##[error]")]
        return "\n".join(lines[: errors[-1]] if errors else lines)

    async def _one(self, kind: type[R], path: str) -> R:
        return self._read(kind, await self._connection.get(path, self._pages))

    async def _all(self, kind: type[R], path: str, key: str = "") -> list[R]:
        return [self._read(kind, item) for item in await self._connection.get_all(path, self._pages, key)]

    def _read(self, kind: type[R], content: Any) -> R:
        try:
            return kind.model_validate(content)
        except ValidationError:
            raise self._connection.unreadable() from None
