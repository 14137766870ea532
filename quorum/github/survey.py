"""One look at an open pull request: what is new on it, and whose word counts."""

from collections.abc import Awaitable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TypeVar

from quorum.github import feedback
from quorum.github.client import Client
from quorum.github.faults import Refused
from quorum.github.feedback import FailedCheck, Remark
from quorum.github.records import PullRequest

T = TypeVar("T")
MOST_REMARKS = 30  # in one round; the others go in the next
MOST_OUTPUTS = 4  # checks whose output is fetched; the others are only named
MOST_ANNOTATIONS = 10


@dataclass
class Survey:
    """What a pull request has that its task has not heard of."""

    remarks: list[Remark] = field(default_factory=list)  # by people with write access
    ignored: list[Remark] = field(default_factory=list)  # by bots and everyone else
    checks: list[FailedCheck] = field(default_factory=list)
    conflict: str = ""  # its key
    unreadable: dict[str, str] = field(default_factory=dict)  # each part that GitHub refused, with its reason

    @property
    def keys(self) -> list[str]:
        """Names each piece of feedback that calls for work."""
        keys = [remark.key for remark in self.remarks] + [check.key for check in self.checks]
        return [*keys, self.conflict] if self.conflict else keys

    @property
    def summary(self) -> str:
        counts = {"comment": len(self.remarks), "failed check": len(self.checks)}
        parts = [f"{count} {noun}{'s' if count > 1 else ''}" for noun, count in counts.items() if count]
        if self.conflict:
            parts.append("a conflict with the base")
        return _listed(parts)

    @property
    def problem(self) -> str:
        """What could not be read, for the operator. Empty if all was."""
        if not self.unreadable:
            return ""
        reasons = "; ".join(dict.fromkeys(self.unreadable.values()))
        return (
            f"Some feedback cannot go back to the agent ({reasons}). Let the token read {_listed([*self.unreadable])}."
        )


async def survey(client: Client, pull: PullRequest, seen: Collection[str], now: datetime, *, outdated: bool) -> Survey:
    """`outdated` says that GitHub has yet to notice the last push, so its checks and conflicts are not today's."""
    found = Survey()
    await _add_remarks(found, client, pull, seen)
    if not outdated:
        found.conflict = feedback.new_conflict(pull, seen)
        await _add_checks(found, client, pull.head.sha, seen, now)
    return found


async def with_logs(client: Client, checks: Sequence[FailedCheck]) -> list[FailedCheck]:
    """The checks, with their annotations and logs. GitHub Actions puts nothing in a check's own output."""
    detailed = []
    for check in checks[:MOST_OUTPUTS]:
        if check.run:
            failures = [note for note in await client.annotations(check.run) if note.annotation_level == "failure"]
            notes = [f"{note.path}:{note.start_line}: {note.message}" for note in failures[:MOST_ANNOTATIONS]]
            output = "\n".join(filter(None, [*notes, check.output]))
            check = replace(check, output=output, log=await client.job_log(check.run))
        detailed.append(check)
    return detailed + [replace(check, output="") for check in checks[MOST_OUTPUTS:]]


async def _add_remarks(found: Survey, client: Client, pull: PullRequest, seen: Collection[str]) -> None:
    # Reviews are read first, so that none is ever split between two rounds.
    reviews = await _if_readable(found, "reviews", client.reviews(pull.number))
    inline = await _if_readable(found, "inline comments", client.inline_comments(pull.number))
    conversation = await _if_readable(found, "the conversation", client.conversation(pull.number))
    may_write: dict[str, bool | None] = {}
    for remark in feedback.new_remarks(reviews, inline, conversation, seen):
        login = remark.author.login
        if login not in may_write:
            may_write[login] = await _may_write(found, client, remark)
        if may_write[login] is False:
            found.ignored.append(remark)
        elif may_write[login] and len(found.remarks) < MOST_REMARKS:
            found.remarks.append(remark)


async def _may_write(found: Survey, client: Client, remark: Remark) -> bool | None:
    """None if GitHub will not say. The author's comments then wait for a later look."""
    if remark.author.type != "User":  # a bot may repeat what anyone tells it, whatever access it has
        return False
    try:
        return await client.may_write(remark.author.login, remark.association)
    except Refused as error:
        found.unreadable["who has write access"] = error.reason
        return None


async def _add_checks(found: Survey, client: Client, commit: str, seen: Collection[str], now: datetime) -> None:
    runs = await _if_readable(found, "checks", client.check_runs(commit))
    statuses = await _if_readable(found, "commit statuses", client.statuses(commit))
    failed = feedback.failed_checks(commit, runs, statuses, seen)
    if found.keys or not feedback.more_may_fail(failed, runs, statuses, now):
        found.checks = failed


async def _if_readable(found: Survey, part: str, reading: Awaitable[list[T]]) -> list[T]:
    """A token that lacks one permission, or a server that lacks one endpoint, can still follow the rest."""
    try:
        return await reading
    except Refused as error:
        found.unreadable[part] = error.reason
        return []


def _listed(parts: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
