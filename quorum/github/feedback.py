"""Which comments and checks of a pull request call for work. Nothing here touches the network or the disk."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from quorum.github.records import CheckRun, Comment, CommitStatus, InlineComment, PullRequest, Review, User
from quorum.text import digest, one_line

WAIT_FOR_OTHER_CHECKS = timedelta(minutes=15)
HUNK_LINES = 8
# A check that was cancelled, or that waits for a person's action, says nothing about the code.
_FAILED = ("failure", "timed_out", "startup_failure", "error")
_PRAISE = re.compile(
    r"(?:lgtm|sgtm|looks? (?:good|great|fine)(?: to me)?|(?:nice|good|great) (?:work|job|catch|one)|well done|"
    r"thanks?(?: you| a lot)?|thx|ship ?it|approved?|merging|nice|great|perfect|awesome|all good|"
    r"\+1|tada|rocket|[\s.,!:👍🎉🚀✅🙏💯❤\ufe0f\U0001f3fb-\U0001f3ff])*+"
)
_BOT_COMMAND = re.compile(r"/[a-z-]+")  # such as /retest


@dataclass(frozen=True)
class Remark:
    """A review, an inline comment or a conversation comment that has not been dealt with."""

    key: str  # names the comment and its present wording
    author: User
    association: str  # the author's tie to the repository, such as OWNER or MEMBER
    text: str
    edited: bool  # an earlier wording was dealt with
    verdict: str = ""  # a review's state
    place: str = ""  # an inline comment's file and lines
    hunk: str = ""


@dataclass(frozen=True)
class FailedCheck:
    """A check or a status that failed on the head commit."""

    key: str  # the same for a second run on one commit, since the agent has already heard of that failure
    name: str
    output: str
    finished: datetime | None
    run: CheckRun | None = None
    log: str = ""


def new_remarks(
    reviews: Sequence[Review], inline: Sequence[InlineComment], conversation: Sequence[Comment], seen: Collection[str]
) -> list[Remark]:
    """The published comments, by anyone, that may ask for something and whose key is not in `seen`."""
    # GitHub shows the token's owner their own unsubmitted review. A review that is not listed came after the list.
    standing = [review for review in reviews if review.state not in ("PENDING", "DISMISSED")]
    published = {None, *(review.id for review in standing)}
    comments = [*standing, *(one for one in inline if one.pull_request_review_id in published), *conversation]
    known = {key.rpartition(":")[0] for key in seen}
    remarks = []
    for comment in comments:
        name = f"{_kind(comment)}:{comment.id}"
        key = f"{name}:{_wording(comment.body)}"
        if comment.user and key not in seen and not comment.minimized and not asks_nothing(comment.body):
            remarks.append(_remark(comment, comment.user, key, edited=name in known))
    return remarks


def asks_nothing(text: str) -> bool:
    """Whether a comment is empty, only praise, or a command for a bot. In doubt, the agent reads it."""
    plain = text.strip().lower()
    return bool(_PRAISE.fullmatch(plain) or _BOT_COMMAND.fullmatch(plain))


def failed_checks(
    commit: str, runs: Sequence[CheckRun], statuses: Sequence[CommitStatus], seen: Collection[str]
) -> list[FailedCheck]:
    """The failures of a commit whose key is not in `seen`. Workflows that run twice, on push too, count once."""
    failed = []
    for run in runs:
        if run.conclusion in _FAILED:
            output = "\n".join(filter(None, [run.output.title, run.output.summary, run.output.text]))
            failed.append(FailedCheck(_check_key(commit, run.name), run.name, output, run.completed_at, run))
    for status in statuses:
        if status.state in _FAILED:
            key = _check_key(commit, status.context)
            failed.append(FailedCheck(key, status.context, status.description, status.updated_at))
    return list({check.key: check for check in failed if check.key not in seen}.values())


def more_may_fail(
    failed: Sequence[FailedCheck], runs: Sequence[CheckRun], statuses: Sequence[CommitStatus], now: datetime
) -> bool:
    """Whether to wait for the other checks, so that one round deals with all. Some checks never finish."""
    running = any(run.status != "completed" for run in runs) or any(one.state == "pending" for one in statuses)
    return running and all(check.finished and now - check.finished < WAIT_FOR_OTHER_CHECKS for check in failed)


def new_conflict(pull: PullRequest, seen: Collection[str]) -> str:
    """The key of the head's conflict with the base. Empty if there is none, it is in `seen`, or GitHub cannot say."""
    key = f"conflict:{pull.head.sha[:12]}"
    return key if pull.mergeable is False and key not in seen else ""


def _check_key(commit: str, name: str) -> str:
    return f"check:{commit[:12]}:{digest(name, 8)}"


def _kind(comment: Comment) -> str:
    """GitHub numbers each kind of comment separately."""
    return {Review: "review", InlineComment: "inline"}.get(type(comment), "comment")


def _wording(text: str) -> str:
    """A digest that stays the same when only the spacing changes, or someone ticks a box."""
    return digest(" ".join(re.sub(r"(?im)^([ \t]*[-*] )\[x\]", r"\1[ ]", text).split()), 8)


def _remark(comment: Comment, author: User, key: str, edited: bool) -> Remark:
    remark = Remark(key, author, comment.author_association, comment.body, edited)
    if isinstance(comment, InlineComment):
        hunk = "\n".join(comment.diff_hunk.split("\n")[-HUNK_LINES:])  # it ends at the line that was commented on
        return replace(remark, place=_place(comment), hunk=hunk)
    return replace(remark, verdict=comment.state) if isinstance(comment, Review) else remark


def _place(comment: InlineComment) -> str:
    path = one_line(comment.path, 300)
    if comment.subject_type == "file" or not (comment.line or comment.original_line):
        return path
    if not comment.line:
        return f"{path}, line {comment.original_line} of an earlier commit"
    lines = f"lines {comment.start_line} to {comment.line}" if comment.start_line else f"line {comment.line}"
    return f"{path}, {lines} of the base" if comment.side == "LEFT" else f"{path}, {lines}"
