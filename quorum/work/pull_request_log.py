"""What has happened to a branch's pull request, read from the audit log.

The log is the only record. It changes together with the task, it travels with a clone, and a fork starts without it.
"""

from dataclasses import dataclass, field

from quorum.store import Store
from quorum.work.branches import WaitingBranch

_TYPES = [
    "branch.proposed",
    "branch.closed",
    "pull_request.opened",
    "pull_request.feedback",
    "pull_request.ignored",
    "pull_request.limit",
]


@dataclass
class PullRequestLog:
    """The pull request that a branch has now. It stays the same when another task takes the branch over."""

    commits: set[str] = field(default_factory=set)  # those that this org has pushed to the branch, or pushed on top of
    number: int = 0  # 0 if there is none yet, or the last one has ended
    url: str = ""
    rounds: int = 0
    seen: set[str] = field(default_factory=set)  # keys of the feedback that was sent to the task, or ignored
    limits: dict[int, str] = field(default_factory=dict)  # each `max_rounds` that was reached, and the request about it


def read_log(store: Store, branch: WaitingBranch, repository: str) -> PullRequestLog:
    log = PullRequestLog()
    events = [one for one in store.events.about("branch", branch.name, _TYPES) if one.data["project"] == branch.project]
    for event in events:
        if event.type == "branch.proposed":
            log.commits.update(filter(None, [event.data["commit"], event.data.get("parent")]))
        elif event.type == "branch.closed":
            log.number = 0
        elif event.type == "pull_request.opened" and event.data["repository"] == repository:
            log.number = event.data["number"]
            log.url = event.data["url"]
    for event in events:
        if log.number and event.data.get("url") == log.url:
            log.seen.update(event.data.get("feedback", ()))
            if event.type == "pull_request.feedback":
                log.rounds += 1
            elif event.type == "pull_request.limit":
                log.limits[event.data["max_rounds"]] = event.data["request"]
    return log
