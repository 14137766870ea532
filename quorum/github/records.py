"""The parts of GitHub's replies that Quorum reads.

githubkit's own models refuse a value that they do not list, and GitHub adds values, such as a check's conclusion,
without a new API version. These take any.
"""

from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field

from quorum.text import tidy

Text = Annotated[str, BeforeValidator(lambda value: value or ""), AfterValidator(tidy)]
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


class Reply(BaseModel):
    """An object in a reply. Fields that Quorum does not read are dropped."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class User(Reply):
    """An account: a person's, or an app's."""

    login: Text
    type: str = "User"


class Repository(Reply):
    """A repository."""

    default_branch: str


class Permission(Reply):
    """What an account may do in a repository. GitHub gives `maintain` as `write`, and `triage` as `read`."""

    permission: str


class Branch(Reply):
    """The base of a pull request."""

    ref: Text


class BranchTip(Branch):
    """The head of a pull request."""

    sha: Commit


class PullRequest(Reply):
    """A pull request. In a list, GitHub leaves out `mergeable`, `merged` and `merged_by`."""

    number: int
    html_url: Annotated[str, Field(pattern=r"^https?://[!-~]+$")]
    state: str
    body: Text = ""
    head: BranchTip
    base: Branch
    merged: bool | None = None
    merged_at: str | None = None
    merged_by: User | None = None
    mergeable: bool | None = None  # None until GitHub has worked it out

    @property
    def is_merged(self) -> bool:
        return bool(self.merged or self.merged_at)


class Issue(Reply):
    """A pull request seen as an issue, which is the only view that says who closed it."""

    closed_by: User | None = None


class Comment(Reply):
    """A comment in a pull request's conversation, and the base of the other two kinds."""

    id: int
    user: User | None = None  # None if the account was deleted
    body: Text = ""
    author_association: Text = ""
    minimized: Any = None  # set if a maintainer has hidden the comment


class Review(Comment):
    """A review, whose body may be empty."""

    state: str  # APPROVED, CHANGES_REQUESTED, COMMENTED, DISMISSED or PENDING


class InlineComment(Comment):
    """A review's comment on a file, or on lines of one."""

    pull_request_review_id: int | None = None
    path: Text
    diff_hunk: Text = ""
    start_line: int | None = None
    line: int | None = None  # None if the lines have changed since, or the comment is on the whole file
    original_line: int | None = None
    side: str | None = None
    subject_type: str | None = None


class CheckOutput(Reply):
    """What a check says of its own run."""

    title: Text = ""
    summary: Text = ""
    text: Text = ""
    annotations_count: int = 0


class App(Reply):
    """The app that ran a check."""

    slug: Text = ""


class CheckRun(Reply):
    """One check of one commit."""

    id: int
    name: Text
    status: str
    conclusion: str | None = None
    completed_at: AwareDatetime | None = None
    output: Annotated[CheckOutput, BeforeValidator(lambda value: value or {})] = Field(default_factory=CheckOutput)
    app: App | None = None


class Annotation(Reply):
    """A check's remark on a line."""

    path: Text
    start_line: int | None = None
    annotation_level: str | None = None
    message: Text = ""


class CommitStatus(Reply):
    """A commit's latest status from one service. Statuses are the older form of checks."""

    context: Text
    state: str
    description: Text = ""
    updated_at: AwareDatetime | None = None


class CommitText(Reply):
    """A commit as git has it."""

    message: Text


class ListedCommit(Reply):
    """A commit in a comparison."""

    commit: CommitText


class Comparison(Reply):
    """The commits that a branch has and its base lacks, oldest first."""

    commits: list[ListedCommit]
