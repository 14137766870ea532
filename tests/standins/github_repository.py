"""A repository on GitHub, as people act on it: a real bare git repository, with pull requests, comments and checks.

Each action is on the newest pull request, unless it is given `pull`.
"""

import subprocess
import tempfile
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from quorum.clock import SystemClock


@dataclass
class Pull:
    number: int
    branch: str
    base: str
    title: str
    body: str
    state: str = "open"
    closed_by: str = ""
    merged_at: str | None = None
    frozen_head: str = ""  # the head once it is closed, or while GitHub has not yet seen a push
    tested: tuple = ()  # the head and base whose mergeability has been asked for
    reviews: list = field(default_factory=list)
    inline: list = field(default_factory=list)
    conversation: list = field(default_factory=list)


def account(login):
    if login is None:  # deleted
        return None
    return {"login": login, "type": "Bot" if login.endswith("[bot]") or login == "Copilot" else "User"}


class HostedRepository:
    name = "acme/app"
    operator = "olga"  # the token is hers

    def __init__(self, source, clock=None):
        """`source` is the folder of a git repository. Its bare clone, `folder`, is made beside it."""
        self.folder = Path(f"{source}.git")
        self.clock = clock or SystemClock()
        self.permissions = {self.operator: "admin", "alice": "write", "bob": "write", "rita": "read"}
        self.pulls = []
        self.check_runs = []
        self.statuses = {}  # by commit and context
        self.annotations = {}  # by check run
        self.logs = {}  # by check run
        self._ids = count(1000)
        subprocess.run(["git", "clone", "-q", "--bare", source, self.folder], check=True, capture_output=True)
        self.git("config", "receive.denyNonFastForwards", "true")
        self.default_branch = self.git("symbolic-ref", "--short", "HEAD")

    def git(self, *arguments, folder=None, check=True):
        command = ["git", "-c", "user.name=Olga", "-c", "user.email=olga@example.com", *arguments]
        done = subprocess.run(command, cwd=folder or self.folder, check=check, capture_output=True, text=True)
        return None if done.returncode else done.stdout.strip()

    def tip(self, branch):
        return self.git("rev-parse", "-q", "--verify", f"refs/heads/{branch}", check=False)

    def head(self, pull=None):
        pull = pull or self.pulls[-1]
        return pull.frozen_head or self.tip(pull.branch)

    def merged_tree(self, pull):
        """None if the head conflicts with the base."""
        return self.git("merge-tree", "--write-tree", pull.base, self.head(pull), check=False)

    def now(self):
        return self.clock.now().strftime("%Y-%m-%dT%H:%M:%SZ")

    def commit(self, files, branch=""):
        """A person pushes a commit, by default to the default branch."""
        with tempfile.TemporaryDirectory() as clone:
            self.git("clone", "-q", "-b", branch or self.default_branch, str(self.folder), clone)
            for name, text in files.items():
                Path(clone, name).write_text(text)
            for command in (["add", "."], ["commit", "-qm", "By Olga"], ["push", "-q"]):
                self.git(*command, folder=clone)
        return self.tip(branch or self.default_branch)

    def comment(self, text, by="alice", pull=None):
        """Comment in the conversation. Change the `body` of what is returned to edit it."""
        comment = self._authored(text, by) | {"created_at": self.now(), "updated_at": self.now()}
        (pull or self.pulls[-1]).conversation.append(comment)
        return comment

    def review(self, text="", state="CHANGES_REQUESTED", by="alice", pull=None):
        """Change the `state` of what is returned to submit or dismiss it."""
        review = self._authored(text, by) | {"state": state, "commit_id": self.head(pull)}
        (pull or self.pulls[-1]).reviews.append(review)
        return review

    def review_comment(self, text, path="", line=1, by="alice", review=None, pull=None):
        """Comment on a line, by default of the first changed file. As on GitHub, it comes in a review."""
        pull = pull or self.pulls[-1]
        head = self.head(pull)
        changed = self.git("diff", "--name-only", f"{pull.base}...{head}").split("\n")
        path = path or changed[0]
        assert path in changed, f"GitHub takes comments only on changed files: {changed}"
        review = review or self.review("", "COMMENTED", by, pull)
        diff = self.git("diff", f"{pull.base}...{head}", "--", path)
        comment = self._authored(text, by) | {
            "pull_request_review_id": review["id"],
            "path": path,
            "line": line,
            "original_line": line,
            "side": "RIGHT",
            "subject_type": "line",
            "diff_hunk": diff[diff.index("@@") :],
            "commit_id": head,
            "original_commit_id": head,
        }
        pull.inline.append(comment)
        return comment

    def check(self, name, conclusion="failure", *, summary=None, log=None, annotations=(), commit=""):
        """Report a check, which is still running if `conclusion` is None. With a `log`, it is an Actions job."""
        run = {
            "id": next(self._ids),
            "name": name,
            "head_sha": commit or self.head(),
            "status": "completed" if conclusion else "in_progress",
            "conclusion": conclusion,
            "completed_at": self.now() if conclusion else None,
            "output": {"summary": summary, "annotations_count": len(annotations)},
            "app": {"slug": "other-ci" if log is None else "github-actions"},
        }
        earlier = (run["head_sha"], name)
        self.check_runs = [other for other in self.check_runs if (other["head_sha"], other["name"]) != earlier]
        self.check_runs.append(run)
        self.logs[run["id"]] = log
        self.annotations[run["id"]] = [
            {"path": path, "start_line": line, "end_line": line, "annotation_level": "failure", "message": message}
            for path, line, message in annotations
        ]
        return run

    def status(self, context, state="failure", description=None, commit=""):
        status = {"context": context, "state": state, "description": description, "updated_at": self.now()}
        self.statuses[commit or self.head(), context] = status

    def merge(self, by="alice", squash=True, pull=None):
        """Merge, and delete the branch."""
        pull = pull or self.pulls[-1]
        parents = ["-p", pull.base] if squash else ["-p", pull.base, "-p", self.head(pull)]
        commit = self.git("commit-tree", self.merged_tree(pull), *parents, "-m", f"{pull.title} (#{pull.number})")
        self.git("update-ref", f"refs/heads/{pull.base}", commit)
        self.close(by, pull)
        pull.merged_at = self.now()
        self.git("update-ref", "-d", f"refs/heads/{pull.branch}")

    def close(self, by="alice", pull=None):
        pull = pull or self.pulls[-1]
        pull.frozen_head = self.head(pull)
        pull.state = "closed"
        pull.closed_by = by

    def _authored(self, text, by):
        # Everyone is a MEMBER, as in an organisation, where that says nothing of write access.
        return {"id": next(self._ids), "user": account(by), "body": text, "author_association": "MEMBER"}
