"""GitHub's REST API on loopback, strict about what it is sent. Every reply fits githubkit's schemas.

    with GitHubStandIn(Repository(tmp_path / "app").folder, home.clock) as github:
        github.set_up(home, 'test = "sh check.sh"')    # [projects.app], and the token
        ...                                            # run a task that proposes a branch
        github.review_comment("Name the zero case.")
        ...                                            # run again

What people can do is in `github_repository.py`. A request that Quorum should never make, such as a merge, fails the
test when the `with` block ends.
"""

import hashlib
import json
import re
import threading
from collections import deque
from dataclasses import dataclass, field
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from githubkit_schemas.latest import models

from tests.standins.github_repository import HostedRepository, Pull, account
from tests.standins.github_shapes import shaped
from tests.standins.server import _Server

_SHA = "([0-9a-f]{40})"
_PAGING = {"page", "per_page"}
# Method, path, handler, and the query parameters that it takes.
_ROUTES = [
    ("GET", "", "repository", set()),
    ("GET", r"/compare/(.+)\.\.\.(.+)", "comparison", _PAGING),
    ("GET", "/pulls", "list_pulls", {"head", "state", *_PAGING}),
    ("POST", "/pulls", "create_pull", set()),
    ("GET", r"/pulls/(\d+)", "get_pull", set()),
    ("GET", r"/pulls/(\d+)/reviews", "reviews", _PAGING),
    ("GET", r"/pulls/(\d+)/comments", "inline_comments", _PAGING),
    ("GET", r"/issues/(\d+)", "issue", set()),
    ("GET", r"/issues/(\d+)/comments", "conversation", _PAGING),
    ("GET", "/collaborators/([^/]+)/permission", "permission", set()),
    ("GET", f"/commits/{_SHA}/check-runs", "check_runs", {"filter", *_PAGING}),
    ("GET", f"/commits/{_SHA}/status", "combined_status", _PAGING),
    ("GET", r"/check-runs/(\d+)/annotations", "list_annotations", _PAGING),
    ("GET", r"/actions/jobs/(\d+)/logs", "job_log", set()),
]


@dataclass
class Reply:
    content: object = None  # JSON, or bytes
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    method: str
    path: str  # under the repository
    query: dict
    body: dict
    status: int = 0
    next_page: str = ""


class Refusal(Exception):
    def __init__(self, status, message, **more):
        self.reply = Reply({"message": message, "status": str(status), **more}, status)


def _invalid(**error):
    content = {"message": "Validation Failed", "errors": [{"resource": "PullRequest", **error}]}
    return Refusal(422, **shaped("ValidationError", content))


class GitHubStandIn(HostedRepository):
    token = "dummy-github-token-for-tests"

    def __init__(self, source, clock=None):
        super().__init__(source, clock)
        self.calls = []
        self.connections = 0
        self.remaining = 5000  # of the primary rate limit
        self.renewal = self.clock.now().timestamp() + 3600
        self.forbidden = ()  # patterns of paths that the token has no permission for
        self.faults = deque()  # a `Reply` for each of the next requests, in place of the true one
        self.after = lambda call: None  # runs before a reply is sent, and may return another
        self.download_headers = []
        self._lock = threading.RLock()

    def __enter__(self):
        self._servers = [_Server(self), _Server(self)]  # logs are served from another origin
        self.url, self._downloads = (f"http://127.0.0.1:{server.server_port}" for server in self._servers)
        for server in self._servers:
            server.RequestHandlerClass = _Handler
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        for server in self._servers:
            server.stop()
        errors = [error for server in self._servers for error in server.errors]
        if errors and kind is None:
            raise errors[0]

    def settings(self, project="app"):
        """The project's table for quorum.toml. The token must be stored as GITHUB_TOKEN."""
        keys = {"repo": self.folder, "github": self.name, "token": "secret:GITHUB_TOKEN", "api_url": self.url}
        return f"[projects.{project}]\n" + "".join(f'{key} = "{value}"\n' for key, value in keys.items())

    def set_up(self, home, more=""):
        """Give a `tests.orgs.Home` the project `app` and its token. `more` follows the project's keys."""
        home.configure(self.settings() + more)
        stored = home.cli("secret", "set", "GITHUB_TOKEN", input=self.token)
        assert stored.exit_code == 0, stored.output

    def respond(self, method, target, headers, content):
        address = urlsplit(target)
        if address.path.startswith("/download/"):
            self.download_headers.append(headers)
            return Reply(self.logs[int(address.path.rpartition("/")[2])].encode())
        assert headers.get("user-agent"), "GitHub refuses a request with no User-Agent"
        assert "application/vnd.github" in headers.get("accept", "")
        path = address.path.removeprefix(f"/repos/{self.name}")
        call = Call(method, path, dict(parse_qsl(address.query)), json.loads(content or "{}"))
        with self._lock:
            self.calls.append(call)
            reply = self.faults.popleft() if self.faults else self._limited(call, headers)
            reply = self.after(call) or reply
            call.status = reply.status
        return reply

    def _limited(self, call, headers):
        if headers.get("authorization") not in (f"token {self.token}", f"Bearer {self.token}"):
            return Refusal(401, "Bad credentials").reply
        if (now := self.clock.now().timestamp()) >= self.renewal:
            self.remaining = 5000
            self.renewal = now + 3600
        if not self.remaining:
            reply = Refusal(403, "API rate limit exceeded for user ID 1.").reply
        else:
            reply = self._conditional(call, headers.get("if-none-match"))
            self.remaining -= reply.status != 304
        reply.headers |= {"x-ratelimit-remaining": str(self.remaining), "x-ratelimit-reset": str(int(self.renewal))}
        return reply

    def _conditional(self, call, known):
        try:
            reply = self._routed(call)
        except Refusal as refusal:
            return refusal.reply
        if reply.status != 200:
            return reply
        etag = f'W/"{hashlib.sha256(json.dumps(reply.content).encode()).hexdigest()}"'
        if etag == known:
            return Reply(b"", 304, {"etag": etag})
        link = {"link": f'<{call.next_page}>; rel="next"'} if call.next_page else {}
        return Reply(reply.content, 200, {"etag": etag, **link})

    def _routed(self, call):
        if call.path.startswith("/repos/"):  # another repository
            raise Refusal(404, "Not Found")
        if any(re.search(pattern, call.path) for pattern in self.forbidden):
            raise Refusal(403, "Resource not accessible by personal access token")
        for method, pattern, name, parameters in _ROUTES:
            if method == call.method and (found := re.fullmatch(pattern, call.path)):
                assert call.query.keys() <= parameters, f"{call.path} does not take {call.query}"
                answer = getattr(self, f"_{name}")(call, *map(unquote, found.groups()))
                return answer if isinstance(answer, Reply) else Reply(answer)
        raise AssertionError(f"Quorum must never send {call.method} {call.path}")

    def _page(self, call, items):
        size = min(int(call.query.get("per_page", 30)), 100)
        page = int(call.query.get("page", 1))
        if len(items) > page * size:
            call.next_page = f"{self.url}/repositories/1{call.path}?{urlencode(call.query | {'page': page + 1})}"
        return items[(page - 1) * size : page * size]

    def _listed(self, call, schema, items):
        return [shaped(schema, item) for item in self._page(call, items)]

    def _pull(self, number):
        if not 0 < int(number) <= len(self.pulls):
            raise Refusal(404, "Not Found")
        return self.pulls[int(number) - 1]

    def _summary(self, pull):
        return {
            "number": pull.number,
            "html_url": f"https://github.example/{self.name}/pull/{pull.number}",
            "state": pull.state,
            "title": pull.title,
            "body": pull.body,
            "user": account(self.operator),
            "head": {"ref": pull.branch, "sha": self.head(pull)},
            "base": {"ref": pull.base, "sha": self.tip(pull.base)},
            "merged_at": pull.merged_at,
        }

    def _repository(self, call):
        return shaped("FullRepository", {"full_name": self.name, "default_branch": self.default_branch})

    def _comparison(self, call, base, head):
        commits = self.git("rev-list", "--reverse", f"{base}..{head}", "--", check=False)
        if commits is None:
            raise Refusal(404, "Not Found")
        page = self._page(call, commits.split())
        listed = [{"sha": sha, "commit": {"message": self.git("log", "-1", "--format=%B", sha)}} for sha in page]
        return shaped("CommitComparison", {"ahead_by": len(commits.split()), "commits": listed})

    def _list_pulls(self, call):
        _, with_owner, branch = call.query.get("head", "").partition(":")  # a head with no owner is ignored
        pulls = [pull for pull in self.pulls if call.query.get("state", "open") in ("all", pull.state)]
        pulls = [pull for pull in pulls if not with_owner or pull.branch == branch]
        return self._listed(call, "PullRequestSimple", [self._summary(pull) for pull in reversed(pulls)])

    def _create_pull(self, call):
        asked = models.ReposOwnerRepoPullsPostBody.model_validate(call.body)
        for name in ("head", "base"):
            if not self.tip(call.body[name]):
                raise _invalid(field=name, code="invalid")
        if not asked.title or len(asked.title) > 256 or len(asked.body or "") > 65_536:
            raise _invalid(code="custom", message="The title or the body is missing or too long")
        if any(pull.branch == asked.head and pull.state == "open" for pull in self.pulls):
            raise _invalid(code="custom", message=f"A pull request already exists for acme:{asked.head}.")
        if not self.git("rev-list", f"{asked.base}..{asked.head}", "--"):
            raise _invalid(code="custom", message=f"No commits between {asked.base} and {asked.head}")
        self.pulls.append(Pull(len(self.pulls) + 1, asked.head, asked.base, asked.title, asked.body))
        return Reply(shaped("PullRequest", self._summary(self.pulls[-1])), 201)

    def _get_pull(self, call, number):
        """As on GitHub, the first request after a push only starts the test merge, and gets null."""
        pull = self._pull(number)
        tips = (self.head(pull), self.tip(pull.base))
        known = pull.tested == tips and pull.state == "open"
        pull.tested = tips
        more = {
            "mergeable": bool(self.merged_tree(pull)) if known else None,
            "merged": bool(pull.merged_at),
            "merged_by": account(pull.closed_by) if pull.merged_at else None,
        }
        return shaped("PullRequest", self._summary(pull) | more)

    def _reviews(self, call, number):
        return self._listed(call, "PullRequestReview", self._visible_reviews(number))

    def _visible_reviews(self, number):
        reviews = self._pull(number).reviews
        return [one for one in reviews if one["state"] != "PENDING" or one["user"] == account(self.operator)]

    def _inline_comments(self, call, number):
        visible = {review["id"] for review in self._visible_reviews(number)}
        comments = [one for one in self._pull(number).inline if one["pull_request_review_id"] in visible]
        return self._listed(call, "PullRequestReviewComment", comments)

    def _issue(self, call, number):
        pull = self._pull(number)
        return shaped("Issue", {"state": pull.state, "closed_by": account(pull.closed_by or None)})

    def _conversation(self, call, number):
        return self._listed(call, "IssueComment", self._pull(number).conversation)

    def _permission(self, call, login):
        if self.permissions.get(login, "") is None or login == "Copilot":
            raise Refusal(404, f"{login} is not a user")
        permission = self.permissions.get(login, "read")  # as anyone has in a public repository
        return shaped("RepositoryCollaboratorPermission", {"permission": permission, "role_name": permission})

    def _check_runs(self, call, commit):
        runs = [run for run in self.check_runs if run["head_sha"] == commit]
        content = {"total_count": len(runs), "check_runs": self._page(call, runs)}
        return shaped("ReposOwnerRepoCommitsRefCheckRunsGetResponse200", content)

    def _combined_status(self, call, commit):
        statuses = [status for (sha, _), status in self.statuses.items() if sha == commit]
        states = {status["state"] for status in statuses} or {"pending"}
        state = "failure" if states & {"failure", "error"} else "pending" if "pending" in states else "success"
        content = {"state": state, "sha": commit, "total_count": len(statuses), "statuses": self._page(call, statuses)}
        return shaped("CombinedCommitStatus", content)

    def _list_annotations(self, call, run):
        return self._listed(call, "CheckAnnotation", self.annotations[int(run)])

    def _job_log(self, call, run):
        if self.logs.get(int(run)) is None:
            raise Refusal(404, "Not Found")
        return Reply(b"", 302, {"location": f"{self._downloads}/download/{run}"})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def _handle(self):
        github = self.server.standin
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        reply = github.respond(self.command, self.path, self.headers, content)
        is_json = not isinstance(reply.content, bytes)
        body = json.dumps(reply.content).encode() if is_json else reply.content
        headers = {
            "date": format_datetime(github.clock.now(), usegmt=True),
            "content-type": "application/json; charset=utf-8" if is_json else "text/plain",
            "content-length": str(len(body)),
        }
        self.send_response_only(reply.status)
        for name, value in (headers | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _handle

    def log_message(self, *_):
        pass
